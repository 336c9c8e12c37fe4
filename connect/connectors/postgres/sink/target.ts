import { isDeepStrictEqual } from 'node:util';
import { BadRecordError, present } from '../../../../core/common/errors.ts';
import { type CatalogColumn, type CatalogTable, readTables } from '../catalog.ts';
import type { TypeCatalog } from '../column-types.ts';
import { type Database, labelOf, quoteTable, type TableName } from '../database.ts';
import type { Change } from './change.ts';
import type { Field, Layout } from './changes.ts';
import { nameFault, type SinkConfig } from './config.ts';
import { conversionOf } from './conversions.ts';
import { define, type NewColumn } from './definitions.ts';
import type { BoundField } from './parameters.ts';
import { Statement } from './statement.ts';
import { widening } from './widening.ts';

export interface Workbench {
  readonly config: SinkConfig;
  readonly database: Database;
  readonly types: TypeCatalog;
  /** The oids of the tables that the sink has made. */
  readonly created: number[];
  /** Runs work that changes a table's definition. */
  altering(label: string, work: () => Promise<void>): Promise<void>;
}

/** An exact match wins. Otherwise one in another case will do, if it is the only one and nobody else's. */
function findNamed<Named extends Pick<Field, 'name'>>(
  all: readonly Named[],
  name: string,
  rivals: readonly Pick<Field, 'name'>[] = [],
): Named | undefined {
  const exact = all.find((each) => each.name === name);
  if (exact) return exact;
  const isNear = (each: Pick<Field, 'name'>): boolean => each.name.toLowerCase() === name.toLowerCase();
  const near = all.filter(isNear);
  return near.length === 1 && rivals.filter(isNear).length <= 1 ? near[0] : undefined;
}

/** One table that the sink writes, and how each layout of changes fits it. */
export class Target {
  readonly label: string;
  definition: CatalogTable | undefined;
  readonly #bench: Workbench;
  readonly #name: TableName;
  /** Undefined where an existing table's primary key decides. */
  readonly #key: readonly string[] | undefined;
  readonly #isExact: boolean;
  #statements: WeakMap<Layout, Statement> = new WeakMap();

  /** With `isExact`, the names are Postgres's own, and one in another case is another name. */
  constructor(bench: Workbench, name: TableName, key: readonly string[] | undefined, isExact: boolean) {
    this.label = labelOf(name);
    this.#bench = bench;
    this.#name = name;
    this.#key = key;
    this.#isExact = isExact;
  }

  get keyNames(): readonly string[] {
    return this.#key ?? this.definition?.primaryKey ?? [];
  }

  /** As the table spells them, which may be in another case. */
  get keyColumnNames(): string[] {
    return this.keyNames.map((name) => findNamed(this.definition?.columns ?? [], name)?.name ?? name);
  }

  async read(): Promise<void> {
    const { database, types } = this.#bench;
    const found = await database.objects<{ oid: number; name: string }>(
      `SELECT c.oid::int8 AS oid, relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
       WHERE nspname = $1 AND relkind IN ('r', 'p', 'v', 'f') AND (relname = $2 OR NOT $3 AND lower(relname) = lower($2))`,
      [this.#name.schema, this.#name.table, String(this.#isExact)],
    );
    const table = findNamed(found, this.#name.table);
    const [definition] = table ? await readTables(database, types, [table]) : [];
    if (isDeepStrictEqual(definition, this.definition)) return;
    this.definition = definition;
    this.#statements = new WeakMap();
  }

  known(layout: Layout): Statement | undefined {
    return this.#statements.get(layout);
  }

  /** Makes or widens the table as needed. `changes` all have the layout. Throws a BadRecordError if they cannot fit. */
  async bind(layout: Layout, changes: readonly Change[]): Promise<Statement | undefined> {
    // Someone may have made the table or the column in the meantime.
    if (this.#lacking(layout).length > 0) await this.read();
    if (!this.definition && layout.action !== 'put') return undefined;
    const lacking = this.#lacking(layout).map((field): NewColumn => {
      const index = layout.fields.indexOf(field);
      return { field, sample: changes.find((change) => change.textAt(index) !== null)?.textAt(index) };
    });
    if (!this.definition || (lacking.length > 0 && layout.action === 'put')) await this.#grow(lacking);
    await this.#widen(layout);
    const statement = this.#statementFor(layout);
    this.#statements.set(layout, statement);
    return statement;
  }

  /** A field that has only been null has no column yet, so it must be looked at again. */
  forgetIncomplete(layout: Layout): void {
    if (layout.action === 'put' && this.#lacking(layout).length > 0) this.#statements.delete(layout);
  }

  #columnOf(field: Field, { fields }: Layout): CatalogColumn | undefined {
    return findNamed(this.definition?.columns ?? [], field.name, fields);
  }

  #lacking(layout: Layout): Field[] {
    if (layout.isBareKey && this.definition) return [];
    return layout.fields.filter((field) => !this.#columnOf(field, layout));
  }

  async #grow(lacking: readonly NewColumn[]): Promise<void> {
    const { config, database, created } = this.#bench;
    const { definition, label } = this;
    const fault = lacking.map(({ field }) => nameFault(field.name)).find((each) => each !== undefined);
    if (fault) throw new BadRecordError('INVALID_NAME', { message: fault, hint: 'Rename the field.' });
    if (!definition && !config.create) {
      const hint = 'Make it, or set create to true.';
      throw new BadRecordError('NO_TABLE', { message: `The table ${label} does not exist.`, hint });
    }
    if (definition && !config.evolve) {
      const message = `The table ${label} has no column for ${lacking.map(({ field }) => field.name).join(', ')}.`;
      throw new BadRecordError('NO_COLUMN', { message, hint: 'Add it, or set evolve to true.' });
    }
    const columns = lacking.filter(({ field, sample }) => field.type || sample);
    if (definition && columns.length === 0) return;
    const fields = columns.map(({ field }) => field);
    const key = definition ? undefined : (this.#key ?? []).map((name) => this.#keyField(fields, name).name);
    await this.#bench.altering(label, () => define(database, definition ?? this.#name, columns, key));
    await this.read();
    if (!definition) created.push(present(this.definition, `table ${label}`).oid);
  }

  /** A table that the sink made follows its source to wider types, whose values the old ones would round or refuse. */
  async #widen(layout: Layout): Promise<void> {
    const { config, database, created, altering } = this.#bench;
    if (!config.evolve || !this.definition || !created.includes(this.definition.oid)) return;
    const clauses = layout.fields.flatMap((field) => widening(this.#columnOf(field, layout), field) ?? []);
    if (clauses.length === 0) return;
    const statement = `ALTER TABLE ${quoteTable(this.#name)} ${clauses.join()}`;
    await altering(this.label, async () => void (await database.run(statement)));
    await this.read();
  }

  #keyField<Named extends Pick<Field, 'name'>>(fields: readonly Named[], name: string): Named {
    const field = findNamed(fields, name);
    if (field) return field;
    throw new BadRecordError('NULL_KEY', { message: `The record lacks ${name}, which ${this.label} is keyed by.` });
  }

  #statementFor(layout: Layout): Statement {
    const table = present(this.definition, `table ${this.label}`);
    const { keyNames } = this;
    const onlyKey = layout.isBareKey && keyNames.length === 1 ? findNamed(table.columns, keyNames[0] ?? '') : undefined;
    const bound = layout.fields.flatMap((field, index): BoundField | [] => {
      const column = layout.isBareKey ? onlyKey : this.#columnOf(field, layout);
      if (!column || column.isGenerated) return [];
      return { name: column.name, index, column, convert: conversionOf(field, column, this.#bench.config.stripNul) };
    });
    // Rows that lack the table's own key, such as a serial, are simply inserted.
    const isInserted = !this.#key && layout.action === 'put' && keyNames.some((name) => !findNamed(bound, name));
    const key = isInserted || layout.action === 'clear' ? [] : keyNames.map((name) => this.#keyField(bound, name));
    if (layout.action === 'remove' && key.length === 0 && !layout.fields[0]?.type) {
      const message = `The table ${this.label} has no key to delete by.`;
      throw new BadRecordError('NULL_KEY', { message, hint: 'Set key, or give the table a primary key.' });
    }
    if (layout.action !== 'clear' && bound.length === 0) {
      throw new BadRecordError('NO_COLUMN', { message: `The record has no value for any column of ${this.label}.` });
    }
    return new Statement(table, layout, bound, key);
  }
}
