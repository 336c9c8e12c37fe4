// File → filter → file, exactly once and synced, beside a bare loop that promises nothing.
import { createHash } from 'node:crypto';
import { appendFileSync, createReadStream, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../../test/support/seeded.ts';
import type { Benchmark, Sample } from '../support/benchmark.ts';
import { compare, type Samples } from '../support/compare.ts';
import { MILLRACE, measureNode } from '../support/node-process.ts';

const EVENTS = 2_000_000;
const THREADS = [1, 2];
const KINDS = ['view', 'click', 'cart', 'purchase'];

const PIPELINE = `
sources:
  events:
    type: file
    path: events.jsonl
    columns: { id: BIGINT, user_id: INT, kind: STRING, page: STRING, amount: DOUBLE, at: TIMESTAMP }
    timestamp: at
sql: CREATE STREAM kept AS SELECT * FROM events WHERE amount >= 250;
sinks:
  output: { type: file, path: millrace.jsonl, from: kept }
`;

const BARE_LOOP = `
import { createReadStream, openSync, writeSync } from 'node:fs';
const output = openSync('bare.jsonl', 'w');
let rest = '';
for await (const chunk of createReadStream('events.jsonl', { encoding: 'utf8', highWaterMark: 1 << 16 })) {
  const lines = (rest + chunk).split('\\n');
  rest = lines.pop();
  let kept = '';
  for (const line of lines) {
    const event = JSON.parse(line);
    if (event.amount >= 250) kept += JSON.stringify(event) + '\\n';
  }
  writeSync(output, kept);
}
`;

/** About 120 bytes each, and about half pass the filter. */
function writeEvents(file: string, count: number): void {
  const random = seededRandom(1);
  writeFileSync(file, '');
  let lines = '';
  for (let id = 1; id <= count; id++) {
    const event = {
      id,
      user_id: random.below(1_000_000),
      kind: KINDS[random.below(KINDS.length)],
      page: `/products/${random.below(50_000)}`,
      amount: (random.below(500) * 100 + 1 + random.below(99)) / 100,
      at: new Date(Date.UTC(2026, 0, 1) + id * 10 + 1).toISOString(),
    };
    lines += `${JSON.stringify(event)}\n`;
    if (id % 10_000 !== 0 && id < count) continue;
    appendFileSync(file, lines);
    lines = '';
  }
}

async function digestOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest('hex');
}

export const benchmark: Benchmark = async (context) => {
  const { folder } = context;
  const rows = THREADS.map((threads) => ({
    name: `file → filter → file, threads: ${threads}`,
    unit: 'events/s',
    atLeast: 0.8,
    threads,
  })).filter(({ name }) => context.wants(name));
  writeFileSync(join(folder, 'bare.mjs'), BARE_LOOP);
  let written = 0;
  const measure = async (scale: number, args: readonly string[], output: string): Promise<Sample> => {
    if (written !== scale) writeEvents(join(folder, 'events.jsonl'), EVENTS * scale);
    written = scale;
    for (const old of ['.millrace', output]) rmSync(join(folder, old), { recursive: true, force: true });
    const { seconds, ...cost } = await measureNode(args, folder);
    return { value: (EVENTS * scale) / seconds, ...cost, output: await digestOf(join(folder, output)) };
  };
  const millrace = async (scale: number): Promise<Samples> => {
    const samples: Record<string, Sample> = {};
    for (const { name, threads } of rows) {
      writeFileSync(join(folder, 'pipeline.yaml'), `threads: ${threads}${PIPELINE}`);
      samples[name] = await measure(scale, [MILLRACE, 'run', 'pipeline.yaml', '--once'], 'millrace.jsonl');
    }
    return samples;
  };
  const bareLoop = async (scale: number): Promise<Samples> => {
    const sample = await measure(scale, ['bare.mjs'], 'bare.jsonl');
    return Object.fromEntries(rows.map(({ name }) => [name, sample]));
  };
  return compare(context, rows, millrace, [{ name: 'a bare Node loop', measure: bareLoop }]);
};
