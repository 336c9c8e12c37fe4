// The programs that use the log in a simulation. Any of them may be killed at any moment, or exit on an error.
import type { Consumer, ConsumerOptions, IsolationLevel, ProducerOptions } from '../../../../core/client/api.ts';
import type { PartitionOffset, TopicPartition } from '../../../../core/client/batch-api.ts';
import { codeOf } from '../../../../core/common/errors.ts';
import type { Dice } from '../world/dice.ts';
import type { Program } from '../world/service.ts';
import type { Brokers } from './brokers.ts';
import { type Draft, idOf, type Recorder } from './recorder.ts';

const CHANGE_OF_MIND = new Error('The application aborts.');
const FATAL = ['PRODUCER_FENCED', 'COMMIT_UNKNOWN', 'INVALID_PRODUCER_ID_MAPPING'];

export interface Stage {
  readonly brokers: Brokers;
  readonly recorder: Recorder;
  /** Those that clients write to by their own choice. */
  readonly partitions: readonly TopicPartition[];
  /** The longest that a writer rests. */
  readonly restMs: number;
  /** Writers end with their next success. */
  isCalm: boolean;
  /** Records for the trimmed topic are written as old ones. */
  isBackDating: boolean;
  /** Where readers end, once every writer has. */
  ends?: readonly PartitionOffset[];
}

function draft(stage: Stage, dice: Dice): Draft {
  const { topic, partition } = dice.pick(stage.partitions);
  // A large value is synced in its segment, and not through the journal.
  const length = dice.chance(0.003) ? 140_000 : dice.pick([1, 10, 60, 300]);
  const value = topic === 'compacted' && dice.chance(0.2) ? null : dice.bytes(3).toString('hex').padEnd(length, '.');
  const isExpired = topic === 'trimmed' && stage.isBackDating;
  return { topic, partition, key: `key-${dice.between(1, 4)}`, value, isExpired };
}

function producerOptions(dice: Dice): ProducerOptions {
  return {
    batchSizeBytes: dice.pick([100, 16_384]),
    lingerMs: dice.pick([0, 0, 5]),
    compression: dice.chance(0.1) ? dice.pick(['gzip', 'snappy', 'lz4']) : 'none',
  };
}

function memberOptions(dice: Dice, groupId: string, name: string): ConsumerOptions {
  return {
    groupId,
    topics: ['kept'],
    sessionTimeoutMs: dice.pick([450, 1200]),
    rebalanceTimeoutMs: 1000,
    maxPollRecords: dice.pick([4, 500]),
    assignors: dice.pick<ConsumerOptions['assignors']>([['range', 'cooperative-sticky'], ['cooperative-sticky']]),
    ...(dice.chance(0.3) && { groupInstanceId: name }),
  };
}

export function hasReached(consumer: Consumer, ends: readonly PartitionOffset[] | undefined): boolean {
  return ends?.every((end) => (consumer.position(end) ?? -1) >= end.offset) ?? false;
}

export function idempotentWriter(stage: Stage): Program {
  return async (process) => {
    const dice = process.random;
    const log = await stage.brokers.connect(process);
    const producer = log.producer(producerOptions(dice));
    for (let isLast = false; !isLast; ) {
      isLast = stage.isCalm;
      const sends: Promise<void>[] = [];
      for (let count = dice.between(1, 6); count > 0; count--) {
        const sent = stage.recorder.send(process, producer, draft(stage, dice));
        sends.push(
          sent.catch((error: unknown) => {
            isLast = false;
            process.report(error);
          }),
        );
        if (dice.chance(0.4)) await process.sleep(dice.scaled(0.1, 5));
      }
      await Promise.all(sends);
      await process.sleep(dice.fraction() * stage.restMs);
    }
  };
}

export function transactionalWriter(stage: Stage, transactionalId: string): Program {
  return async (process) => {
    const dice = process.random;
    const log = await stage.brokers.connect(process);
    const producer = log.producer({
      ...producerOptions(dice),
      transactionalId,
      transactionTimeoutMs: dice.pick([400, 2000]),
    });
    for (let isLast = false; !isLast; ) {
      isLast = stage.isCalm;
      try {
        await stage.recorder.transact(process, producer, transactionalId, async (send) => {
          for (let count = dice.between(1, 5); count > 0; count--) {
            const sent = send(draft(stage, dice));
            if (dice.chance(0.3)) await sent;
            if (dice.chance(0.15)) await process.sleep(dice.scaled(1, 100));
          }
          if (dice.chance(0.2)) throw CHANGE_OF_MIND;
        });
      } catch (error) {
        if (codeOf(error) === 'PRODUCER_FENCED' && process.isZombie) process.world.count('zombies fenced');
        if (FATAL.includes(codeOf(error) ?? '')) throw error;
        if (error !== CHANGE_OF_MIND) process.report(error);
        isLast = false;
      }
      await process.sleep(dice.fraction() * stage.restMs);
    }
  };
}

/** Copies `kept` to `copies` exactly once, as a member of a group. It runs until it is stopped. */
export function copier(stage: Stage, name: string, dice: Dice): Program {
  const options = memberOptions(dice, 'copiers', name);
  // With an id of its own for each run, only the group's generation fences a zombie.
  const hasOwnId = dice.chance(0.4);
  return async (process) => {
    const log = await stage.brokers.connect(process);
    const transactionalId = hasOwnId ? process.name : name;
    const producer = log.producer({ ...producerOptions(process.random), transactionalId, transactionTimeoutMs: 1000 });
    const consumer = log.consumer({ ...options, autoCommit: false });
    for (;;) {
      const records = await consumer.poll(1000);
      if (records.length === 0) continue;
      if (!stage.isCalm && process.random.chance(0.05)) {
        // The worst moment for a pause: the group gives these records to another member.
        process.world.strike('pause', process.name, 'with records in hand');
        process.pause(2000);
        await process.sleep(0);
      }
      try {
        await stage.recorder.transact(process, producer, transactionalId, async (send, transaction) => {
          await transaction.sendOffsets(consumer);
          for (const record of records) {
            void send({ topic: 'copies', partition: record.partition, key: 'copy', value: '', copyOf: idOf(record) });
          }
          if (!stage.isCalm && process.random.chance(0.1)) throw CHANGE_OF_MIND;
        });
      } catch (error) {
        // A transaction that could not even begin has not sent the consumer back.
        if (error !== CHANGE_OF_MIND && !['ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID'].includes(codeOf(error) ?? '')) {
          throw error;
        }
      }
      if (!stage.isCalm) await process.sleep(process.random.fraction() * stage.restMs);
    }
  };
}

/** Reads `kept` at least once, as a member of a group that commits by itself. It runs until it is stopped. */
export function groupReader(stage: Stage, name: string, dice: Dice): Program {
  const options = memberOptions(dice, 'readers', name);
  return async (process) => {
    const log = await stage.brokers.connect(process);
    const { take, restart } = stage.recorder.reader(process, 'group', 'read_committed');
    const consumer = log.consumer({ ...options, autoCommitIntervalMs: 200, onAssigned: restart });
    for (;;) {
      take(await consumer.poll(1000));
      if (!stage.isCalm) await process.sleep(process.random.fraction() * stage.restMs);
    }
  };
}

export function tailReader(stage: Stage, isolationLevel: IsolationLevel): Program {
  return async (process) => {
    const dice = process.random;
    const log = await stage.brokers.connect(process);
    const { take } = stage.recorder.reader(process, 'tail', isolationLevel);
    const { partitions } = stage;
    const maxPartitionFetchBytes = dice.pick([300, 100_000]);
    const consumer = log.consumer({ partitions, isolationLevel, onOutOfRange: 'reset', maxPartitionFetchBytes });
    while (!hasReached(consumer, stage.ends)) {
      take(await consumer.poll(100));
      if (!stage.isCalm) await process.sleep(dice.fraction() * stage.restMs);
    }
  };
}

/** Deletes the start of the trimmed topic now and then. */
export function trimmer(stage: Stage): Program {
  return async (process) => {
    const log = await stage.brokers.connect(process);
    const { deletions } = stage.recorder.history;
    while (!stage.isCalm) {
      await process.sleep(process.random.between(100, 900));
      const [end] = await log.admin.listOffsets([{ topic: 'trimmed', partition: 0 }], 'latest');
      const offset = process.random.between(0, end!.offset);
      deletions['trimmed-0'] = Math.max(offset, deletions['trimmed-0'] ?? 0);
      await log.admin.deleteRecords([{ ...end!, offset }]);
    }
  };
}

/** Commits offsets outside transactions, each for a group of its own. */
export function marker(stage: Stage): Program {
  return async (process) => {
    const log = await stage.brokers.connect(process);
    for (let offset = 0; !stage.isCalm; offset++) {
      const groupId = `${process.name}-${offset}`;
      await log.admin.alterGroupOffsets(groupId, [{ topic: 'kept', partition: 0, offset }]);
      if (process.alive) stage.recorder.history.marks.push({ groupId, offset });
      await process.sleep(2 * process.random.fraction() * stage.restMs);
    }
  };
}
