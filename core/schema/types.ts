// The one type system of connectors, streams and SQL. Types are plain data, so they can be stored as JSON.
import type { ByteSpan, ByteWriter } from '../common/bytes.ts';
import type { Decimal } from './decimal.ts';
import type { SchemaNeeds } from './formats/framing.ts';

export type PrimitiveKind =
  'BOOLEAN' | 'INTEGER' | 'BIGINT' | 'DOUBLE' | 'STRING' | 'BYTES' | 'DATE' | 'TIME' | 'TIMESTAMP';

/** With no precision and scale, as in Postgres's plain `numeric`, each value keeps its own scale. */
export interface DecimalType {
  readonly kind: 'DECIMAL';
  readonly precision?: number;
  readonly scale?: number;
}

export type ColumnType =
  | { readonly kind: PrimitiveKind }
  | DecimalType
  | { readonly kind: 'ARRAY'; readonly element: ColumnType }
  | { readonly kind: 'MAP'; readonly key: ColumnType; readonly value: ColumnType }
  | { readonly kind: 'STRUCT'; readonly fields: readonly Column[] };

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  /** @internal The column as the source system declared it, so that a sink of the same system can make its like. */
  readonly origin?: {
    readonly system: string;
    readonly type: string;
    /** A built-in type that holds the same values, where `type` is one that a user made. */
    readonly builtIn?: string;
    readonly required?: boolean;
  };
}

/**
 * INTEGER and DOUBLE: number. BIGINT: bigint. BYTES: Buffer. DATE: a number of days since 1970.
 * TIME: a number of microseconds since midnight. TIMESTAMP: a bigint of microseconds since 1970, UTC.
 * ARRAY: an array. MAP: a Map. STRUCT: an array in the order of its fields, so that no user's name is a property.
 */
export type Value = null | boolean | number | bigint | string | Decimal | Buffer | Value[] | Map<Value, Value>;

/** Values in the order of their columns. `undefined` is a column that was absent, which differs from NULL. */
export type Row = (Value | undefined)[];

/** Turns values into the bytes of a record's key or value and back. Both ways throw BadRecordError. */
export interface Serde<T> {
  /** Appends to the writer. */
  encode(value: T, writer: ByteWriter): void;
  /** The result shares no memory with the span. */
  decode(span: ByteSpan): T;
  /** Only in formats whose records name a schema of a registry. */
  readonly schemas?: SchemaNeeds<T> | undefined;
}

export type FormatName = 'JSON' | 'DELIMITED' | 'KAFKA' | 'NONE' | 'AVRO' | 'PROTOBUF' | 'PROTOBUF_NOSR' | 'JSON_SR';

export interface RowFormat {
  readonly name: FormatName;
  /** A single column is written bare, with no object around it. KAFKA always is. */
  readonly unwrapped?: boolean;
  /** How dates and times are written. Both forms are read. Default: `iso`. */
  readonly times?: 'iso' | 'numeric';
  readonly delimiter?: string;
  /** Writes with this schema of the registry, in place of one made from the columns. */
  readonly schemaId?: number;
  /** The full name of an Avro record or a Protobuf message. */
  readonly schemaName?: string;
  /** How Protobuf tells NULL from a zero. */
  readonly nullable?: 'optional' | 'wrapper';
  /** Values are read and written as ksqlDB does, where that differs. */
  readonly ksqldb?: boolean;
}

export interface RowLayout {
  readonly columns: readonly Column[];
  readonly format: RowFormat;
}

/**
 * How a topic's records are rows. A source repeats its key columns in the value, which is then the whole row;
 * SQL does not. A null value in a table deletes the key's row.
 */
export interface TopicSchema {
  readonly kind: 'stream' | 'table';
  /** @internal */
  readonly key: RowLayout;
  /** @internal */
  readonly value: RowLayout;
  /** The key's bytes end in the window's bounds, laid out as in Kafka Streams. */
  readonly window?: { readonly kind: 'time'; readonly sizeMs: number } | { readonly kind: 'session' };
}

/** A stream or table by name: what a source or a SQL statement offers to queries and sinks. */
export interface Relation {
  readonly name: string;
  readonly topic: string;
  readonly schema: TopicSchema;
  /** Its name in the database that it comes from. */
  readonly origin?: { readonly schema: string; readonly table: string } | undefined;
}
