import { expect, test } from 'vitest';
import { applyEdits, withBundle } from './harness/bundle.ts';
import { playAll } from './harness/pool.ts';
import { MUTANTS } from './mutants.ts';
import { type Job, type Outcome, planJobs, SCENARIO_NAMES } from './plan.ts';

async function play(bundle: string, jobs: readonly Job[]) {
  const outcomes: Outcome[] = [];
  await playAll(bundle, jobs, 1, (outcome) => outcomes.push(outcome) > 0);
  return outcomes.map(({ scenario, seed, hash, failures }) => ({ scenario, seed, hash, failures }));
}

test('a seed gives one history, in any process and whatever was played before it', { timeout: 180_000 }, async () => {
  const jobs = SCENARIO_NAMES.flatMap((name) => planJobs(1, name === 'broker' ? 6 : 2, [name]));
  await withBundle([], async (bundle) => {
    const outcomes = await play(bundle, jobs);
    expect(outcomes.flatMap(({ failures }) => failures)).toEqual([]);
    expect((await play(bundle, jobs.toReversed())).toReversed()).toEqual(outcomes);
    expect(new Set(outcomes.map(({ hash }) => hash)).size).toBe(jobs.length);
  });
});

test.each(MUTANTS)('the mutant "$name" still fits the code', async ({ edits }) => {
  expect((await applyEdits(edits)).size).toBeGreaterThan(0);
});

test('an edit that does not fit the code is refused', async () => {
  const edit = { file: 'core/platform/clock.ts', find: 'no such code', replace: '' };
  await expect(applyEdits([edit])).rejects.toThrow(/0 times/);
});
