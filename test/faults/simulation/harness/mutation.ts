import { MUTANTS, type Mutant } from '../mutants.ts';
import { type Outcome, planJobs } from '../plan.ts';
import { applyEdits, withBundle } from './bundle.ts';
import { playAll } from './pool.ts';

const MOST_SEEDS = 2000;

/** The first seed that the mutant fails in the way that it should, and that the product itself passes. */
export async function hunt(mutant: Mutant, original: string, workers: number): Promise<Outcome | undefined> {
  const breaks = (failure: string): boolean => mutant.breaks.test(failure);
  let caught: Outcome | undefined;
  await withBundle(mutant.edits, (bundle) =>
    playAll(bundle, planJobs(1, MOST_SEEDS, [mutant.scenario]), workers, (outcome) => {
      const failures = outcome.failures.filter(breaks);
      if (failures.length > 0 && outcome.seed < (caught?.seed ?? Infinity)) caught = { ...outcome, failures };
      return !caught;
    }),
  );
  if (!caught) return undefined;
  await playAll(original, planJobs(caught.seed, 1, [mutant.scenario]), 1, ({ seed, failures }) => {
    if (failures.length > 0) throw new Error(`Seed ${seed} of ${mutant.scenario} fails with no mutant: ${failures[0]}`);
    return true;
  });
  return caught;
}

/** Prints what caught each mutant whose name holds the text. True if all were caught. */
export async function runMutants(workers: number, text = ''): Promise<boolean> {
  const mutants = MUTANTS.filter(({ name }) => name.includes(text));
  if (mutants.length === 0) throw new Error(`No mutant has "${text}" in its name.`);
  for (const { edits } of mutants) await applyEdits(edits);
  let caughtCount = 0;
  await withBundle([], async (original) => {
    for (const mutant of mutants) {
      const caught = await hunt(mutant, original, workers);
      if (caught) caughtCount++;
      console.log(`${caught ? 'caught  ' : 'SURVIVED'} ${mutant.name}`);
      if (caught) console.log(`         by seed ${caught.seed} of ${caught.scenario}: ${caught.failures[0]}`);
    }
  });
  console.log(`${caughtCount} of ${mutants.length} mutants were caught.`);
  return caughtCount === mutants.length;
}
