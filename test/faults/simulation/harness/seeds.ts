import { type Counted, FAULTS, PHASES } from '../counts.ts';
import { type Job, type Outcome, SCENARIOS } from '../plan.ts';
import { withBundle } from './bundle.ts';
import { playAll } from './pool.ts';

const SHOWN_FAILURES = 3;
const MOST_FAILED_SEEDS = 25;
/** Fewer seeds can miss a rare fault by chance. */
const FEWEST_SEEDS_FOR_COUNTS = 300;
const FEWEST_SEEDS_FOR_OWN_COUNTS = 200;

type Tally = Pick<Outcome, 'scenario' | 'counts'>;

export function replayCommand({ seed, scenario }: Job): string {
  return `npm run test:faults -- --scenario ${scenario} --from ${seed} --seeds 1 --trace`;
}

function sumOf(outcomes: readonly Tally[], name: Counted): number {
  return outcomes.reduce((sum, { counts }) => sum + (counts[name] ?? 0), 0);
}

/** The totals of all that these seeds' scenarios must count, zeros included. */
export function totalsOf(outcomes: readonly Tally[]): Map<Counted, number> {
  const names = new Set(outcomes.flatMap(({ scenario }): readonly Counted[] => SCENARIOS[scenario].counts));
  return new Map(Array.from(names, (name) => [name, sumOf(outcomes, name)]));
}

/** What a run of this size should have counted and has not. In a long one no scenario can cover for another. */
function gapsIn(outcomes: readonly Tally[]): string[] {
  if (outcomes.length < FEWEST_SEEDS_FOR_COUNTS) return [];
  const zerosOf = (some: readonly Tally[]): Counted[] =>
    [...totalsOf(some)].flatMap(([name, total]) => (total > 0 ? [] : name));
  const everywhere = zerosOf(outcomes);
  const gaps = everywhere.map((name) => `"${name}" never happened`);
  for (const scenario of new Set(outcomes.map((outcome) => outcome.scenario))) {
    const own = outcomes.filter((outcome) => outcome.scenario === scenario);
    if (own.length < FEWEST_SEEDS_FOR_OWN_COUNTS) continue;
    for (const name of zerosOf(own))
      if (!everywhere.includes(name)) gaps.push(`"${name}" never happened in ${scenario}`);
  }
  return gaps;
}

function printPhases(outcomes: readonly Tally[]): void {
  const printRow = (cells: readonly unknown[], label: string): void =>
    console.log(`${cells.map((cell) => String(cell).padStart(11)).join('')}  ${label}`);
  printRow(PHASES, 'were under way at this fault');
  for (const fault of FAULTS.filter((name) => !name.startsWith('unsynced'))) {
    printRow(
      PHASES.map((phase) => sumOf(outcomes, `${fault} during ${phase}`)),
      fault,
    );
  }
}

function printScenarios(outcomes: readonly Outcome[]): void {
  for (const scenario of new Set(outcomes.map((outcome) => outcome.scenario))) {
    const own = outcomes.filter((outcome) => outcome.scenario === scenario);
    const mean = (key: 'events' | 'simulatedMs' | 'cpuMs'): number =>
      Math.round(own.reduce((sum, outcome) => sum + outcome[key], 0) / own.length);
    const effort = `${mean('events')} events, ${mean('simulatedMs')} ms simulated, ${mean('cpuMs')} ms of CPU`;
    console.log(`${String(own.length).padStart(9)}  seeds of ${scenario} (each ${effort})`);
  }
}

/** Plays seeds and prints the result. True if all passed, and every kind of work and fault happened. */
export async function runSeeds(jobs: readonly Job[], workers: number): Promise<boolean> {
  const outcomes: Outcome[] = [];
  let failedSeeds = 0;
  const take = (outcome: Outcome): boolean => {
    const { seed, scenario, failures } = outcome;
    if (outcomes.push(outcome) % 1000 === 0) console.error(`${outcomes.length} of ${jobs.length} seeds played`);
    if (failures.length === 0) return true;
    console.log(`Seed ${seed} of ${scenario} FAILED:`);
    for (const failure of failures.slice(0, SHOWN_FAILURES)) console.log(`  ${failure}`);
    if (failures.length > SHOWN_FAILURES) console.log(`  and ${failures.length - SHOWN_FAILURES} more`);
    console.log(`  Replay it: ${replayCommand(outcome)}`);
    return ++failedSeeds < MOST_FAILED_SEEDS;
  };
  await withBundle([], (bundle) => playAll(bundle, jobs, workers, take));
  return summarize(outcomes, jobs.length);
}

/** Prints what a run did. True if all the planned seeds passed and left no count at zero. */
export function summarize(outcomes: readonly Outcome[], plannedSeeds: number): boolean {
  printScenarios(outcomes);
  for (const [name, total] of totalsOf(outcomes)) console.log(`${String(total).padStart(9)}  ${name}`);
  printPhases(outcomes);
  const gaps = gapsIn(outcomes);
  for (const gap of gaps) console.log(`FAILED: ${gap}.`);
  const passed = outcomes.filter(({ failures }) => failures.length === 0).length;
  console.log(`${passed} of ${plannedSeeds} seeds passed, and ${outcomes.length - passed} failed.`);
  return passed === plannedSeeds && gaps.length === 0;
}
