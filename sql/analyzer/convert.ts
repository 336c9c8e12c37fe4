// Spells out conversions in typed expressions: those of CAST, and those that need none.
import { comparatorFor } from '../../core/schema/compare.ts';
import { timestampToMillis } from '../../core/schema/temporal.ts';
import type { ColumnType } from '../../core/schema/types.ts';
import { SqlError } from '../errors.ts';
import { converterFor } from '../functions/casts.ts';
import type { ComparisonOperator } from '../parser/syntax.ts';
import { apply, constant, folded, type Typed } from './typed.ts';
import {
  BIGINT,
  BOOLEAN,
  commonType,
  identicalTypes,
  isNested,
  isTemporal,
  NULL,
  nameOfType,
  type SqlType,
  TIMESTAMP,
  widensTo,
} from './types.ts';

/** JavaScript's own operators order these as SQL does. */
const NATIVELY_ORDERED: readonly SqlType['kind'][] = ['BOOLEAN', 'INTEGER', 'BIGINT', 'DATE', 'TIME', 'TIMESTAMP'];

export function cast(expression: Typed, type: SqlType, offset: number, ksqldb: boolean = false): Typed {
  const from = expression.type;
  if (type.kind === 'NULL' || identicalTypes(from, type)) return expression;
  if (from.kind === 'NULL') return constant(type, null);
  const converter = converterFor(from, type, ksqldb);
  if (converter) return folded(apply('CAST', type, [expression], converter), offset);
  const message = `${nameOfType(from)} cannot be cast to ${nameOfType(type)}.`;
  const hint =
    isTemporal(from) || isTemporal(type) ? 'For milliseconds, use UNIX_TIMESTAMP or FROM_UNIXTIME.' : undefined;
  throw new SqlError('SQL_TYPE', offset, message, hint);
}

export function isTextLiteral(expression: Typed): boolean {
  return expression.kind === 'constant' && expression.type.kind === 'STRING';
}

/** The one type of values that are compared or chosen among. A text literal can stand for a date or time. */
export function sharedType(expressions: readonly Typed[], offset: number, what: string): SqlType {
  const hasTime = expressions.some(({ type }) => isTemporal(type));
  let shared = NULL;
  for (const expression of expressions) {
    if (hasTime && isTextLiteral(expression)) continue;
    const next = commonType(shared, expression.type);
    if (!next) {
      const message = `${what} cannot mix ${nameOfType(shared)} with ${nameOfType(expression.type)}.`;
      throw new SqlError('SQL_TYPE', offset, message, 'CAST one of them to the type of the other.');
    }
    shared = next;
  }
  return shared;
}

export function unified(expressions: readonly Typed[], offset: number, what: string): Typed[] {
  const type = sharedType(expressions, offset, what);
  return expressions.map((expression) => cast(expression, type, offset));
}

/** Widens an operand. A DECIMAL's scale does not matter to operators, so it is not changed for every row. */
export function castKind(expression: Typed, type: SqlType, offset: number): Typed {
  if (expression.type.kind === type.kind && !isNested(type)) return expression;
  const widened = cast(expression, type.kind === 'DECIMAL' ? { kind: 'DECIMAL' } : type, offset);
  return widened !== expression && widened.kind === 'apply' ? { ...widened, isImplicit: true } : widened;
}

/** Beside ROWTIME or a window's bound, a text literal is a time. */
function besideMillis(operand: Typed, other: Typed, offset: number): Typed {
  if (other.kind !== 'input' || !other.isMillis || !isTextLiteral(operand)) return operand;
  const time = cast(operand, TIMESTAMP, offset);
  return folded(
    apply('UNIX_TIMESTAMP', BIGINT, [time], (micros: bigint) => BigInt(timestampToMillis(micros))),
    offset,
  );
}

export function comparison(operator: ComparisonOperator, first: Typed, second: Typed, offset: number): Typed {
  const [left, right] = [besideMillis(first, second, offset), besideMillis(second, first, offset)];
  const type = sharedType([left, right], offset, 'A comparison');
  if (type.kind === 'NULL') return constant(BOOLEAN, null);
  const isEquality = operator === '=' || operator === '<>';
  if (!isEquality && isNested(type)) {
    throw new SqlError('SQL_TYPE', offset, `Values of ${nameOfType(type)} have no order.`, 'Use = or <>.');
  }
  const operands = [castKind(left, type, offset), castKind(right, type, offset)] as const;
  const isNative = NATIVELY_ORDERED.includes(type.kind) || (isEquality && type.kind === 'STRING');
  return { kind: 'compare', type: BOOLEAN, operator, operands, compare: isNative ? undefined : comparatorFor(type) };
}

/** Checks for one type, to which only NULL and narrower numbers convert. */
export function required(expression: Typed, type: ColumnType, offset: number, what: string): Typed {
  if (widensTo(expression.type, type)) return cast(expression, type, offset);
  const message = `${what} must be ${nameOfType(type)}, but this is ${nameOfType(expression.type)}.`;
  const hint = type.kind === 'BOOLEAN' ? 'Compare it with something.' : `Write CAST(… AS ${nameOfType(type)}).`;
  throw new SqlError('SQL_TYPE', offset, message, hint);
}
