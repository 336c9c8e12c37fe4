// Nexmark in SQL beside Kafka Streams, exactly once, on JSON. Neither log syncs, as Kafka does not by default.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Log, type LogOptions, openLog } from '../../core/index.ts';
import type { Broker } from '../../test/interop/support/brokers.ts';
import type { Program } from '../../test/interop/support/program.ts';
import type { Benchmark, Figure, Sample } from '../support/benchmark.ts';
import { compare, type Row, type Samples } from '../support/compare.ts';
import { startStreams, startTunedKafka, withBroker } from '../support/kafka.ts';
import { addCosts, startMeter } from '../support/meter.ts';
import { MILLRACE, measureNode } from '../support/node-process.ts';
import { ratioOf } from '../support/report.ts';
import { topicDigest } from '../support/topic-digest.ts';
import { TOPICS, writeEvents } from './events.ts';
import { QUERIES, type Query } from './queries.ts';

const EVENTS = 2_000_000;
const PLACES = ['own log', 'on Kafka'] as const;
type Place = (typeof PLACES)[number];

async function withLog<Result>(options: LogOptions, work: (log: Log) => Promise<Result>): Promise<Result> {
  const log = await openLog(options);
  return work(log).finally(() => log.close());
}

class Bench {
  readonly #folder: string;
  readonly #kafka: Broker;
  readonly #logs: Record<Place, LogOptions>;
  readonly #scales: Partial<Record<Place, number>> = {};
  #runs: number = 0;

  constructor(folder: string, kafka: Broker) {
    this.#folder = folder;
    this.#kafka = kafka;
    this.#logs = { 'own log': { data: join(folder, 'own log') }, 'on Kafka': { bootstrap: kafka.bootstrap } };
  }

  /** Its start is counted, as it is a new process each time. */
  millrace(place: Place, query: Query, scale: number): Promise<Sample> {
    return this.#run(place, query, scale, async (name) => {
      writeFileSync(join(this.#folder, 'pipeline.yaml'), JSON.stringify({ name, sql: query.sql(name) }));
      const flags =
        place === 'own log' ? ['--override', 'log.sync=none'] : ['--bootstrap-server', this.#kafka.bootstrap];
      const spent = startMeter(...(place === 'own log' ? [] : [this.#kafka.program.processId]));
      const usage = await measureNode(
        [MILLRACE, 'run', 'pipeline.yaml', '--once', '--data', place, ...flags],
        this.#folder,
      );
      return { value: usage.seconds, ...addCosts(usage, spent()) };
    });
  }

  /** The clock starts once its tasks are assigned, in a JVM that is already running. */
  kafkaStreams(streams: Program, queryName: string, query: Query): Promise<Sample> {
    return this.#run('on Kafka', query, 1, async (name) => {
      const spent = startMeter(streams.processId, this.#kafka.program.processId);
      streams.tell(`${queryName} ${name}`);
      const [, seconds] = await streams.printed(new RegExp(`^${name} took (\\S+)\n`, 'm'));
      const sample = { value: Number(seconds), ...spent() };
      await streams.printed(new RegExp(`^${name} closed`, 'm'));
      return sample;
    });
  }

  async #run(place: Place, query: Query, scale: number, work: (name: string) => Promise<Sample>): Promise<Sample> {
    const name = `run_${++this.#runs}`;
    if (this.#scales[place] !== scale) {
      await withLog(this.#logs[place], async (log) => {
        await log.admin.deleteTopics(TOPICS, { ifExists: true });
        await writeEvents(log, EVENTS * scale);
      });
    }
    this.#scales[place] = scale;
    const { value: seconds, ...cost } = await work(name);
    return withLog(this.#logs[place], async (log) => {
      const output = await topicDigest(log, name, query.result);
      if (output.startsWith('0 ')) throw new Error(`${name} wrote nothing.`);
      await log.admin.deleteTopics((await log.admin.listTopics()).filter((topic) => topic.startsWith(name)));
      rmSync(join(this.#folder, place, 'state'), { recursive: true, force: true });
      return { value: (EVENTS * scale) / seconds, ...cost, output };
    });
  }
}

function geometricMean(figures: readonly Figure[], place: Place): Figure[] {
  const ratios = figures.filter(({ name }) => name.endsWith(place)).flatMap((figure) => ratioOf(figure) ?? []);
  if (ratios.length < Object.keys(QUERIES).length) return [];
  const value = ratios.reduce((product, ratio) => product * ratio) ** (1 / ratios.length);
  return [
    {
      name: `geometric mean, ${place}`,
      unit: 'times Kafka Streams',
      millrace: { value },
      atLeast: place === 'own log' ? 2 : 1,
    },
  ];
}

export const benchmark: Benchmark = (context) =>
  withBroker(startTunedKafka({ 'log.segment.delete.delay.ms': 0 }), async (kafka) => {
    const bench = new Bench(context.folder, kafka);
    const cases = PLACES.flatMap((place) =>
      Object.entries(QUERIES).map(([key, query]) => ({ name: `${key}, ${place}`, key, place, query })),
    ).filter(({ name }) => context.wants(name));
    const streams = await startStreams('Nexmark', [kafka.bootstrap, join(context.folder, 'streams')]);
    const millrace = async (scale: number): Promise<Samples> => {
      const samples: Record<string, Sample> = {};
      for (const { name, place, query } of cases) samples[name] = await bench.millrace(place, query, scale);
      return samples;
    };
    const kafkaStreams = async (): Promise<Samples> => {
      const byQuery: Record<string, Sample> = {};
      for (const { key, query } of cases) byQuery[key] ??= await bench.kafkaStreams(streams, key, query);
      return Object.fromEntries(cases.map(({ name, key }) => [name, byQuery[key] as Sample]));
    };
    try {
      context.note('warming Kafka Streams up');
      await kafkaStreams();
      const rows = cases.map(
        ({ name, place }): Row => ({ name, unit: 'events/s', ...(place === 'own log' && { atLeast: 1 }) }),
      );
      const figures = await compare(context, rows, millrace, [{ name: 'Kafka Streams', measure: kafkaStreams }]);
      return [...figures, ...PLACES.flatMap((place) => geometricMean(figures, place))];
    } finally {
      await streams.kill();
    }
  });
