// What a consumer does while its group or its partition's leader changes.
import { expect, test } from 'vitest';
import { ASSIGNORS } from '../../../core/client/group/assignors.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { systemClock } from '../../../core/platform/clock.ts';
import {
  type Exchange,
  newTopic,
  numbered,
  onEachBackEnd,
  take,
  uniqueName,
  valuesOf,
} from '../../support/back-ends.ts';

const LONG = { timeout: 40_000, interval: 10 };
const FENCED_LEADER_EPOCH = 74;

type Topics = { partitions: Record<string, number>[] }[];

/** Shows the client the next leader epoch once `elect` is called, with the old one ending at the given offset. */
function election() {
  let endOffset: number | undefined;
  let checks = 0;
  const intercept = async ({ name, request, deliver }: Exchange) => {
    if (endOffset === undefined) return deliver();
    const asked = ((request.topics ?? []) as Topics).flatMap(({ partitions = [] }) => partitions);
    const isStale = asked.some(({ currentLeaderEpoch }) => currentLeaderEpoch === 0);
    for (const each of asked) if (each.currentLeaderEpoch === 1) each.currentLeaderEpoch = 0;
    const response = await deliver();
    for (const answer of ((response.topics ?? []) as Topics).flatMap(({ partitions }) => partitions)) {
      if (name === 'Metadata') answer.leaderEpoch = 1;
      if (name === 'Fetch' && isStale) answer.errorCode = FENCED_LEADER_EPOCH;
      if (name === 'OffsetForLeaderEpoch' && ++checks) answer.endOffset = endOffset;
    }
    return response;
  };
  const elect = (offset: number) => {
    endOffset = offset;
  };
  return { intercept, elect, checks: () => checks };
}

onEachBackEnd((backEnd) => {
  async function afterElection(endOffset: number, onOutOfRange: 'fail' | 'reset') {
    const { intercept, elect, checks } = election();
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    await log.producer().sendBatch(numbered(5).map((value) => ({ topic, value })));
    const consumer = (backEnd.connect({ intercept }) as LogClient).batchConsumer({ onOutOfRange });
    consumer.assign([{ topic, partition: 0 }]);
    const read = async () => (await consumer.poll(50)).map(({ fromOffset, nextOffset }) => [fromOffset, nextOffset]);
    while (consumer.position({ topic, partition: 0 }) !== 5) await read();
    elect(endOffset);
    const next = async () => {
      for (;;) {
        const ranges = await read();
        if (ranges.length > 0 || (checks() > 0 && endOffset === 5)) return ranges;
      }
    };
    return { next, read, checks, send: () => log.producer().send({ topic, value: 'later' }) };
  }

  test('a position that the new leader has is checked once, and kept', async () => {
    const { next, read, checks, send } = await afterElection(5, 'fail');
    await next();
    await send();
    await expect.poll(read, LONG).toEqual([[5, 6]]);
    expect(checks()).toBe(1);
  });

  test('records that the new leader has lost are an error, or are read anew', async () => {
    await expect((await afterElection(3, 'fail')).next()).rejects.toMatchObject({ code: 'LOG_TRUNCATED' });
    expect(await (await afterElection(3, 'reset')).next()).toEqual([[3, 5]]);
  });

  test.each([1, 3])('a topic that is made anew while its reader rests after %i records is noticed', async (count) => {
    let [skippedMs, fetches] = [0, 0];
    const log = backEnd.connect({
      clock: { ...systemClock, monotonicMs: () => systemClock.monotonicMs() + skippedMs },
      intercept: ({ name, deliver }) => {
        if (name === 'Fetch') fetches++;
        return deliver();
      },
    });
    const other = backEnd.connect();
    const topic = await newTopic(other.admin);
    const fill = (values: string[]) => other.producer().sendBatch(values.map((value) => ({ topic, value })));
    await fill(numbered(3));
    const consumer = log.consumer({ partitions: [{ topic, partition: 0 }], maxPollRecords: count });
    await take(consumer, count);
    consumer.pause();
    await other.admin.deleteTopics([topic]);
    await other.admin.createTopics([{ topic, partitions: 1 }]);
    await fill(numbered(6, 100));
    // No fetch was waiting, to hear of the deletion.
    expect(fetches).toBe(1);
    skippedMs = 1000;
    consumer.resume();
    await expect(take(consumer, 1)).rejects.toMatchObject({ code: 'OFFSET_OUT_OF_RANGE' });
  });

  test('a cooperative member goes on reading while its group waits for another', async () => {
    let joins = 0;
    const log = backEnd.connect({
      intercept: ({ name, deliver }) => {
        if (name === 'JoinGroup') joins++;
        return deliver();
      },
    });
    const topic = await newTopic(log.admin, 1);
    const groupId = uniqueName('group');
    const options = { groupId, topics: [topic], assignors: ['cooperative-sticky'] as const, heartbeatIntervalMs: 30 };
    const [reading, slow] = [log.consumer(options), backEnd.connect().consumer(options)];
    const group = async () => (await log.admin.describeGroups([groupId]))[0]!;
    while (reading.assignment().length === 0) await reading.poll(20);
    const isStable = async () => (await group()).members.length === 2 && (await group()).state === 'Stable';
    while (!(await isStable())) await Promise.all([reading.poll(20), slow.poll(20)]);
    await reading.poll(20);
    const joinsBefore = joins;
    const third = backEnd.connect().consumer(options);
    while (joins === joinsBefore) await Promise.all([reading.poll(20), third.poll(20)]);
    await log.producer().send({ topic, value: 'meanwhile' });
    expect(valuesOf(await take(reading, 1))).toEqual(['meanwhile']);
    expect((await group()).state).toBe('PreparingRebalance');
    await slow.close();
  });

  test('a static member that has missed a rebalance loses its partitions, though it is still a member', async () => {
    let hears = true;
    const log = backEnd.connect({
      intercept: async ({ name, deliver }) => (name === 'Heartbeat' && !hears ? { errorCode: 0 } : deliver()),
    });
    const topic = await newTopic(log.admin, 1);
    const options = {
      groupId: uniqueName('group'),
      assignors: [ASSIGNORS['cooperative-sticky']],
      rebalanceTimeoutMs: 500,
    };
    const absent = (log as LogClient).batchConsumer({ ...options, groupInstanceId: 'z' });
    const events: string[] = [];
    absent.subscribe([topic], { onLost: () => void events.push('lost'), onRevoked: () => void events.push('revoked') });
    while (absent.assignment().length === 0) await absent.poll(20);
    hears = false;
    const other = (backEnd.connect() as LogClient).batchConsumer({ ...options, groupInstanceId: 'a' });
    other.subscribe([topic]);
    while (other.assignment().length === 0) await other.poll(20);
    absent.rebalance();
    while (events.length === 0) await Promise.all([absent.poll(20), other.poll(20)]);
    expect(events).toEqual(['lost']);
  });
});
