// A graph as the runtime sees it. The builder has checked that types fit, so they are erased here.
import type { TimeZone } from '../core/schema/time-zone.ts';
import type {
  AggregateOptions,
  AsyncOptions,
  Callback,
  ForeignKeyJoinOptions,
  GlobalJoinOptions,
  JoinOptions,
  ProcessOptions,
  RepartitionOptions,
  SinkOptions,
  StateName,
  StoredOptions,
  StreamJoinOptions,
  StreamSourceOptions,
  TableAggregateOptions,
  TableJoinOptions,
  WindowedAggregateOptions,
} from './graph-options.ts';

type Erased<Result = unknown> = Callback<unknown, unknown, Result>;

export interface Windows {
  readonly kind: 'time' | 'sliding' | 'session';
  /** Of a session, its gap. */
  readonly sizeMs: number;
  /** Only time windows use it. */
  readonly advanceMs: number;
  readonly zone?: TimeZone | undefined;
  readonly graceMs: number;
  readonly emit: 'changes' | 'final';
}

export interface SourceNode {
  readonly kind: 'source';
  readonly topic: string;
  readonly options: StreamSourceOptions<unknown, unknown>;
  /** Only a table has one. */
  readonly store?: StateName;
}

interface Child<Kind extends string> {
  readonly kind: Kind;
  readonly parent: GraphNode;
}

export interface CallbackNode
  extends Child<'filter' | 'mapValues' | 'flatMapValues' | 'selectKey' | 'filterRows' | 'mapRows' | 'mapKeys'> {
  readonly callback: Erased;
}

export interface FlatMapNode extends Child<'flatMap'> {
  readonly callback: Erased<Iterable<readonly [unknown, unknown]>>;
}

export interface RepartitionNode extends Child<'repartition'> {
  readonly options: RepartitionOptions<unknown, unknown>;
}

export interface AggregateNode extends Child<'aggregate'> {
  readonly options: AggregateOptions<unknown, unknown, unknown>;
}

export interface WindowNode extends Child<'window'> {
  readonly options: WindowedAggregateOptions<unknown, unknown, unknown>;
  readonly windows: Windows;
}

/** `regroup` moves a table's changes to their groups, and `aggregateRows` folds them there. */
export interface TableAggregateNode extends Child<'regroup' | 'aggregateRows'> {
  readonly options: TableAggregateOptions<unknown, unknown, unknown, unknown>;
}

/** The parent is the left side. */
interface Junction<Kind extends string, Options> extends Child<Kind> {
  readonly other: GraphNode;
  readonly options: Options;
}

export type JoinNode = Junction<'join', JoinOptions<unknown, unknown, unknown, unknown>>;
export type GlobalJoinNode = Junction<'joinGlobal', GlobalJoinOptions<unknown, unknown, unknown, unknown, unknown>>;
export type TableJoinNode = Junction<'joinTables', TableJoinOptions<unknown, unknown, unknown, unknown>>;
export type MergeNode = Junction<'merge', RepartitionOptions<unknown, unknown>>;
export type ForeignKeyJoinNode = Junction<
  'joinForeign',
  ForeignKeyJoinOptions<unknown, unknown, unknown, unknown, unknown>
>;

export interface StreamJoinNode extends Junction<'joinStreams', StreamJoinOptions<unknown, unknown, unknown, unknown>> {
  readonly graceMs: number;
}

/** The records that came too late for the parent, on its left (0) or right (1) side. */
export interface LateNode extends Child<'late'> {
  readonly side: 0 | 1;
}

export interface ToTableNode extends Child<'toTable'> {
  readonly options: StoredOptions<unknown, unknown>;
}

export interface AsyncNode extends Child<'mapAsync'> {
  readonly options: AsyncOptions<unknown, unknown, unknown>;
}

export interface ProcessNode extends Child<'process'> {
  readonly options: ProcessOptions<unknown, unknown>;
}

export interface SinkNode extends Child<'sink'> {
  readonly topic: string;
  readonly role: 'stream' | 'table';
  readonly options: SinkOptions<unknown, unknown>;
}

export type GraphNode =
  | SourceNode
  | CallbackNode
  | FlatMapNode
  | Child<'toStream'>
  | RepartitionNode
  | AggregateNode
  | WindowNode
  | TableAggregateNode
  | JoinNode
  | GlobalJoinNode
  | StreamJoinNode
  | TableJoinNode
  | ForeignKeyJoinNode
  | MergeNode
  | LateNode
  | ToTableNode
  | AsyncNode
  | ProcessNode
  | SinkNode;
