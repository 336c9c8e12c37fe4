// Idempotent and transactional producers, groups and plain consumers, on topics that are kept, compacted and trimmed.
import type { BrokerOptions } from '../../../../core/broker/broker.ts';
import type { NewTopic } from '../../../../core/client/admin-api.ts';
import type { PartitionOffset, TopicPartition } from '../../../../core/client/batch-api.ts';
import type { LogClient } from '../../../../core/client/log-client.ts';
import type { LogHistory } from '../checker/history.ts';
import { checkLog } from '../checker/log.ts';
import type { Process } from '../world/process.ts';
import { type Program, Service, unfinished } from '../world/service.ts';
import type { World } from '../world/world.ts';
import type { Brokers } from './brokers.ts';
import * as clients from './log-clients.ts';
import { Nemesis } from './nemesis.ts';
import { RETENTION_MS, Recorder } from './recorder.ts';
import { cutAllPower, errand, PATIENCE_MS, partitionsOf } from './scenario.ts';

/** Waits until no transaction is open in the partitions. */
async function stableEnds(log: LogClient, process: Process, partitions: readonly TopicPartition[]) {
  for (; ; await process.sleep(200)) {
    const ends = await log.admin.listOffsets(partitions, 'latest', { isolationLevel: 'read_uncommitted' });
    const stable = await log.admin.listOffsets(partitions, 'latest');
    if (stable.every(({ offset }, index) => offset >= ends[index]!.offset)) return stable;
  }
}

async function awaitGroup(log: LogClient, process: Process, groupId: string, ends: readonly PartitionOffset[]) {
  for (; ; await process.sleep(150)) {
    const committed = await log.admin.listGroupOffsets(groupId, ends);
    const offsetOf = (end: PartitionOffset) => committed.find(({ partition }) => partition === end.partition)?.offset;
    if (ends.every((end) => (offsetOf(end) ?? 0) >= end.offset)) return;
  }
}

/** The offset after each partition's last record. Beyond it lie only markers, which a group need not commit. */
function recordEnds({ readings }: LogHistory, topic: string): PartitionOffset[] {
  return readings
    .filter((reading) => reading.kind === 'final' && reading.topic === topic)
    .map(({ partition, records }) => ({ topic, partition, offset: (records.at(-1)?.offset ?? -1) + 1 }));
}

/** A plain commit that arrives late can move a group back, so its offsets do not tell how far it has come. */
function unseenByGroup({ readings }: LogHistory): string | undefined {
  const idsOf = (kind: string): number[] =>
    readings.flatMap((each) => (each.kind === kind && each.topic === 'kept' ? each.records.map(({ id }) => id) : []));
  const seen = new Set(idsOf('group'));
  const unseen = idsOf('final').find((id) => !seen.has(id));
  return unseen === undefined ? undefined : `no member of the group has got write ${unseen}`;
}

function readAll(world: World, stage: clients.Stage, partitions: readonly TopicPartition[]) {
  return errand(world, stage.brokers, 'last-reader', async (log, process) => {
    const ends = await stableEnds(log, process, partitions);
    const { take, readingOf } = stage.recorder.reader(process, 'tail', 'read_committed');
    const consumer = log.consumer({ partitions, onOutOfRange: 'reset' });
    while (!clients.hasReached(consumer, ends)) take(await consumer.poll(20));
    for (const start of await log.admin.listOffsets(partitions, 'earliest')) {
      Object.assign(readingOf(start), { kind: 'final', startOffset: start.offset });
    }
  });
}

/** In some seeds the coordinators' own topics are compacted too, with their markers. */
export function eagerCleaning({ dice }: World): BrokerOptions['properties'] {
  const eager = { 'log.roll.ms': 300, 'log.cleaner.min.cleanable.ratio': 0.01, 'log.cleaner.delete.retention.ms': 300 };
  return dice.chance(0.3) ? eager : {};
}

export async function playLog(world: World, brokers: Brokers, durationMs: number): Promise<LogHistory> {
  const { dice } = world;
  const recorder = new Recorder({ kept: 'kept', copies: 'kept', compacted: 'compacted', trimmed: 'trimmed' });
  const { history } = recorder;
  const keptCount = dice.between(1, 3);
  const others = ['compacted', 'trimmed'].filter(() => dice.chance(0.6));
  const partitions = [...partitionsOf('kept', keptCount), ...others.map((topic) => ({ topic, partition: 0 }))];
  const restMs = durationMs / dice.pick([4, 8]);
  const stage: clients.Stage = { brokers, recorder, partitions, restMs, isCalm: false, isBackDating: true };
  const copierCount = dice.pick([0, 0, 1, 2]);
  const readerCount = dice.pick([0, 0, 0, 2]);
  const copies = copierCount > 0 ? partitionsOf('copies', keptCount) : [];

  const config = { 'segment.bytes': dice.pick([200, 1000, 100_000]) };
  const compaction = { 'cleanup.policy': 'compact', 'min.cleanable.dirty.ratio': 0.01, 'delete.retention.ms': 600 };
  const all: NewTopic[] = [
    { topic: 'kept', partitions: keptCount, config },
    { topic: 'copies', partitions: keptCount, config },
    { topic: 'compacted', config: { 'segment.bytes': dice.pick([200, 600]), ...compaction } },
    { topic: 'trimmed', config: { 'segment.bytes': dice.pick([200, 600]), 'retention.ms': RETENTION_MS } },
  ];
  const topics = all.filter(({ topic }) => [...partitions, ...copies].some((each) => each.topic === topic));
  await brokers.whole();
  await errand(world, brokers, 'admin', (log) => log.admin.createTopics(topics, { ifNotExists: true }));

  const start = (count: number, name: string, programOf: (name: string) => Program): Service[] =>
    Array.from({ length: count }, (_, index) => new Service(world, `${name}-${index}`, programOf(`${name}-${index}`)));
  const plainCount = dice.between(0, 2);
  const writers = [
    ...start(plainCount, 'writer', () => clients.idempotentWriter(stage)),
    ...start(dice.between(plainCount > 0 ? 0 : 1, 2), 'transactor', (name) => clients.transactionalWriter(stage, name)),
    ...start(others.includes('trimmed') && dice.chance(0.4) ? 1 : 0, 'trimmer', () => clients.trimmer(stage)),
    ...start(dice.chance(0.2) ? 1 : 0, 'marker', () => clients.marker(stage)),
  ];
  const members = [
    ...start(copierCount, 'copier', (name) => clients.copier(stage, name, dice)),
    ...start(readerCount, 'member', (name) => clients.groupReader(stage, name, dice)),
  ];
  const tails = start(1, 'tail', () =>
    clients.tailReader(stage, dice.chance(0.7) ? 'read_committed' : 'read_uncommitted'),
  );
  world.scheduler.after(dice.fraction() * durationMs, () => {
    stage.isBackDating = false;
  });

  const nemesis = new Nemesis(world, brokers, [...writers, ...members, ...tails]);
  nemesis.onDamage = () => tails[0]!.current?.kill();
  await nemesis.rage(durationMs);
  stage.isCalm = true;
  await world.until(() => unfinished(writers), PATIENCE_MS);
  for (const writer of writers) writer.stop();
  // Requests that are late or repeated may still add records.
  await world.until(() => brokers.network.busy(), PATIENCE_MS);
  stage.ends = await errand(world, brokers, 'transaction-watcher', (log, process) =>
    stableEnds(log, process, partitions),
  );
  await world.until(() => unfinished(tails), PATIENCE_MS);
  for (const tail of tails) tail.stop();
  if (dice.chance(0.5)) cutAllPower(brokers);
  await readAll(world, stage, partitions);

  const ends = recordEnds(history, 'kept');
  if (copierCount > 0) await errand(world, brokers, 'copy-watcher', (log, me) => awaitGroup(log, me, 'copiers', ends));
  if (readerCount > 0) await world.until(() => unseenByGroup(history), PATIENCE_MS);
  for (const member of members) member.stop();
  if (copierCount > 0) await readAll(world, stage, copies);
  if (brokers.nodes.length > 1) {
    // Every replica must catch up, and those that then take the lead must hold the same.
    await brokers.whole();
    const { service } = dice.pick(brokers.nodes);
    service.isDone = true;
    service.current?.terminate();
    await world.until(() => (service.processes.size > 0 ? `${service.name} has not stopped` : undefined), PATIENCE_MS);
    await readAll(world, stage, [...partitions, ...copies]);
  }
  await errand(world, brokers, 'admin', async ({ admin }) => {
    for (const mark of history.marks) mark.found = (await admin.listGroupOffsets(mark.groupId))[0]?.offset;
  });
  if (copierCount > 0) history.copied = 'kept';
  if (readerCount > 0) history.grouped = 'kept';

  const { violations, compactedAway, trimmedAway } = checkLog(history);
  world.count('records compacted away', compactedAway);
  world.count('records removed by retention', trimmedAway);
  for (const violation of violations) world.fail(violation);
  return history;
}
