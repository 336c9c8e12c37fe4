// Postgres rounds or cuts a value to fit some types, and says nothing. These checks refuse such a value instead.
import { outOfRange } from '../../../../core/schema/bad-value.ts';
import { type PostgresColumn, SYSTEM } from '../column-types.ts';
import type { Conversion } from '../json-to-text.ts';
import type { Field } from './changes.ts';

type Fits = (text: string) => boolean;

const NUMBER = /^\s*[+-]?(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?\s*$/i;
const CLOCK = /(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)?/;
const OFFSET = /:\d\d(?:\.\d+)? ?[+-](?!00(?::?00){0,2}(?: BC)?$)\d/;
const ARRAY_ELEMENT = /"([^"\\]*(?:\\.[^"\\]*)*)"|[^{},"]+/gs;
const MOST_FLOAT_DIGITS = 100;
const NAME_BYTES = 63;

/** A number with no sign, as its significant digits times a power of ten. Undefined for other text, such as NaN. */
function significant(text: string): { readonly digits: string; readonly exponent: number } | undefined {
  const [found, whole = '', fraction = '', power = 0] = NUMBER.exec(text) ?? [];
  if (found === undefined) return undefined;
  const all = (whole + fraction).replace(/^0+/, '');
  let end = all.length;
  while (all[end - 1] === '0') end--;
  return { digits: all.slice(0, end), exponent: Number(power) - fraction.length + all.length - end };
}

function hasScale(scale: number): Fits {
  return (text) => {
    const number = significant(text);
    return !number?.digits || -number.exponent <= scale;
  };
}

/** The float gives every digit back. So 0.1 fits, although no float is exactly that. */
function survives(round: (value: number) => number): Fits {
  return (text) => {
    const digits = significant(text)?.digits;
    if (!digits) return true;
    if (digits.length > MOST_FLOAT_DIGITS) return false;
    const stored = round(Number(text));
    return [String(stored), stored.toPrecision(digits.length)].some((each) => significant(each)?.digits === digits);
  };
}

function hasFractionDigits(most: number): Fits {
  return (text) => !/[1-9]/.test(/\d\.(\d+)/.exec(text)?.[1]?.slice(most) ?? '');
}

/** Of an interval's hours, minutes, seconds and their fraction, those from `first` on are zero. */
function endsBefore(first: number): Fits {
  return (text) => !/[1-9]/.test(CLOCK.exec(text)?.slice(first).join('') ?? '');
}

function intervalFits(lastField: string | undefined, size: number | undefined): Fits {
  if (lastField === 'year') return (text) => !/mon|day/.test(text) && endsBefore(1)(text);
  if (lastField === 'month') return (text) => !/day/.test(text) && endsBefore(1)(text);
  const place = ['day', 'hour', 'minute'].indexOf(lastField ?? '');
  return place >= 0 ? endsBefore(place + 1) : hasFractionDigits(size ?? 6);
}

/** `type` is as Postgres spells a built-in type. */
function fitsOf(type: string): Fits | undefined {
  const [size, scale = 0] = /\(([-\d,]+)\)/.exec(type)?.[1]?.split(',').map(Number) ?? [];
  const name = type.replace(/\(.*\)/, '');
  const isPrecise = hasFractionDigits(size ?? 6);
  if (name.startsWith('interval')) return intervalFits(name.split(' ').at(-1), size);
  switch (name) {
    case 'numeric':
      return size === undefined ? undefined : hasScale(scale);
    case 'money':
      return (text) => hasScale(2)(text.replace(/[$,]/g, ''));
    case 'real':
      return survives(Math.fround);
    case 'double precision':
      return survives(Number);
    case 'date':
      return (text) => endsBefore(1)(text) && !OFFSET.test(text);
    case 'time without time zone':
      return (text) => isPrecise(text) && !OFFSET.test(text) && !/^\d{4,}-/.test(text);
    case 'timestamp without time zone':
      return (text) => isPrecise(text) && !OFFSET.test(text);
    case 'time with time zone':
    case 'timestamp with time zone':
      return isPrecise;
    case 'character varying':
      // Postgres refuses longer text itself, unless the excess is spaces.
      return size === undefined ? undefined : (text) => !text.endsWith(' ') || [...text].length <= size;
    case 'name':
      return (text) => Buffer.byteLength(text) <= NAME_BYTES;
    case '"char"':
      return (text) => Buffer.byteLength(text) <= 1 || /^\\[0-7]{3}$/.test(text);
    default:
      return undefined;
  }
}

function elementsOf(array: string): string[] {
  return Array.from(array.slice(array.indexOf('{')).matchAll(ARRAY_ELEMENT), ([bare, quoted]) =>
    quoted === undefined ? bare.trim() : quoted.replace(/\\(.)/gs, '$1'),
  ).filter((element) => element !== 'NULL');
}

export function wouldAlter(text: string, declared: string): Error {
  return outOfRange(text, declared, 'Postgres would round it or cut it short. Do that first, or widen the column.');
}

/** Takes the text that Postgres is about to get. Undefined where every value of the field fits. */
export function exactnessCheck({ type, origin }: Field, column: PostgresColumn): Conversion | undefined {
  const { builtIn, declared } = column;
  if (origin?.system === SYSTEM && (origin.builtIn ?? origin.type) === builtIn) return undefined;
  if (type?.kind === 'DOUBLE' && builtIn === 'double precision') return undefined;
  const isArray = builtIn.endsWith('[]');
  const fits = fitsOf(isArray ? builtIn.slice(0, -2) : builtIn);
  if (!fits) return undefined;
  return (text) => {
    const unfit = isArray ? elementsOf(text).find((element) => !fits(element)) : fits(text) ? undefined : text;
    if (unfit === undefined) return text;
    throw wouldAlter(unfit, declared);
  };
}
