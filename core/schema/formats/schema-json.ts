// Avro and JSON Schema are both written in JSON, whose numbers may have more digits than a JS number holds.
import { createRequire } from 'node:module';
import { messageOf } from '../../common/errors.ts';
import { Decimal } from '../decimal.ts';
import { invalidSchema, MAX_SCHEMA_DEPTH } from './language.ts';

const MAX_EXPONENTS = 4_000_000;

export type JsonObject = Readonly<Record<string, unknown>>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Decimal);
}

/** One pass with no recursion, so that it can guard parsers that have some. */
export function refuseNesting(json: string, limit: number): void {
  let depth = 0;
  let quoted = false;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '"') quoted = !quoted;
    else if (quoted) index += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > limit)
      throw new Error(`It nests deeper than ${limit} levels.`);
  }
}

/** A Decimal holds every digit, so a short exponent can stand for a long number. */
export function exponentOf(text: string): number {
  return Number(/[eE][+-]?(\d+)$/.exec(text)?.[1] ?? 0);
}

let library: typeof import('lossless-json') | undefined;

/** Few texts need it, so it loads for the first that does. */
function lossless(): typeof import('lossless-json') {
  library ??= createRequire(import.meta.url)('lossless-json') as typeof import('lossless-json');
  return library;
}

/** It recurses, so `refuseNesting` comes first. Of a repeated name the last counts, as in JSON.parse. */
export function parseWithNumbers(text: string, parseNumber: (digits: string) => unknown): unknown {
  return lossless().parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}

function exactNumber(text: string): number | bigint | Decimal {
  if (/^-?\d{1,100}$/.test(text)) return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  return lossless().isSafeNumber(text) ? Number(text) : Decimal.parse(text);
}

/** A number that a JS number cannot hold becomes a bigint or a Decimal. */
export function parseExactJson(text: string, depthLimit: number): unknown {
  refuseNesting(text, depthLimit);
  const plain: unknown = JSON.parse(text);
  // The exact parser is slower and assigns members, so it is kept for the texts that need it.
  if (!/\d[\d.]{15}|\d[eE][+-]?\d{3}/.test(text)) return plain;
  if (JSON.stringify(plain).includes('"__proto__":'))
    throw new Error('It has both long numbers and a member named __proto__.');
  let exponentsLeft = MAX_EXPONENTS;
  const parseNumber = (digits: string): unknown => {
    const number = exactNumber(digits);
    if (number instanceof Decimal) exponentsLeft -= exponentOf(digits);
    if (exponentsLeft < 0) throw new Error(`Its exponents stand for more than ${MAX_EXPONENTS} digits.`);
    return number;
  };
  return parseWithNumbers(text, parseNumber);
}

/** As JSON.stringify, with every digit of bigints and Decimals, Maps as objects and bytes in base64. */
export function stringifyExactJson(value: unknown, sortKeys: boolean = false): string {
  if (typeof value === 'bigint' || value instanceof Decimal) return value.toString();
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`;
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString('base64')}"`;
  if (Array.isArray(value)) return `[${Array.from(value, (item) => stringifyExactJson(item, sortKeys)).join(',')}]`;
  if (!isJsonObject(value)) return JSON.stringify(value) ?? 'null';
  const plain: unknown = typeof value.toJSON === 'function' ? value.toJSON() : value;
  // A copy of the object may have its toJSON too, which must not be called again.
  if (!isJsonObject(plain) || (plain !== value && plain.toJSON !== value.toJSON))
    return stringifyExactJson(plain, sortKeys);
  const entries: [unknown, unknown][] = plain instanceof Map ? [...plain] : Object.entries(plain);
  const members = entries
    .filter(([, member]) => member !== undefined && typeof member !== 'function')
    .map(([key, member]) => `${JSON.stringify(String(key))}:${stringifyExactJson(member, sortKeys)}`);
  return `{${(sortKeys ? members.sort() : members).join(',')}}`;
}

export function parseSchemaJson(text: string): unknown {
  try {
    return parseExactJson(text, MAX_SCHEMA_DEPTH);
  } catch (error) {
    throw invalidSchema(`The schema cannot be read as JSON: ${messageOf(error)}`);
  }
}
