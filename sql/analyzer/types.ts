// Which types go together, and what they give.
import { formatType, indexOfColumn, parseType } from '../../core/schema/type-names.ts';
import type { ColumnType, DecimalType } from '../../core/schema/types.ts';
import { located, SqlError } from '../errors.ts';
import type { ArithmeticOperator, TypeName } from '../parser/syntax.ts';

/** A bare NULL has no type until it meets something that has one. */
export type SqlType = ColumnType | { readonly kind: 'NULL' };

export const NULL: SqlType = { kind: 'NULL' };
export const BOOLEAN: ColumnType = { kind: 'BOOLEAN' };
export const INTEGER: ColumnType = { kind: 'INTEGER' };
export const BIGINT: ColumnType = { kind: 'BIGINT' };
export const DOUBLE: ColumnType = { kind: 'DOUBLE' };
export const DECIMAL: DecimalType = { kind: 'DECIMAL' };
export const STRING: ColumnType = { kind: 'STRING' };
export const TIMESTAMP: ColumnType = { kind: 'TIMESTAMP' };

/** From the narrowest to the widest. */
const NUMBERS: readonly SqlType['kind'][] = ['INTEGER', 'BIGINT', 'DECIMAL', 'DOUBLE'];
const LARGEST_PRECISION = 1000;

interface Digits {
  readonly whole: number;
  readonly scale: number;
}

export function resolveType({ text, offset }: TypeName, named: ReadonlyMap<string, ColumnType>): ColumnType {
  return located('SQL_TYPE', offset, () => parseType(text, named));
}

export function nameOfType(type: SqlType): string {
  return type.kind === 'NULL' ? 'NULL' : formatType(type);
}

/** For places that store a value. */
export function knownType(type: SqlType, offset: number): ColumnType {
  if (type.kind !== 'NULL') return type;
  throw new SqlError('SQL_TYPE', offset, 'This NULL has no type.', 'Give it one, as in CAST(NULL AS STRING).');
}

export function isNumber(type: SqlType): boolean {
  return NUMBERS.includes(type.kind);
}

export function isTemporal(type: SqlType): boolean {
  return type.kind === 'DATE' || type.kind === 'TIME' || type.kind === 'TIMESTAMP';
}

export function isNested(type: SqlType): boolean {
  return type.kind === 'ARRAY' || type.kind === 'MAP' || type.kind === 'STRUCT';
}

export function identicalTypes(left: SqlType, right: SqlType): boolean {
  return nameOfType(left).toUpperCase() === nameOfType(right).toUpperCase();
}

/** Past the largest precision that can be declared, the result is a plain DECIMAL. */
export function decimalOf(whole: number, scale: number): DecimalType {
  const precision = Math.max(whole + scale, 1);
  return precision > LARGEST_PRECISION ? DECIMAL : { kind: 'DECIMAL', precision, scale };
}

export function digitsOf(type: SqlType): Digits | undefined {
  if (type.kind === 'INTEGER') return { whole: 10, scale: 0 };
  if (type.kind === 'BIGINT') return { whole: 19, scale: 0 };
  if (type.kind !== 'DECIMAL' || type.precision === undefined) return undefined;
  return { whole: type.precision - (type.scale ?? 0), scale: type.scale ?? 0 };
}

/** The type to which both convert without a CAST. */
export function commonType(left: SqlType, right: SqlType): SqlType | undefined {
  if (right.kind === 'NULL' || identicalTypes(left, right)) return left;
  if (left.kind === 'NULL') return right;
  if (isNumber(left) && isNumber(right)) {
    const wider = NUMBERS.indexOf(left.kind) > NUMBERS.indexOf(right.kind) ? left : right;
    if (wider.kind !== 'DECIMAL') return wider;
    const [first, second] = [digitsOf(left), digitsOf(right)];
    return first && second
      ? decimalOf(Math.max(first.whole, second.whole), Math.max(first.scale, second.scale))
      : DECIMAL;
  }
  if (isNested(left) && left.kind === right.kind) return commonNested(left, right);
  const kinds = [left.kind, right.kind];
  return kinds.includes('DATE') && kinds.includes('TIMESTAMP') ? TIMESTAMP : undefined;
}

function commonPart(left: ColumnType, right: ColumnType): ColumnType | undefined {
  return commonType(left, right) as ColumnType | undefined;
}

/** Two STRUCTs go together when they share a field. The result has the fields of both. */
function commonNested(left: SqlType, right: SqlType): ColumnType | undefined {
  if (left.kind === 'ARRAY' && right.kind === 'ARRAY') {
    const element = commonPart(left.element, right.element);
    return element && { kind: 'ARRAY', element };
  }
  if (left.kind === 'MAP' && right.kind === 'MAP') {
    const [key, value] = [commonPart(left.key, right.key), commonPart(left.value, right.value)];
    return key && value && { kind: 'MAP', key, value };
  }
  if (left.kind !== 'STRUCT' || right.kind !== 'STRUCT') return undefined;
  const added = right.fields.filter(({ name }) => indexOfColumn(left.fields, name) < 0);
  if (added.length === right.fields.length) return undefined;
  const fields = left.fields.flatMap((field) => {
    const type = commonPart(field.type, right.fields[indexOfColumn(right.fields, field.name)]?.type ?? field.type);
    return type ? [{ name: field.name, type }] : [];
  });
  return fields.length === left.fields.length ? { kind: 'STRUCT', fields: [...fields, ...added] } : undefined;
}

/** Whether a CAST rounds nothing and drops no field. It can still fail for want of whole digits. */
export function widensTo(from: SqlType, to: ColumnType): boolean {
  if (from.kind === 'ARRAY' && to.kind === 'ARRAY') return widensTo(from.element, to.element);
  if (from.kind === 'MAP' && to.kind === 'MAP') return widensTo(from.key, to.key) && widensTo(from.value, to.value);
  if (from.kind === 'STRUCT' && to.kind === 'STRUCT') {
    return from.fields.every(({ name, type }) => {
      const field = to.fields[indexOfColumn(to.fields, name)];
      return field !== undefined && widensTo(type, field.type);
    });
  }
  const shared = commonType(from, to);
  return shared?.kind === to.kind && digitsOf(shared)?.scale === digitsOf(to)?.scale;
}

export function containsMap(type: ColumnType): boolean {
  if (type.kind === 'STRUCT') return type.fields.some((field) => containsMap(field.type));
  return type.kind === 'MAP' || (type.kind === 'ARRAY' && containsMap(type.element));
}

/** ksqlDB's type for a quotient, which has at least six places. */
export function fixedQuotient(left: SqlType, right: SqlType): DecimalType {
  const [first, second] = [digitsOf(left), digitsOf(right)];
  if (!first || !second) return DECIMAL;
  return decimalOf(first.whole + second.scale, Math.max(6, first.scale + second.whole + second.scale + 1));
}

/** Wide enough for every result, so that DECIMAL arithmetic never rounds except to divide. */
export function decimalResult(operator: ArithmeticOperator, left: SqlType, right: SqlType): DecimalType {
  const [first, second] = [digitsOf(left), digitsOf(right)];
  if (!first || !second || operator === '/') return DECIMAL;
  if (operator === '*') return decimalOf(first.whole + second.whole, first.scale + second.scale);
  const whole = operator === '%' ? Math.min(first.whole, second.whole) : Math.max(first.whole, second.whole) + 1;
  return decimalOf(whole, Math.max(first.scale, second.scale));
}
