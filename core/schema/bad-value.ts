import { isWellFormed } from '../common/bytes.ts';
import { BadRecordError } from '../common/errors.ts';

const SHOWN_CHARACTERS = 80;

/** Quotes a value for a message, cutting a long one short. */
export function quoteValue(text: string): string {
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text);
}

export function badValue(text: string, typeName: string, hint?: string): BadRecordError {
  return new BadRecordError('BAD_VALUE', { message: `${quoteValue(text)} is not a valid ${typeName}.`, hint });
}

export function outOfRange(text: string, typeName: string, hint?: string): BadRecordError {
  return new BadRecordError('OUT_OF_RANGE', { message: `${quoteValue(text)} does not fit ${typeName}.`, hint });
}

export function ambiguousValue(text: string, readings: string, hint: string): BadRecordError {
  return new BadRecordError('AMBIGUOUS_VALUE', { message: `${quoteValue(text)} is ambiguous: ${readings}.`, hint });
}

/** JSON can spell half of a surrogate pair, but UTF-8 cannot, and would hold another character in its place. */
export function wellFormed(text: string): string {
  if (isWellFormed(text)) return text;
  throw new BadRecordError('BAD_VALUE', {
    message: `${quoteValue(text)} has half of a surrogate pair, which UTF-8 cannot hold.`,
    hint: 'Its writer may have cut the text in the middle of a character.',
  });
}

/** Adds the column's name to a bad record's error, and lets any other error through. */
export function inColumn(error: unknown, name: string | undefined, label: string = 'Column'): unknown {
  if (!(error instanceof BadRecordError) || name === undefined) return error;
  return new BadRecordError(error.code, { message: `${label} ${name}: ${error.message}`, hint: error.hint });
}
