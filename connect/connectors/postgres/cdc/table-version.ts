import { spanOf } from '../../../../core/common/bytes.ts';
import type { SourceContext } from '../../../connector.ts';
import type { Cells } from '../cells.ts';
import type { PostgresColumn } from '../column-types.ts';
import type { CopiedRows } from '../copy-rows.ts';
import type { TableName } from '../database.ts';
import { fieldReader, printedConversion } from '../json-to-text.ts';
import { removeAll } from '../remove-all.ts';
import { RowWriter } from '../row-writer.ts';
import { sourceTableOf } from '../source-tables.ts';
import type { TextRow } from '../text-to-json.ts';
import type { CdcConfig } from './config.ts';
import { EnvelopeWriter, envelopeTable } from './envelope.ts';
import type { Begin } from './pgoutput.ts';
import type { RowChange } from './row-change.ts';

/** Turns a table's changes into records, for one set of columns. */
export class TableVersion {
  readonly columns: readonly PostgresColumn[];
  readonly keyPositions: readonly number[];
  readonly writer: RowWriter;
  readonly envelope: EnvelopeWriter | undefined;
  #readFields: ReturnType<typeof fieldReader> | undefined;

  private constructor(
    columns: readonly PostgresColumn[],
    key: readonly string[],
    writer: RowWriter,
    envelope?: EnvelopeWriter,
  ) {
    this.columns = columns;
    this.keyPositions = key.map((name) => columns.findIndex((column) => column.name === name));
    this.writer = writer;
    this.envelope = envelope;
  }

  static async open(
    context: SourceContext<CdcConfig>,
    place: TableName & { readonly database: string },
    columns: readonly PostgresColumn[],
    key: readonly string[],
  ): Promise<TableVersion> {
    const rows = sourceTableOf(context.name, place, columns, key);
    if (context.config.envelope === 'row') return new TableVersion(columns, key, await RowWriter.open(context, rows));
    const writer = await RowWriter.open(context, envelopeTable(rows));
    const envelope = new EnvelopeWriter(writer, rows, context.name, place.database, () => context.clock.nowMs());
    return new TableVersion(columns, key, writer, envelope);
  }

  get keyColumns(): PostgresColumn[] {
    return this.keyPositions.flatMap((position) => this.columns[position] ?? []);
  }

  /** The topic holds the table's rows as they are, so it can say what was written. */
  get isReadable(): boolean {
    return this.writer.direct !== undefined && !this.envelope;
  }

  copy(rows: CopiedRows): void {
    if (this.envelope) this.envelope.write('r', undefined, rows.texts());
    else if (!this.putCells(rows.cells)) this.writer.put(rows.texts());
  }

  /** False, with nothing written, where the row has to be given as texts. */
  putCells(cells: Cells | undefined): boolean {
    return cells !== undefined && !this.envelope && this.writer.putCells(cells);
  }

  async *clear(stateDirectory: string, transaction?: Begin): AsyncIterable<void> {
    if (this.envelope) this.envelope.write('t', undefined, undefined, transaction);
    else yield* removeAll(this.writer, stateDirectory);
  }

  /** A new key is a delete and an insert. So is every update of a table with no key. */
  change(change: RowChange, transaction: Begin): void {
    const { before, isBeforeWhole, after, isInsert, isRemovalWritten } = change;
    const { writer, envelope, keyPositions } = this;
    const movesKey = before && (!after || keyPositions.some((position) => before[position] !== after[position]));
    if (!envelope) {
      if (before && (movesKey || !writer.isKeyed) && !isRemovalWritten) {
        writer.write(writer.keyOf(before), null);
        change.isRemovalWritten = true;
      }
      if (after) writer.put(after);
      return;
    }
    const known = isBeforeWhole ? before : before?.map((text) => text ?? undefined);
    if (movesKey && !isRemovalWritten) {
      envelope.write('d', known, undefined, transaction);
      change.isRemovalWritten = true;
    }
    if (after) envelope.write(isInsert || movesKey ? 'c' : 'u', movesKey ? undefined : known, after, transaction);
  }

  /** Gives the row's absent columns the values that an earlier record had. */
  fillFrom(json: string, row: TextRow): void {
    this.#readFields ??= fieldReader(this.columns);
    const fields = this.#readFields(spanOf(json));
    for (const [position, { type }] of this.columns.entries()) {
      const field = fields[position];
      if (row[position] === undefined && typeof field === 'string') {
        row[position] = printedConversion(type)?.(field) ?? field;
      }
    }
  }
}
