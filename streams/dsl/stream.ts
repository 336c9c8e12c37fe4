import { invalidOption, wholeNumber } from '../../core/client/options.ts';
import { type Duration, parseDuration } from '../../core/common/duration.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import type { Callback, Stream as GraphStream, RecordContext } from '../graph.ts';
import type { GraphNode } from '../nodes.ts';
import { storedKey } from './coding/stored-key.ts';
import { storedValue } from './coding/stored-value.ts';
import { type DistinctOptions, distinct } from './distinct.ts';
import {
  type AnyTable,
  checkPartitions,
  type JobDraft,
  type OutputOptions,
  PARTS,
  type ReadBy,
  type StateOptions,
  stateOf,
  type TYPES,
  type Typed,
} from './draft.ts';
import { GroupedStream } from './grouped.ts';
import { guard, guardMany, guardPairs } from './guard.ts';
import { lowerProcessor, type ProcessorOptions, type StoreDefinitions } from './processor.ts';
import { type GlobalJoinOptions, type Joiner, joinStream, type StreamJoinOptions } from './stream-joins.ts';
import { Table } from './table.ts';

export interface StreamParts<K, V> {
  readonly draft: JobDraft;
  readonly stream: GraphStream<K, V>;
  readonly readBy: ReadBy;
}

/** A callback's `undefined` is passed on as `null`. */
export type Nulled<T> = unknown extends T ? T : T extends undefined ? null : T;

export interface AsyncOptions extends StateOptions {
  /** Calls at once. Those for one key never overlap. Default: 16. */
  readonly concurrency?: number;
  /** Of each attempt. Default: 30 seconds. */
  readonly timeout?: Duration;
  /** Further attempts, after which `onError` decides. Default: 3. */
  readonly retries?: number;
  /** Before the first retry. It doubles with each, up to 30 seconds. Default: 100 ms. */
  readonly retryDelay?: Duration;
}

export interface AsyncContext extends RecordContext {
  /** Aborts at the timeout, and when the job stops. */
  readonly signal: AbortSignal;
}

const MAX_CONCURRENCY = 10_000;
const REST = 'rest';

/** Records as events. Every method leaves the stream as it is, so it can feed any number of operators. */
export class Stream<K, V> {
  declare readonly [TYPES]: { readonly kind: 'stream'; readonly key: K; readonly value: V };
  /** @internal */
  readonly [PARTS]: StreamParts<K, V>;

  /** @internal */
  constructor(parts: StreamParts<K, V>) {
    this[PARTS] = parts;
  }

  filter<Kept extends V>(keep: (value: V, key: K) => value is Kept): Stream<K, Kept>;
  filter(keep: Callback<K, V, boolean>): Stream<K, V>;
  filter(keep: Callback<K, V, boolean>): Stream<K, V> {
    return this.#filter('filter', guard('filter', keep));
  }

  /** What the callback does outside the job can repeat after a crash. */
  peek(look: Callback<K, V, void>): Stream<K, V> {
    const guarded = guard('peek', look);
    return this.#filter('peek', (value, key, record) => {
      guarded(value, key, record);
      return true;
    });
  }

  mapValues<Result>(map: Callback<K, V, Result>): Stream<K, Nulled<Result>> {
    return this.#then('mapValues', this.#stream.mapValues(guard('mapValues', map)), 'key');
  }

  flatMapValues<Result>(map: Callback<K, V, Iterable<Result>>): Stream<K, Nulled<Result>> {
    return this.#then('flatMapValues', this.#stream.flatMapValues(guardMany('flatMapValues', map)), 'key');
  }

  selectKey<NewKey>(select: Callback<K, V, NewKey>): Stream<Nulled<NewKey>, V> {
    return this.#then('selectKey', this.#stream.selectKey(guard('selectKey', select)), 'value');
  }

  map<NewKey, Result>(
    map: Callback<K, V, readonly [key: NewKey, value: Result]>,
  ): Stream<Nulled<NewKey>, Nulled<Result>> {
    const guarded = guard('map', map);
    const asList = guardPairs('map', (value: V, key: K, record: RecordContext) => [guarded(value, key, record)]);
    return this.#then('map', this.#stream.flatMap(asList));
  }

  flatMap<NewKey, Result>(
    map: Callback<K, V, Iterable<readonly [key: NewKey, value: Result]>>,
  ): Stream<Nulled<NewKey>, Nulled<Result>> {
    return this.#then('flatMap', this.#stream.flatMap(guardPairs('flatMap', map)));
  }

  /** Results keep the order of their records and are written exactly once. The calls themselves can repeat. */
  mapValuesAsync<Result>(
    map: (value: V, key: K, context: AsyncContext) => PromiseLike<Result> | Result,
    options: AsyncOptions = {},
  ): Stream<K, Nulled<Result>> {
    const mapped = this.#stream.mapValuesAsync<Result>({
      store: stateOf('mapValuesAsync', options, ['concurrency', 'timeout', 'retries', 'retryDelay']),
      key: storedKey(),
      value: storedValue(),
      concurrency: wholeNumber('concurrency', options.concurrency ?? 16, 1, MAX_CONCURRENCY),
      timeoutMs: wholeNumber('timeout', parseDuration(options.timeout ?? '30s'), 1),
      retries: wholeNumber('retries', options.retries ?? 3, 0),
      retryDelayMs: parseDuration(options.retryDelay ?? '100ms'),
      call: (value, key, { topic, partition, offset, timestampMs, headers }, signal) =>
        map(value, key as K, { topic, partition, offset, timestampMs, headers, signal }),
    });
    return this.#then('mapValuesAsync', mapped, 'key');
  }

  /** Leaves out a record if one with the same key, or the same `by`, was passed on within the time. */
  distinct(options: DistinctOptions<K, V>): Stream<K, V> {
    return new Stream({ ...this[PARTS], stream: distinct(this[PARTS], options) });
  }

  /** Gives each record to the first branch whose test it passes, and else to `rest`. */
  branch<Name extends string>(
    tests: Readonly<Record<Name, Callback<K, V, boolean>>>,
  ): Record<Name | typeof REST, Stream<K, V>> {
    if (REST in tests)
      throw invalidOption(`A branch cannot be named ${REST}: that is for the records that pass no test.`);
    const guarded = Object.entries<Callback<K, V, boolean>>(tests).map(([name, test]) => ({
      name,
      test: guard(`branch ${name}`, test),
    }));
    const choose: Callback<K, V, string> = (value, key, record) =>
      guarded.find(({ test }) => test(value, key, record))?.name ?? REST;
    return Object.fromEntries(this.#split([...Object.keys(tests), REST], choose)) as Record<
      Name | typeof REST,
      Stream<K, V>
    >;
  }

  /** The records of both. It needs a name only if it is not the job's one merge that has to repartition. */
  merge<OtherKey, Other>(other: Stream<OtherKey, Other>, options: StateOptions = {}): Stream<K | OtherKey, V | Other> {
    const { draft, readBy } = this[PARTS];
    const { stream: theirs, readBy: theirsBy } = other[PARTS];
    const ours = this.#stream as unknown as GraphStream<K | OtherKey, V | Other>;
    const stream = ours.merge(theirs as unknown as typeof ours, {
      ...stateOf('merge', options),
      key: storedKey(),
      value: storedValue(),
    });
    const [key, value] = [draft.merged(readBy.key, theirsBy.key), draft.merged(readBy.value, theirsBy.value)];
    return new Stream({ draft, stream, readBy: { key, value } });
  }

  /** Spreads the records over tasks by key. Operators that need this do it by themselves. */
  repartition(options: StateOptions & { readonly partitions?: number } = {}): Stream<K, V> {
    const state = stateOf('repartition', options, ['partitions']);
    const partitions = checkPartitions(options.partitions);
    return new Stream({
      ...this[PARTS],
      stream: this.#stream.repartition({ ...state, key: storedKey(), value: storedValue(), partitions }),
    });
  }

  /** Runs code of your own, with stores and timers. All records of a key reach the same task. */
  process<NewKey, Result, Stores extends StoreDefinitions = Record<never, never>>(
    options: ProcessorOptions<K, V, Stores, NewKey, Result>,
  ): Stream<Nulled<NewKey>, Nulled<Result>> {
    return this.#then('process', this.#stream.process(lowerProcessor('process', options)));
  }

  groupByKey(): GroupedStream<NonNullable<K>, NonNullable<V>> {
    return new GroupedStream(this[PARTS] as StreamParts<NonNullable<K>, NonNullable<V>>);
  }

  groupBy<Group>(select: Callback<K, V, Group>): GroupedStream<NonNullable<Group>, NonNullable<V>> {
    return this.#then<Group, V>('groupBy', this.#stream.selectKey(guard('groupBy', select)), 'value').groupByKey();
  }

  /** Joins each record to a table's current row, or to each record of a stream that is close in time. */
  join<Row, Result>(
    table: AnyTable<NonNullable<K>, Row>,
    join: Joiner<NonNullable<K>, NonNullable<V>, Row, Result>,
    options?: StateOptions,
  ): Stream<NonNullable<K>, Nulled<Result>>;
  join<RowKey, Row, Result>(
    table: Typed<'global', RowKey, Row>,
    join: Joiner<K, NonNullable<V>, Row, Result>,
    options: GlobalJoinOptions<K, NonNullable<V>, NoInfer<RowKey>>,
  ): Stream<K, Nulled<Result>>;
  join<Right, Result>(
    stream: Typed<'stream', K | null, Right>,
    join: Joiner<NonNullable<K>, NonNullable<V>, NonNullable<Right>, Result>,
    options: StreamJoinOptions<K, V, Right>,
  ): Stream<NonNullable<K>, Nulled<Result>>;
  join(other: unknown, join: unknown, options: StateOptions = {}): unknown {
    return joinStream('join', this[PARTS], other, join, options);
  }

  /** As `join`, and a record with no partner is joined to `null`: in a join of streams, once its window has closed. */
  leftJoin<Row, Result>(
    table: AnyTable<NonNullable<K>, Row>,
    join: Joiner<K, NonNullable<V>, Row | null, Result>,
    options?: StateOptions,
  ): Stream<K, Nulled<Result>>;
  leftJoin<RowKey, Row, Result>(
    table: Typed<'global', RowKey, Row>,
    join: Joiner<K, NonNullable<V>, Row | null, Result>,
    options: GlobalJoinOptions<K, NonNullable<V>, NoInfer<RowKey>>,
  ): Stream<K, Nulled<Result>>;
  leftJoin<Right, Result>(
    stream: Typed<'stream', K | null, Right>,
    join: Joiner<K, NonNullable<V>, NonNullable<Right> | null, Result>,
    options: StreamJoinOptions<K, V, Right>,
  ): Stream<K, Nulled<Result>>;
  leftJoin(other: unknown, join: unknown, options: StateOptions = {}): unknown {
    return joinStream('leftJoin', this[PARTS], other, join, options);
  }

  outerJoin<Right, Result>(
    stream: Typed<'stream', K | null, Right>,
    join: Joiner<K | null, NonNullable<V> | null, NonNullable<Right> | null, Result>,
    options: StreamJoinOptions<K, V, Right>,
  ): Stream<K | null, Nulled<Result>> {
    return joinStream('outerJoin', this[PARTS], stream, join, options) as Stream<K | null, Nulled<Result>>;
  }

  /** Keeps the latest value of each key. A null value deletes; a null key is a bad record. */
  toTable(options: StateOptions = {}): Table<NonNullable<K>, NonNullable<V>> {
    const { draft, readBy } = this[PARTS];
    const store = stateOf('toTable', options);
    const table = this.#stream.toTable({ store, key: storedKey(), value: storedValue() });
    return new Table({ draft, table, readBy, stored: { name: store.name, layout: 'plain' } });
  }

  /** Writes to a topic, or to the one of `topics` that the callback picks. Missing topics are made. */
  to(topic: string, options?: OutputOptions<NonNullable<K>, NonNullable<V>>): void;
  to<const Topic extends string>(
    pick: Callback<K, V, NoInfer<Topic>>,
    options: OutputOptions<NonNullable<K>, NonNullable<V>> & { readonly topics: readonly Topic[] },
  ): void;
  to(
    topic: string | Callback<K, V, string>,
    options: OutputOptions<NonNullable<K>, NonNullable<V>> & { readonly topics?: readonly string[] } = {},
  ): void {
    const { draft, readBy } = this[PARTS];
    if (typeof topic !== 'function') {
      this.#stream.to(topic, draft.output(topic, options, readBy));
      return;
    }
    const { topics, ...shared } = options;
    if (!topics?.length)
      throw invalidOption('A computed topic needs the list of those that it can be.', 'Add { topics: [...] }.');
    for (const [name, stream] of this.#split(topics, guard('to', topic))) stream.to(name, shared);
  }

  get #stream(): GraphStream<K, V> {
    return this[PARTS].stream;
  }

  /** A record passes through all branches before the next one is looked at, so one variable can hold the choice. */
  #split(names: readonly string[], choose: Callback<K, V, string>): [string, Stream<K, V>][] {
    const known = new Set(names);
    let chosen = '';
    const decided = this.#filter('', (value, key, record) => {
      chosen = choose(value, key, record);
      if (known.has(chosen)) return true;
      throw new BadRecordError('UNKNOWN_TOPIC', {
        message: `The computed topic ${chosen} is not among those listed.`,
        hint: 'Add it to `topics`.',
      });
    });
    return Array.from(known, (name) => [name, decided.#filter(`branch ${name}`, () => chosen === name)]);
  }

  #filter(label: string, keep: Callback<K, V, boolean>): Stream<K, V> {
    const parts = this[PARTS];
    return new Stream({ ...parts, stream: parts.draft.label(label, parts.stream.filter(keep)) });
  }

  #then<NewKey, Result>(
    label: string,
    stream: { readonly node: GraphNode },
    kept?: keyof ReadBy,
  ): Stream<NewKey, Result> {
    const { draft, readBy } = this[PARTS];
    return new Stream({
      draft,
      stream: draft.label(label, stream) as GraphStream<NewKey, Result>,
      readBy: kept ? { [kept]: readBy[kept] } : {},
    });
  }
}
