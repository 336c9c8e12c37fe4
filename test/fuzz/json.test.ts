import { isUtf8 } from 'node:buffer';
import { expect } from 'vitest';
import { spanOf } from '../../core/common/bytes.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { bytesOf, columnsOf } from '../core/schema/arbitraries.ts';
import type { Dice } from '../faults/simulation/world/dice.ts';
import { damageBytes, damageText, fuzz, refusalOf } from './fuzzing.ts';

const TYPES = { s: 'STRING', d: 'DOUBLE', i: 'INT', b: 'BOOLEAN', l: 'ARRAY<DOUBLE>', m: 'MAP<STRING, STRING>' };
const serde = rowSerde({ columns: columnsOf(TYPES), format: { name: 'JSON' } });
const CHARACTERS = ['a', 'é', '😀', '"', '\\', '/', '\n', '\0', '\u2028', '\ufeff', '\x7f'];
const SIGNS = [...'{}[]",:\\-+.eE0 ', 'null', 'true', '\\u', '\\ud800', '1e400', '"s"'];

const several = (dice: Dice, make: () => string) => Array.from({ length: dice.between(0, 3) }, make);
const digits = (dice: Dice) => Array.from({ length: dice.pick([1, 2, 9, 16, 25]) }, () => dice.between(0, 9)).join('');

/** Any of the spellings that JSON allows. */
function spell(dice: Dice, characters: readonly string[]): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const spelt = characters.map((each) =>
    dice.chance(0.2) ? each.replace(/./gs, escaped) : JSON.stringify(each).slice(1, -1),
  );
  return `"${spelt.join('')}"`;
}

function documentOf(dice: Dice): string {
  const gap = () => dice.pick(['', '', '', ' ', '\r\n\t']);
  const text = () =>
    spell(
      dice,
      several(dice, () => dice.pick(CHARACTERS)),
    );
  const number = () =>
    `${dice.pick(['', '-'])}${BigInt(digits(dice))}${dice.pick(['', `.${digits(dice)}`])}` +
    dice.pick(['', '', `${dice.pick(['e', 'E+'])}${dice.between(0, 280)}`, `e-${dice.between(0, 340)}`]);
  const values = {
    s: text,
    d: number,
    i: () => String(dice.between(-(2 ** 31), 2 ** 31 - 1) >> dice.between(0, 31)),
    b: () => String(dice.chance(0.5)),
    l: () => `[${several(dice, number).join(`${gap()},`)}${gap()}]`,
    m: () => `{${several(dice, () => `${text()}:${gap()}${text()}`)}}`,
    other: () => `[{${text()}:${number()}},[],null]`,
  };
  const fields = Array.from({ length: dice.between(0, 7) }, () => {
    const [name, value] = dice.pick(Object.entries(values));
    return `${gap()}${spell(dice, [...name])}${gap()}:${gap()}${dice.chance(0.1) ? 'null' : value()}${gap()}`;
  });
  return `${gap()}{${fields}}${gap()}`;
}

function parse(bytes: Buffer): Record<string, unknown> | undefined {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

fuzz('a row is read as JSON.parse reads it, however it is spelt, and written back', 1500, ['same'], () => (dice) => {
  const text = documentOf(dice);
  const { s, d, i, b, l, m } = JSON.parse(text);
  const row = serde.decode(spanOf(text));
  const expected = [s, d, i, b, l, m && new Map(Object.entries(m))];
  expect(
    row.map((value) => value ?? null),
    text,
  ).toEqual(expected.map((value) => value ?? null));
  expect(JSON.stringify(parse(bytesOf(serde, row)), ['s', 'd', 'i', 'b', 'l']), text).toBe(
    JSON.stringify({ s, d, i, b, l }),
  );
  return 'same';
});

fuzz('a damaged row is refused, or JSON.parse reads the same in it', 4000, ['read', 'INVALID_JSON'], () => (dice) => {
  const intact = documentOf(dice);
  const bytes = dice.chance(0.5)
    ? damageBytes(dice, Buffer.from(intact))
    : Buffer.from(damageText(dice, intact, SIGNS));
  const parsed = parse(bytes);
  let row: unknown[];
  try {
    row = serde.decode({ bytes, start: 0, end: bytes.length });
  } catch (error) {
    return refusalOf(error, bytes);
  }
  expect(parsed, bytes.toString()).toBeDefined();
  for (const [index, name] of ['s', 'd', 'i', 'b'].entries()) {
    const isOwnType = typeof parsed?.[name] === typeof row[index] && row[index] !== undefined;
    if (isOwnType) expect(row[index] || 0, bytes.toString()).toEqual(parsed?.[name] || 0);
  }
  // Bytes that are not UTF-8 may be skipped with their field, but never become a column's text.
  if (!isUtf8(bytes)) expect(String(row[0]), bytes.toString('hex')).not.toContain('\ufffd');
  return 'read';
});
