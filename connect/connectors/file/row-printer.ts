// Records as the text of a file.
import type { ByteSpan, ByteWriter } from '../../../core/common/bytes.ts';
import { BadRecordError, UsageError } from '../../../core/common/errors.ts';
import { quoteValue } from '../../../core/schema/bad-value.ts';
import { isNumeric } from '../../../core/schema/plain-text.ts';
import { checkJson, jsonRowEncoder } from '../../../core/schema/row-serde.ts';
import { textFormatter } from '../../../core/schema/text.ts';
import type { Column, Value } from '../../../core/schema/types.ts';
import type { RowShape, SinkRecord } from '../../connector.ts';
import { CARRIAGE_RETURN, isWhiteSpace, LINE_FEED } from './record-format.ts';
import type { FilePlan } from './sink-config.ts';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

type Print = (record: SinkRecord, writer: ByteWriter) => void;

/** A file is `opening`, each row between `before` and `after`, and `closing`. */
export class RowPrinter {
  readonly opening: string;
  readonly closing: string;
  readonly #plan: FilePlan;
  readonly #prints: Map<RowShape, Print> = new Map();

  constructor(plan: FilePlan) {
    const header = plan.header
      .map((name) => csvCell(plan.guardFormulas ? guarded(name) : name, plan.delimiter))
      .join(plan.delimiter);
    this.#plan = plan;
    this.opening = plan.format === 'csv' ? `${header}\n` : plan.format === 'json' ? '[' : '';
    this.closing = plan.format === 'json' ? '\n]\n' : '';
  }

  before(isFirst: boolean, writer: ByteWriter): void {
    if (this.#plan.format === 'json') writer.writeText(isFirst ? '\n' : ',\n');
  }

  /** Leaves part of a row in the writer if it throws. */
  print(record: SinkRecord, writer: ByteWriter): void {
    let print = this.#prints.get(record.shape);
    if (!print) {
      print = printFor(record.shape, this.#plan);
      this.#prints.set(record.shape, print);
    }
    print(record, writer);
  }

  after(writer: ByteWriter): void {
    if (this.#plan.format !== 'json') writer.writeByte(LINE_FEED);
  }
}

function printFor(shape: RowShape, plan: FilePlan): Print {
  const [first] = shape.columns;
  if (plan.format === 'csv') return csvPrint(shape, plan);
  if (plan.format === 'lines') return first ? linePrint(first) : printBytes;
  if (!first) return printJson;
  const encode = jsonRowEncoder(shape.columns);
  return (record, writer) => {
    const json = record.canonicalJson();
    if (json) writer.writeSpan(json);
    else encode(record.row(), writer);
  };
}

/** A record of an older row type leaves empty the columns that it does not have. */
function csvPrint({ columns, evolved, input }: RowShape, { header, delimiter, guardFormulas }: FilePlan): Print {
  const added = columns.find(({ name }) => !header.includes(name));
  if (evolved && added) {
    throw new UsageError('COLUMNS_CHANGED', {
      message: `The topic ${input.topic} has a new column ${added.name}, which the file's header lacks.`,
      hint: 'Run `millrace reset` on the sink to write the file again.',
    });
  }
  const cells = header.map((name) => {
    const position = columns.findIndex((column) => column.name.toLowerCase() === name.toLowerCase());
    const exact = columns.findIndex((column) => column.name === name);
    const column = columns[exact < 0 ? position : exact];
    const plain = column ? textFormatter(column.type) : String;
    // A negative number is no formula, and must stay a number.
    const isGuarded = guardFormulas && column && !isNumeric(column.type);
    const format = isGuarded ? (value: Value): string => guarded(plain(value)) : plain;
    return { position: exact < 0 ? position : exact, format };
  });
  return (record, writer) => {
    const row = record.row();
    let line = '';
    let separator = '';
    for (const { position, format } of cells) {
      const value = row[position] ?? null;
      line += value === null ? separator : separator + csvCell(format(value), delimiter);
      separator = delimiter;
    }
    writer.writeText(line);
  };
}

/** Spreadsheets pass over leading white space, and some take the full-width signs too. */
function guarded(text: string): string {
  return /^([\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])/.test(text) ? `'${text}` : text;
}

/** Empty text is quoted, which tells it from NULL. */
function csvCell(text: string, delimiter: string): string {
  const needsQuotes = text.trim() === '' || /["\r\n]/.test(text) || text.includes(delimiter);
  return needsQuotes ? `"${text.replaceAll('"', '""')}"` : text;
}

function linePrint({ type }: Column): Print {
  const format = textFormatter(type);
  return (record, writer) => {
    const start = writer.end;
    writer.writeText(format(record.row()[0] ?? null));
    refuseLineBreak({ bytes: writer.bytes, start, end: writer.end });
  };
}

function printBytes({ value }: SinkRecord, writer: ByteWriter): void {
  if (!value) return;
  refuseLineBreak(value);
  writer.writeSpan(value);
}

function refuseLineBreak({ bytes, start, end }: ByteSpan): void {
  const line = bytes.subarray(start, end);
  if (!line.includes(LINE_FEED) && !line.includes(CARRIAGE_RETURN)) return;
  throw new BadRecordError('LINE_BREAK', {
    message: `${quoteValue(bytes.toString('utf8', start, end))} holds a line break, so it would become two lines.`,
    hint: 'Write csv or jsonl.',
  });
}

/** Keeps every token as it is spelt, and white space too unless it breaks the line. */
function printJson({ value }: SinkRecord, writer: ByteWriter): void {
  if (!value) {
    writer.writeText('null');
    return;
  }
  checkJson(value);
  const text = value.bytes.subarray(value.start, value.end);
  if (!text.includes(LINE_FEED) && !text.includes(CARRIAGE_RETURN)) {
    writer.writeSpan(value);
    return;
  }
  let [inString, escaped] = [false, false];
  for (const byte of text) {
    if (inString || !isWhiteSpace(byte)) writer.writeByte(byte);
    if (byte === QUOTE && !escaped) inString = !inString;
    escaped = byte === BACKSLASH && !escaped;
  }
}
