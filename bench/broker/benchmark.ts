// `millrace serve` beside one node of Apache Kafka, both driven by franz-go. One is idle while the other works.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Broker, startMillraceBroker } from '../../test/interop/support/brokers.ts';
import { FRANZ_GO_PEER, installFranzGo } from '../../test/interop/support/peers.ts';
import { Program } from '../../test/interop/support/program.ts';
import type { Benchmark, BenchmarkContext, Figure, Sample } from '../support/benchmark.ts';
import { compare, type Row, type Samples, type Side } from '../support/compare.ts';
import { startTunedKafka, withBroker } from '../support/kafka.ts';
import { megabytesOf, startMeter } from '../support/meter.ts';

const IDLE_MS = 3000;
/** Both brokers compile their hot code as they run. */
const WARM_UP_PASSES = 2;
const PACED_RATE = 20_000;
const PACED_RECORDS = 30_000;
const TRANSACTIONS = 500;
const TRANSACTION_PARTITIONS = 2;
const SHAPES = [1, 32].flatMap((partitions) => [
  { partitions, bytes: 100, records: 1_000_000 },
  { partitions, bytes: 1000, records: 160_000 },
]);
const KAFKA = {
  // Frees the disk soon after each trial. With 0, the thread that deletes would never rest.
  'log.segment.delete.delay.ms': 1000,
  // The system sizes the buffers, as it does for Millrace.
  'socket.send.buffer.bytes': -1,
  'socket.receive.buffer.bytes': -1,
  // Otherwise a transaction that begins before the last one's markers are written waits for 20 ms.
  'add.partitions.to.txn.retry.backoff.ms': 1,
};

type Durability = 'unsynced' | 'synced';
type Load = (command: string, ...numbers: number[]) => Promise<Sample>;

/** Rows that share a topic. */
interface Trial {
  readonly rows: readonly Row[];
  readonly partitions: number;
  /** For a trial whose code runs too seldom to be compiled at its own size. */
  readonly warmUpScale?: number;
  /** Gives a sample for each row. */
  run(load: Load, scale: number): Promise<Sample[]>;
}

function trialsOf(durability: Durability): Trial[] {
  const traffic = SHAPES.map(({ partitions, bytes, records }): Trial => {
    const shape = `${bytes} B, ${partitions} partition${partitions > 1 ? 's' : ''}, ${durability}`;
    const atLeast = durability === 'synced' ? 1.5 : 1;
    return {
      rows: ['produce', 'fetch'].map((what) => ({ name: `${what}, ${shape}`, unit: 'records/s', atLeast })),
      partitions,
      run: async (load, scale) => [
        await load('produce-rate', partitions, records * scale, bytes),
        await load('fetch-rate', partitions, records * scale),
      ],
    };
  });
  return [
    ...traffic,
    {
      rows: [{ name: `latency at 20,000 records/s, 99th percentile, ${durability}`, unit: 'ms', atMost: 1 }],
      partitions: 1,
      run: async (load, scale) => [await load('latency', PACED_RECORDS * scale, PACED_RATE)],
    },
    {
      rows: [{ name: `small transactions, ${durability}`, unit: 'transactions/s', atLeast: 2 }],
      partitions: TRANSACTION_PARTITIONS,
      warmUpScale: 4,
      run: async (load, scale) => [await load('transaction-rate', TRANSACTION_PARTITIONS, TRANSACTIONS * scale)],
    },
  ];
}

/** The costs are the broker's alone. */
function loadOn(broker: Broker, topic: string): Load {
  return async (command, ...numbers) => {
    const spent = startMeter(broker.program.processId);
    const printed = await new Program([
      ...FRANZ_GO_PEER,
      command,
      broker.bootstrap,
      topic,
      ...numbers.map(String),
    ]).finish();
    return { value: Number(printed), ...spent() };
  };
}

async function warmedUp(broker: Broker, trials: readonly Trial[]): Promise<Side['measure']> {
  let topics = 0;
  const measure = async (scale?: number): Promise<Samples> => {
    const samples: Record<string, Sample> = {};
    for (const { rows, partitions, warmUpScale = 1, run } of trials) {
      const load = loadOn(broker, `trial-${++topics}`);
      await load('create', partitions);
      const taken = await run(load, scale ?? warmUpScale);
      for (const [at, { name }] of rows.entries()) samples[name] = taken[at] as Sample;
      await load('delete');
    }
    return samples;
  };
  for (let pass = 0; pass < WARM_UP_PASSES; pass++) await measure();
  return measure;
}

async function compareTraffic(context: BenchmarkContext, durability: Durability): Promise<Figure[]> {
  const trials = trialsOf(durability).filter(({ rows }) => rows.some(({ name }) => context.wants(name)));
  if (trials.length === 0) return [];
  const isSynced = durability === 'synced';
  const rows = trials.flatMap((trial) => trial.rows);
  return withBroker(startMillraceBroker({ properties: { 'log.sync': isSynced ? 'always' : 'none' } }), (millrace) =>
    withBroker(startTunedKafka({ ...KAFKA, ...(isSynced && { 'log.flush.interval.messages': 1 }) }), async (kafka) => {
      context.note(`warming up, ${durability}`);
      const peer = { name: 'Apache Kafka', measure: await warmedUp(kafka, trials) };
      return compare(context, rows, await warmedUp(millrace, trials), [peer]);
    }),
  );
}

function compareStart(context: BenchmarkContext): Promise<Figure[]> {
  const [start, idle] = ['start to the first acknowledged record', 'idle memory'];
  const on = (launch: () => Promise<Broker>) => () =>
    withBroker(launch(), async (broker) => {
      await loadOn(broker, 'first')('first-record');
      const startMs = performance.now() - broker.launchedAtMs;
      await sleep(IDLE_MS);
      return { [start]: { value: startMs }, [idle]: { value: megabytesOf(broker.program.processId, 'VmRSS') } };
    });
  const rows = [
    { name: start, unit: 'ms', atMost: 0.2 },
    { name: idle, unit: 'MB' },
  ];
  return compare({ ...context, tenfold: false }, rows, on(startMillraceBroker), [
    { name: 'Apache Kafka', measure: on(startTunedKafka) },
  ]);
}

export const benchmark: Benchmark = async (context) => {
  await installFranzGo();
  return [
    ...(await compareStart(context)),
    ...(await compareTraffic(context, 'unsynced')),
    ...(await compareTraffic(context, 'synced')),
  ];
};
