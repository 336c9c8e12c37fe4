import { expect, test, vi } from 'vitest';
import { compileJob } from '../../streams/dsl/job.ts';
import { seededRandom } from '../support/seeded.ts';
import every, { batchResults, inputOf } from './every-operator.ts';
import { fleet, PATIENCE, SESSION_MS } from './fleet.ts';
import { readResults, writeInput } from './log-records.ts';

const graph = () => compileJob(every).draft.graph;

test('three copies that finish give what a batch gives, and each ends with the whole step', async () => {
  const { log, prepare } = await fleet({});
  const input = inputOf(1500, seededRandom(1).below);
  const expected = batchResults(input);
  await writeInput(log, input);
  const copies = [];
  for (const id of ['a', 'b', 'c']) copies.push(await prepare(id, graph(), { mode: 'finish', stateDirectory: '' }));
  await Promise.race(copies.map(({ run }) => run()));
  expect(await readResults(log, Object.keys(expected))).toEqual(expected);
  await Promise.all(copies.map(({ run }) => run()));
  expect(copies.map(({ step }) => [step.counters.late, step.counters.written > 0])).toEqual(Array(3).fill([0, true]));
}, 120_000);

test('instances that join, freeze and leave in the middle of the work change no result', async () => {
  const { log, start, prepare } = await fleet({});
  const input = inputOf(1500, seededRandom(2).below);
  const expected = batchResults(input);
  await writeInput(log, input);
  const follow = (id: string) => start(id, graph(), { stateDirectory: '', standbyReplicas: 1, ...patience(id) });
  const patience = (id: string) => ({ sessionTimeoutMs: id === 'b' ? SESSION_MS : 60_000 });
  const [a, b] = await Promise.all([follow('a'), follow('b')]);
  await vi.waitUntil(() => b.step.counters.read > 0, PATIENCE);
  await b.line.freezeAt('EndTxn');
  // Unless its reading waits, a can take over from b and finish all the work before c has any.
  const joining = follow('c');
  const handedOver = joining.then(({ tasks }) => vi.waitUntil(() => tasks().length > 0, PATIENCE));
  a.line.before = ({ api }) => (api.name === 'Fetch' ? handedOver : undefined);
  const c = await joining;
  await vi.waitUntil(() => c.step.counters.written > 0, PATIENCE);
  b.line.thaw();
  await a.stop();
  await vi.waitUntil(() => b.warnings.length > 0 && b.tasks().length > 0, PATIENCE);
  await Promise.all([b.stop(), c.stop()]);
  const last = await prepare('d', graph(), { mode: 'finish', stateDirectory: '' });
  await last.run();
  expect(await readResults(log, Object.keys(expected))).toEqual(expected);
}, 120_000);

test('a run that finishes is not harmed by another that starts in the middle of it', async () => {
  const { log, start } = await fleet({});
  const input = inputOf(1500, seededRandom(3).below);
  const expected = batchResults(input);
  await writeInput(log, input);
  const finish = (id: string) => start(id, graph(), { mode: 'finish', stateDirectory: '' });
  const first = await finish('a');
  await vi.waitUntil(() => first.step.counters.written > 0, PATIENCE);
  const second = await finish('b');
  await Promise.all([first.run(), second.run()]);
  expect(await readResults(log, Object.keys(expected))).toEqual(expected);
}, 120_000);
