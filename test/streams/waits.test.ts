// What a step waits for, in virtual time. The bounds count round trips and timers, and no machine's speed moves them.
import { expect, test } from 'vitest';
import { spanOf, textOf } from '../../core/common/bytes.ts';
import { ensureTopics } from '../../core/steps/topics.ts';
import { Graph } from '../../streams/graph.ts';
import { type FarInstance, type FarLog, withFarLog } from './far-log.ts';
import { joining, named, numbers, summing, texts } from './harness.ts';

const ROUND_TRIP_MS = 50;
const SESSION = { sessionTimeoutMs: 6000 };
const HEARTBEAT_MS = 500;
/** Through three stages, while every instance commits without a break. */
const PASSAGE_MS = 25 * ROUND_TRIP_MS;
/** Two rounds of a rebalance, and the claim and restore of a task. */
const MOVE_MS = 2 * HEARTBEAT_MS + 20 * ROUND_TRIP_MS;
const KEYS = [...'abcdefghijklmnopqrstuvwx'];
const PARTITIONS = [0, 1, 2];

const graph = new Graph();
graph
  .stream('in', numbers)
  .join(graph.table('rows', { ...texts, store: named('table') }), joining('left'))
  .mapValues(() => 1)
  .selectKey((_value, key) => `${key}!`)
  .aggregate(summing())
  .to('out', numbers);

async function counted({ world, log }: FarLog) {
  const topics = ['in', 'rows', 'out'].map((topic) => ({ topic, role: 'stream', partitions: 3 }) as const);
  await ensureTopics({ log, topicSettings: () => undefined }, topics);
  const producer = log.batchProducer({});
  const { partitions } = await producer.topic('in');
  const consumer = log.batchConsumer({});
  consumer.assign(PARTITIONS.map((partition) => ({ topic: 'out', partition })));
  const sums: string[] = [];
  const expected: string[] = [];
  const send = async () => {
    const sum = expected.length / KEYS.length + 1;
    for (const [index, key] of KEYS.entries()) {
      partitions[index % 3]!.append(0, spanOf(`"${key}"`), spanOf('1'));
      expected.push(`"${key}!"=${sum}`);
    }
    await producer.flush();
  };
  const arrived = async () => {
    while (sums.length < expected.length) {
      for (const cursor of await consumer.poll(1000)) {
        while (cursor.next()) sums.push(`${textOf(cursor.key!)}=${textOf(cursor.value!)}`);
      }
    }
    expect(sums.toSorted()).toEqual(expected.toSorted());
  };
  /** Sends records through every task, again and again for that long. Gives the longest that any took. */
  const slowestMs = async (forMs: number) => {
    const timesMs: number[] = [];
    for (const untilMs = world.nowMs + forMs; world.nowMs < untilMs; ) {
      const sentAtMs = world.nowMs;
      await send().then(arrived);
      timesMs.push(world.nowMs - sentAtMs);
    }
    return Math.max(...timesMs);
  };
  return { send, arrived, slowestMs };
}

const taskCountOf = ({ step }: FarInstance) => step.owners().filter(({ isLocal }) => isLocal).length;

test('records flow again soon after an instance dies, freezes, wakes or stops', () =>
  withFarLog(ROUND_TRIP_MS, async (far) => {
    const { slowestMs } = await counted(far);
    const all = await Promise.all([...'abcd'].map((id) => far.prepare(id, graph, SESSION)));
    const [dying, freezing, stopping, last] = all as [FarInstance, FarInstance, FarInstance, FarInstance];
    for (const { run } of all) void run();
    await slowestMs(4000);
    expect(await slowestMs(2000)).toBeLessThan(PASSAGE_MS);
    expect(Math.min(...all.map(taskCountOf))).toBeGreaterThan(0);
    dying.process.kill();
    expect(await slowestMs(1)).toBeLessThan(SESSION.sessionTimeoutMs + MOVE_MS + PASSAGE_MS);
    freezing.process.pause(10_000);
    expect(await slowestMs(1)).toBeLessThan(SESSION.sessionTimeoutMs + MOVE_MS + PASSAGE_MS);
    expect(await slowestMs(7000)).toBeLessThan(MOVE_MS + PASSAGE_MS);
    expect(taskCountOf(freezing)).toBe(taskCountOf(last));
    void stopping.stop();
    expect(await slowestMs(3000)).toBeLessThan(MOVE_MS + PASSAGE_MS);
  }));

test('an instance whose other steps are still starting holds up no task', () =>
  withFarLog(ROUND_TRIP_MS, async (far) => {
    const { slowestMs } = await counted(far);
    const first = await far.prepare('first', graph);
    void first.run();
    await slowestMs(1);
    const second = await far.prepare('second', graph);
    void far.world.sleep(5000).then(second.run);
    expect(await slowestMs(9000)).toBeLessThan(MOVE_MS + PASSAGE_MS);
    expect(taskCountOf(second)).toBe(taskCountOf(first));
  }));

test.each(['once', 'finish'] as const)('a lone run that ends (%s) waits for no timer', (mode) =>
  withFarLog(0, async (far) => {
    const { send, arrived } = await counted(far);
    const timesMs = [];
    // The second run restores its state.
    for (let run = 0; run < 2; run++) {
      await send();
      const beganMs = far.world.nowMs;
      await (await far.prepare('local', graph, { mode })).run();
      timesMs.push(far.world.nowMs - beganMs);
      await arrived();
    }
    // The shortest timer that could be in its way is the commit interval.
    expect(Math.max(...timesMs)).toBeLessThan(100);
  }),
);
