import { type ByteSpan, ByteWriter, spanOf, textOf } from '../../../core/common/bytes.ts';
import { BadRecordError } from '../../../core/common/errors.ts';
import { jsonRowDecoder } from '../../../core/schema/json-decoder.ts';
import type { Row } from '../../../core/schema/types.ts';
import type { DirectOutput, SourceContext, SourceTable, TableOutput } from '../../connector.ts';
import type { Cells } from './cells.ts';
import { type CellSpelling, cellSpelling, cellsSpelling } from './cells-to-json.ts';
import { jsonSpelling, objectSpelling, type TextRow } from './text-to-json.ts';

type Context = Pick<SourceContext<unknown>, 'output' | 'reject'>;

/**
 * Writes one version of a table's rows, given as JSON. In a table with no key, a removed row is a record with the row
 * as its key and no value, and a record with neither removes all rows.
 */
export class RowWriter {
  readonly table: SourceTable;
  readonly direct: DirectOutput | undefined;
  readonly valueOf: (row: TextRow) => string;
  /** The whole row, where there is no key. */
  readonly keyOf: (row: TextRow) => string;
  readonly keyPositions: readonly number[];
  /** Hears of each record with a key, but for those of `putCells`. */
  onRecord: ((key: string, value: string | null) => void) | undefined;
  readonly #context: Context;
  readonly #output: TableOutput;
  readonly #key: ByteWriter = new ByteWriter();
  readonly #value: ByteWriter = new ByteWriter();
  readonly #spellValue: CellSpelling;
  readonly #spellKey: CellSpelling;
  #decode: ((json: ByteSpan) => Row) | undefined;

  private constructor(context: Context, table: SourceTable, output: TableOutput) {
    const { columns, key } = table;
    this.table = table;
    this.direct = output.direct;
    this.#context = context;
    this.#output = output;
    this.valueOf = objectSpelling(columns);
    this.keyPositions = key.map((name) => columns.findIndex((column) => column.name === name));
    const [first = -1] = this.keyPositions;
    const spell = key.length === 1 && columns[first] && jsonSpelling(columns[first].type);
    if (spell) this.keyOf = (row) => (typeof row[first] === 'string' ? spell(row[first]) : 'null');
    else this.keyOf = key.length === 0 ? this.valueOf : objectSpelling(columns, this.keyPositions);
    this.#spellValue = cellsSpelling(columns);
    const only = key.length === 1 ? columns[first] : undefined;
    this.#spellKey = only ? cellSpelling(only.type, first) : cellsSpelling(columns, this.keyPositions);
  }

  static async open(context: Context, table: SourceTable): Promise<RowWriter> {
    return new RowWriter(context, table, await context.output(table));
  }

  get isKeyed(): boolean {
    return this.keyPositions.length > 0;
  }

  /** Writers of the topics themselves, past any transforms. */
  parts(): RowWriter[] {
    return this.#output.parts?.map(({ table, output }) => new RowWriter(this.#context, table, output)) ?? [this];
  }

  put(row: TextRow): void {
    const lacking = this.keyPositions.findIndex((position) => row[position] === null);
    if (lacking < 0) {
      this.write(this.isKeyed ? this.keyOf(row) : null, this.valueOf(row));
      return;
    }
    const message = `Column ${this.table.key[lacking]} is NULL, but it is the table's key.`;
    this.reject(new BadRecordError('NULL_KEY', { message }), null, this.valueOf(row));
  }

  /** Does what `put` does, sooner. False, with nothing written, for a row that needs `put`. */
  putCells(cells: Cells): boolean {
    // COPY spells a row with no columns like one empty value.
    if (!this.direct || this.table.columns.length === 0) return false;
    for (const position of this.keyPositions) if (!cells.spanAt(position)) return false;
    const key = this.isKeyed ? this.#key.reset() : null;
    if (key) this.#spellKey(cells, key);
    this.#spellValue(cells, this.#value.reset());
    try {
      this.direct.append(key, this.#value);
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error;
      this.reject(error, key && textOf(key), textOf(this.#value));
    }
    return true;
  }

  write(key: string | null, value: string | null): void {
    try {
      if (this.direct) this.direct.append(fill(this.#key, key), fill(this.#value, value));
      else this.#writeAsRow(key, value);
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error;
      this.reject(error, key, value);
    }
    if (key !== null) this.onRecord?.(key, value);
  }

  reject(error: BadRecordError, key: string | null, value: string | null): void {
    const origin = { table: this.table.name, ...(key !== null && this.isKeyed && { key: key.slice(0, 200) }) };
    this.#context.reject(error, { key: fill(this.#key, key), value: fill(this.#value, value), origin });
  }

  #writeAsRow(key: string | null, value: string | null): void {
    this.#decode ??= jsonRowDecoder(this.table.columns);
    if (value !== null) {
      this.#output.write(this.#decode(spanOf(value)));
    } else if (key !== null && this.isKeyed) {
      const [only, ...others] = this.table.key;
      this.#output.remove(this.#decode(spanOf(others.length > 0 ? key : `{${JSON.stringify(only)}:${key}}`)));
    } else {
      throw new BadRecordError('UNTRANSFORMABLE_REMOVAL', {
        message: `Rows were removed from ${this.table.name}, and their keys cannot be told to its transforms or format.`,
        hint: 'Transform this table in the sink or in SQL instead.',
      });
    }
  }
}

function fill(writer: ByteWriter, text: string | null): ByteSpan | null {
  if (text === null) return null;
  writer.reset().writeText(text);
  return writer;
}
