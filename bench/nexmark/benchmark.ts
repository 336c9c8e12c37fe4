// Nexmark in SQL beside Kafka Streams, exactly once, on JSON. Neither log syncs, as Kafka does not by default.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Log, type LogOptions, openLog } from '../../core/index.ts';
import type { Broker } from '../../test/interop/support/brokers.ts';
import { Program } from '../../test/interop/support/program.ts';
import type { Benchmark, BenchmarkContext, Figure, Sample } from '../support/benchmark.ts';
import { compare, type Row, type Samples } from '../support/compare.ts';
import { startStreams, startTunedKafka, withBroker } from '../support/kafka.ts';
import { startMeter } from '../support/meter.ts';
import { ratioOf } from '../support/report.ts';
import { topicDigest } from '../support/topic-digest.ts';
import { TOPICS, writeEvents } from './events.ts';
import { QUERIES, type Query } from './queries.ts';
import type { Order } from './resident.ts';

const EVENTS = 500_000;
/** The wait lets all of Kafka Streams' threads join at once, so that no rebalance falls in the timed part. */
const BROKER = { 'group.initial.rebalance.delay.ms': 250, 'log.segment.delete.delay.ms': 1000 };
const RESIDENT = fileURLToPath(new URL('resident.ts', import.meta.url));
const PLACES = ['own log', 'on Kafka'] as const;
type Place = (typeof PLACES)[number];

interface Case {
  readonly name: string;
  readonly key: string;
  readonly place: Place;
  readonly query: Query;
}

async function withLog<Result>(options: LogOptions, work: (log: Log) => Promise<Result>): Promise<Result> {
  const log = await openLog(options);
  return work(log).finally(() => log.close());
}

/** Has a process that is running already run a query. It times that itself, from its first record to its last commit. */
async function timeQuery(program: Program, order: string, name: string, ...others: Program[]): Promise<Sample> {
  const spent = startMeter(...[program, ...others].map(({ processId }) => processId));
  program.tell(order);
  const [, seconds] = await program.printed(new RegExp(`^${name} took (\\S+)\n`, 'm'));
  const sample = { value: Number(seconds), ...spent() };
  await program.printed(new RegExp(`^${name} closed`, 'm'));
  return sample;
}

class Bench {
  readonly #folder: string;
  readonly #note: BenchmarkContext['note'];
  readonly #kafka: Broker;
  readonly #logs: Record<Place, LogOptions>;
  readonly #scales: Partial<Record<Place, number>> = {};
  /** Reading an output back takes longer than making it, so each side's is compared once. */
  readonly #digested: Set<string> = new Set();
  #runs: number = 0;
  isWarm: boolean = false;

  constructor({ folder, note }: BenchmarkContext, kafka: Broker) {
    this.#note = note;
    this.#folder = folder;
    this.#kafka = kafka;
    this.#logs = { 'own log': { data: join(folder, 'own log') }, 'on Kafka': { bootstrap: kafka.bootstrap } };
  }

  millrace(resident: Program, { key, place, query }: Case, scale: number): Promise<Sample> {
    return this.#run(`Millrace ${key} ${place}`, place, query, scale, (name) => {
      const file = join(this.#folder, 'pipeline.yaml');
      writeFileSync(file, JSON.stringify({ name, sql: query.sql(name) }));
      const kafka = place === 'on Kafka' ? this.#kafka : undefined;
      const order: Order = { file, data: join(this.#folder, place), bootstrapServer: kafka?.bootstrap };
      return timeQuery(resident, JSON.stringify(order), name, ...(kafka ? [kafka.program] : []));
    });
  }

  kafkaStreams(streams: Program, { key, query }: Case): Promise<Sample> {
    return this.#run(`Kafka Streams ${key}`, 'on Kafka', query, 1, (name) =>
      timeQuery(streams, `${key} ${name}`, name, this.#kafka.program),
    );
  }

  async #run(
    label: string,
    place: Place,
    query: Query,
    scale: number,
    work: (name: string) => Promise<Sample>,
  ): Promise<Sample> {
    // Of equal length, so that none is the start of another.
    const name = `run_${String(++this.#runs).padStart(4, '0')}`;
    if (this.#scales[place] !== scale) {
      await withLog(this.#logs[place], async (log) => {
        await log.admin.deleteTopics(TOPICS, { ifExists: true });
        await writeEvents(log, EVENTS * scale);
      });
    }
    this.#scales[place] = scale;
    const { value: seconds, ...cost } = await work(name);
    this.#note(`${label} took ${seconds.toFixed(2)} s`);
    return withLog(this.#logs[place], async (log) => {
      const digests = this.isWarm && !this.#digested.has(label);
      if (digests) this.#digested.add(label);
      const output = digests ? await topicDigest(log, name, query.result) : undefined;
      if (output?.startsWith('0 ')) throw new Error(`${label} wrote nothing.`);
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
  withBroker(startTunedKafka(BROKER), async (kafka) => {
    const bench = new Bench(context, kafka);
    const cases = PLACES.flatMap((place) =>
      Object.entries(QUERIES).map(([key, query]): Case => ({ name: `${key}, ${place}`, key, place, query })),
    ).filter(({ name }) => context.wants(name));
    const streams = await startStreams('Nexmark', [kafka.bootstrap, join(context.folder, 'streams')]);
    const resident = new Program([process.execPath, '--import', import.meta.resolve('tsx'), RESIDENT]);
    const millrace = async (scale: number, chosen: readonly Case[] = cases): Promise<Samples> => {
      const samples: Record<string, Sample> = {};
      for (const each of chosen) samples[each.name] = await bench.millrace(resident, each, scale);
      return samples;
    };
    const kafkaStreams = async (): Promise<Samples> => {
      const byQuery: Record<string, Sample> = {};
      for (const each of cases) byQuery[each.key] ??= await bench.kafkaStreams(streams, each);
      return Object.fromEntries(cases.map(({ name, key }) => [name, byQuery[key] as Sample]));
    };
    try {
      context.note('warming both sides up');
      await kafkaStreams();
      await millrace(
        1,
        cases.filter(({ place }) => place === cases[0]?.place),
      );
      bench.isWarm = true;
      const rows = cases.map(
        ({ name, place }): Row => ({ name, unit: 'events/s', ...(place === 'own log' && { atLeast: 1 }) }),
      );
      const figures = await compare(context, rows, millrace, [{ name: 'Kafka Streams', measure: kafkaStreams }]);
      return [...figures, ...PLACES.flatMap((place) => geometricMean(figures, place))];
    } finally {
      await Promise.all([streams.kill(), resident.kill()]);
    }
  });
