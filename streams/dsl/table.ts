import { invalidOption } from '../../core/client/options.ts';
import type { Callback, Table as GraphTable, Windowed } from '../graph.ts';
import type { Windows } from '../nodes.ts';
import { storedKey } from './coding/stored-key.ts';
import { storedValue } from './coding/stored-value.ts';
import {
  type AnyTable,
  type JobDraft,
  type OutputOptions,
  PARTS,
  type ReadBy,
  type StateOptions,
  stateOf,
  type TYPES,
} from './draft.ts';
import { GroupedTable } from './grouped.ts';
import { guard } from './guard.ts';
import { Stream } from './stream.ts';

/** Which store holds a table's rows, and as which operator lays them out. */
export interface StoredAs {
  readonly name: string;
  readonly layout: 'plain' | 'folded' | 'regrouped' | Windows;
}

export interface TableParts<K, V> {
  readonly draft: JobDraft;
  readonly table: GraphTable<K, V>;
  readonly readBy: ReadBy;
  readonly stored?: StoredAs;
}

export interface ForeignKeyOptions<K, V, RightKey> extends StateOptions {
  /** The key of the other table's row. `null` matches nothing. */
  readonly foreignKey: Callback<K, V, RightKey | null | undefined>;
}

type Joiner<K, Left, Right, Result> = (left: Left, right: Right, key: K) => Result;

/**
 * The current row of each key. Callbacks are called for a row again when it is replaced, so they must give the same
 * answer for the same row. They never see a deleted row, and a result of `null` deletes.
 */
export class Table<K, V> {
  declare readonly [TYPES]: { readonly kind: 'table' | 'windowed'; readonly key: K; readonly value: V };
  /** @internal */
  readonly [PARTS]: TableParts<K, V>;

  /** @internal */
  constructor(parts: TableParts<K, V>) {
    this[PARTS] = parts;
  }

  /** A row that stops passing is deleted. */
  filter<Kept extends V>(keep: (value: V, key: K) => value is Kept): Table<K, Kept>;
  filter(keep: Callback<K, V, boolean>): Table<K, V>;
  filter(keep: Callback<K, V, boolean>): Table<K, V> {
    const { draft, table, readBy } = this[PARTS];
    return new Table({ draft, table: table.filter(guard('filter', keep)), readBy });
  }

  mapValues<Result>(map: Callback<K, V, Result>): Table<K, NonNullable<Result>> {
    const { draft, table, readBy } = this[PARTS];
    const mapped = table.mapValues(guard('mapValues', map)) as GraphTable<K, NonNullable<Result>>;
    return new Table({ draft, table: mapped, readBy: { key: readBy.key } });
  }

  /** A row whose group is `null` is left out. */
  groupBy<Group>(select: Callback<K, V, Group>): GroupedTable<NonNullable<Group>, V> {
    const { draft, table } = this[PARTS];
    return new GroupedTable(draft, table, guard('groupBy', select) as Callback<unknown, V, NonNullable<Group> | null>);
  }

  /** Joins each row to the other table's row with the same key, or with the one that `foreignKey` names. */
  join<RightKey, Right, Result>(
    other: AnyTable<RightKey, Right>,
    join: Joiner<K, V, Right, Result>,
    options: ForeignKeyOptions<K, V, NoInfer<RightKey>>,
  ): Table<K, NonNullable<Result>>;
  join<Right, Result>(
    other: AnyTable<K, Right>,
    join: Joiner<K, V, Right, Result>,
    options?: StateOptions & { readonly foreignKey?: never },
  ): Table<K, NonNullable<Result>>;
  join(
    other: unknown,
    join: Joiner<K, V, never, unknown>,
    options: Partial<ForeignKeyOptions<K, V, unknown>> = {},
  ): unknown {
    return this.#join('join', 'inner', other, join, options);
  }

  leftJoin<RightKey, Right, Result>(
    other: AnyTable<RightKey, Right>,
    join: Joiner<K, V, Right | null, Result>,
    options: ForeignKeyOptions<K, V, NoInfer<RightKey>>,
  ): Table<K, NonNullable<Result>>;
  leftJoin<Right, Result>(
    other: AnyTable<K, Right>,
    join: Joiner<K, V, Right | null, Result>,
    options?: StateOptions & { readonly foreignKey?: never },
  ): Table<K, NonNullable<Result>>;
  leftJoin(
    other: unknown,
    join: Joiner<K, V, never, unknown>,
    options: Partial<ForeignKeyOptions<K, V, unknown>> = {},
  ): unknown {
    return this.#join('leftJoin', 'left', other, join, options);
  }

  outerJoin<Right, Result>(
    other: AnyTable<K, Right>,
    join: Joiner<K, V | null, Right | null, Result>,
    options: StateOptions = {},
  ): Table<K, NonNullable<Result>> {
    return this.#join('outerJoin', 'outer', other, join, options) as Table<K, NonNullable<Result>>;
  }

  /** Each change as a record, with `null` for a deletion. */
  toStream(): Stream<K, V | null> {
    const { draft, table, readBy } = this[PARTS];
    return new Stream({ draft, stream: table.toStream(), readBy });
  }

  /** Writes each change, and a tombstone for a deletion. A new topic is compacted. */
  to(topic: string, options: OutputOptions<K, V> = {}): void {
    const { draft, table, readBy } = this[PARTS];
    table.to(topic, draft.output(topic, options, readBy));
  }

  #join(
    operator: string,
    kind: 'inner' | 'left' | 'outer',
    other: unknown,
    joiner: Joiner<K, never, never, unknown>,
    options: Partial<ForeignKeyOptions<K, V, unknown>>,
  ): unknown {
    const { draft, table, readBy } = this[PARTS];
    const store = stateOf(operator, options, kind === 'outer' ? [] : ['foreignKey']);
    const join = guard(store.name, joiner as Joiner<K, V | null, unknown, unknown>);
    const shared = { store, key: storedKey<K>(), leftValue: storedValue<V>(), rightValue: storedValue(), join };
    if (!(other instanceof Table)) throw invalidOption(`The ${operator} of a table needs a table to join it to.`);
    const right: GraphTable<unknown, unknown> = other[PARTS].table;
    const joined =
      options.foreignKey && kind !== 'outer'
        ? table.joinForeign(right, {
            ...shared,
            kind,
            rightKey: storedKey(),
            foreignKey: guard(store.name, options.foreignKey),
          })
        : table.join(right as GraphTable<K, unknown>, { ...shared, kind });
    return new Table({ draft, table: draft.label(operator, joined), readBy: { key: readBy.key } });
  }
}

/** The rows of open windows. A window that closes leaves with no tombstone. */
export class WindowedTable<K, V> extends Table<Windowed<K>, V> {
  declare readonly [TYPES]: { readonly kind: 'windowed'; readonly key: Windowed<K>; readonly value: V };
}

/** A table of which every task has all rows, so that a stream can be joined to it by any field without moving. */
export class GlobalTable<K, V> {
  declare readonly [TYPES]: { readonly kind: 'global'; readonly key: K; readonly value: V };
  /** @internal */
  readonly [PARTS]: { readonly rows: Table<K, V> };

  /** @internal */
  constructor(rows: Table<K, V>) {
    this[PARTS] = { rows };
  }
}
