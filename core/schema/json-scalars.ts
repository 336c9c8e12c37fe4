// Reads one JSON value that is not null as a scalar type. Common spellings never become a string on the way.
import type { BadRecordError } from '../common/errors.ts';
import { badValue } from './bad-value.ts';
import { Decimal } from './decimal.ts';
import { bigintOf } from './int64.ts';
import { IsoScanner } from './iso-scanner.ts';
import { type JsonScanner, QUOTE, startsNumber } from './json-scanner.ts';
import { plainParser, type ScalarType, type TextParser } from './plain-text.ts';
import { spellingParser, type TextOptions } from './spellings.ts';
import { isTimestampInRange, type TemporalKind } from './temporal.ts';
import { timeNumberParser } from './time-spellings.ts';
import { formatType } from './type-names.ts';
import type { ColumnType, DecimalType, Value } from './types.ts';

export type JsonReader = (scanner: JsonScanner) => Value;

const POWERS: readonly number[] = Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`));
const FOUR_DIGIT_YEAR_END = 5;
const iso: IsoScanner = new IsoScanner();

/** Steps over the value, so that a mistake in the JSON itself is reported as that. */
export function wrongType(scanner: JsonScanner, type: ColumnType): BadRecordError {
  if (scanner.peek() !== QUOTE) return badValue(scanner.readSource(), formatType(type));
  scanner.scanString();
  return badValue(scanner.stringValue(), formatType(type));
}

export function scalarReader(type: ScalarType, text: TextOptions | undefined): JsonReader {
  const parseString = text && type.kind !== 'BYTES' ? spellingParser(type, text) : plainParser(type);
  const parseNumber = plainParser(type);
  const readQuoted: JsonReader = (scanner) => {
    if (scanner.peek() !== QUOTE) throw wrongType(scanner, type);
    scanner.scanString();
    return parseString(scanner.stringValue());
  };
  switch (type.kind) {
    case 'STRING':
      return readString;
    case 'BYTES':
      return readQuoted;
    case 'BOOLEAN':
      return (scanner) => scanner.acceptWord('true') || (scanner.acceptWord('false') ? false : readQuoted(scanner));
    case 'INTEGER':
      return (scanner) => {
        if (!acceptNumber(scanner)) return readQuoted(scanner);
        const { digits, scale } = scanner;
        return scale === 0 && (digits | 0) === digits ? digits | 0 : parseNumber(scanner.numberText());
      };
    case 'BIGINT':
      return (scanner) => {
        if (!acceptNumber(scanner)) return readQuoted(scanner);
        return scanner.scale === 0 ? bigintOf(scanner.digits) : parseNumber(scanner.numberText());
      };
    case 'DOUBLE':
      return (scanner) => {
        if (!acceptNumber(scanner)) return readQuoted(scanner);
        // Both operands are exact, so the quotient is the nearest double.
        const { digits, scale } = scanner;
        return scale >= 0 ? digits / (POWERS[scale] as number) : parseNumber(scanner.numberText());
      };
    case 'DECIMAL':
      return (scanner) => {
        if (!acceptNumber(scanner)) return readQuoted(scanner);
        return smallDecimal(scanner, type) ?? parseNumber(scanner.numberText());
      };
    default:
      return temporalReader(type.kind, text, parseString);
  }
}

function acceptNumber(scanner: JsonScanner): boolean {
  if (!startsNumber(scanner.peek())) return false;
  scanner.scanNumber();
  return true;
}

/** Any value has a text, so STRING can hold a field whose type is unknown or varies. */
function readString(scanner: JsonScanner): string {
  if (scanner.peek() !== QUOTE) return scanner.readSource();
  scanner.scanString();
  return scanner.stringValue();
}

function smallDecimal({ digits, scale }: JsonScanner, type: DecimalType): Decimal | undefined {
  if (scale < 0) return undefined;
  const declared = type.scale ?? (type.precision === undefined ? scale : 0);
  const unscaled = digits * (POWERS[declared - scale] ?? Number.NaN);
  const limit = POWERS[Math.min(type.precision ?? 15, 15)] as number;
  return Math.abs(unscaled) < limit ? new Decimal(bigintOf(unscaled), declared) : undefined;
}

function temporalReader(kind: TemporalKind, text: TextOptions | undefined, parseString: TextParser): JsonReader {
  const parseNumber = text ? timeNumberParser(kind, text) : plainParser({ kind });
  const pattern = kind === 'TIME' ? undefined : (text?.dateFormat ?? text?.timestampFormat);
  const needsOffset = text?.timezone !== undefined && text.timezone !== 'UTC';

  function scanIso({ bytes, tokenStart, position }: JsonScanner): Value | undefined {
    iso.over(bytes, tokenStart + 1, position - 1);
    if (kind !== 'TIMESTAMP') return kind === 'DATE' ? iso.date() : iso.time();
    const micros = iso.timestamp();
    if (micros === undefined || (needsOffset && !iso.hadOffset)) return undefined;
    return bytes[tokenStart + FOUR_DIGIT_YEAR_END] === 0x2d || isTimestampInRange(micros) ? micros : undefined;
  }

  return (scanner) => {
    if (acceptNumber(scanner)) return parseNumber(scanner.numberText());
    if (scanner.peek() !== QUOTE) throw wrongType(scanner, { kind });
    scanner.scanString();
    return (pattern === undefined ? scanIso(scanner) : undefined) ?? parseString(scanner.stringValue());
  };
}
