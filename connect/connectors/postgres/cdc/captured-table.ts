import { isDeepStrictEqual } from 'node:util';
import { MillraceError, present } from '../../../../core/common/errors.ts';
import type { SourceContext } from '../../../connector.ts';
import { type CatalogTable, ownRows } from '../catalog.ts';
import { comparable, type PostgresColumn, type TypeCatalog } from '../column-types.ts';
import { type Database, labelOf } from '../database.ts';
import { stateOf } from '../failures.ts';
import type { TextRow } from '../text-to-json.ts';
import type { CdcConfig } from './config.ts';
import { LastRows } from './last-rows.ts';
import { type Begin, parseLsn, type RelationMessage } from './pgoutput.ts';
import { keyOf } from './preflight.ts';
import type { RowChange } from './row-change.ts';
import { definitionOf, sentColumns, silentChange, TABLE_PREFIX, type TableProgress } from './table-progress.ts';
import { TableVersion } from './table-version.ts';

/** What the parts of one source share. */
export interface Capture {
  readonly context: SourceContext<CdcConfig>;
  readonly control: Database;
  readonly types: TypeCatalog;
  readonly history: string;
}

/** One table: how far it is copied, and what its changes become. */
export class CapturedTable {
  readonly label: string;
  definition: CatalogTable;
  progress: TableProgress;
  /** By this run's latest snapshot of it. */
  copiedRows: number = 0;
  readonly #capture: Capture;
  #stored: TableProgress | undefined;
  #relation: RelationMessage | undefined;
  #streamed: TableVersion | undefined;
  #lastRows: LastRows | undefined;

  constructor(capture: Capture, definition: CatalogTable) {
    const { state, config } = capture.context;
    this.label = labelOf(definition);
    this.definition = definition;
    this.#capture = capture;
    this.#stored = state.get(TABLE_PREFIX + this.label) as TableProgress | undefined;
    const phase = config.snapshot === 'never' ? 'live' : 'waiting';
    this.progress = this.#stored ?? { ...definitionOf(definition), phase };
  }

  /** Takes the catalog's latest word on the table. */
  redefine(definition: CatalogTable): void {
    const { logger, config } = this.#capture.context;
    const { progress, label } = this;
    const reason = silentChange(progress, definition);
    const now = definitionOf(definition, progress.columns);
    this.definition = definition;
    if (!isDeepStrictEqual(progress, { ...progress, ...now })) this.progress = { ...progress, ...now };
    if (progress.phase === 'waiting' && !progress.begun) return;
    const advice = 'To bring its topic in step, use `millrace connectors snapshot`.';
    if (reason && config.snapshot !== 'never') this.copyAgain(reason);
    else if (reason) logger.warn(`The rows of ${label} may differ from its topic, because ${reason}. ${advice}`);
    else if (!isDeepStrictEqual(progress.leaves, now.leaves)) {
      const silence = 'Postgres sends no rows for one that is attached, detached, dropped or truncated alone.';
      logger.warn(`The partitions of ${label} have changed. ${silence} ${advice}`);
    }
  }

  copyAgain(reason: string): void {
    const { phase, begun } = this.progress;
    if (phase === 'stale' || phase === 'mending' || (phase === 'waiting' && !begun)) return;
    this.#capture.context.logger.info(`Reading ${this.label} again, because ${reason}.`);
    this.copiedRows = 0;
    this.progress = { ...this.progress, phase: 'stale', after: undefined, begun: undefined };
  }

  /** Says whether there was anything new to store. */
  checkpoint(): boolean {
    if (this.progress === this.#stored) return false;
    this.#capture.context.state.put(TABLE_PREFIX + this.label, this.progress);
    this.#stored = this.progress;
    return true;
  }

  /** Says whether the stream's columns differ from those that the catalog last showed. */
  describe(relation: RelationMessage): boolean {
    if (!isDeepStrictEqual(relation, this.#relation)) this.#streamed = undefined;
    this.#relation = relation;
    const spell = ({ columns }: { readonly columns: readonly Omit<RelationMessage['columns'][0], 'isIdentity'>[] }) =>
      columns.map(({ name, typeOid, modifier }) => [name, typeOid, modifier]);
    return !isDeepStrictEqual(spell(relation), spell({ columns: sentColumns(this.definition) }));
  }

  /** Returns a promise only where it has to wait. */
  change(change: RowChange, transaction: Begin): Promise<void> | undefined {
    if (this.progress.phase === 'waiting') return undefined;
    if (!change.before && !this.#lastRows && this.#streamed?.putCells(change.afterCells())) return undefined;
    // Postgres calls an old row whole by the root's identity, but records it by the partition's.
    change.isBeforeWhole &&= this.definition.leaves.every(({ identity }) => identity === 'f');
    const isWhole = !change.after?.includes(undefined);
    if (!this.#streamed || !isWhole || this.#lastRows?.isFull) return this.#changeSlowly(change, transaction);
    this.#streamed.change(change, transaction);
    return undefined;
  }

  async *truncate(transaction: Begin): AsyncIterable<void> {
    const { context } = this.#capture;
    if (this.progress.phase === 'waiting' || context.config.truncates === 'ignore') return;
    const version = this.#streamed ?? (await this.#openStreamed());
    yield* version.clear(context.stateDirectory, transaction);
  }

  async version(columns: readonly PostgresColumn[]): Promise<TableVersion> {
    const { context, control } = this.#capture;
    const { schema, table } = this.definition;
    const place = { schema, table, database: control.client.database ?? '' };
    const version = await TableVersion.open(context, place, columns, keyOf(this.definition));
    version.writer.onRecord = (key, value) => this.#lastRows?.note(key, value);
    return version;
  }

  /** A copy would fill its memory. It catches up from the topic when it is next needed. */
  async closeLastRows(): Promise<void> {
    const lastRows = this.#lastRows;
    this.#lastRows = undefined;
    await lastRows?.close();
  }

  async #openStreamed(): Promise<TableVersion> {
    const { columns } = present(this.#relation, `description of ${this.label}`);
    const key = keyOf(this.definition);
    const needed = key.length > 0 ? key : columns.map(({ name }) => name);
    const lacking = needed.find((name) => !columns.some((column) => column.name === name && column.isIdentity));
    if (lacking !== undefined) {
      throw new MillraceError('KEY_CHANGED', {
        message: `The replica identity of ${this.label} changed, and some of its changes do not carry ${lacking}.`,
        hint: `Run \`millrace reset\` on ${this.#capture.context.name}.`,
      });
    }
    this.#streamed = await this.version(await this.#capture.types.columns(columns));
    return this.#streamed;
  }

  async #changeSlowly(change: RowChange, transaction: Begin): Promise<void> {
    const version = this.#streamed ?? (await this.#openStreamed());
    if (this.#lastRows?.isFull) await this.#lastRows.catchUp();
    const { before, after } = change;
    if (after?.includes(undefined) && !(await this.#fill(version, before, after, transaction))) {
      // The row is gone by now, and was never copied. A later change removes it in any case.
      if (this.progress.phase === 'copying') change.dropAfter();
    }
    version.change(change, transaction);
  }

  /** An update leaves out the long values that it did not change. Says whether they were all found. */
  async #fill(
    version: TableVersion,
    before: TextRow | undefined,
    row: TextRow,
    { commitLsn }: Begin,
  ): Promise<boolean> {
    for (const [position, text] of row.entries()) {
      if (text === undefined) row[position] = before?.[position] ?? undefined;
    }
    if (!row.includes(undefined)) return true;
    // The topic can hold what the table gave for a reused key, which is another row's. A new key must not carry that off.
    const { phase, askedLsn = '0/0' } = this.progress;
    const isInDoubt =
      phase === 'copying' || this.#capture.context.config.snapshot === 'never' || commitLsn < parseLsn(askedLsn);
    const isFound = before && isInDoubt ? await this.#ask(version, row) : undefined;
    if (!row.includes(undefined)) return true;
    const { writer } = version;
    if (version.isReadable && writer.direct && ['live', 'copying'].includes(this.progress.phase)) {
      if (!this.#lastRows) {
        const { context, history } = this.#capture;
        // A renamed table keeps its oid, and gets another topic.
        const origin = `${history}/${this.label}`;
        this.#lastRows = await LastRows.open(context, String(this.definition.oid), writer.direct, origin);
        await this.#lastRows.catchUp();
      }
      const last = this.#lastRows.get(writer.keyOf(before ?? row));
      if (last !== undefined) version.fillFrom(last, row);
    }
    return !row.includes(undefined) || (isFound ?? (await this.#ask(version, row)));
  }

  /** The answer is ahead of the stream, and stays so after a snapshot or a run has ended. */
  async #ask(version: TableVersion, row: TextRow): Promise<boolean> {
    const { control, context } = this.#capture;
    const isFound = await this.#select(version, row);
    if (version.isReadable && context.config.snapshot !== 'never') {
      const askedLsn = present(await control.value('SELECT pg_current_wal_insert_lsn()'), 'end of the WAL');
      this.progress = { ...this.progress, askedLsn };
    }
    return isFound;
  }

  /**
   * The last resort. It can find a newer value than the change had, which a later change then repeats. Says whether it
   * found every value, leaving aside columns that have been dropped since.
   */
  async #select({ columns, keyColumns, keyPositions }: TableVersion, row: TextRow): Promise<boolean> {
    const condition = keyColumns.map((column, index) => `${comparable(column)} = $${index + 1}`).join(' AND ');
    try {
      const { fields, rows } = await this.#capture.control.run(
        `SELECT * FROM ${ownRows(this.definition)} WHERE ${condition}`,
        keyPositions.map((position) => row[position] ?? null),
      );
      const [found] = rows;
      if (!found) return false;
      const texts = new Map(fields.map(({ name }, index) => [name, found[index]]));
      for (const [position, { name }] of columns.entries()) {
        if (row[position] === undefined) row[position] = texts.get(name) ?? undefined;
      }
      return columns.every(({ name }, position) => row[position] !== undefined || !texts.has(name));
    } catch (error) {
      // The key's column or the table has been dropped since.
      if (!['42703', '42P01'].includes(stateOf(error) ?? '')) throw error;
      return false;
    }
  }
}
