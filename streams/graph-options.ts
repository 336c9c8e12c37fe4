// What the methods of streams/graph.ts take.
import type { Header } from '../core/protocol/header.ts';
import type { TimeZone } from '../core/schema/time-zone.ts';
import type { Serde } from '../core/schema/types.ts';

export interface GraphSettings {
  /** `slowest` (default) goes by the slowest input. `task` is Kafka Streams' rule: the highest time seen so far. */
  readonly streamTime?: 'slowest' | 'task' | undefined;
  /** Once the inputs have been quiet for this long, event time runs on with the wall clock. Default: it stands still. */
  readonly idleTimeoutMs?: number | undefined;
  /** A record dated further ahead of the wall clock is a bad record. Default: no bound. */
  readonly maxFutureMs?: number | undefined;
  /** With `atLeastOnce`, output is readable before the commit, and a crash can repeat it. State stays exact. */
  readonly guarantee?: 'exactlyOnce' | 'atLeastOnce' | undefined;
  /**
   * An aggregate may pass on only the last of a row's updates in each commit. It does where `onError` is `stop`: with
   * any other policy, which records are rejected would depend on where commits fall.
   */
  readonly mergesUpdates?: boolean | undefined;
}

/** The record in hand. The object is reused, so it is valid only during the call. */
export interface RecordContext {
  /** Event time. */
  readonly timestampMs: number;
  /** Where the task read the record: after a repartition, that is the repartition topic. */
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  /** Without Millrace's own. */
  readonly headers: readonly Header[];
}

/**
 * A callback must not change its arguments. If it throws a BadRecordError, all that the input record has caused is
 * undone and `onError` decides; any other error stops the step.
 */
export type Callback<K, V, Result> = (value: V, key: K, record: RecordContext) => Result;

export interface Serdes<K, V> {
  readonly key: Serde<K>;
  readonly value: Serde<V>;
}

/** Names something that outlives a run: a store with its changelog, or a repartition topic. */
export interface StateName {
  /** Unique in the graph, and made of letters, digits, `_` and `-`. It must not depend on the node's position. */
  readonly name: string;
  /** Text that changes whenever what was stored would no longer be right. A run with another one is refused. */
  readonly signature: string;
}

export interface StreamSourceOptions<K, V> extends Serdes<K, V> {
  /** Event time in whole milliseconds, in place of the record's timestamp. Not called for a null value. */
  readonly timestamp?: Callback<K | null, V, number> | undefined;
}

export interface TableSourceOptions<K, V> extends StreamSourceOptions<K, V> {
  /** Holds each key's row. It is made only if a later node needs old rows: a filter or an aggregate. */
  readonly store: StateName;
}

export interface PlacedColumn {
  /** Missing where the name only counts places. */
  readonly name?: string | undefined;
  readonly expression: string;
}

export interface SinkOptions<K, V> extends Serdes<K, V> {
  /** The timestamp to write, in place of event time. Not called for a null value. */
  timestamp?(value: V, key: K | null, record: RecordContext): number;
  /** For a new topic, unless the pipeline's `topics` says otherwise. Default: as many as the input has. */
  readonly partitions?: number | undefined;
  readonly config?: Readonly<Record<string, string>> | undefined;
  /** How the records are written. A change is refused, since readers would misread the earlier ones. */
  readonly format?: string | undefined;
  /** The columns that readers find by their place. Moving one is refused. */
  readonly places?: readonly PlacedColumn[] | undefined;
  /** Of a table's rows. A new one gets a warning, since rows that do not change will lack it. */
  readonly columns?: readonly string[] | undefined;
}

export interface RepartitionOptions<K, V> extends Serdes<K, V>, StateName {
  /** Default: as many as the input has. */
  readonly partitions?: number | undefined;
}

export interface AggregateOptions<K, V, State> {
  /** Also names the repartition topic, where one is needed. */
  readonly store: StateName;
  /** Keys are equal when their bytes are. */
  readonly key: Serde<K>;
  /** Carries the input through the repartition topic. */
  readonly input: Serde<V>;
  readonly state: Serde<State>;
  init(): State;
  /** May change `state` and return it: each call gets a copy of its own. */
  add(state: State, value: V, key: K, record: RecordContext): State;
  /** A group for which this holds is deleted. Default: groups stay. It is not for windows. */
  isEmpty?(state: State): boolean;
}

export interface TableAggregateOptions<SourceKey, K, V, State> extends AggregateOptions<K, V, State> {
  /** The row's group; `null` leaves the row out. */
  readonly groupBy: Callback<SourceKey, V, K | null>;
  /** Takes an old row out. A row that stays in its group is subtracted and added as one update. */
  subtract(state: State, value: V, key: K, record: RecordContext): State;
}

interface WindowClosing {
  /** How long after its end a window takes records. Default: 24 hours less the size or gap, and at least 0. */
  readonly graceMs?: number | undefined;
  /** `changes` gives every update; `final` gives each window's row once, when the window closes. */
  readonly emit: 'changes' | 'final';
}

export interface TumblingWindows extends WindowClosing {
  readonly sizeMs: number;
  /**
   * Windows of whole days then run from midnight there, so their lengths vary. Write their keys as sessions'.
   * @internal
   */
  readonly zone?: TimeZone | undefined;
}

export interface HoppingWindows extends TumblingWindows {
  /** The distance between starts, up to the size. */
  readonly advanceMs: number;
}

/** A window ends at each record, and another starts just after it. Both ends are inclusive. */
export interface SlidingWindows extends WindowClosing {
  readonly differenceMs: number;
}

/** Records of a key that are at most the gap apart share a session. Sessions that merge are deleted. */
export interface SessionWindows extends WindowClosing {
  readonly gapMs: number;
}

export type AnyWindows = TumblingWindows | HoppingWindows | SlidingWindows | SessionWindows;

export interface WindowedAggregateOptions<K, V, State> extends AggregateOptions<K, V, State> {
  readonly windows: AnyWindows;
  /** Sessions need it. It combines the states of two, the earlier first, and may change and return either. */
  merge?(earlier: State, later: State, key: K): State;
}

export interface JoinOptions<K, V, Row, Result> {
  readonly kind: 'inner' | 'left';
  /** Holds the table's rows. Also names the repartition topics, where they are needed. */
  readonly store: StateName;
  /** Encodes the keys of both sides, which match when their bytes are equal. */
  readonly key: Serde<K>;
  /** Carries the stream through its repartition topic. */
  readonly streamValue: Serde<V>;
  readonly tableValue: Serde<Row>;
  /** Reads what `join` needs of a stored row. Where it is given, several calls may get the same object. */
  readonly sharedRow?: Serde<Row> | undefined;
  /** `row` is null only in a left join. */
  join(value: V, row: Row | null, key: K | null, record: RecordContext): Result;
}

export interface GlobalJoinOptions<K, V, RowKey, Row, Result>
  extends Omit<JoinOptions<RowKey, V, Row, Result>, 'streamValue' | 'join'> {
  /** The key of the row to look up; `null` matches nothing. */
  rowKey(value: V, key: K, record: RecordContext): RowKey | null;
  join(value: V, row: Row | null, key: K, record: RecordContext): Result;
}

interface TwoSidedJoin<K, Left, Right> {
  /** Holds both sides. Also names the repartition topics, where they are needed. */
  readonly store: StateName;
  readonly key: Serde<K>;
  readonly leftValue: Serde<Left>;
  readonly rightValue: Serde<Right>;
}

export interface StreamJoinOptions<K, Left, Right, Result> extends TwoSidedJoin<K, Left, Right> {
  readonly kind: 'inner' | 'left' | 'outer';
  /** A right record matches from this long before the left one to `afterMs` after it, both inclusive. */
  readonly beforeMs: number;
  readonly afterMs: number;
  /** Default: 24 hours less the two bounds, and at least 0. */
  readonly graceMs?: number | undefined;
  /**
   * When a record with no partner is given. `onClose` (default) waits until none can come. `atOnce` does not, so
   * matches can follow it, as in ksqlDB without GRACE PERIOD.
   */
  readonly unmatched?: 'onClose' | 'atOnce' | undefined;
  join(left: Left | null, right: Right | null, key: K | null, record: RecordContext): Result;
}

export interface TableJoinOptions<K, Left, Right, Result> extends TwoSidedJoin<K, Left, Right> {
  readonly kind: 'inner' | 'left' | 'outer';
  join(left: Left | null, right: Right | null, key: K, record: RecordContext): Result;
}

export interface ForeignKeyJoinOptions<K, Left, RightKey, Right, Result> extends TwoSidedJoin<K, Left, Right> {
  readonly kind: 'inner' | 'left';
  /** Encodes the foreign keys and the right table's keys. */
  readonly rightKey: Serde<RightKey>;
  /** `null` matches nothing. */
  foreignKey(left: Left, key: K, record: RecordContext): RightKey | null;
  join(left: Left, right: Right | null, key: K, record: RecordContext): Result;
}

export interface StoredOptions<K, V> extends Serdes<K, V> {
  /** Also names the repartition topic, where one is needed. */
  readonly store: StateName;
}

export interface AsyncOptions<K, V, Result> extends StoredOptions<K, V> {
  /** Calls at once, over all tasks of the step. Calls for one key never overlap. */
  readonly concurrency: number;
  /** Of each attempt. */
  readonly timeoutMs: number;
  readonly retries: number;
  /** Before the first retry. It doubles with each. */
  readonly retryDelayMs: number;
  /** Any failure of the last attempt makes the record a bad one. */
  call(value: V, key: K | null, record: RecordContext, signal: AbortSignal): Result | PromiseLike<Result>;
}

export type TimerClock = 'event' | 'wall';

/** What a processor can reach. Keys and values of its store are packed: see stores/coding.ts. */
export interface ProcessorHost {
  readonly record: RecordContext;
  nowMs(): number;
  forward(key: unknown, value: unknown): void;
  get(key: string): string | null;
  /** In the order of the keys. `to` is exclusive. */
  entries(from: string, to: string, limit: number): [key: string, value: string][];
  /** The entry is dropped once the watermark has reached `expiresAtMs`. */
  put(key: string, value: string | null, expiresAtMs?: number): void;
  /** Replaces the key's timer of that name. With no time, only removes it. */
  setTimer(key: unknown, name: string, due?: { readonly clock: TimerClock; readonly atMs: number }): void;
}

export interface Processor<K, V> {
  onRecord(value: V, key: K): void;
  onTimer(key: K, name: string, clock: TimerClock, atMs: number): void;
}

export interface ProcessOptions<K, V> extends StoredOptions<K, V> {
  /** Called once for each task. */
  create(host: ProcessorHost): Processor<K | null, V | null>;
}
