// Lengths and positions count code points, so that no function cuts a character in two.
import { randomUUID } from 'node:crypto';
import { BadRecordError } from '../../core/common/errors.ts';
import type { Value } from '../../core/schema/types.ts';
import type { Implementation, Typed } from '../analyzer/typed.ts';
import { STRING } from '../analyzer/types.ts';
import { checkLength } from './arrays.ts';
import { badArgument, type Overload, overload, prepared, type ScalarFunction, scalar } from './declaration.ts';

const SURROGATE = /[\ud800-\udfff]/;

function lengthOf(text: string): number {
  return SURROGATE.test(text) ? [...text].length : text.length;
}

function substring(text: string, position: number, length: number = Number.POSITIVE_INFINITY): string {
  if (length < 0) {
    throw new BadRecordError('BAD_ARGUMENT', {
      message: `SUBSTRING cannot take a length of ${length}.`,
      hint: 'Write GREATEST(length, 0) to get an empty text instead.',
    });
  }
  const start = Math.max(position < 0 ? lengthOf(text) + position : position - 1, 0);
  return SURROGATE.test(text) ? [...text].slice(start, start + length).join('') : text.slice(start, start + length);
}

/** A negative start counts from the end, and searches backwards. */
function positionOf(text: string, part: string, start: number = 1, occurrence: number = 1): number {
  const characters = [...text];
  if (start === 0 || occurrence < 1 || Math.abs(start) > Math.max(characters.length, 1)) return 0;
  const backwards = start < 0;
  let from =
    characters.slice(0, backwards ? characters.length + start + 1 : start - 1).join('').length -
    (backwards ? part.length : 0);
  let index = -1;
  for (let found = 0; found < occurrence; found++) {
    index = from < 0 || from > text.length ? -1 : backwards ? text.lastIndexOf(part, from) : text.indexOf(part, from);
    if (index < 0) return 0;
    from = index + (backwards ? -1 : 1);
  }
  return lengthOf(text.slice(0, index)) + 1;
}

/** The same function for BYTES, which it sees as a text with a character for each byte. */
function forBytes({ parameters, returns, repeats, bind }: Overload<Typed>): Overload<Typed> {
  const toText = (value: unknown): unknown => (Buffer.isBuffer(value) ? value.toString('latin1') : value);
  const toBytes = (value: Value): Value =>
    typeof value === 'string' ? Buffer.from(value, 'latin1') : Array.isArray(value) ? value.map(toBytes) : value;
  return {
    parameters: parameters.map((parameter) => parameter.replace('STRING', 'BYTES')),
    repeats,
    returns: returns.replace('STRING', 'BYTES'),
    bind(operands, call) {
      const inner = bind(operands, call) as Extract<Typed, { kind: 'apply' }>;
      return {
        ...inner,
        type: call.returns,
        run: (...values: unknown[]) => toBytes(inner.run(...(values.map(toText) as never[]))),
      };
    },
  };
}

function withBytes(...overloads: Overload<Typed>[]): Overload<Typed>[] {
  return [...overloads, ...overloads.map(forBytes)];
}

function padding(side: 'left' | 'right'): Overload<Typed>[] {
  return withBytes(
    overload(['STRING', 'INTEGER', 'STRING'], 'STRING', (text, length, fill) => {
      if (length < 0 || fill === '') return null;
      const [kept, filler] = [[...text].slice(0, length), [...fill]];
      const added = Array.from(
        { length: checkLength(length - kept.length) },
        (_, index) => filler[index % filler.length],
      );
      return (side === 'left' ? [...added, ...kept] : [...kept, ...added]).join('');
    }),
  );
}

function character(codePoint: number): string | null {
  return codePoint < 0 || codePoint > 0x10ffff ? null : String.fromCodePoint(codePoint);
}

function unescaped(text: string): string | null {
  return /^(?:\\u[\da-f]{4})+$/i.test(text) ? (JSON.parse(`"${text.toLowerCase()}"`) as string) : null;
}

/** In ksqlDB a value ends at the next `within`, which cuts such texts as base64 short. */
function splitToMap(text: string, between: string, within: string, ksqldb: boolean): Map<Value, Value> | null {
  if (between === '' || within === '') return null;
  const pairs = text.split(between).map((entry) => entry.split(within, ksqldb ? 2 : undefined));
  return new Map(
    pairs.flatMap(([key = '', ...rest]) => (rest.length === 0 ? [] : [[key, rest.join(within)] as const])),
  );
}

type Mask = string | null;

/** `range` gives the positions that are masked, from the count that the call names. */
function masking(
  name: string,
  which: string,
  result: string,
  range?: (count: number, length: number) => [number, number],
): ScalarFunction {
  const run = (
    text: Mask,
    count: number | null,
    ...[upper = 'X', lower = 'x', digit = 'n', other = '-']: Mask[]
  ): Mask => {
    if (text === null || count === null) return null;
    if (count < 0) throw badArgument(`${name} cannot take a count of ${count}.`);
    const characters = [...text];
    const [start, end] = range?.(count, characters.length) ?? [0, characters.length];
    const maskOf = (each: string): Mask =>
      /\p{Lu}/u.test(each) ? upper : /\p{Ll}/u.test(each) ? lower : /\p{Nd}/u.test(each) ? digit : other;
    return characters
      .map((each, index) => (index < start || index >= end ? each : ([...(maskOf(each) ?? each)][0] ?? '')))
      .join('');
  };
  const head = range ? ['STRING', 'INTEGER'] : ['STRING'];
  const call = (range ? run : (text: Mask, ...masks: Mask[]): Mask => run(text, 0, ...masks)) as (
    ...operands: Value[]
  ) => Mask;
  const summary = `Masks ${which}. Four more operands replace the masks for upper case, lower case, digits and others; NULL keeps them.`;
  const forms = [head, [...head, 'STRING', 'STRING', 'STRING', 'STRING']].map((parameters) =>
    overload(parameters, 'STRING', call, { takesNull: true }),
  );
  return scalar(name, summary, [`${name}('Ab 12'${range ? ', 2' : ''})`, result], ...forms);
}

function joining(parameters: readonly 'STRING'[], run: Implementation): Overload<Typed> {
  return {
    parameters,
    repeats: true,
    returns: 'STRING',
    bind: (operands, { name }) => ({ kind: 'apply', name, type: STRING, operands, run, takesNull: true }),
  };
}

export const STRING_FUNCTIONS: readonly ScalarFunction[] = [
  {
    kind: 'scalar',
    name: 'CONCAT',
    summary: 'Joins texts, leaving out NULLs.',
    example: ["CONCAT('a', NULL, 'b')", 'ab'],
    overloads: withBytes(joining(['STRING'], (...parts: (string | null)[]) => parts.join(''))),
  },
  {
    kind: 'scalar',
    name: 'CONCAT_WS',
    summary: 'Joins texts with the first between them, leaving out NULLs.',
    example: ["CONCAT_WS('-', 'a', NULL, 'b')", 'a-b'],
    overloads: withBytes(
      joining(['STRING', 'STRING'], (separator: string | null, ...parts: (string | null)[]) =>
        separator === null ? null : parts.filter((part) => part !== null).join(separator),
      ),
    ),
  },
  {
    kind: 'scalar',
    name: 'INSTR',
    summary:
      'Where the second text first occurs in the first, counting from 1, or else 0. It can take a start, negative to search backwards, and which occurrence to find.',
    example: ["INSTR('millrace', 'race')", '5'],
    overloads: [
      overload(['STRING', 'STRING'], 'INTEGER', positionOf),
      overload(['STRING', 'STRING', 'INTEGER'], 'INTEGER', positionOf),
      overload(['STRING', 'STRING', 'INTEGER', 'INTEGER'], 'INTEGER', positionOf),
    ],
  },
  {
    kind: 'scalar',
    name: 'LCASE',
    aliases: ['LOWER'],
    summary: 'The text in lower case.',
    example: ["LCASE('Köln')", 'köln'],
    overloads: [overload(['STRING'], 'STRING', (text) => text.toLowerCase())],
  },
  {
    kind: 'scalar',
    name: 'UCASE',
    aliases: ['UPPER'],
    summary: 'The text in upper case.',
    example: ["UCASE('Köln')", 'KÖLN'],
    overloads: [overload(['STRING'], 'STRING', (text) => text.toUpperCase())],
  },
  {
    kind: 'scalar',
    name: 'LEN',
    aliases: ['LENGTH'],
    summary: 'The number of characters, or of bytes.',
    example: ["LEN('Köln')", '4'],
    overloads: [overload(['STRING'], 'INTEGER', lengthOf), overload(['BYTES'], 'INTEGER', (bytes) => bytes.length)],
  },
  {
    kind: 'scalar',
    name: 'REPLACE',
    summary: 'Replaces each occurrence of the second text with the third.',
    example: ["REPLACE('a.b.c', '.', '/')", 'a/b/c'],
    overloads: [
      overload(['STRING', 'STRING', 'STRING'], 'STRING', (text, old, replacement) =>
        old === '' ? text : text.split(old).join(replacement),
      ),
    ],
  },
  {
    kind: 'scalar',
    name: 'SUBSTRING',
    summary: 'The text from a position, up to a length. Positions count from 1, and negative ones from the end.',
    example: ["SUBSTRING('millrace', -4, 2)", 'ra'],
    overloads: withBytes(
      overload(['STRING', 'INTEGER'], 'STRING', substring),
      overload(['STRING', 'INTEGER', 'INTEGER'], 'STRING', substring),
    ),
  },
  {
    kind: 'scalar',
    name: 'TRIM',
    summary: 'The text without white space at either end.',
    example: ["TRIM(' a b ')", 'a b'],
    overloads: [overload(['STRING'], 'STRING', (text) => text.trim())],
  },
  scalar(
    'INITCAP',
    'Each word with only its first letter in upper case.',
    ["INITCAP('the MILL')", 'The Mill'],
    overload(['STRING'], 'STRING', (text) => text.toLowerCase().replace(/(?<!\S)\S/gu, (first) => first.toUpperCase())),
  ),
  scalar('LPAD', 'Pads on the left to a length, or cuts to it.', ["LPAD('7', 3, '0')", '007'], ...padding('left')),
  scalar('RPAD', 'Pads on the right to a length, or cuts to it.', ["RPAD('7', 4, 'ab')", '7aba'], ...padding('right')),
  scalar(
    'SPLIT',
    'The parts between a separator. An empty one gives the characters.',
    ["SPLIT('a,,b', ',')", '["a","","b"]'],
    ...withBytes(
      overload(['STRING', 'STRING'], 'ARRAY<STRING>', (text, separator) =>
        separator === '' && text !== '' ? [...text] : text.split(separator || ' '),
      ),
    ),
  ),
  scalar(
    'SPLIT_TO_MAP',
    'Splits into entries at the first separator, and each into key and value at the second.',
    ["SPLIT_TO_MAP('a=1;b=2', ';', '=')", '{"a":"1","b":"2"}'],
    prepared(
      ['STRING', 'STRING', 'STRING'],
      'MAP<STRING, STRING>',
      ({ settings }) =>
        (text, between, within) =>
          splitToMap(text, between, within, settings.ksqldb),
    ),
  ),
  scalar(
    'CHR',
    'The character with a code point, or with an escape such as `\\u0041`.',
    ['CHR(65)', 'A'],
    overload(['INTEGER'], 'STRING', character),
    overload(['STRING'], 'STRING', unescaped),
  ),
  scalar(
    'ELT',
    'The text at a position among the others, counting from 1.',
    ["ELT(2, 'a', 'b')", 'b'],
    overload(
      ['INTEGER', 'STRING'],
      'STRING',
      (position: number | null, ...texts: (string | null)[]) => texts[(position ?? 0) - 1] ?? null,
      { repeats: true, takesNull: true },
    ),
  ),
  scalar(
    'FIELD',
    'The position of the first text among the others, or else 0.',
    ["FIELD('b', 'a', 'b')", '2'],
    overload(
      ['STRING', 'STRING'],
      'INTEGER',
      (text: string | null, ...texts: (string | null)[]) => (text === null ? 0 : texts.indexOf(text) + 1),
      { repeats: true, takesNull: true },
    ),
  ),
  masking('MASK', 'every character', 'Xx-nn'),
  masking('MASK_LEFT', 'the first characters', 'Xx 12', (count) => [0, count]),
  masking('MASK_RIGHT', 'the last characters', 'Ab nn', (count, length) => [length - count, length]),
  masking('MASK_KEEP_LEFT', 'all but the first characters', 'Ab-nn', (count, length) => [count, length]),
  masking('MASK_KEEP_RIGHT', 'all but the last characters', 'Xx-12', (count, length) => [0, length - count]),
  scalar(
    'UUID',
    'A random UUID, or 16 bytes written as one.',
    ['LEN(UUID())', '36'],
    overload([], 'STRING', () => randomUUID(), { isVolatile: true }),
    overload(['BYTES'], 'STRING', (bytes) =>
      bytes.length === 16 ? bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') : null,
    ),
  ),
];
