// One record as one row of CSV, with no header. An empty cell is NULL, and "" is an empty text.
import type { ByteSpan, ByteWriter } from '../common/bytes.ts';
import { BadRecordError, UsageError } from '../common/errors.ts';
import { inColumn, quoteValue, wellFormed } from './bad-value.ts';
import { javaDouble } from './java-double.ts';
import { strictText } from './kafka-format.ts';
import { isScalar, plainFormatter, plainParser, type ScalarType, type TextFormatter } from './plain-text.ts';
import type { Column, Row, RowFormat, Serde } from './types.ts';

const NEEDS_QUOTES = /^$|["\r\n]/;
/** ksqlDB also quotes these, and a first cell that starts with neither a letter nor a digit. */
const KSQLDB_QUOTES = /^[^$-\uffff]|[^!-\uffff]$/;

export function delimitedSerde(columns: readonly Column[], { delimiter = ',', times, ksqldb }: RowFormat): Serde<Row> {
  if (delimiter.length !== 1 || NEEDS_QUOTES.test(delimiter)) {
    throw new UsageError('INVALID_DELIMITER', {
      message: `${quoteValue(delimiter)} cannot be a delimiter.`,
      hint: 'Use one character that is not a quote or a line break.',
    });
  }
  const cells = columns.map((column) => {
    const type = scalarTypeOf(column);
    const canBeEmpty = type.kind === 'STRING' || type.kind === 'BYTES';
    const format = ksqldb && type.kind === 'DOUBLE' ? (javaDouble as TextFormatter) : plainFormatter(type, times);
    return { name: column.name, canBeEmpty, parse: plainParser(type), format };
  });
  const quote = (text: string, index: number): string =>
    NEEDS_QUOTES.test(text) ||
    (ksqldb && (KSQLDB_QUOTES.test(text) || (index === 0 && !/^[\da-z]/i.test(text)))) ||
    text.includes(delimiter)
      ? `"${text.replaceAll('"', '""')}"`
      : text;

  return {
    encode(row: Row, writer: ByteWriter): void {
      const texts = cells.map(({ name, format }, index) => {
        const value = row[index] ?? null;
        try {
          return value === null ? '' : quote(wellFormed(format(value)), index);
        } catch (error) {
          throw inColumn(error, name);
        }
      });
      writer.writeText(texts.join(delimiter));
    },
    decode(span: ByteSpan): Row {
      const line = strictText(span);
      const texts = split(line, delimiter);
      if (texts.length !== cells.length) throw badRow(line, `has ${texts.length} cells for ${cells.length} columns`);
      return cells.map(({ name, canBeEmpty, parse }, index) => {
        const text = texts[index] ?? null;
        try {
          return text === null || (text === '' && !canBeEmpty) ? null : parse(text);
        } catch (error) {
          throw inColumn(error, name);
        }
      });
    },
  };
}

function scalarTypeOf({ name, type }: Column): ScalarType {
  if (isScalar(type)) return type;
  throw new UsageError('FORMAT_CANNOT_HOLD', {
    message: `The DELIMITED format cannot hold ${name}, which is of type ${type.kind}.`,
    hint: 'Use JSON.',
  });
}

function split(line: string, delimiter: string): (string | null)[] {
  const texts: (string | null)[] = [];
  for (let start = 0; start <= line.length; ) {
    let end: number;
    if (line[start] === '"') {
      end = closingQuote(line, start) + 1;
      if (end < line.length && line[end] !== delimiter) throw badRow(line, 'has text after a closing quote');
      texts.push(line.slice(start + 1, end - 1).replaceAll('""', '"'));
    } else {
      end = line.indexOf(delimiter, start);
      if (end < 0) end = line.length;
      texts.push(end === start ? null : line.slice(start, end));
    }
    start = end + 1;
  }
  return texts;
}

function closingQuote(line: string, opening: number): number {
  let position = line.indexOf('"', opening + 1);
  while (position >= 0 && line[position + 1] === '"') position = line.indexOf('"', position + 2);
  if (position < 0) throw badRow(line, 'has a quote that is never closed');
  return position;
}

function badRow(line: string, problem: string): BadRecordError {
  return new BadRecordError('BAD_ROW', { message: `${quoteValue(line)} ${problem}.` });
}
