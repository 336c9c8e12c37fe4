import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryFolder } from '../../../support/temporary.ts';
import { type Outcome, planJobs, SCENARIOS } from '../plan.ts';
import { playAll } from './pool.ts';
import { summarize } from './seeds.ts';

async function failuresOf(onSeedOne: string, seeds: number, longestSeedMs?: number) {
  const source = `process.on('message', (job) => {
    if (job.seed === 1) ${onSeedOne};
    process.send({ ...job, failures: [] });
  });`;
  const worker = join(temporaryFolder({ 'worker.mjs': source }), 'worker.mjs');
  const failures: (readonly string[])[] = [];
  await playAll(worker, planJobs(1, seeds), 1, (outcome) => failures.push(outcome.failures) > 0, longestSeedMs);
  return failures;
}

test('a worker that ends fails its seed, even with status 0, and another plays the next', async () => {
  expect(await failuresOf('process.exit(0)', 2)).toEqual([['crash: the worker ended with 0'], []]);
});

test('a worker that hangs fails its seed', async () => {
  expect(await failuresOf('for (;;)', 1, 200)).toEqual([['hang: a loop never waits']]);
});

/** Seeds that pass, and count all that their scenarios must. */
function fullRun(seeds: number): Outcome[] {
  return planJobs(1, seeds).map((job) => ({
    ...{ ...job, failures: [], hash: '', events: 1, simulatedMs: 1, cpuMs: 1 },
    counts: Object.fromEntries(SCENARIOS[job.scenario].counts.map((name) => [name, 1])),
  }));
}

function without(outcomes: Outcome[], name: string, scenario?: string): Outcome[] {
  return outcomes.map((each) =>
    each.scenario === (scenario ?? each.scenario) ? { ...each, counts: { ...each.counts, [name]: 0 } } : each,
  );
}

test.each<[string, Outcome[], number, boolean, string]>([
  ['all is counted', fullRun(300), 300, true, '300 of 300 seeds passed'],
  ['a seed fails', [{ ...fullRun(1)[0]!, failures: ['duplicate: 1'] }], 1, false, 'and 1 failed'],
  ['a seed is not played', fullRun(9), 10, false, '9 of 10 seeds passed'],
  ['a fault never fires', without(fullRun(300), 'flipped bit'), 300, false, '"flipped bit" never happened.'],
  ['a short run misses a fault', without(fullRun(9), 'flipped bit'), 9, true, '0  flipped bit'],
  [
    'one scenario commits nothing',
    without(fullRun(10_000), 'pipeline commits', 'everything'),
    10_000,
    false,
    'never happened in everything',
  ],
])('the verdict on a run in which %s', (_, outcomes, planned, passes, text) => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  expect(summarize(outcomes, planned)).toBe(passes);
  expect(log.mock.calls.join('\n')).toContain(text);
});
