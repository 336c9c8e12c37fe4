// JSON Schema has fewer types than a column, so the rest is said with `format` and Kafka Connect's annotations.
import type { ColumnType } from '../../types.ts';
import { invalidSchema, MAX_SCHEMA_DEPTH } from '../language.ts';
import { isJsonObject, type JsonObject } from '../schema-json.ts';
import { typesOf } from './compatibility.ts';
import { membersOf, type SchemaDocument } from './document.ts';

const CONNECT = 'org.apache.kafka.connect.data';
const STRING: ColumnType = { kind: 'STRING' };
const MAX_PARTS = 100_000;

const SCALARS: Readonly<Record<string, JsonObject>> = {
  BOOLEAN: { type: 'boolean' },
  INTEGER: { type: 'integer', 'connect.type': 'int32' },
  BIGINT: { type: 'integer', 'connect.type': 'int64' },
  DOUBLE: { type: 'number', 'connect.type': 'float64' },
  STRING: { type: 'string' },
  BYTES: { type: 'string', 'connect.type': 'bytes' },
  DATE: { type: 'string', format: 'date' },
  TIME: { type: 'string', format: 'partial-time' },
  TIMESTAMP: { type: 'string', format: 'date-time' },
};
/** JSON has no such numbers, so they are written in quotes. */
const NOT_FINITE: JsonObject = { enum: ['NaN', 'Infinity', '-Infinity'] };

/** Objects are closed, so that a column can be added. They keep the columns of `previous`, so that one can be dropped. */
export function jsonSchemaOf(type: ColumnType, previous: unknown): JsonObject {
  const outer = isJsonObject(previous) ? previous : {};
  const inner: unknown = Array.isArray(outer.oneOf) ? outer.oneOf[1] : outer;
  const before = isJsonObject(inner) ? inner : {};
  const nullable = (part: ColumnType, old: unknown): JsonObject => ({
    oneOf: [{ type: 'null' }, jsonSchemaOf(part, old), ...(part.kind === 'DOUBLE' ? [NOT_FINITE] : [])],
  });
  switch (type.kind) {
    case 'ARRAY':
      return { type: 'array', items: nullable(type.element, before.items) };
    case 'MAP':
      return {
        type: 'object',
        'connect.type': 'map',
        additionalProperties: nullable(type.value, before.additionalProperties),
      };
    case 'STRUCT': {
      const properties = membersOf(before.properties);
      for (const { name, type: part } of type.fields) properties.set(name, nullable(part, properties.get(name)));
      return { type: 'object', properties: Object.fromEntries(properties), additionalProperties: false };
    }
    case 'DECIMAL': {
      const { precision, scale = 0 } = type;
      const parameters = precision && { scale: String(scale), 'connect.decimal.precision': String(precision) };
      if (!parameters) return { type: 'number', format: 'decimal' };
      return { type: 'number', title: `${CONNECT}.Decimal`, 'connect.type': 'bytes', 'connect.parameters': parameters };
    }
    default:
      return SCALARS[type.kind] as JsonObject;
  }
}

function scalarOf(type: string, node: JsonObject): ColumnType {
  // A title is the writer's own text, unless it is one of Kafka Connect's names.
  const title = typeof node.title === 'string' && node.title.startsWith(CONNECT) ? node.title : undefined;
  const marks = [title, node.format, node['connect.type']];
  const has = (...names: string[]): boolean => names.some((name) => marks.includes(name));
  if (has(`${CONNECT}.Decimal`, 'decimal')) {
    const parameters = membersOf(node['connect.parameters']);
    const [precision, scale] = [Number(parameters.get('connect.decimal.precision')), Number(parameters.get('scale'))];
    const isBounded = Number.isInteger(precision) && Number.isInteger(scale) && scale >= 0 && scale <= precision;
    return isBounded && precision > 0 && precision <= 1000
      ? { kind: 'DECIMAL', precision, scale }
      : { kind: 'DECIMAL' };
  }
  if (has(`${CONNECT}.Date`, 'date')) return { kind: 'DATE' };
  if (has(`${CONNECT}.Time`, 'partial-time')) return { kind: 'TIME' };
  if (has(`${CONNECT}.Timestamp`, 'date-time')) return { kind: 'TIMESTAMP' };
  if (type === 'integer') return { kind: has('int8', 'int16', 'int32') ? 'INTEGER' : 'BIGINT' };
  if (type === 'number' || type === 'boolean') return { kind: type === 'number' ? 'DOUBLE' : 'BOOLEAN' };
  return has('bytes') ? { kind: 'BYTES' } : STRING;
}

/** A value that may be of several types is a STRING, which takes any JSON as its text. */
export function columnTypeOf(document: SchemaDocument): ColumnType {
  let parts = 0;
  function typeOf(value: unknown, depth: number): ColumnType {
    if (depth > MAX_SCHEMA_DEPTH || ++parts > MAX_PARTS) {
      throw invalidSchema('The schema contains itself or is too large, so it has no columns.', 'Declare the columns.');
    }
    const node = document.resolve(value);
    if (!isJsonObject(node)) return STRING;
    const branches: unknown = node.oneOf ?? node.anyOf ?? node.allOf;
    if (Array.isArray(branches) && node.type === undefined) {
      const others = branches
        .map((branch) => document.resolve(branch))
        .filter(
          (branch) => !isJsonObject(branch) || (branch.type !== 'null' && `${branch.enum}` !== `${NOT_FINITE.enum}`),
        );
      return others.length === 1 ? typeOf(others[0], depth + 1) : STRING;
    }
    const types =
      node.type === undefined && node.properties ? ['object'] : typesOf(node).filter((each) => each !== 'null');
    const [type = 'string'] = types.length === 1 ? types : [];
    if (type === 'array') return { kind: 'ARRAY', element: typeOf(node.items, depth + 1) };
    if (type !== 'object') return scalarOf(type, node);
    const fields = Array.from(membersOf(node.properties), ([name, each]) => ({ name, type: typeOf(each, depth + 1) }));
    if (fields.length > 0) return { kind: 'STRUCT', fields };
    return { kind: 'MAP', key: STRING, value: typeOf(node.additionalProperties, depth + 1) };
  }
  return typeOf(document.root, 0);
}
