// Change capture beside Debezium, and Postgres → Postgres beside logical replication. One side runs at a time.
import type { Benchmark, BenchmarkContext, Figure } from '../support/benchmark.ts';
import { compare, type Row, type Samples } from '../support/compare.ts';
import type { Rates } from './backlog.ts';
import { Debezium } from './debezium.ts';
import type { Follower } from './follower.ts';
import { measureIntoPostgres, measureLargeTransaction } from './into-postgres.ts';
import { measureIntoTopics } from './into-topics.ts';
import { startPipeline } from './millrace.ts';
import { type Orders, withOrders } from './orders.ts';
import { subscribe } from './subscription.ts';

const SNAPSHOT_ROWS = 1_000_000;
const WARM_UP_ROWS = 320_000;
const TRANSACTION_ROWS = 5_000_000;

function withPair<Result>(rows: number, work: (source: Orders, target: Orders) => Promise<Result>): Promise<Result> {
  return withOrders('source', rows, (source) => withOrders('target', 0, (target) => work(source, target)));
}

function rateRows(place: string, targets: Partial<Record<keyof Rates, number>>): Row[] {
  return [
    { name: `snapshot ${place}`, unit: 'rows/s', atLeast: targets.snapshot },
    { name: `changes ${place}`, unit: 'changes/s', atLeast: targets.changes },
  ];
}

function rateSamples(place: string, { snapshot, changes }: Rates): Samples {
  return { [`snapshot ${place}`]: snapshot, [`changes ${place}`]: changes };
}

async function intoTopics(context: BenchmarkContext): Promise<Figure[]> {
  const place = 'into a topic';
  const rows = rateRows(place, { snapshot: 2, changes: 2 });
  if (!rows.some(({ name }) => context.wants(name))) return [];
  const debezium = await Debezium.start(context.folder);
  let runs = 0;
  const peer = (count: number): Promise<Rates> =>
    withOrders(`run_${++runs}`, count, (source) => measureIntoTopics(source, () => debezium.follow(source)));
  const own = (count: number): Promise<Rates> =>
    withOrders('source', count, (source) =>
      measureIntoTopics(source, () => startPipeline(context.folder, source, { envelope: 'debezium' })),
    );
  try {
    context.note('warming Debezium up');
    await peer(WARM_UP_ROWS);
    return await compare(context, rows, async (scale) => rateSamples(place, await own(SNAPSHOT_ROWS * scale)), [
      { name: 'Debezium', measure: async () => rateSamples(place, await peer(SNAPSHOT_ROWS)) },
    ]);
  } finally {
    await debezium.stop();
  }
}

async function intoPostgres(context: BenchmarkContext): Promise<Figure[]> {
  const place = 'into Postgres';
  const latency = `commit to visible ${place}, 99th percentile`;
  const by = (start: (source: Orders, target: Orders) => Promise<Follower>) => (scale: number) =>
    withPair(SNAPSHOT_ROWS * scale, async (source, target) => {
      const { slowMs, ...rates } = await measureIntoPostgres(context.folder, source, target, () =>
        start(source, target),
      );
      return { ...rateSamples(place, rates), [latency]: { value: slowMs } };
    });
  const figures = await compare(
    context,
    [...rateRows(place, { changes: 0.7 }), { name: latency, unit: 'ms' }],
    by((source, target) => startPipeline(context.folder, source, { target })),
    [{ name: 'logical replication', measure: by(subscribe) }],
  );
  const limits = figures
    .filter(({ name }) => name === latency)
    .map(({ unit, millrace }) => ({ name: `${latency}, against its limit`, unit, millrace, atMost: 250 }));
  return [...figures, ...limits];
}

async function largeTransaction({ folder, note, wants }: BenchmarkContext): Promise<Figure[]> {
  const name = `one transaction of ${TRANSACTION_ROWS.toLocaleString('en-US')} rows`;
  if (!wants(name)) return [];
  note(name);
  const sample = await withPair(0, (source, target) =>
    measureLargeTransaction(folder, source, target, TRANSACTION_ROWS),
  );
  return [
    { name, unit: 'rows/s', millrace: sample },
    { name: `${name}, peak memory`, unit: 'MB', millrace: { value: sample.peakMegabytes ?? Number.NaN }, atMost: 400 },
  ];
}

export const benchmark: Benchmark = async (context) => [
  ...(await intoTopics(context)),
  ...(await intoPostgres(context)),
  ...(await largeTransaction(context)),
];
