// `millrace serve` beside one node of Apache Kafka, both driven by franz-go. Only one of them runs at a time.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type Broker, startMillraceBroker } from '../../test/interop/support/brokers.ts';
import { build } from '../../test/interop/support/peers.ts';
import { Program } from '../../test/interop/support/program.ts';
import type { Benchmark, BenchmarkContext, Figure, Sample } from '../support/benchmark.ts';
import { compare, type Row, type Samples } from '../support/compare.ts';
import { startTunedKafka, withBroker } from '../support/kafka.ts';
import { megabytesOf, startMeter } from '../support/meter.ts';

const SOURCES = fileURLToPath(new URL('load', import.meta.url));
const IDLE_MS = 5000;
const PACED_RATE = 20_000;
const PACED_RECORDS = 100_000;
const TRANSACTIONS = 1500;
const TRANSACTION_PARTITIONS = 2;
const SHAPES = [1, 32].flatMap((partitions) => [
  { partitions, bytes: 100, records: 2_000_000 },
  { partitions, bytes: 1000, records: 400_000 },
]);

type Durability = 'unsynced' | 'synced';
type Load = (command: string, ...numbers: number[]) => Promise<Sample>;

/** Rows that share a topic. */
interface Trial {
  readonly rows: readonly Row[];
  readonly partitions: number;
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
        await load('produce', partitions, records * scale, bytes),
        await load('fetch', partitions, records * scale),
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
      run: async (load, scale) => [await load('transactions', TRANSACTION_PARTITIONS, TRANSACTIONS * scale)],
    },
  ];
}

/** The costs are the broker's alone. */
function loadOn(program: string, broker: Broker, topic: string): Load {
  return async (command, ...numbers) => {
    const spent = startMeter(broker.program.processId);
    const printed = await new Program([program, command, broker.bootstrap, topic, ...numbers.map(String)]).finish();
    return { value: Number(printed), ...spent() };
  };
}

async function runTrials(program: string, broker: Broker, trials: readonly Trial[], scale: number): Promise<Samples> {
  const samples: Record<string, Sample> = {};
  // Both compile their hot code as they run, so the first pass is not kept.
  for (const [pass, size] of [1, scale].entries()) {
    for (const [index, { rows, partitions, run }] of trials.entries()) {
      const load = loadOn(program, broker, `pass-${pass}-trial-${index}`);
      await load('create', partitions);
      const taken = await run(load, size);
      for (const [at, { name }] of rows.entries()) samples[name] = taken[at] as Sample;
      await load('delete');
    }
  }
  return samples;
}

function compareTraffic(context: BenchmarkContext, program: string, durability: Durability): Promise<Figure[]> {
  const trials = trialsOf(durability).filter(({ rows }) => rows.some(({ name }) => context.wants(name)));
  const isSynced = durability === 'synced';
  const on = (start: () => Promise<Broker>) => (scale: number) =>
    withBroker(start(), (broker) => runTrials(program, broker, trials, scale));
  const kafka = { 'log.segment.delete.delay.ms': 0, ...(isSynced && { 'log.flush.interval.messages': 1 }) };
  return compare(
    context,
    trials.flatMap(({ rows }) => rows),
    on(() => startMillraceBroker({ properties: { 'log.sync': isSynced ? 'always' : 'none' } })),
    [{ name: 'Apache Kafka', measure: on(() => startTunedKafka(kafka)) }],
  );
}

function compareStart(context: BenchmarkContext, program: string): Promise<Figure[]> {
  const [start, idle] = ['start to the first acknowledged record', 'idle memory'];
  const on = (launch: () => Promise<Broker>) => () =>
    withBroker(launch(), async (broker) => {
      await loadOn(program, broker, 'first')('first-record');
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
  const sources = ['go.mod', 'go.sum', 'main.go'].map((name) => join(SOURCES, name));
  const built = await build('bench-load', sources, (folder) => [
    ['go', '-C', SOURCES, 'build', '-buildvcs=false', '-o', join(folder, 'load'), '.'],
  ]);
  const program = join(built, 'load');
  return [
    ...(await compareStart(context, program)),
    ...(await compareTraffic(context, program, 'unsynced')),
    ...(await compareTraffic(context, program, 'synced')),
  ];
};
