import { type ByteSpan, ByteWriter, textOf } from '../../../../core/common/bytes.ts';
import type { SinkRecord, TakenRecord } from '../../../connector.ts';
import { Cells } from '../cells.ts';
import type { Text } from '../database.ts';
import type { Layout } from './changes.ts';
import type { RowSplitter } from './plain-json.ts';

const lengthOf = (span: ByteSpan | null): number => (span ? span.end - span.start : -1);

/** The bytes of the records that wait to be applied, and where their values lie in them. */
export class HeldRecords {
  readonly writer: ByteWriter = new ByteWriter();
  readonly cells: Cells = new Cells();

  clear(): void {
    this.cells.reset(this.writer.reset().bytes);
  }
}

/** What one record does to a table. It is valid until its HeldRecords are cleared. */
export class Change {
  readonly layout: Layout;
  readonly #held: HeldRecords;
  /** Undefined where the values are cells. */
  readonly #texts: readonly Text[] | undefined;
  readonly #firstCell: number;
  readonly #topic: string;
  readonly #partition: number;
  readonly #offset: number;
  readonly #timestampMs: number;
  /** Where the record's key and value are kept. A length of -1 is null. */
  readonly #start: number;
  readonly #keyLength: number;
  readonly #valueLength: number;

  constructor(layout: Layout, texts: readonly Text[] | undefined, record: SinkRecord, held: HeldRecords) {
    const { key, value } = record;
    const { writer, cells } = held;
    this.layout = layout;
    this.#held = held;
    this.#texts = texts;
    this.#firstCell = cells.count;
    this.#topic = record.shape.input.topic;
    this.#partition = record.partition;
    this.#offset = record.offset;
    this.#timestampMs = record.timestampMs;
    this.#start = writer.end;
    this.#keyLength = lengthOf(key);
    this.#valueLength = lengthOf(value);
    if (key) writer.writeSpan(key);
    if (value) writer.writeSpan(value);
    cells.bytes = writer.bytes;
  }

  /** Undefined, with nothing kept, where the splitter does not know the record's value. */
  static ofCells(layout: Layout, split: RowSplitter, record: SinkRecord, held: HeldRecords): Change | undefined {
    const { writer, cells } = held;
    const change = new Change(layout, undefined, record, held);
    if (split({ bytes: writer.bytes, start: writer.end - change.#valueLength, end: writer.end }, cells)) return change;
    writer.end = change.#start;
    return undefined;
  }

  textAt(index: number): Text {
    if (this.#texts) return this.#texts[index] as Text;
    const span = this.#held.cells.spanAt(this.#firstCell + index);
    return span && textOf(span);
  }

  /** Valid until the next call, and free of backslashes and control characters. Undefined where there is only text. */
  spanAt(index: number): ByteSpan | null | undefined {
    return this.#texts ? undefined : this.#held.cells.spanAt(this.#firstCell + index);
  }

  /** For a dead letter. */
  get record(): TakenRecord {
    const { bytes } = this.#held.writer;
    const span = (start: number, length: number): ByteSpan | null =>
      length < 0 ? null : { bytes, start, end: start + length };
    const key = span(this.#start, this.#keyLength);
    const value = span(key?.end ?? this.#start, this.#valueLength);
    const place = { topic: this.#topic, partition: this.#partition, offset: this.#offset };
    return { ...place, timestampMs: this.#timestampMs, key, value };
  }
}
