import { expect, test } from 'vitest';
import type { ConsumerOptions, Log } from '../../../core/index.ts';
import { newTopic, numbered, onEachBackEnd, take, uniqueName, valuesOf } from '../../support/back-ends.ts';

const LONG = { timeout: 40_000, interval: 10 };

/** A consumer that reads in the background, and notes what happens to it. */
function member(log: Log, options: ConsumerOptions) {
  const seen = { values: [] as string[], revoked: [] as unknown[], lost: [] as unknown[] };
  const consumer = log.consumer({
    heartbeatIntervalMs: 30,
    onRevoked: (partitions) => void seen.revoked.push(...partitions),
    onLost: (partitions) => void seen.lost.push(...partitions),
    ...options,
  });
  const ended = (async () => {
    for await (const { value } of consumer) seen.values.push(`${value}`);
  })().catch((error) => error);
  const partitions = () => consumer.assignment().map(({ partition }) => partition);
  return { consumer, seen, ended, partitions };
}

onEachBackEnd((backEnd) => {
  test.each(['range', 'round-robin', 'cooperative-sticky'] as const)(
    'with %s, members share partitions as they come and go, and each record is read once',
    async (assignor) => {
      const log = backEnd.connect();
      const topic = await newTopic(log.admin, 4);
      const producer = log.producer({ partitioner: 'round-robin' });
      const send = (from: number) => producer.sendBatch(numbered(40, from).map((value) => ({ topic, value })));
      const options = { groupId: uniqueName('group'), topics: [topic], assignors: [assignor] };
      const first = member(log, options);
      await send(0);
      await expect.poll(() => first.seen.values.length, LONG).toBe(40);

      const second = member(log, options);
      await send(40);
      await expect.poll(() => [first.partitions().length, second.partitions().length], LONG).toEqual([2, 2]);
      expect([...first.partitions(), ...second.partitions()].sort()).toEqual([0, 1, 2, 3]);
      expect(first.seen.revoked).toHaveLength(assignor === 'cooperative-sticky' ? 2 : 4);
      await send(80);
      await expect.poll(() => first.seen.values.length + second.seen.values.length, LONG).toBe(120);
      const [group] = await log.admin.describeGroups([options.groupId]);
      expect(group).toMatchObject({ state: 'Stable', assignor: assignor.replace('round-', 'round') });
      expect(group!.members.map(({ assignment }) => assignment.length)).toEqual([2, 2]);

      await first.consumer.close();
      await send(120);
      const all = () => [...first.seen.values, ...second.seen.values].sort();
      await expect.poll(all, LONG).toEqual(numbered(160).sort());
    },
  );

  test('a member that falls silent loses its partitions, hears of it and joins again', async () => {
    let isCut = false;
    const log = backEnd.connect();
    const flaky = backEnd.connect({
      intercept: async (exchange) => (isCut ? exchange.disconnect() : exchange.deliver()),
    });
    const topic = await newTopic(log.admin, 2);
    const options = { groupId: uniqueName('group'), topics: [topic] };
    const silent = member(flaky, { ...options, sessionTimeoutMs: 2000 });
    await expect.poll(silent.partitions, LONG).toHaveLength(2);
    isCut = true;
    const other = member(log, options);
    await expect.poll(other.partitions, LONG).toHaveLength(2);
    isCut = false;
    await expect.poll(() => [silent.partitions().length, other.partitions().length], LONG).toEqual([1, 1]);
    expect(silent.seen.lost).toHaveLength(2);
  });

  test('a static member restarts with no rebalance, and fences its earlier self', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 2);
    const options = { groupId: uniqueName('group'), topics: [topic], assignors: ['range' as const] };
    const [old, steady] = [
      member(log, { ...options, groupInstanceId: 'a' }),
      member(log, { ...options, groupInstanceId: 'b' }),
    ];
    await expect.poll(() => [old.partitions(), steady.partitions()], LONG).toEqual([[0], [1]]);
    const { generationId } = steady.consumer.groupMetadata();
    const restarted = member(log, { ...options, groupInstanceId: 'a' });
    await expect.poll(restarted.partitions, LONG).toEqual([0]);
    expect(await old.ended).toMatchObject({ code: 'FENCED_INSTANCE_ID' });
    expect(restarted.consumer.groupMetadata().generationId).toBe(generationId);
    await restarted.consumer.close({ leaveGroup: true });
    await expect.poll(steady.partitions, LONG).toEqual([0, 1]);
  });

  test('a static member that restarts while it hands a partition over leaves none without an owner', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 2);
    const options = { groupId: uniqueName('group'), topics: [topic], assignors: ['cooperative-sticky' as const] };
    let hasRevoked = false;
    const onRevoked = () => {
      hasRevoked = true;
    };
    const dying = backEnd.connect({
      intercept: ({ name, deliver, disconnect }) => (hasRevoked && name === 'JoinGroup' ? disconnect() : deliver()),
    });
    const old = member(dying, { ...options, groupInstanceId: 'a', onRevoked });
    await expect.poll(old.partitions, LONG).toEqual([0, 1]);
    const newcomer = member(log, options);
    await expect.poll(() => hasRevoked, LONG).toBe(true);
    const restarted = member(log, { ...options, groupInstanceId: 'a' });
    await expect.poll(() => [restarted.partitions(), newcomer.partitions()], LONG).toEqual([[0], [1]]);
  });

  test('a rebalance in the middle of a fetch hands over exactly what was not read', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 2);
    await log.producer({ partitioner: 'round-robin' }).sendBatch(numbered(40).map((value) => ({ topic, value })));
    const options = { groupId: uniqueName('group'), topics: [topic], heartbeatIntervalMs: 30, maxPollRecords: 3 };
    const slow = log.consumer(options);
    const values = valuesOf(await take(slow, 3));
    const quick = member(log, options);
    const state = async () => (await log.admin.describeGroups([options.groupId]))[0]!.state;
    await expect.poll(state, LONG).toBe('PreparingRebalance');
    while (values.length + quick.seen.values.length < 40) values.push(...valuesOf(await slow.poll(20)));
    expect([...values, ...quick.seen.values].sort()).toEqual(numbered(40).sort());
  });

  test('new partitions are assigned', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const reader = member(log, { groupId: uniqueName('group'), topics: [topic] });
    await expect.poll(reader.partitions, LONG).toEqual([0]);
    await log.admin.createPartitions([{ topic, partitions: 2 }]);
    await log.producer().send({ topic, partition: 1, value: 'new' });
    await expect.poll(() => reader.seen.values, LONG).toEqual(['new']);
  });
});
