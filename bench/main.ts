import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import type { Benchmark, Figure } from './support/benchmark.ts';

const BENCHMARKS: Record<string, () => Promise<{ benchmark: Benchmark }>> = {
  'file-filter': () => import('./file-filter/benchmark.ts'),
  state: () => import('./state/benchmark.ts'),
  'pull-query': () => import('./pull-query/benchmark.ts'),
  broker: () => import('./broker/benchmark.ts'),
  postgres: () => import('./postgres/benchmark.ts'),
};

function shown(value: number): string {
  return value.toLocaleString('en-US', value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function describe({ name, unit, millrace, peer, atLeast, atMost }: Figure): string {
  const judged = peer ? millrace / peer.value : millrace;
  const comparison = peer ? `; ${peer.name}: ${shown(peer.value)}; ratio ${shown(judged)}` : '';
  const bound = atLeast === undefined ? `at most ${atMost}` : `at least ${atLeast}`;
  const isMet = judged >= (atLeast ?? judged) && judged <= (atMost ?? judged);
  const verdict = atLeast === undefined && atMost === undefined ? '' : ` (${bound}: ${isMet ? 'met' : 'MISSED'})`;
  return `  ${name}: ${shown(millrace)} ${unit}${comparison}${verdict}`;
}

const { only, json } = new Command('npm run bench --')
  .addOption(new Option('--only <name...>', 'run only these').choices(Object.keys(BENCHMARKS)))
  .option('--json', 'print one object for each figure')
  .parse()
  .opts<{ only?: string[]; json?: boolean }>();

// The benchmarks read what the processes that they start print.
process.env.MILLRACE_LOG_FORMAT = 'text';
console.error(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
for (const [name, load] of Object.entries(BENCHMARKS)) {
  if (only && !only.includes(name)) continue;
  const folder = mkdtempSync(join(tmpdir(), 'millrace-bench-'));
  try {
    const figures = await (await load()).benchmark({ folder, note: (message) => console.error(`${name}: ${message}`) });
    const lines = json
      ? figures.map((figure) => JSON.stringify({ benchmark: name, ...figure }))
      : [name, ...figures.map(describe)];
    console.log(lines.join('\n'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
