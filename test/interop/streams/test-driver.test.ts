import { beforeAll, expect, test } from 'vitest';
import {
  defineJob,
  formats,
  type JobBuilder,
  type Stream,
  type WindowedTable,
  windows,
} from '../../../streams/index.ts';
import { testJob } from '../../../streams/testing/test-job.ts';
import { seededRandom } from '../../support/seeded.ts';
import { askKafkaStreams, type Sent } from './oracle.ts';

const SEEDS = [1, 2, 3, 4];
const RECORDS = 300;
const TEXT = { key: formats.string, value: formats.string };
const WAITS_FOR_PARTNERS = /^streams-(left|outer)/;
const WITHIN = { within: { before: 4, after: 10 }, grace: 6 };

const pair = (left: string | null, right: string | null) => `${left}+${right}`;
const append = (all: string, value: string) => all + value;
const foreignKey = (value: string) => (value.startsWith('z') ? null : value[0]!);
const left = (job: JobBuilder) => job.stream('left', { ...TEXT, tombstones: 'keep' });
const right = (job: JobBuilder) => job.stream('right', { ...TEXT, tombstones: 'keep' });
const flat = (table: WindowedTable<string, string>) =>
  table.toStream().selectKey((_value, { key, startMs, endMs }) => `${key}:${startMs}-${endMs}`);

type Build = (job: JobBuilder) => Pick<Stream<string, string>, 'to'>;

const CASES: Record<string, Build> = {
  'streams-inner': (job) => left(job).join(right(job), pair, WITHIN),
  'streams-left': (job) => left(job).leftJoin(right(job), pair, WITHIN),
  'streams-outer': (job) => left(job).outerJoin(right(job), pair, WITHIN),
  'lookup-inner': (job) => left(job).join(job.table('right', TEXT), pair),
  'lookup-left': (job) => left(job).leftJoin(job.table('right', TEXT), pair),
  'global-inner': (job) => left(job).join(job.globalTable('right', TEXT), pair, { foreignKey }),
  'global-left': (job) => left(job).leftJoin(job.globalTable('right', TEXT), pair, { foreignKey }),
  'tables-inner': (job) => job.table('left', TEXT).join(job.table('right', TEXT), pair).toStream(),
  'tables-left': (job) => job.table('left', TEXT).leftJoin(job.table('right', TEXT), pair).toStream(),
  'tables-outer': (job) => job.table('left', TEXT).outerJoin(job.table('right', TEXT), pair).toStream(),
  'foreign-inner': (job) => job.table('left', TEXT).join(job.table('right', TEXT), pair, { foreignKey }).toStream(),
  'foreign-left': (job) => job.table('left', TEXT).leftJoin(job.table('right', TEXT), pair, { foreignKey }).toStream(),
  reduce: (job) => left(job).groupByKey().reduce(append).toStream(),
  regroup: (job) =>
    job
      .table('left', TEXT)
      .groupBy(foreignKey)
      .aggregate({ init: () => '', add: append, subtract: (all, value) => all.replace(value, '') })
      .toStream(),
};
for (const emit of ['changes', 'final'] as const) {
  const options = { grace: 6, emit };
  const timeWindows = {
    tumbling: windows.tumbling(10, options),
    hopping: windows.hopping(10, 4, options),
    sliding: windows.sliding(10, options),
  };
  for (const [name, each] of Object.entries(timeWindows)) {
    CASES[`${name}-${emit}`] = (job) => flat(left(job).groupByKey().windowedBy(each).reduce(append));
  }
  CASES[`session-${emit}`] = (job) =>
    flat(left(job).groupByKey().windowedBy(windows.session(10, options)).reduce(append));
}

/** Out of order, with null keys and tombstones, and beyond the grace period wherever that makes no listed difference. */
function recordsFor(name: string, seed: number): Sent[] {
  const { below } = seededRandom(seed);
  const hasRight = /^(streams|lookup|global|tables|foreign)/.test(name);
  const farBehind = WAITS_FOR_PARTNERS.test(name) || name.startsWith('sliding') ? 6 : 30;
  let nowMs = 0;
  const records = Array.from({ length: RECORDS }, (_, index): Sent => {
    nowMs += below(6);
    return {
      topic: hasRight && below(2) === 0 ? 'right' : 'left',
      key: below(12) === 0 ? null : 'abc'[below(3)]!,
      value: below(7) === 0 ? null : `${'abcz'[below(4)]}${index}.`,
      timestampMs: Math.max(nowMs - (below(8) === 0 ? below(farBehind) : below(6)), 0),
    };
  });
  // These close whatever is open.
  return [
    ...records,
    ...[1000, 2000].map((aheadMs): Sent => ({ topic: 'left', key: 'a', value: 'a.', timestampMs: nowMs + aheadMs })),
  ];
}

/** Lines to compare, without the differences that docs/differences.md lists. */
function comparable(name: string, records: readonly Sent[], results: readonly string[][]): string[] {
  const lone: string[] = [];
  const liveKeys = new Set<string>();
  const kept = (result: string): string | string[] => {
    const [key, value] = result.split(/[=@]/) as [string, string];
    if (WAITS_FOR_PARTNERS.test(name) && value.includes('null')) {
      lone.push(result);
      return [];
    }
    if (!name.startsWith('foreign')) return result;
    if (value === 'null') return liveKeys.delete(key) ? `${key} deleted` : [];
    liveKeys.add(key);
    return result;
  };
  const lines = results.map((each, position) => {
    const own = (name.startsWith('sliding') ? [...new Set(each)] : each).flatMap(kept);
    return `${Object.values(records[position]!).join(' ')} -> ${own.sort().join(' ')}`;
  });
  return [...lines, ...lone.sort()];
}

const RUNS = Object.keys(CASES).flatMap((name) =>
  SEEDS.map((seed) => ({ name, seed, records: recordsFor(name, seed) })),
);
let answers: string[][][];

beforeAll(async () => {
  answers = await askKafkaStreams(RUNS);
}, 600_000);

test.each(RUNS.map((run, index) => ({ ...run, index })))(
  '$name gives what Kafka Streams gives (seed $seed)',
  async ({ name, records, index }) => {
    const job = testJob(
      defineJob('compared', (job) => CASES[name]!(job).to('out', TEXT), { streamTime: 'task', onError: 'skip' }),
    );
    const results: string[][] = [];
    for (const { topic, ...record } of records) {
      await job.send(topic, record);
      results.push(job.read('out').map(({ key, value, timestampMs }) => `${key}=${value}@${timestampMs}`));
    }
    expect(results.flat().length).toBeGreaterThan(10);
    expect(comparable(name, records, results)).toEqual(comparable(name, records, answers[index]!));
  },
);
