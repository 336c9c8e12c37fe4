import { ByteWriter } from '../../core/common/bytes.ts';
import { orderedSerde } from '../../core/schema/ordered-serde.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { ColumnType, Row, Serde, TopicSchema } from '../../core/schema/types.ts';
import { type Windowed, windowedSerde } from '../../streams/graph.ts';
import type { Typed } from '../analyzer/typed.ts';
import { BOOLEAN, isNested } from '../analyzer/types.ts';

/** A record's key columns, with its window if it has one. */
export type Key = Row | Windowed<Row>;

export function columnsOfKey(key: Key): Row {
  return Array.isArray(key) ? key : key.key;
}

/** Other columns, in the key's window if it has one. */
export function inWindowOf(key: Key, columns: Row): Key {
  return Array.isArray(key) ? columns : { key: columns, startMs: key.startMs, endMs: key.endMs };
}

export function windowed(serde: Serde<Row>, window: TopicSchema['window']): Serde<Key> {
  return window ? windowedSerde(serde, window) : serde;
}

export function keySerde({ key, window }: TopicSchema): Serde<Key> {
  return windowed(rowSerde(key), window);
}

/** Stores and topics tell a table's rows apart by their keys' bytes, so equal keys must get equal bytes. */
export function tableKeySerde({ key, window }: TopicSchema): Serde<Key> {
  const canonical = canonicalKey(key.columns);
  const alike = (serde: Serde<Row>): Serde<Row> => ({
    encode: (row, writer) => serde.encode(canonical(row), writer),
    decode: (span) => serde.decode(span),
    schemas: serde.schemas && { ...serde.schemas, local: alike(serde.schemas.local) },
  });
  return windowed(alike(rowSerde(key)), window);
}

export function hasVariants(keys: readonly Pick<Typed, 'type'>[]): boolean {
  return keys.some(
    ({ type }) => isNested(type) || type.kind === 'DOUBLE' || (type.kind === 'DECIMAL' && type.precision === undefined),
  );
}

/** Gives absent as NULL, -0 as 0, and 1.50 as 1.5 where scales vary. */
export function canonicalKey(keys: readonly Pick<Typed, 'type'>[]): (key: Row) => Row {
  if (!hasVariants(keys)) return (key) => keys.map((_, index) => key[index] ?? null);
  const serde = internalKeySerde(keys);
  const writer = new ByteWriter();
  return (key) => {
    serde.encode(key, writer.reset());
    return serde.decode(writer);
  };
}

/** A bare NULL is stored as any type would store it. */
export function typesOf(expressions: readonly Pick<Typed, 'type'>[]): ColumnType[] {
  return expressions.map(({ type }) => (type.kind === 'NULL' ? BOOLEAN : type));
}

/** Equal keys get equal bytes. */
export function internalKeySerde(expressions: readonly Pick<Typed, 'type'>[]): Serde<Row> {
  return orderedSerde(typesOf(expressions));
}

/** For stores and repartition topics. Unlike a key, a row keeps its decimals' scales and its absent columns. */
export function internalRowSerde(types: readonly ColumnType[], only?: readonly number[]): Serde<Row> {
  return rowSerde(
    { columns: types.map((type, index) => ({ name: `c${index}`, type })), format: { name: 'JSON' } },
    { only },
  );
}
