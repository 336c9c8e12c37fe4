// Statements that take one array for each column, so that any number of rows needs only a few parameters.
import { textOf } from '../../../../core/common/bytes.ts';
import { BadRecordError } from '../../../../core/common/errors.ts';
import { inColumn } from '../../../../core/schema/bad-value.ts';
import { type CatalogTable, ownRows } from '../catalog.ts';
import { comparable } from '../column-types.ts';
import { copyIn } from '../copy-rows.ts';
import { type Database, labelOf, quoteName, quoteTable, type Text } from '../database.ts';
import type { Change } from './change.ts';
import type { Field, Layout } from './changes.ts';
import { wouldAlter } from './exactness.ts';
import { type BoundField, copyLines, textArray } from './parameters.ts';

const ZERO = 0x30;
/** Whole numbers of this many digits are exact. */
const SHORT_NUMBER = /^[1-9]\d{0,14}$/;
const SHORT_NUMBER_DIGITS = 15;
/** Types of which two values are equal only if they are spelt alike. */
const ONE_SPELLING = new Set(['smallint', 'integer', 'bigint', 'uuid', 'text', 'character varying', 'date']);
const CUT_BY_CAST = /^(?:character|bit)[a-z ]*\(|^interval /;
const PLAIN_TABLE = `SELECT FROM pg_class c
  WHERE c.oid = to_regclass($1) AND relkind = 'r' AND NOT relhasrules AND NOT relrowsecurity
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indimmediate)`;

/** Stands for a key's text. A map finds a number sooner, so that is what the text of one becomes. */
export type Identity = Text | number;

function identityAt(change: Change, index: number): Identity {
  const span = change.spanAt(index);
  if (!span) {
    const text = change.textAt(index);
    return text !== null && SHORT_NUMBER.test(text) ? Number(text) : text;
  }
  const { bytes, start, end } = span;
  if (end === start || end - start > SHORT_NUMBER_DIGITS || bytes[start] === ZERO) return textOf(span);
  let number = 0;
  for (let at = start; at < end; at++) {
    const digit = (bytes[at] as number) - ZERO;
    if (digit < 0 || digit > 9) return textOf(span);
    number = number * 10 + digit;
  }
  return number;
}

/** Text can spell a uuid in several ways. */
const isUuid = (field: Field | undefined): boolean => (field?.origin?.builtIn ?? field?.origin?.type) === 'uuid';

const namesOf = (fields: readonly BoundField[], prefix: string = ''): string =>
  fields.map(({ name }) => prefix + quoteName(name)).join(', ');

function given(fields: readonly BoundField[], cast: 'base' | 'declared' = 'base'): string {
  const values = fields.map(({ name, column }) => `${quoteName(name)}::${column[cast]} AS ${quoteName(name)}`);
  const arrays = fields.map((_, index) => `$${index + 1}::text[]`);
  return `SELECT ${values.join(', ')} FROM unnest(${arrays.join(', ')}) AS texts(${namesOf(fields)})`;
}

function equatesNulls({ keysWithNulls }: CatalogTable, key: readonly BoundField[]): boolean {
  return keysWithNulls.some((names) => names.length === key.length && key.every(({ name }) => names.includes(name)));
}

function matching(table: CatalogTable, key: readonly BoundField[]): string {
  const tests = key.map(({ name, column }) => {
    const [left, right] = [`target.${comparable(column)}`, `given.${quoteName(name)}`];
    // IS NOT DISTINCT FROM would use no index.
    const orNull = column.isNullable && equatesNulls(table, key) ? ` OR ${left} IS NULL AND ${right} IS NULL` : '';
    return `(${left} = ${right}${orNull})`;
  });
  return tests.join(' AND ');
}

function putting(table: CatalogTable, fields: readonly BoundField[], key: readonly BoundField[]): string {
  // Without the alias, a table named excluded would be ambiguous.
  const insert = `INSERT INTO ${quoteTable(table)} AS target (${namesOf(fields)}) OVERRIDING SYSTEM VALUE`;
  if (key.length === 0) return `${insert} ${given(fields)}`;
  const others = fields.filter((field) => !key.includes(field) && !field.column.isAlwaysIdentity);
  const from = (row: string): string =>
    others.map(({ name }) => `${quoteName(name)} = ${row}.${quoteName(name)}`).join();
  const isComplete = table.columns.every(
    ({ name, isRequired }) => !isRequired || fields.some((field) => field.name === name),
  );
  const action = others.length === 0 ? 'NOTHING' : `UPDATE SET ${from('excluded')}`;
  const onConflict = `ON CONFLICT (${namesOf(key)}) DO ${action}`;
  if (isComplete) return `${insert} ${given(fields)} ${onConflict}`;
  // An upsert would fail on the required column that is absent, even where the row exists.
  const update = `UPDATE ${ownRows(table)} target SET ${from('given')} FROM given WHERE ${matching(table, key)}`;
  return `WITH given AS (${given(fields)})${others.length > 0 ? `, updated AS (${update})` : ''}
    ${insert} SELECT * FROM given WHERE NOT EXISTS (SELECT FROM ${ownRows(table)} target WHERE ${matching(table, key)})`;
}

/** One row goes for each that is given. They are compared as text, since not every type has `=`. */
function removingAlike(table: CatalogTable, fields: readonly BoundField[]): string {
  // A row that was refused as too long must not be cut to look like another.
  const uncut = fields
    .filter(({ column }) => CUT_BY_CAST.test(column.builtIn))
    .map(
      ({ name, column }) =>
        `${quoteName(name)}::${column.base} IS NOT DISTINCT FROM ${quoteName(name)}::${column.declared}`,
    );
  const rows = `${given(fields, 'declared')} WHERE ${uncut.join(' AND ') || 'true'}`;
  return `WITH gone AS (
      SELECT ROW(${namesOf(fields)})::text AS line, count(*) AS copies FROM (${rows}) given GROUP BY 1),
    found AS (
      SELECT target.tableoid AS part, target.ctid AS place, row_number() OVER (PARTITION BY gone.line) <= gone.copies AS goes
      FROM ${ownRows(table)} target JOIN gone ON ROW(${namesOf(fields, 'target.')})::text = gone.line)
    DELETE FROM ${ownRows(table)} target USING found
    WHERE target.tableoid = found.part AND target.ctid = found.place AND found.goes`;
}

/** Only Postgres knows all the spellings of an interval. */
async function refuseCutIntervals(database: Database, changes: readonly Change[], field: BoundField): Promise<void> {
  const { builtIn, declared } = field.column;
  const whole = `given::interval${builtIn.endsWith('[]') ? '[]' : ''}`;
  const query = `SELECT given FROM unnest($1::text[]) given WHERE ${whole} <> ${whole}::${builtIn} LIMIT 1`;
  const cut = await database.value(query, [textArray(changes, field)]);
  if (cut !== null) throw inColumn(wouldAlter(cut, declared), field.name);
}

/** Applies changes of one layout to one table. */
export class Statement {
  readonly table: CatalogTable;
  readonly layout: Layout;
  readonly key: readonly BoundField[];
  /** Changes whose `identityOf` differs are sure to concern different rows. */
  readonly isKeyPlain: boolean;
  readonly #fields: readonly BoundField[];
  readonly #sql: string;
  readonly #equatesNulls: boolean;
  /** Columns that an update has to leave as they are. */
  readonly #fixed: readonly BoundField[];
  /** Those for intervals that keep only some units. */
  readonly #intervals: readonly BoundField[];

  constructor(table: CatalogTable, layout: Layout, fields: readonly BoundField[], key: readonly BoundField[]) {
    this.table = table;
    this.layout = layout;
    this.key = key;
    this.#equatesNulls = equatesNulls(table, key);
    this.isKeyPlain = key.every(
      ({ column, index, convert }) =>
        ONE_SPELLING.has(column.base) &&
        !column.isLoose &&
        (column.base !== 'uuid' || isUuid(layout.fields[index])) &&
        layout.fields[index]?.type?.kind === column.type.kind &&
        (convert === undefined || column.type.kind === 'DATE'),
    );
    this.#fields = layout.action === 'remove' && key.length > 0 ? key : fields;
    const updates = layout.action === 'put' && key.length > 0;
    this.#fixed = updates ? fields.filter((field) => field.column.isAlwaysIdentity && !key.includes(field)) : [];
    this.#intervals = fields.filter(
      ({ column, index }) =>
        layout.action === 'put' &&
        column.builtIn.startsWith('interval ') &&
        layout.fields[index]?.origin?.type !== column.declared,
    );
    if (layout.action === 'put') this.#sql = putting(table, fields, key);
    else if (layout.action === 'clear') this.#sql = `DELETE FROM ${ownRows(table)}`;
    else if (key.length === 0) this.#sql = removingAlike(table, fields);
    else this.#sql = `DELETE FROM ${ownRows(table)} target USING (${given(key)}) given WHERE ${matching(table, key)}`;
  }

  /** It is a bare INSERT, with or without ON CONFLICT. */
  get inserts(): boolean {
    return this.#sql.startsWith('INSERT');
  }

  identityOf(change: Change): Identity {
    const only = this.key[0];
    if (this.key.length === 1 && only && !this.#equatesNulls) return identityAt(change, only.index);
    const texts = this.key.map(({ index }) => change.textAt(index));
    // To Postgres, a key with a NULL in it equals no other, unless its index says so.
    return texts.includes(null) && !this.#equatesNulls ? null : JSON.stringify(texts);
  }

  /**
   * Has the effect of `run` where that would only insert, and fails if a key is taken or repeats. False, with nothing
   * done, for a table that a COPY would treat differently.
   */
  async copy(database: Database, changes: readonly Change[]): Promise<boolean> {
    // COPY reads 90 in the column's own unit, such as minutes, whereas a cast reads seconds.
    if (this.#intervals.length > 0 || !(await this.#isPlain(database))) return false;
    // The upsert of no rows proves that the key has a unique index.
    await database.runPrepared(
      this.#sql,
      this.#fields.map((field) => textArray([], field)),
    );
    await copyIn(database, `${quoteTable(this.table)} (${namesOf(this.#fields)})`, copyLines(changes, this.#fields));
    return true;
  }

  /** The lock keeps the answer true until the transaction ends. */
  async #isPlain(database: Database): Promise<boolean> {
    await database.run(`LOCK ONLY ${quoteTable(this.table)} IN ROW EXCLUSIVE MODE`);
    return (await database.runPrepared(PLAIN_TABLE, [quoteTable(this.table)])) > 0;
  }

  async run(database: Database, changes: readonly Change[]): Promise<void> {
    if (changes.length === 0) return;
    for (const field of this.#fixed) await this.#refuseNewValue(database, changes, field);
    for (const field of this.#intervals) await refuseCutIntervals(database, changes, field);
    const updates = this.layout.action === 'put' && !this.inserts;
    if (updates && !this.isKeyPlain && changes.length > 1) await this.#refuseRepeatedKey(database, changes);
    const arrays = this.#fields.map((field) => textArray(changes, field));
    // Only a plain insert is kept prepared: a join planned for an empty table would scan it for ever after.
    if (this.inserts) await database.runPrepared(this.#sql, arrays);
    else await database.run(this.#sql, arrays);
  }

  /** Of two spellings of one key, an UPDATE would take either. An upsert fails there, so the batch is split. */
  async #refuseRepeatedKey(database: Database, changes: readonly Change[]): Promise<void> {
    const repeats = await database.value(
      `SELECT 1 FROM ${ownRows(this.table)} target JOIN (${given(this.key)}) given ON ${matching(this.table, this.key)}
       GROUP BY ${namesOf(this.key, 'target.')} HAVING count(*) > 1 LIMIT 1`,
      this.key.map((field) => textArray(changes, field)),
    );
    if (repeats !== null) throw new BadRecordError('ROW_REFUSED', { message: 'A key repeats in one statement.' });
  }

  /** Postgres has no OVERRIDING for an UPDATE, and a delete with an insert would set off foreign keys. */
  async #refuseNewValue(database: Database, changes: readonly Change[], field: BoundField): Promise<void> {
    const fields = [...this.key, field];
    const name = quoteName(field.name);
    const differs = await database.value(
      `SELECT 1 FROM ${ownRows(this.table)} target JOIN (${given(fields)}) given ON ${matching(this.table, this.key)}
       WHERE target.${name} <> given.${name} LIMIT 1`,
      fields.map((each) => textArray(changes, each)),
    );
    if (differs === null) return;
    throw new BadRecordError('ROW_REFUSED', {
      message: `Column ${field.name} of ${labelOf(this.table)} is GENERATED ALWAYS AS IDENTITY, so it cannot take a new value.`,
      hint: `Run ALTER TABLE ${quoteTable(this.table)} ALTER ${name} SET GENERATED BY DEFAULT.`,
    });
  }
}
