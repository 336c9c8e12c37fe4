import type { LogClient } from '../../core/client/log-client.ts';
import { textOf } from '../../core/common/bytes.ts';
import { openLogClient } from '../../core/open-log.ts';
import { BACKLOGS, backlogTransactions, measureBacklogs, type Rates } from './backlog.ts';
import { type Follower, sampleRate, until } from './follower.ts';
import { CHANGES_PER_TRANSACTION, digestOf, hashOf, type Order, type Orders, requireSame } from './orders.ts';

/** It writes one record for each change, all to one partition. */
export interface TopicFollower extends Follower {
  readonly bootstrap: string;
  readonly topic: string;
  readonly hasEnvelope: boolean;
}

/** The digest of the table that the topic's records add up to. There must be just so many. */
async function readTopic(log: LogClient, follower: TopicFollower, expected: number): Promise<string> {
  const consumer = log.batchConsumer({});
  const orders = new Map<number, number>();
  let records = 0;
  const readMore = async (): Promise<boolean> => {
    for (const cursor of await consumer.poll(100)) {
      for (; cursor.next(); records++) {
        const value = cursor.value && JSON.parse(textOf(cursor.value));
        const order: Order | null = follower.hasEnvelope ? value?.after : value;
        if (order) orders.set(order.id, hashOf(order));
        else orders.delete(Number(cursor.key && /\d+/.exec(textOf(cursor.key))));
      }
    }
    return records >= expected;
  };
  consumer.assign([{ topic: follower.topic, partition: 0 }]);
  await until('the last records', follower, readMore, 0).finally(() => consumer.close());
  if (records > expected) throw new Error(`${follower.topic} has ${records} records, and not ${expected}.`);
  return digestOf(orders.values());
}

/** Only the topic's committed end is watched while the clock runs. Its records are read afterwards. */
export async function measureIntoTopics(source: Orders, start: () => Promise<TopicFollower>): Promise<Rates> {
  const rows = source.lastId;
  const beganMs = performance.now();
  const follower = await start();
  const { bootstrap, topic } = follower;
  const log = await openLogClient({ bootstrap });
  const backlogRecords = backlogTransactions(rows) * CHANGES_PER_TRANSACTION;
  // Commit markers take offsets too, but only a few in a hundred thousand.
  const hasArrived = async (round: number): Promise<boolean> => {
    const [end] = await log.admin.listOffsets([{ topic, partition: 0 }], 'latest');
    return (end?.offset ?? 0) >= rows + round * backlogRecords;
  };
  try {
    await until('the topic', follower, async () => (await log.admin.listTopics()).includes(topic));
    const snapshot = await sampleRate('the snapshot', follower, () => hasArrived(0), rows, beganMs);
    const changes = await measureBacklogs(source, follower, hasArrived);
    const digests = await Promise.all([readTopic(log, follower, rows + BACKLOGS * backlogRecords), source.digest()]);
    requireSame(topic, ...digests);
    return { snapshot, changes };
  } finally {
    await log.close();
    await follower.stop();
  }
}
