// The WITH clause: which topic holds a stream or table, and how its rows are laid out there.

import { suggestName } from '../../core/common/nearest.ts';
import { TOPIC_NAME } from '../../core/common/topic-name.ts';
import { timePattern } from '../../core/schema/time-pattern.ts';
import type { Column, ColumnType, FormatName, RowFormat, RowLayout, TopicSchema } from '../../core/schema/types.ts';
import { located, SqlError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { millisecondsOfUnit } from '../parser/query.ts';
import type { CreateAsSelect, CreateSource, Name, Property } from '../parser/syntax.ts';
import { FORMATS } from '../settings.ts';
import type { EventTime } from './catalog.ts';
import type { Environment } from './environment.ts';
import { checkLayout, type RegisteredSchema, type Side, usesRegistry, withRegisteredColumns } from './formats.ts';
import type { Mistakes } from './mistakes.ts';
import { findNamed, repeatedNames, unknownName } from './names.ts';
import { nameOfType } from './types.ts';

const OF_EACH_SIDE = [
  'FORMAT',
  'DELIMITER',
  'SCHEMA_ID',
  'SCHEMA_FULL_NAME',
  'AVRO_SCHEMA_FULL_NAME',
  'PROTOBUF_NULLABLE_REPRESENTATION',
] as const;
const SHARED = [
  'KAFKA_TOPIC',
  'PARTITIONS',
  'REPLICAS',
  'RETENTION_MS',
  'CLEANUP_POLICY',
  'FORMAT',
  'WRAP_SINGLE_VALUE',
  'TIMESTAMP',
  'TIMESTAMP_FORMAT',
] as const;

type PropertyName =
  (typeof SHARED)[number] | `${Side}_${(typeof OF_EACH_SIDE)[number]}` | 'WINDOW_TYPE' | 'WINDOW_SIZE';

const OF_QUERIES: readonly PropertyName[] = [
  ...SHARED,
  ...OF_EACH_SIDE.flatMap((name) => [`KEY_${name}`, `VALUE_${name}`] as const),
];
const NAMED_DELIMITERS: ReadonlyMap<string, string> = new Map([
  ['TAB', '\t'],
  ['SPACE', ' '],
]);
const KAFKA_KINDS: readonly ColumnType['kind'][] = ['INTEGER', 'BIGINT', 'DOUBLE', 'STRING', 'BYTES'];

export const JSON_FORMAT: RowFormat = { name: 'JSON' };
export const NO_KEY: RowLayout = { columns: [], format: { name: 'NONE' } };

export function kafkaCanHold([first, second]: readonly Column[]): boolean {
  return !second && (!first || KAFKA_KINDS.includes(first.type.kind));
}

function invalid({ name, value, valueOffset }: Property, wanted: string, hint?: string): SqlError {
  return new SqlError(
    'SQL_INVALID',
    valueOffset,
    `${name.text.toUpperCase()} must be ${wanted}, not '${value}'.`,
    hint,
  );
}

function misplaced({ name }: Property, where: string): SqlError {
  return new SqlError('SQL_INVALID', name.offset, `${name.text.toUpperCase()} applies only to ${where}.`, 'Remove it.');
}

export class Properties {
  readonly #statement: CreateSource | CreateAsSelect;
  readonly #environment: Environment;
  readonly #given: Map<PropertyName, Property> = new Map();

  constructor(statement: CreateSource | CreateAsSelect, environment: Environment, mistakes: Mistakes) {
    this.#statement = statement;
    this.#environment = environment;
    const supported: readonly PropertyName[] =
      statement.kind === 'createSource' ? [...OF_QUERIES, 'WINDOW_TYPE', 'WINDOW_SIZE'] : OF_QUERIES;
    const names = statement.properties.map(({ name }) => ({ ...name, quoted: false }));
    for (const error of repeatedNames(names, 'property', 'Remove one.')) mistakes.add(error);
    for (const property of statement.properties) {
      const known = supported.find((name) => name === property.name.text.toUpperCase());
      if (known) this.#given.set(known, property);
      else
        mistakes.add(
          unknownName(
            'property',
            property.name,
            supported.map((name) => ({ name })),
          ),
        );
    }
  }

  get(name: PropertyName): Property | undefined {
    return this.#given.get(name);
  }

  topic(prefix: string = ''): string {
    const { name } = this.#statement;
    const property = this.get('KAFKA_TOPIC');
    const topic = property?.value ?? prefix + name.text;
    if (TOPIC_NAME.test(topic)) return topic;
    const hint = 'Set KAFKA_TOPIC to a name of up to 249 ASCII letters, digits, ".", "_" and "-".';
    throw new SqlError('SQL_INVALID', property?.valueOffset ?? name.offset, `"${topic}" cannot name a topic.`, hint);
  }

  wholeNumber(name: PropertyName, highest: number): number | undefined {
    const property = this.get(name);
    if (!property) return undefined;
    const value = Number(property.value);
    if (/^\d+$/.test(property.value) && value >= 1 && value <= highest) return value;
    throw invalid(property, `a whole number from 1 to ${highest}`);
  }

  partitions(): number | undefined {
    // A new topic gets the cluster's own number of replicas.
    this.wholeNumber('REPLICAS', 32_767);
    return this.wholeNumber('PARTITIONS', LIMITS.partitions);
  }

  topicConfig(): Readonly<Record<string, string>> | undefined {
    const retention =
      this.get('RETENTION_MS')?.value === '-1' ? -1 : this.wholeNumber('RETENTION_MS', Number.MAX_SAFE_INTEGER);
    const policy = this.#oneOf('CLEANUP_POLICY', ['delete', 'compact', 'compact,delete']);
    if (retention === undefined && !policy) return undefined;
    return {
      ...(retention !== undefined && { 'retention.ms': String(retention) }),
      ...(policy && { 'cleanup.policy': policy }),
    };
  }

  window(): TopicSchema['window'] {
    const kind = this.#oneOf('WINDOW_TYPE', ['TUMBLING', 'HOPPING', 'SESSION']);
    const size = this.get('WINDOW_SIZE');
    if (size && (!kind || kind === 'SESSION')) throw misplaced(size, 'the WINDOW_TYPE TUMBLING or HOPPING');
    if (!kind || kind === 'SESSION') return kind && { kind: 'session' };
    if (!size)
      throw new SqlError(
        'SQL_INVALID',
        this.#statement.name.offset,
        `A ${kind} window needs a WINDOW_SIZE.`,
        "Add one, such as '1 HOUR'.",
      );
    const [, count, unit = ''] = /^\s*(\d{1,9})\s+(\w+)\s*$/.exec(size.value) ?? [];
    const sizeMs = Number(count) * (millisecondsOfUnit(unit) ?? 0);
    if (sizeMs > 0 && Number.isSafeInteger(sizeMs)) return { kind: 'time', sizeMs };
    throw invalid(size, "a number and a unit, such as '30 SECONDS'");
  }

  eventTime(columns: readonly Column[]): EventTime {
    const [property, pattern] = [this.get('TIMESTAMP'), this.get('TIMESTAMP_FORMAT')];
    if (!property && pattern) throw misplaced(pattern, 'the column that TIMESTAMP names');
    if (!property) return {};
    const quoted = /^`(.+)`$/s.exec(property.value)?.[1];
    const name: Name = { text: quoted ?? property.value, quoted: quoted !== undefined, offset: property.valueOffset };
    const column = findNamed(name, columns);
    if (!column) throw unknownName('column', name, columns);
    const { kind } = column.type;
    if (pattern && kind !== 'STRING') throw misplaced(pattern, 'a STRING column');
    if (pattern) located('SQL_INVALID', pattern.valueOffset, () => timePattern(pattern.value));
    if (pattern || kind === 'TIMESTAMP' || kind === 'BIGINT')
      return { timestampColumn: column.name, timestampFormat: pattern?.value };
    const hint = 'Use a TIMESTAMP, a BIGINT of milliseconds since 1970, or a STRING with a TIMESTAMP_FORMAT.';
    throw new SqlError(
      'SQL_TYPE',
      name.offset,
      `${column.name} is ${nameOfType(column.type)}, so it cannot give event time.`,
      hint,
    );
  }

  formatName(side: Side): FormatName | undefined {
    const property = this.#formatProperty(side);
    if (!property) return undefined;
    const name = FORMATS.find((format) => format === property.value.toUpperCase());
    if (name) return name;
    throw new SqlError(
      'SQL_UNKNOWN_NAME',
      property.valueOffset,
      `Unknown format "${property.value}".`,
      suggestName(property.value, FORMATS),
    );
  }

  schemaId(side: Side): number | undefined {
    return this.wholeNumber(`${side}_SCHEMA_ID`, 2 ** 31 - 1);
  }

  schemaName(side: Side): string | undefined {
    const property = this.get(`${side}_SCHEMA_FULL_NAME`) ?? this.get(`${side}_AVRO_SCHEMA_FULL_NAME`);
    if (!property || /^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*$/.test(property.value)) return property?.value;
    throw invalid(property, 'a name such as com.example.Order');
  }

  /** A single key column is bare, as in ksqlDB. */
  keyLayout(columns: readonly Column[], fallback: RowFormat): RowLayout {
    const format = this.format('KEY', fallback);
    const own = this.get('KEY_FORMAT');
    if (columns.length === 0 && own && format.name !== 'NONE' && this.#statement.kind === 'createAsSelect') {
      throw misplaced(own, 'a result with key columns');
    }
    if (columns.length === 0) return NO_KEY;
    const unwrapped =
      format.name === fallback.name && fallback.unwrapped !== undefined ? fallback.unwrapped : columns.length === 1;
    const keepsWrapping = format.name === fallback.name && !this.#environment.settings.ksqldb;
    return this.#checked('KEY', columns, keepsWrapping ? format : { ...format, unwrapped });
  }

  valueLayout(columns: readonly Column[], fallback: RowFormat): RowLayout {
    const format = this.format('VALUE', fallback);
    const wrap = this.get('WRAP_SINGLE_VALUE');
    if (!wrap) return this.#checked('VALUE', columns, format);
    const unwrapped = this.#oneOf('WRAP_SINGLE_VALUE', ['TRUE', 'FALSE']) === 'FALSE';
    if (columns.length !== 1) throw misplaced(wrap, 'a value with one column');
    const isBare = format.name === 'KAFKA' || format.name === 'DELIMITED';
    if (unwrapped ? format.name.startsWith('PROTOBUF') : isBare)
      throw invalid(wrap, `${unwrapped ? 'TRUE' : 'FALSE'} in the format ${format.name}`);
    return this.#checked('VALUE', columns, { ...format, unwrapped });
  }

  format(side: Side, fallback: RowFormat): RowFormat {
    const name = this.formatName(side) ?? fallback.name;
    const [schemaId, schemaName] = [this.schemaId(side), this.schemaName(side)];
    const nullable = this.#oneOf(`${side}_PROTOBUF_NULLABLE_REPRESENTATION`, ['OPTIONAL', 'WRAPPER']);
    const [id, written] = [this.get(`${side}_SCHEMA_ID`), this.get(`${side}_DELIMITER`)];
    if (id && !usesRegistry(name)) throw misplaced(id, 'AVRO, PROTOBUF and JSON_SR');
    if (written && name !== 'DELIMITED') throw misplaced(written, 'the format DELIMITED');
    const delimiter = written && (NAMED_DELIMITERS.get(written.value.toUpperCase()) ?? written.value);
    if (written && !/^[^"\r\n]$/.test(delimiter ?? ''))
      throw invalid(written, "one character other than a quote, or 'TAB' or 'SPACE'");
    const { ksqldb } = this.#environment.settings;
    const { schemaId: _id, schemaName: _name, ...inherited } = fallback;
    return {
      ...(name === fallback.name ? inherited : { name }),
      ...(delimiter && { delimiter }),
      ...(schemaId && { schemaId }),
      ...(schemaName && { schemaName }),
      ...(ksqldb && name !== 'KAFKA' && { times: 'numeric', ksqldb }),
      ...(nullable && { nullable: nullable === 'OPTIONAL' ? 'optional' : 'wrapper' }),
    };
  }

  /** What the registry holds for this side, where the statement asks for it. */
  registered(side: Side): RegisteredSchema | undefined {
    const found = this.#environment.schemas?.[side];
    const id = this.get(`${side}_SCHEMA_ID`);
    if (found || !id) return found;
    const message = this.#environment.schemas
      ? `The schema registry has no schema of this format with the id ${id.value}.`
      : 'No schema registry is at hand here.';
    throw new SqlError(
      this.#environment.schemas ? 'SQL_UNKNOWN_NAME' : 'SQL_NOT_SUPPORTED',
      id.valueOffset,
      message,
      'List the columns instead.',
    );
  }

  #oneOf<Choice extends string>(name: PropertyName, choices: readonly Choice[]): Choice | undefined {
    const property = this.get(name);
    const choice = choices.find((each) => each.toUpperCase() === property?.value.toUpperCase());
    if (property && !choice) throw invalid(property, choices.join(' or '));
    return choice;
  }

  #formatProperty(side: Side): Property | undefined {
    const [both, own] = [this.get('FORMAT'), this.get(`${side}_FORMAT`)];
    if (!both || !own) return both ?? own;
    throw new SqlError('SQL_INVALID', own.name.offset, `FORMAT already sets ${side}_FORMAT.`, 'Remove one of them.');
  }

  #checked(side: Side, columns: readonly Column[], format: RowFormat): RowLayout {
    const offset = this.#formatProperty(side)?.valueOffset ?? this.#statement.name.offset;
    const registered =
      this.#statement.kind === 'createAsSelect' && format.schemaId !== undefined && this.registered(side);
    return checkLayout(
      side,
      registered ? withRegisteredColumns({ columns, format }, registered, offset) : { columns, format },
      offset,
    );
  }
}
