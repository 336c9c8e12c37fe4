// From a field's values to what its target column reads.
import { spanOf } from '../../../../core/common/bytes.ts';
import { BadRecordError } from '../../../../core/common/errors.ts';
import { inColumn } from '../../../../core/schema/bad-value.ts';
import { CLOSE_ARRAY, JsonScanner } from '../../../../core/schema/json-scanner.ts';
import { isPlainNumber, plainFormatter, plainParser } from '../../../../core/schema/plain-text.ts';
import type { PostgresColumn } from '../column-types.ts';
import { type Conversion, fromIso, quoteElement, textConversion } from '../json-to-text.ts';
import type { Field } from './changes.ts';
import { exactnessCheck } from './exactness.ts';

const HALF_CHARACTER = /\p{Surrogate}/u;
/** An escaped NUL, or any other escape, so that `\\u0000` is not taken for one. */
const JSON_ESCAPE = /\\u0000|\\./gs;

function isJsonColumn({ base }: PostgresColumn): boolean {
  return base === 'json' || base === 'jsonb';
}

/** Each element stays the JSON that it is, so that "1" does not become 1. */
function toJsonArray(json: string): string {
  const scanner = new JsonScanner().over(spanOf(json));
  const elements: string[] = [];
  for (let more = scanner.enter(CLOSE_ARRAY); more; more = scanner.more(CLOSE_ARRAY)) {
    elements.push(scanner.acceptNull() ? 'NULL' : quoteElement(scanner.readSource()));
  }
  return `{${elements.join()}}`;
}

function untypedConversion({ type, builtIn }: PostgresColumn): Conversion {
  const convert = textConversion(type);
  const isJsonArray = builtIn === 'json[]' || builtIn === 'jsonb[]';
  const isTime = type.kind === 'DATE' || type.kind === 'TIME' || type.kind === 'TIMESTAMP';
  const time = isTime ? { parse: plainParser({ kind: type.kind }), format: plainFormatter({ kind: type.kind }) } : null;
  return (json) => {
    if (isJsonArray && json.startsWith('[')) return toJsonArray(json);
    if (time && isPlainNumber(json)) return time.format(time.parse(json));
    const field: string = json.startsWith('"') ? JSON.parse(json) : json;
    if (type.kind === 'BYTES') plainParser({ kind: type.kind })(field);
    return convert ? convert(field) : field;
  };
}

/** UTF-8 would turn it into another character. */
function refuseHalfCharacter(text: string): string {
  if (!HALF_CHARACTER.test(text)) return text;
  throw new BadRecordError('BAD_VALUE', { message: 'The text has half of a surrogate pair.' });
}

/** Undefined where the values go as they are. It throws a BadRecordError that names the field. */
export function conversionOf(field: Field, column: PostgresColumn, stripsNul: boolean): Conversion | undefined {
  const { type, origin, name } = field;
  const steps: (Conversion | undefined)[] = [];
  if (!type) steps.push(isJsonColumn(column) ? undefined : untypedConversion(column));
  else if (type.kind !== 'ARRAY' || column.type.kind === 'ARRAY') steps.push(textConversion(type));
  steps.push(exactnessCheck(field, column));
  if (!origin && (!type || type.kind === 'STRING' || type.kind === 'ARRAY')) steps.push(refuseHalfCharacter);
  if (stripsNul) steps.push((text) => text.replaceAll('\0', ''));
  if (stripsNul && isJsonColumn(column)) {
    steps.push((text) => text.replace(JSON_ESCAPE, (found) => (found.length > 2 ? '' : found)));
  }
  const used = steps.filter((step) => step !== undefined);
  if (used.length === 0) return undefined;
  // It never throws, and is known by those who can do without it.
  if (used.length === 1 && used[0] === fromIso) return fromIso;
  return (value) => {
    try {
      return used.reduce((text, step) => step(text), value);
    } catch (error) {
      throw inColumn(error, name);
    }
  };
}
