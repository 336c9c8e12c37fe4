// `npm run test:faults`. docs/testing.md says what it proves.
import { availableParallelism } from 'node:os';
import { InvalidArgumentError, Option, program } from 'commander';
import { runMutants } from './simulation/harness/mutation.ts';
import { runSeeds } from './simulation/harness/seeds.ts';
import { planJobs, SCENARIO_NAMES, type ScenarioName } from './simulation/plan.ts';

interface Flags {
  readonly seeds: number;
  readonly from: number;
  readonly scenario?: ScenarioName[];
  readonly trace?: boolean;
  readonly workers: number;
  readonly soak?: number;
  readonly mutants?: true | string;
}

function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least}.`);
  };
}

const flags = program
  .name('npm run test:faults --')
  .description('Runs Millrace on a simulated disk, clock and network, and checks what its clients saw.')
  .option('--seeds <count>', 'how many seeds to play', wholeNumber(1), 500)
  .option('--from <seed>', 'the first seed', wholeNumber(0), 1)
  .addOption(new Option('--scenario <names...>', 'play only these').choices(SCENARIO_NAMES))
  .option('--trace', 'print every request, disk operation and fault')
  .option('--workers <count>', 'how many processes play seeds', wholeNumber(1), availableParallelism())
  .option('--mutants [text]', 'apply each deliberate bug, or those with this in their name, and find a seed that fails')
  .option('--soak <minutes>', 'run real processes from dist/, and watch what they hold', wholeNumber(2))
  .parse()
  .opts<Flags>();

async function run({ soak, mutants, workers, from, seeds, scenario, trace }: Flags): Promise<boolean> {
  if (soak !== undefined) return (await import('./soak/soak.ts')).runSoak(soak);
  if (mutants !== undefined) return runMutants(workers, mutants === true ? '' : mutants);
  const jobs = planJobs(from, seeds, scenario).map((job) => ({ ...job, trace }));
  return runSeeds(jobs, trace ? 1 : workers);
}

process.exitCode = (await run(flags)) ? 0 : 1;
