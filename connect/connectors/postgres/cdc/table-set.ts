import { describeError, UsageError } from '../../../../core/common/errors.ts';
import { type CatalogTable, chooseTables, listTables, matcher, readTables } from '../catalog.ts';
import { type Database, labelOf } from '../database.ts';
import { sourceTableOf } from '../source-tables.ts';
import { type Capture, CapturedTable } from './captured-table.ts';
import type { ReplicationNames } from './config.ts';
import { checkTables } from './preflight.ts';
import { publish, publishing, readPublication } from './publication.ts';
import { TABLE_PREFIX, type TableProgress } from './table-progress.ts';
import { unfitTables } from './unfit-tables.ts';

/** The tables of one run, kept in step with the catalog and the publication. */
export class TableSet {
  /** Parents before the tables that refer to them. */
  readonly all: readonly CapturedTable[];
  readonly #capture: Capture;
  readonly #names: ReplicationNames;
  readonly #reported: Set<string> = new Set();
  #byOid: Map<number, CapturedTable> = new Map();
  /** As the run starts, only a table that a source which has begun never read may be left out for a fault. */
  #isOwed: (label: string) => boolean;

  constructor(capture: Capture, names: ReplicationNames, definitions: readonly CatalogTable[]) {
    const { state } = capture.context;
    this.#capture = capture;
    this.#names = names;
    this.all = definitions.map((definition) => new CapturedTable(capture, definition));
    const before = new Map(state.entries());
    const hasBegun = [...before.keys()].some((key) => key.startsWith(TABLE_PREFIX));
    this.#isOwed = (label): boolean =>
      !hasBegun || Boolean((before.get(TABLE_PREFIX + label) as TableProgress | undefined)?.oid);
    for (const [key, stored] of before) {
      const isLeftOut = key.startsWith(TABLE_PREFIX) && !this.all.some(({ label }) => TABLE_PREFIX + label === key);
      // Its changes are passed over from now on, so it must be read again if it ever comes back.
      if (isLeftOut && (stored as TableProgress).oid !== 0) state.put(key, { ...(stored as TableProgress), oid: 0 });
    }
    for (const table of this.all) {
      const names = table.definition.columns.filter(({ isGenerated }) => isGenerated).map(({ name }) => name);
      if (names.length === 0) continue;
      this.#warn(`Postgres does not send generated columns, so ${table.label} is read without ${names.join(', ')}.`);
    }
  }

  get uncopied(): CapturedTable[] {
    return this.all.filter((table) => table.progress.phase !== 'live' && this.find(table.definition.oid));
  }

  find(oid: number): CapturedTable | undefined {
    return this.#byOid.get(oid);
  }

  /** A table goes by its name in Postgres or in SQL, or by its topic. With no names, all are meant. */
  copyAgain(names: readonly string[]): void {
    const { context } = this.#capture;
    const chosen = names.flatMap((name) => {
      const named = this.all.filter(({ definition }) => {
        const table = sourceTableOf(context.name, definition, [], []);
        return matcher(name)(definition) || table.name === name || table.topic === name;
      });
      if (named.length > 0) return named;
      const hint = `It reads ${this.all.map(({ label }) => label).join(', ')}.`;
      throw new UsageError('UNKNOWN_TABLE', { message: `${context.name} reads no table named "${name}".`, hint });
    });
    for (const table of names.length > 0 ? chosen : this.all) table.copyAgain('a snapshot was asked for');
  }

  /** Publishes what is missing, notices what the stream does not tell, and gives the publication's oid. */
  async refresh(): Promise<number> {
    const { context, control, types } = this.#capture;
    const { publication } = this.#names;
    const listed = await listTables(control);
    const chosen = await readTables(control, types, chooseTables(listed, context.config));
    const definitions = chosen.filter((each) => this.all.some((table) => table.label === labelOf(each)));
    checkTables(definitions);
    if (definitions.length < chosen.length) await this.#tellOfOthers(chosen, definitions);
    this.#isOwed = (): boolean => false;
    const existing = await readPublication(control, publication);
    const byOid = new Map<number, CapturedTable>();
    for (const table of this.all) {
      const definition = definitions.find((each) => labelOf(each) === table.label);
      if (!definition) {
        this.#warn(`The table ${table.label} was dropped or renamed. Its topic keeps the rows that it had.`);
        if (table.progress.oid !== 0) table.progress = { ...table.progress, oid: 0 };
        continue;
      }
      byOid.set(definition.oid, table);
      table.redefine(definition);
      const isPublished = existing?.tables.some(({ oid }) => oid === definition.oid);
      if (!isPublished && context.config.snapshot !== 'never') table.copyAgain('it was not being published');
    }
    this.#byOid = byOid;
    const statements = publishing(publication, existing, definitions, context.config.publication === undefined);
    await publish(control, statements);
    return (existing ?? (await readPublication(control, publication)))?.oid ?? 0;
  }

  /** The columns as a snapshot has them. */
  async redefineIn(snapshot: Database, tables: readonly CapturedTable[]): Promise<void> {
    const listed = tables.map(({ definition }) => definition);
    for (const definition of await readTables(snapshot, this.#capture.types, listed)) {
      this.find(definition.oid)?.redefine(definition);
    }
  }

  async #tellOfOthers(chosen: readonly CatalogTable[], own: readonly CatalogTable[]): Promise<void> {
    const { context, control } = this.#capture;
    const unfit = await unfitTables(control, context, this.#names.publication, chosen);
    for (const table of chosen.filter((each) => !own.includes(each))) {
      const label = labelOf(table);
      const refusal = unfit.get(table);
      if (refusal && this.#isOwed(label)) throw refusal;
      if (refusal) this.#warn(`${context.name} leaves out the new table ${label}: ${describeError(refusal)}`);
      else if (context.config.newTablesInterval === undefined) {
        const advice = 'To take such tables sooner, set newTablesInterval.';
        this.#warn(`The new table ${label} will be read from the pipeline's next start. ${advice}`);
      }
    }
  }

  #warn(message: string): void {
    if (!this.#reported.has(message)) this.#capture.context.logger.warn(message);
    this.#reported.add(message);
  }
}
