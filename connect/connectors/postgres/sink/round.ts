import { parentsFirst } from '../catalog.ts';
import type { Database } from '../database.ts';
import type { Change } from './change.ts';
import type { Identity, Statement } from './statement.ts';

/** One table's share of a round. */
class TableRound {
  readonly oid: number;
  readonly parents: readonly number[];
  readonly #isReferenced: boolean;
  #put: Statement | undefined;
  #remove: Statement | undefined;
  #clear: { readonly statement: Statement; readonly change: Change } | undefined;
  /** By key, or by the change itself where there is none. */
  readonly #puts: Map<Identity | Change | undefined, Change> = new Map();
  readonly #removals: Map<Identity | Change | undefined, Change> = new Map();

  constructor({ table }: Statement) {
    this.oid = table.oid;
    this.parents = table.parents;
    this.#isReferenced = table.isReferenced;
  }

  /** Refuses a change whose effect would depend on its place among the others. */
  add(statement: Statement, change: Change, checksForeignKeys: boolean): boolean {
    const { action, fields } = statement.layout;
    if (action === 'clear') {
      if (this.#put || this.#remove) return false;
      this.#clear = { statement, change };
      return true;
    }
    const identity = statement.key.length > 0 ? statement.identityOf(change) : undefined;
    if (action === 'put') {
      if ((this.#put ?? statement) !== statement) return false;
      if (this.#remove && this.#removesLast(this.#remove, checksForeignKeys)) {
        if (statement.key.length === 0 && this.#remove.key.length > 0) return false;
        // A row that returns with some columns absent must not keep their old values.
        const isWhole = fields.length >= statement.table.columns.length;
        if (identity !== undefined && this.#removals.has(identity) && !isWhole) return false;
        this.#removals.delete(identity);
      }
      this.#put = statement;
      // A row with no key must reach the database, which refuses it.
      this.#puts.set(identity ?? change, change);
      return true;
    }
    if ((this.#remove ?? statement) !== statement) return false;
    const put = this.#put;
    // Only Postgres's own text is sure to spell a key the same way in a row and in its removal.
    const isSpeltAlike = statement.isKeyPlain || fields.every(({ origin }) => origin !== undefined);
    if (put && statement.key.length > 0 && (put.key.length === 0 || !isSpeltAlike)) return false;
    this.#remove = statement;
    this.#puts.delete(identity);
    this.#removals.set(identity ?? change, change);
    return true;
  }

  async removeEarly(database: Database, checksForeignKeys: boolean): Promise<void> {
    await this.#clear?.statement.run(database, [this.#clear.change]);
    if (!this.#remove || this.#removesLast(this.#remove, checksForeignKeys)) return;
    await this.#remove.run(database, [...this.#removals.values()]);
  }

  async put(database: Database): Promise<void> {
    await this.#put?.run(database, [...this.#puts.values()]);
  }

  /** Gives the removals that it left undone. */
  async removeLate(database: Database, checksForeignKeys: boolean, keepsParents: boolean): Promise<Change[]> {
    if (!this.#remove || !this.#removesLast(this.#remove, checksForeignKeys)) return [];
    const removals = [...this.#removals.values()];
    if (keepsParents && this.#remove.key.length > 0) return removals;
    await this.#remove.run(database, removals);
    return [];
  }

  /** Removing first frees unique values. But a parent must outlast its children, and a keyless row be there to go. */
  #removesLast(remove: Statement, checksForeignKeys: boolean): boolean {
    return remove.key.length === 0 || (checksForeignKeys && this.#isReferenced && remove.isKeyPlain);
  }
}

/** A run of changes that a few statements can apply, with the same end as applying them one by one. */
export class Round {
  readonly #tables: Map<number, TableRound> = new Map();
  readonly #checksForeignKeys: boolean;

  constructor(checksForeignKeys: boolean) {
    this.#checksForeignKeys = checksForeignKeys;
  }

  /** Takes the changes from `first` on, and gives the place of the first that needs another round. */
  fill(changes: readonly Change[], first: number): number {
    for (let index = first; index < changes.length; index++) {
      const change = changes[index] as Change;
      const statement = change.layout.target.known(change.layout);
      if (statement && !this.#add(statement, change)) return index;
    }
    return changes.length;
  }

  #add(statement: Statement, change: Change): boolean {
    let table = this.#tables.get(statement.table.oid);
    if (!table) {
      table = new TableRound(statement);
      this.#tables.set(table.oid, table);
    }
    return table.add(statement, change, this.#checksForeignKeys);
  }

  /** With `keepsParents`, it gives back the removals of rows that others may refer to, instead of applying them. */
  async run(database: Database, keepsParents: boolean): Promise<Change[]> {
    const tables = parentsFirst([...this.#tables.values()]);
    for (const table of tables.toReversed()) await table.removeEarly(database, this.#checksForeignKeys);
    for (const table of tables) await table.put(database);
    const kept: Change[][] = [];
    for (const table of tables.toReversed())
      kept.push(await table.removeLate(database, this.#checksForeignKeys, keepsParents));
    return kept.flat();
  }
}
