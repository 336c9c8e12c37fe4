// Bound parameters. A value travels as typed text, and the server turns it into exactly one literal.
import { UsageError } from '../../core/common/errors.ts';
import { OPAQUE } from './text.ts';

export type Parameter = null | boolean | number | bigint | string | Date | Uint8Array | readonly Parameter[];

/** JSON cannot hold every number, nor tell a time from a text. */
export type WireParameter =
  | null
  | boolean
  | string
  | readonly WireParameter[]
  | { readonly type: 'number' | 'timestamp' | 'bytes'; readonly text: string };

const PLACEHOLDERS = new RegExp(`${OPAQUE}|(\\?|\\$\\d+)`, 'g');
const NUMBER = /^-?\d+(?:\.\d+)?(?:e[+-]?\d+)?$/;
const MAX_NESTING = 20;

function refusal(message: string, hint?: string): UsageError {
  return new UsageError('SQL_PARAMETER', { message, hint });
}

export function toWire(value: Parameter, position: number): WireParameter {
  if (value === null || typeof value === 'boolean') return value;
  // A lone surrogate has no UTF-8 form, and would be stored as another character.
  if (typeof value === 'string' && !/\p{Cs}/u.test(value)) return value;
  // JavaScript prints zeros for the last digits of a large number, which a BIGINT would keep.
  if (typeof value === 'number' && Number.isInteger(value) && Math.abs(value) <= 2 ** 63)
    return { type: 'number', text: String(BigInt(value)) };
  if (typeof value === 'number' || typeof value === 'bigint') return { type: 'number', text: String(value) };
  if (value instanceof Date && !Number.isNaN(value.getTime())) return { type: 'timestamp', text: value.toISOString() };
  if (value instanceof Uint8Array) return { type: 'bytes', text: Buffer.from(value).toString('base64') };
  if (Array.isArray(value)) return Array.from(value, (item) => toWire(item, position));
  throw refusal(
    `Parameter ${position + 1} is no value that SQL can hold.`,
    'Give null, a boolean, number, bigint, well-formed string, valid Date or Uint8Array, or an array of them.',
  );
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

function literalOf(value: unknown, position: number, depth: number): string {
  if (value === null || typeof value === 'boolean') return String(value).toUpperCase();
  if (typeof value === 'string') return quoted(value);
  if (Array.isArray(value) && depth < MAX_NESTING) {
    return `ARRAY[${value.map((item) => literalOf(item, position, depth + 1)).join(', ')}]`;
  }
  const { type, text } = value as Record<string, unknown>;
  if (typeof text === 'string') {
    if (type === 'number' && NUMBER.test(text)) return text.startsWith('-') ? `(${text})` : text;
    if (type === 'number' && /^(?:NaN|-?Infinity)$/.test(text)) return `CAST(${quoted(text)} AS DOUBLE)`;
    if (type === 'timestamp') return `CAST(${quoted(text)} AS TIMESTAMP)`;
    if (type === 'bytes') return `TO_BYTES(${quoted(text)}, 'base64')`;
  }
  throw refusal(`Parameter ${position + 1} has a form that this server does not know.`);
}

export interface BoundStatement {
  readonly sql: string;
  /** Where the parameters' literals start in it. */
  readonly offsets: readonly number[];
}

/** Replaces each `?` in turn, or each `$1`, `$2` and so on. */
export function bindParameters(statement: string, parameters: readonly unknown[]): BoundStatement {
  const used = new Set<number>();
  const styles = new Set<string>();
  const offsets: number[] = [];
  let growth = 0;
  const sql = statement.replace(PLACEHOLDERS, (piece, placeholder: string | undefined, offset: number) => {
    if (placeholder === undefined) return piece;
    if (styles.add(placeholder.charAt(0)).size > 1) throw refusal('A statement cannot mix ? with $1.', 'Use one.');
    const position = placeholder === '?' ? used.size : Number(placeholder.slice(1)) - 1;
    if (position < 0 || position >= parameters.length) {
      throw refusal(`The statement uses parameter ${position + 1}, but was given ${parameters.length}.`);
    }
    used.add(position);
    // The spaces keep the literal from merging with a neighbour.
    const literal = ` ${literalOf(parameters[position], position, 0)} `;
    offsets.push(offset + growth + 1);
    growth += literal.length - piece.length;
    return literal;
  });
  const unused = parameters.findIndex((_, position) => !used.has(position));
  if (unused < 0) return { sql, offsets };
  throw refusal(`The statement does not use parameter ${unused + 1}.`, 'Write ? for it, with no quotes around it.');
}
