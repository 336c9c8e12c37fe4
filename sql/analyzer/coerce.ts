// In IN, ARRAY[…], MAP(…) and INSERT, a literal takes the type of what stands beside it: '10' can be a number.
import { indexOfColumn } from '../../core/schema/type-names.ts';
import type { ColumnType } from '../../core/schema/types.ts';
import { cast, isTextLiteral, unified } from './convert.ts';
import { numberLiteral } from './literals.ts';
import type { Typed } from './typed.ts';
import { commonType, DECIMAL, isNested, isNumber, NULL, type SqlType } from './types.ts';

const NUMBER = /^-?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

/** Converts a literal that would otherwise not go with the type. */
export function adapted(expression: Typed, type: ColumnType, offset: number): Typed {
  if (expression.kind !== 'constant' || commonType(expression.type, type)) return expression;
  if (isTextLiteral(expression)) {
    const text = String(expression.value).trim();
    return isNumber(type) && NUMBER.test(text) ? numberLiteral(text, offset) : cast(expression, type, offset);
  }
  const converts = isNested(type)
    ? expression.type.kind === type.kind
    : type.kind === 'STRING' && !isNested(expression.type);
  return converts ? cast(expression, adaptedType(expression.type as ColumnType, type), offset) : expression;
}

/** Changes only the parts that do not go with `to`. A CAST to all of it would also round numbers and drop fields. */
function adaptedType(from: ColumnType, to: ColumnType): ColumnType {
  if (commonType(from, to)) return from;
  if (from.kind === 'ARRAY' && to.kind === 'ARRAY')
    return { kind: 'ARRAY', element: adaptedType(from.element, to.element) };
  if (from.kind === 'MAP' && to.kind === 'MAP')
    return { kind: 'MAP', key: adaptedType(from.key, to.key), value: adaptedType(from.value, to.value) };
  if (from.kind !== 'STRUCT' || to.kind !== 'STRUCT') return to.kind === 'DECIMAL' ? DECIMAL : to;
  const fields = to.fields.map(({ name, type }) => {
    const own = from.fields[indexOfColumn(from.fields, name)];
    return { name, type: own ? adaptedType(own.type, type) : type };
  });
  const others = from.fields.filter(({ name }) => indexOfColumn(to.fields, name) < 0);
  return { kind: 'STRUCT', fields: [...fields, ...others] };
}

/** The type of the first that is no literal leads. Failing that, the first that is no text does. */
export function adaptedAll(expressions: readonly Typed[], offset: number): Typed[] {
  const computed = expressions.find(({ kind, type }) => kind !== 'constant' && type.kind !== 'NULL');
  const literal = expressions.find((each) => !isTextLiteral(each) && each.type.kind !== 'NULL');
  const lead: SqlType = (computed ?? literal)?.type ?? NULL;
  return expressions.map((each) => (lead.kind === 'NULL' ? each : adapted(each, lead, offset)));
}

export function coerced(expressions: readonly Typed[], offset: number, what: string): Typed[] {
  return unified(adaptedAll(expressions, offset), offset, what);
}
