// What a connector is. Members that only the built-in ones need are marked, and left out of the published types.
import type { z } from 'zod';
import type { Admin } from '../core/client/admin-api.ts';
import type { PartitionOffset, RecordCursor } from '../core/client/batch-api.ts';
import type { ByteSpan } from '../core/common/bytes.ts';
import { type BadRecordError, MillraceError, UsageError } from '../core/common/errors.ts';
import type { Logger } from '../core/common/logger.ts';
import type { Clock } from '../core/platform/clock.ts';
import type { Header } from '../core/protocol/header.ts';
import type { Column, Relation, Row } from '../core/schema/types.ts';
import type { TaskReport } from '../core/steps/meter.ts';
import type { RejectedRecord } from '../core/steps/rejects.ts';

/** A mistake in a connector's keys that its schema cannot see. */
export class ConfigError extends UsageError {
  /** Leads from the connector's own keys to the wrong value. */
  readonly path: readonly (string | number)[];

  constructor(path: readonly (string | number)[], message: string, hint?: string) {
    super('INVALID_CONFIG', { message, hint });
    this.path = path;
  }
}

/** The outside system is down or full for now. The task is closed and opened again later, from its last commit. */
export class OutageError extends MillraceError {
  constructor(message: string, cause?: unknown) {
    super('OUTAGE', { message, cause });
  }
}

export interface ConnectorSetup<Config = unknown> {
  readonly name: string;
  /** As the connector's schema returned it. */
  readonly config: Config;
  /** What relative paths start from. */
  readonly directory: string;
  /** For a connector that was made over HTTP: the only folders whose files it may use. */
  readonly allowedFolders?: readonly string[] | undefined;
}

/** What a connector remembers, as JSON. A change commits with the records and offsets around it. */
export interface ConnectorState {
  get(key: string): unknown;
  entries(): [string, unknown][];
  /** `null` removes the key. The value must not be changed afterwards. */
  put(key: string, value: unknown): void;
}

export interface TaskContext<Config> extends ConnectorSetup<Config> {
  readonly pipeline: string;
  /** False when the run ends once it has caught up. */
  readonly follows: boolean;
  /** Which of the step's tasks this is. They share the state, and commit together. */
  readonly task: { readonly index: number; readonly count: number };
  readonly state: ConnectorState;
  /** A folder for caches. It may not exist yet, and may be lost between runs. */
  readonly stateDirectory: string;
  /** @internal */
  readonly clock: Clock;
  readonly logger: Logger;
  /** Shows in the console and the metrics. */
  report?(report: TaskReport): void;
}

export interface Ownership {
  /**
   * Only for `open`, before anything is written. Commits the state, and fails if a later instance has started. So
   * whoever held something in the outside system before this call is a former owner, and may be put out.
   */
  confirmOwnership(): Promise<void>;
}

/** The formats that use a schema registry. One that is left out is JSON. */
export interface RecordFormats {
  readonly key?: 'AVRO' | 'PROTOBUF' | 'JSON_SR' | undefined;
  readonly value?: 'AVRO' | 'PROTOBUF' | 'JSON_SR' | undefined;
}

/** A stream or table that a source offers. */
export interface SourceTable {
  /** Its name in SQL. */
  readonly name: string;
  readonly topic: string;
  readonly kind: 'stream' | 'table';
  /** None where records are JSON of no declared shape. */
  readonly columns: readonly Column[];
  readonly key: readonly string[];
  /** The column that holds event time: a TIMESTAMP, a DATE, or a BIGINT of milliseconds. Default: the clock. */
  readonly timestamp?: string | undefined;
  /** The only column, a STRING, is the record's value, with no JSON around it. */
  readonly bare?: boolean;
  /** @internal The runtime sets it, from `keyFormat` and `valueFormat`. */
  readonly formats?: RecordFormats | undefined;
  readonly origin?: Relation['origin'];
  /** @internal For a source that writes it with `records`: how the topic is made. */
  readonly layout?: { readonly partitions: number; readonly config: Readonly<Record<string, string>> };
}

/** A topic, for a source that chooses each record's partition, time and bytes itself. */
export interface RecordOutput {
  /** Writes one record as it is, or throws a BadRecordError. */
  append(partition: number, record: Pick<RecordCursor, 'timestampMs' | 'key' | 'value'>, headers?: Header[]): void;
  /** Waits until all that was appended has an offset, and gives the offset after the last one in each partition. */
  ends(): Promise<number[]>;
  readBack: DirectOutput['readBack'];
}

/** A table's topic, for a source that spells JSON itself or must know what it wrote before. */
export interface DirectOutput {
  /** Writes one record as it is, or throws a BadRecordError. */
  append(key: ByteSpan | null, value: ByteSpan | null): void;
  /** Commits the step, then gives all that the topic holds from an offset for each partition. */
  readBack(from: readonly number[]): AsyncIterable<RecordCursor>;
}

/** Each call writes one record, or throws a BadRecordError and writes nothing. */
export interface TableOutput {
  /** @internal Missing where rows are transformed or re-encoded on their way to the topic. */
  readonly direct?: DirectOutput | undefined;
  /** @internal Where rows are transformed: the tables that they end up in. */
  readonly parts?: readonly { readonly table: SourceTable; readonly output: TableOutput }[];
  write(row: Row, headers?: readonly Header[]): void;
  /** Deletes the key that the row's key columns hold. */
  remove(row: Row, headers?: readonly Header[]): void;
  /** @internal For a table with no key and no timestamp column: a value that is already in the topic's format. */
  writeEncoded(value: ByteSpan): void;
  /**
   * A shortcut: writes JSON that is spelt just as `write` would spell its row. Otherwise it only returns false.
   * @internal
   */
  writeIfCanonical(json: ByteSpan): boolean;
}

export interface SourceContext<Config> extends TaskContext<Config>, Ownership {
  /** What `describe` returned. */
  readonly tables: readonly SourceTable[];
  /** Call it again when a table's columns change: later records then carry a new version of the row type. */
  output(table: SourceTable): Promise<TableOutput>;
  /**
   * Call it again once the topic has more partitions. An `internal` topic is not counted or shown to later steps.
   * @internal
   */
  records(table: SourceTable, options?: { readonly internal?: boolean }): Promise<RecordOutput>;
  /** @internal Of the pipeline's log. */
  readonly admin: Admin;
  /** Applies `onError`, so it may throw. */
  reject(error: BadRecordError, record: RejectedRecord): void;
  /** Counts a record that was read and is left out on purpose. */
  passOver(): void;
}

/**
 * `more`: poll again. `partial`: the same, but inside a transaction of the source system, so later steps hear of no
 * progress. `caughtUp`: all is written that the source held at some moment of this run.
 */
export type PollResult = 'more' | 'partial' | 'caughtUp';

/** The runtime makes one call at a time. */
export interface SourceTask {
  /** @internal For a source with `transactions`: what was written so far ends inside one. */
  readonly isPartial?: boolean;
  /** Writes a bounded number of records. After a BadRecordError, the position must be that of the bad record. */
  poll(): Promise<PollResult>;
  /** Puts into the state a position that lies just after all that was written or rejected. */
  checkpoint(): void;
  /** The last checkpoint is durable, so the source system may hear of it. */
  committed?(): Promise<void>;
  /** Writes a dead letter's record, or throws a BadRecordError. It is called before the first poll. */
  replay?(record: RejectedRecord): void;
  /** Has tables read again, or all if none is named. It is called between polls, and lasts from the next commit. */
  snapshot?(tables: readonly string[]): void;
  /** Resolves when there may be more to read, or when the signal aborts. */
  wait(signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

export interface SourceSetup<Config = unknown> extends ConnectorSetup<Config> {
  /** Forbids reaching another system. */
  readonly offline?: boolean | undefined;
  /** For finding what an earlier run made in that system. */
  readonly pipeline?: string | undefined;
}

export interface SourceConnector<Config = unknown> {
  readonly kind: 'source';
  /** One sentence, for editors and lists of plugins. */
  readonly summary?: string;
  /** Up to `tasks` tasks are opened, and each reads its own share. */
  readonly parallel?: boolean;
  /** @internal Records are numbered across topics, so that a sink can apply whole transactions in their order. */
  readonly transactions?: boolean;
  readonly config: z.ZodType<Config>;
  /** Changes nothing anywhere. Throws ConfigError. */
  describe(setup: SourceSetup<Config>): Promise<SourceTable[]>;
  /** How often a run that follows calls `describe` again. For a new table it restarts the source and its sinks. */
  newTablesIntervalMs?(config: Config): number | undefined;
  /** Whether it would read a file at this absolute path, so that a pipeline cannot read its own output. */
  readsFile?(setup: ConnectorSetup<Config>, path: string): Promise<boolean>;
  open(context: SourceContext<Config>): Promise<SourceTask>;
  /** Removes what the source made for itself in its system, such as a slot. It may be called again. */
  destroy?(setup: ConnectorSetup<Config> & { readonly pipeline: string }): Promise<void>;
}

export interface SinkInput {
  readonly topic: string;
  /** Missing for a topic that nothing declares. */
  readonly relation?: Relation | undefined;
  /** @internal For such a topic, whose columns then come from each record's schema. */
  readonly formats?: RecordFormats | undefined;
}

export interface SinkSetup<Config = unknown> extends ConnectorSetup<Config> {
  readonly inputs: readonly SinkInput[];
}

/** One version of an input's rows. The same version is always the same object, so it can key a cache. */
export interface RowShape {
  readonly input: SinkInput;
  /** The source's columns changed to these after the run started. */
  readonly evolved: boolean;
  /** Only `row` shows what transforms made of a record. Its bytes are still those of the topic. */
  readonly transformed?: boolean;
  /** The whole row: key columns, window bounds and the rest. None where the value has no declared columns. */
  readonly columns: readonly Column[];
  /** The positions of the columns that identify a row, window bounds included. */
  readonly key: readonly number[];
}

/** Valid only during the call that it is passed to. */
export interface SinkRecord {
  readonly shape: RowShape;
  readonly partition: number;
  readonly offset: number;
  readonly timestampMs: number;
  readonly key: ByteSpan | null;
  /** `null` deletes the key. */
  readonly value: ByteSpan | null;
  /** Decodes the record. For a deletion, only the key's columns are present. */
  row(): Row;
  /** @internal A shortcut: the value, if it is the whole row as the JSON encoder would spell it. */
  canonicalJson(): ByteSpan | undefined;
}

export interface SinkCommit {
  /** Where each partition goes on after all that was passed to `write`. */
  readonly offsets: readonly PartitionOffset[];
  /** The sink has been given all that the pipeline's sources held at the start of the run. */
  readonly loaded: boolean;
  /** @internal For a sink with `transactions`: the records end inside one, so nothing may be shown yet. */
  readonly partial?: boolean;
  /** The run ends with this commit. */
  readonly last: boolean;
}

/**
 * A commit is `prepare`, then the log's transaction, then `committed`. There is one before the first record. A sink is
 * exactly-once if it can undo what it prepared, or if it stores the offsets with its data and gives them back.
 */
export interface SinkTask {
  /** Where to go on, for a sink that stores offsets itself. A partition that is left out is read from its start. */
  readonly offsets?: readonly PartitionOffset[] | undefined;
  /** @internal The monotonic time at which the task wants a commit even if no record arrives. */
  readonly commitDueMs?: number | undefined;
  /** Takes the record, or throws a BadRecordError and takes nothing. A commit follows every few megabytes. */
  write(record: SinkRecord): void;
  /** @internal Called every few hundred records. What it starts may go on until `prepare`, which must wait for it. */
  readonly workAhead?: (() => Promise<void>) | undefined;
  prepare(commit: SinkCommit): Promise<void>;
  committed?(commit: SinkCommit): Promise<void>;
  close(): Promise<void>;
}

export interface SinkContext<Config> extends TaskContext<Config>, Ownership {
  /** The inputs as they are declared now. Older records may come in other shapes. */
  readonly shapes: readonly RowShape[];
  /** @internal The topics that come straight from a source with transactions. */
  readonly orderedTopics: readonly string[];
  /** Applies `onError` to a record that `write` took and that proved bad later, so it may throw. */
  reject(error: BadRecordError, record: TakenRecord): void;
  /** Counts the record that `write` has in hand as left out on purpose. */
  passOver(): void;
}

export interface TakenRecord extends Pick<SinkRecord, 'partition' | 'offset' | 'timestampMs' | 'key' | 'value'> {
  readonly topic: string;
}

export interface SinkConnector<Config = unknown> {
  readonly kind: 'sink';
  /** One sentence, for editors and lists of plugins. */
  readonly summary?: string;
  /** Up to `tasks` tasks are opened, and each gets the records of its own partitions. */
  readonly parallel?: boolean;
  /** @internal It stores its own offsets, and gets the records of a source with transactions in commit order. */
  readonly transactions?: boolean;
  readonly config: z.ZodType<Config>;
  /** Changes nothing anywhere. Throws ConfigError. */
  check?(setup: ConnectorSetup<Config>, shapes: readonly RowShape[]): void;
  /** The absolute paths of the files that it writes. Of a numbered series, the first. */
  files?(setup: ConnectorSetup<Config>): string[];
  open(context: SinkContext<Config>): Promise<SinkTask>;
  /** Undoes what the sink did outside the log. It may be called again after a crash. */
  reset?(
    setup: ConnectorSetup<Config> & { readonly pipeline: string },
    state: Pick<ConnectorState, 'get' | 'entries'>,
  ): Promise<void>;
}

export function defineSource<Config>(source: Omit<SourceConnector<Config>, 'kind'>): SourceConnector<Config> {
  return { kind: 'source', ...source };
}

export function defineSink<Config>(sink: Omit<SinkConnector<Config>, 'kind'>): SinkConnector<Config> {
  return { kind: 'sink', ...sink };
}
