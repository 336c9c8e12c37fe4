import type { Counted } from '../counts.ts';
import { type Job, type Outcome, SCENARIOS } from '../plan.ts';
import { withBundle } from './bundle.ts';
import { playAll } from './pool.ts';

const SHOWN_FAILURES = 3;
const MOST_FAILED_SEEDS = 25;
/** Fewer seeds can miss a rare fault by chance. */
const FEWEST_SEEDS_FOR_COUNTS = 300;

export function replayCommand({ seed, scenario }: Job): string {
  return `npm run test:faults -- --scenario ${scenario} --from ${seed} --seeds 1 --trace`;
}

/** The totals of all that these seeds' scenarios must count, zeros included. */
export function totalsOf(outcomes: readonly Pick<Outcome, 'scenario' | 'counts'>[]): Map<Counted, number> {
  const names = new Set(outcomes.flatMap(({ scenario }): readonly Counted[] => SCENARIOS[scenario].counts));
  return new Map(
    Array.from(names, (name) => [name, outcomes.reduce((sum, { counts }) => sum + (counts[name] ?? 0), 0)]),
  );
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

  printScenarios(outcomes);
  const totals = totalsOf(outcomes);
  for (const [name, total] of totals) console.log(`${String(total).padStart(9)}  ${name}`);
  const missing = jobs.length < FEWEST_SEEDS_FOR_COUNTS ? [] : [...totals].filter(([, total]) => total === 0);
  for (const [name] of missing) console.log(`FAILED: "${name}" never happened.`);
  console.log(`${outcomes.length - failedSeeds} of ${jobs.length} seeds passed, and ${failedSeeds} failed.`);
  return failedSeeds === 0 && missing.length === 0;
}
