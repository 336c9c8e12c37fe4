// `npm run test:faults`. docs/guarantees.md says what it proves.
import { availableParallelism } from 'node:os';
import { InvalidArgumentError, Option, program } from 'commander';
import { runSeeds } from './simulation/harness/seeds.ts';
import { planJobs, SCENARIO_NAMES, type ScenarioName } from './simulation/plan.ts';

interface Flags {
  readonly seeds: number;
  readonly from: number;
  readonly scenario?: ScenarioName[];
  readonly trace?: boolean;
  readonly workers: number;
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
  .parse()
  .opts<Flags>();

const jobs = planJobs(flags.from, flags.seeds, flags.scenario).map((job) => ({ ...job, trace: flags.trace }));
process.exitCode = (await runSeeds(jobs, flags.trace ? 1 : flags.workers)) ? 0 : 1;
