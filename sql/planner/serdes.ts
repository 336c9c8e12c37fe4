import { orderedSerde } from '../../core/schema/ordered-serde.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { ColumnType, Row, Serde, TopicSchema } from '../../core/schema/types.ts';
import { type Windowed, windowedSerde } from '../../streams/graph.ts';
import type { Typed } from '../analyzer/typed.ts';
import { BOOLEAN } from '../analyzer/types.ts';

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
