// Counts more keys than the heap may hold, kills the process, and times how soon its successor is at work.
// STATE_KEYS sets another number of keys.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { openLog } from 'millrace';
import type { Benchmark } from '../support/benchmark.ts';
import type { Report } from './counting.ts';

const KEYS = Number(process.env.STATE_KEYS ?? 10_000_000);
/** Records for keys that are known already. The kill falls among them, so that the restart has work to do. */
const REPEATS = Math.max(Math.ceil(KEYS / 10), 500_000);
const BATCH_RECORDS = 10_000;
const HEAP_LIMIT_MEGABYTES = 512;
const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Inside the package, so that the compiled file finds it by name. */
const COMPILED = join(ROOT, '.cache', 'bench-state');

/** An application runs as JavaScript. A loader for TypeScript would add its own start-up to every restart. */
function compileCounting(): void {
  const flags = ['--ignoreConfig', '--noCheck', '--noResolve', '--module', 'nodenext', '--rootDir', 'bench/state'];
  execFileSync('npx', ['tsc', ...flags, '--outDir', COMPILED, 'bench/state/counting.ts'], {
    cwd: ROOT,
    stdio: ['ignore', 2, 2],
  });
}

/** A different key for each number, in an order that is of no help to the store. */
function keyOf(index: number): string {
  return `user-${(Math.imul(index % KEYS, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0')}`;
}

async function writeEvents(folder: string): Promise<void> {
  const log = await openLog({ data: join(folder, 'log') });
  await log.admin.createTopics([{ topic: 'events', partitions: 1 }]);
  const producer = log.producer();
  for (let first = 0; first < KEYS + REPEATS; first += BATCH_RECORDS) {
    const length = Math.min(BATCH_RECORDS, KEYS + REPEATS - first);
    await producer.sendBatch(
      Array.from({ length }, (_, index) => ({ topic: 'events', key: keyOf(first + index), value: '1' })),
    );
  }
  await log.close();
}

/** Runs the job until a report satisfies `isDone`, and then kills it. */
async function runUntil(
  folder: string,
  isDone: (report: Report) => boolean,
): Promise<{ seconds: number; heapBytes: number }> {
  const beganMs = performance.now();
  // Samples miss what the heap holds during a save, so Node enforces the limit too.
  const args = [`--max-old-space-size=${HEAP_LIMIT_MEGABYTES}`, join(COMPILED, 'counting.js'), folder];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  let heapBytes = 0;
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      const report: Report = JSON.parse(line);
      heapBytes = Math.max(heapBytes, report.heapBytes);
      if (isDone(report)) return { seconds: (performance.now() - beganMs) / 1000, heapBytes };
    }
    throw new Error('The counting process ended by itself.');
  } finally {
    child.kill('SIGKILL');
    child.stdout.resume();
    await closed;
  }
}

export const benchmark: Benchmark = async ({ folder, note }) => {
  compileCounting();
  note(`writing ${KEYS + REPEATS} records`);
  await writeEvents(folder);
  note('counting');
  const counted = await runUntil(folder, ({ committed }) => committed >= KEYS);
  const restarted = await runUntil(folder, ({ read, committed }) => {
    if (read === 0 && committed >= KEYS + REPEATS) throw new Error('The kill came too late to leave any work.');
    return read > 0;
  });
  return [
    { name: `count over ${KEYS} keys`, unit: 'records/s', millrace: { value: KEYS / counted.seconds } },
    {
      name: 'highest sampled heap',
      unit: 'MB',
      millrace: { value: counted.heapBytes / 1e6 },
      atMost: HEAP_LIMIT_MEGABYTES,
    },
    { name: 'from start to first record after SIGKILL', unit: 's', millrace: { value: restarted.seconds }, atMost: 3 },
  ];
};
