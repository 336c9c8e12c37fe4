// The memory of all that it takes to keep sums by customer of a Postgres table.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { type Log, openLog } from '../../core/index.ts';
import { backlogTransactions } from '../postgres/backlog.ts';
import { Debezium } from '../postgres/debezium.ts';
import { until } from '../postgres/follower.ts';
import type { TopicFollower } from '../postgres/into-topics.ts';
import { startPipeline } from '../postgres/millrace.ts';
import { type Orders, withOrders } from '../postgres/orders.ts';
import type { Benchmark } from '../support/benchmark.ts';
import { compare, type Samples } from '../support/compare.ts';
import { startStreams } from '../support/kafka.ts';
import { startMeter } from '../support/meter.ts';

const ROWS = 500_000;
const NAME = 'CDC → aggregate';
const SQL = `CREATE TABLE totals AS SELECT customer, COUNT(*) AS orders, SUM(amount) AS total
  FROM shop_orders GROUP BY customer;`;

/** Gives a function that waits until the topic `totals` says what Postgres says. */
async function followTotals(log: Log, source: Orders, follower: TopicFollower): Promise<() => Promise<void>> {
  await until('the totals', follower, async () => (await log.admin.listTopics()).includes('totals'));
  const consumer = log.consumer({ topics: ['totals'], maxPollRecords: 100_000 });
  const totals = new Map<string, string>();
  const textOf = ({ orders, total }: Record<string, string | number>): string => `${orders} ${Number(total)}`;
  return async () => {
    const expected = await source.query(
      'SELECT customer, count(*) AS orders, sum(amount) AS total FROM orders GROUP BY 1',
    );
    await until('the totals', follower, async () => {
      for (const { key, value } of await consumer.poll(100))
        totals.set(String(key), value ? textOf(JSON.parse(String(value))) : '');
      return expected.every((row) => totals.get(String(row.customer)) === textOf(row));
    });
  };
}

async function measure(source: Orders, follower: TopicFollower): Promise<Samples> {
  const spent = startMeter(...follower.processIds);
  const log = await openLog({ bootstrap: follower.bootstrap });
  try {
    const agree = await followTotals(log, source, follower);
    await agree();
    await source.change(backlogTransactions(source.lastId));
    await agree();
    const cost = spent();
    return { [NAME]: { value: cost.peakMegabytes, ...cost } };
  } finally {
    await log.close();
  }
}

async function measureJvms(folder: string, source: Orders): Promise<Samples> {
  const debezium = await Debezium.start(folder);
  try {
    const follower = await debezium.follow(source);
    const log = await openLog({ bootstrap: follower.bootstrap });
    await log.admin.createTopics([{ topic: follower.topic }], { ifNotExists: true }).finally(() => log.close());
    const streams = await startStreams('Totals', [follower.bootstrap, join(folder, 'streams'), follower.topic]);
    const processIds = [...follower.processIds, streams.processId];
    const check = async (): Promise<void> => {
      streams.requireRunning();
      await follower.check();
    };
    return await measure(source, { ...follower, processIds, check }).finally(() => streams.kill());
  } finally {
    await debezium.stop();
  }
}

export const benchmark: Benchmark = (context) =>
  compare(
    context,
    [{ name: NAME, unit: 'MB', atMost: 0.2 }],
    (scale) =>
      withOrders('source', ROWS * scale, async (source) => {
        const pipeline = await startPipeline(context.folder, source, { sql: SQL });
        return measure(source, pipeline).finally(() => pipeline.stop());
      }),
    [
      {
        name: 'Kafka, Debezium and Kafka Streams',
        measure: () =>
          withOrders('source', ROWS, (source) => measureJvms(mkdtempSync(join(context.folder, 'jvms-')), source)),
      },
    ],
  );
