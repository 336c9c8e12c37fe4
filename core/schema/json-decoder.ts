import type { ByteSpan } from '../common/bytes.ts';
import { BadRecordError } from '../common/errors.ts';
import { inColumn, quoteValue } from './bad-value.ts';
import { distinctKeys, type MapEntry } from './distinct-keys.ts';
import { generate, numbered } from './generate.ts';
import { FieldNames, UNKNOWN_FIELD } from './json-names.ts';
import { type JsonReader, scalarReader, wrongType } from './json-scalars.ts';
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  JsonScanner,
  OPEN_ARRAY,
  OPEN_OBJECT,
  SPACE,
} from './json-scanner.ts';
import { holdsSource } from './json-words.ts';
import { plainParser, type ScalarType } from './plain-text.ts';
import type { TextOptions } from './spellings.ts';
import type { Column, ColumnType, Row, Value } from './types.ts';

/** Longer names are looked up, and not spelt out in generated code. */
const MAX_INLINE_NAME_BYTES = 48;

export interface DecodeOptions {
  /** Positions of the columns to read. The others stay absent, and are checked only as JSON. */
  readonly only?: readonly number[] | undefined;
  /** For files that people wrote: a string in a typed column is read as a CSV cell would be. */
  readonly text?: TextOptions | undefined;
}

export interface JsonDecodeOptions extends DecodeOptions {
  /** A single column has no object around it. */
  readonly unwrapped?: boolean | undefined;
}

/** Members that are not columns are passed over. Of two with one name the last counts, as in JSON.parse. */
export function jsonRowDecoder(columns: readonly Column[], options: JsonDecodeOptions = {}): (span: ByteSpan) => Row {
  const [first] = columns;
  if (options.unwrapped && first && columns.length === 1) {
    const decode = jsonValueDecoder(first.type, options.text);
    return (span) => {
      try {
        return [decode(span)];
      } catch (error) {
        throw inColumn(error, first.name);
      }
    };
  }
  const scanner = new JsonScanner();
  const read = objectReader(columns, options, 'row');
  return (span) => {
    if (scanner.over(span).peek() !== OPEN_OBJECT) throw notAnObject(scanner);
    const row = read(scanner);
    scanner.finish();
    return row;
  };
}

export function jsonValueDecoder(type: ColumnType, text?: TextOptions): (span: ByteSpan) => Value {
  const scanner = new JsonScanner();
  const read = readerFor(type, text);
  return (span) => {
    const value = scanner.over(span).acceptNull() ? null : read(scanner);
    scanner.finish();
    return value;
  };
}

function notAnObject(scanner: JsonScanner): BadRecordError {
  const message = `Expected a JSON object, found ${quoteValue(scanner.readSource())}.`;
  return new BadRecordError('NOT_AN_OBJECT', { message });
}

function readerFor(type: ColumnType, text: TextOptions | undefined): JsonReader {
  switch (type.kind) {
    case 'ARRAY': {
      const read = readerFor(type.element, text);
      return (scanner) => {
        if (scanner.peek() !== OPEN_ARRAY) throw wrongType(scanner, type);
        const items: Value[] = [];
        for (let more = scanner.enter(CLOSE_ARRAY); more; more = scanner.more(CLOSE_ARRAY)) {
          items.push(scanner.acceptNull() ? null : read(scanner));
        }
        return items;
      };
    }
    case 'MAP': {
      const parseKey = plainParser(type.key as ScalarType);
      // Of two members with one name the last counts, as in JSON.parse.
      const mapOf = type.key.kind === 'STRING' ? (entries: MapEntry[]) => new Map(entries) : distinctKeys(type.key);
      const read = readerFor(type.value, text);
      return (scanner) => {
        if (scanner.peek() !== OPEN_OBJECT) throw wrongType(scanner, type);
        const entries: MapEntry[] = [];
        for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
          scanner.scanName();
          const key = parseKey(scanner.stringValue());
          scanner.expect(COLON);
          entries.push([key, scanner.acceptNull() ? null : read(scanner)]);
        }
        return mapOf(entries);
      };
    }
    case 'STRUCT': {
      const read = objectReader(type.fields, { text }, 'struct');
      return (scanner) => {
        if (scanner.peek() !== OPEN_OBJECT) throw wrongType(scanner, type);
        return read(scanner) as Value[];
      };
    }
    default:
      return scalarReader(type, text);
  }
}

/**
 * The generated loop guesses that each member is the field after the last one. While that holds, and a comma follows
 * each value at once, it falls from case to case. Any other member is looked up by its name.
 */
function objectReader(
  fields: readonly Column[],
  { only, text }: DecodeOptions,
  role: 'row' | 'struct',
): (scanner: JsonScanner) => Row {
  const isWanted = (index: number): boolean => only?.includes(index) ?? true;
  const readers = fields.map(({ type }, index) => (isWanted(index) ? readerFor(type, text) : undefined));
  const source = `function (scanner) {
    const { bytes, view, end } = scanner;
    ${fields.map((_, index) => `let value${index}, inOtherCase${index};`).join(' ')}
    let guess = 0;
    members: for (let more = scanner.enter(${CLOSE_OBJECT}); more; more = scanner.more(${CLOSE_OBJECT})) {
      scanner.peek();
      let at = scanner.position;
      let field = ${UNKNOWN_FIELD};
      try {
        switch (guess) { ${fields.map((field, index) => guessSource(field, index, isWanted(index))).join('\n')} }
        field = ${UNKNOWN_FIELD};
        scanner.position = at;
        field = names.read(scanner);
        guess = field < 0 ? guess : field + 1;
        switch (field) {
          ${fields.map((_, index) => (isWanted(index) ? readSource(index, fields.length) : '')).join('\n')}
          default: scanner.skipValue();
        }
      } catch (error) {
        throw explain(error, field);
      }
    }
    return [${fields.map((_, index) => `${resultSource(index)}${role === 'struct' ? ' ?? null' : ''}`).join(', ')}];
  }`;
  const label = role === 'row' ? 'Column' : 'Field';
  return generate(source, {
    names: new FieldNames(fields.map(({ name }) => name)),
    explain: (error: unknown, field: number): unknown =>
      field < 0 ? error : inColumn(error, fields[field % fields.length]?.name, label),
    ...numbered('read', readers),
  });
}

function guessSource({ name }: Column, index: number, isWanted: boolean): string {
  const expected = Buffer.from(`${JSON.stringify(name)}:`);
  if (expected.length > MAX_INLINE_NAME_BYTES) return `case ${index}: break;`;
  return `case ${index}:
    if (!${holdsSource(expected)}) break;
    scanner.position = at + ${expected.length};
    field = ${index};
    guess = ${index + 1};
    ${isWanted ? `value${index} = scanner.acceptNull() ? null : read${index}(scanner);` : 'scanner.skipValue();'}
    at = scanner.position;
    if (at + 1 >= end || bytes[at] !== ${COMMA}) continue members;
    at += bytes[at + 1] === ${SPACE} ? 2 : 1;`;
}

/** The value of a name in another case is kept apart, so the exact name wins wherever it stands. */
function readSource(index: number, fieldCount: number): string {
  const read = `scanner.acceptNull() ? null : read${index}(scanner)`;
  return `case ${fieldCount + index}:
      if (value${index} === undefined) inOtherCase${index} = ${read};
      else scanner.skipValue();
      break;
    case ${index}: value${index} = ${read}; break;`;
}

function resultSource(index: number): string {
  return `(value${index} === undefined ? inOtherCase${index} : value${index})`;
}
