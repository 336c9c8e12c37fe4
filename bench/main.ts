import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { integerFrom } from '../app/cli/kafka/flags.ts';
import type { Benchmark } from './support/benchmark.ts';
import { describeFigure, ratioOf } from './support/report.ts';

const BENCHMARKS: Record<string, () => Promise<{ benchmark: Benchmark }>> = {
  'file-filter': () => import('./file-filter/benchmark.ts'),
  state: () => import('./state/benchmark.ts'),
  'pull-query': () => import('./pull-query/benchmark.ts'),
  broker: () => import('./broker/benchmark.ts'),
  client: () => import('./client/benchmark.ts'),
  nexmark: () => import('./nexmark/benchmark.ts'),
  postgres: () => import('./postgres/benchmark.ts'),
  memory: () => import('./memory/benchmark.ts'),
};
const NAMES = Object.keys(BENCHMARKS);

const command = new Command('npm run bench --')
  .option('--only <name...>', `sections (${NAMES.join(', ')}), or SECTION:TEXT for its rows whose name holds the text`)
  .option('--rounds <count>', 'runs of each side', integerFrom(1), 3)
  .option('--no-tenfold', 'leave out the round at ten times the size')
  .option('--json', 'print one object for each figure')
  .parse();
const {
  only = NAMES,
  rounds,
  tenfold,
  json,
} = command.opts<{ only?: string[]; rounds: number; tenfold: boolean; json?: boolean }>();
const choices = only.map((choice) => choice.split(/:(.*)/));
for (const [section = ''] of choices) if (!NAMES.includes(section)) command.error(`No section is named ${section}.`);

// The benchmarks read what the processes that they start print.
process.env.MILLRACE_LOG_FORMAT = 'text';
console.error(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
for (const [name, load] of Object.entries(BENCHMARKS)) {
  const texts = choices.filter(([section]) => section === name).map(([, text = '']) => text);
  if (texts.length === 0) continue;
  const folder = mkdtempSync(join(tmpdir(), 'millrace-bench-'));
  const wants = (row: string): boolean => texts.some((text) => row.includes(text));
  try {
    const { benchmark } = await load();
    const figures = await benchmark({
      folder,
      rounds,
      tenfold,
      wants,
      note: (text) => console.error(`${name}: ${text}`),
    });
    if (figures.length === 0) command.error(`No row of ${name} matches.`);
    const lines = json
      ? figures.map((figure) => JSON.stringify({ benchmark: name, ...figure, ratio: ratioOf(figure) }))
      : [name, ...figures.flatMap(describeFigure)];
    console.log(lines.join('\n'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
