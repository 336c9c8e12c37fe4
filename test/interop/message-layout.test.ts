// Compares our declarations with the JSON definitions in the kafka-clients jar. Field names differ, and do not travel.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HANDLERS } from '../../core/broker/apis/handlers.ts';
import { PEER_TAGS } from '../../core/protocol/messages/common.ts';
import { Assignment, CONSUMER_PROTOCOL_VERSION, Subscription } from '../../core/protocol/messages/consumer-protocol.ts';
import type { Fields, Shape } from '../../core/protocol/wire/fields.ts';
import { KAFKA_LIBRARIES } from './support/peers.ts';
import { range } from './support/served-log.ts';

interface KafkaField {
  readonly type: string;
  readonly versions: string;
  readonly nullableVersions?: string;
  readonly tag?: number;
  readonly fields?: readonly KafkaField[];
}

interface KafkaMessage {
  readonly apiKey?: number;
  readonly validVersions: string;
  readonly flexibleVersions: string;
  readonly fields: readonly KafkaField[];
  readonly commonStructs?: readonly { readonly name: string; readonly fields: readonly KafkaField[] }[];
}

type TypeLayout = string | [element: TypeLayout] | StructLayout;
type FieldLayout = { type: TypeLayout; nullable: boolean };
type StructLayout = { inline: FieldLayout[]; tagged: Record<number, FieldLayout> };

const JAR = join(KAFKA_LIBRARIES, readdirSync(KAFKA_LIBRARIES).find((name) => name.startsWith('kafka-clients-'))!);

function definitionOf(name: string): KafkaMessage {
  const text = execFileSync('unzip', ['-p', JAR, `common/message/${name}.json`], { encoding: 'utf8' });
  return JSON.parse(text.replace(/^\s*\/\/.*$/gm, ''));
}

/** A range is `3`, `3-5`, `3+` or `none`. */
function includes(versions: string | undefined, version: number): boolean {
  const [lowest, highest = lowest] = versions?.replace('+', '-Infinity').split('-').map(Number) ?? [];
  return version >= lowest! && version <= highest!;
}

/** Unless the version is flexible, a structure of one field has the same bytes as that field. */
function structOf(fields: readonly (FieldLayout & { tag: number | undefined })[], flexible: boolean): TypeLayout {
  if (!flexible && fields.length === 1 && !fields[0]!.nullable) return fields[0]!.type;
  const layout: StructLayout = { inline: [], tagged: {} };
  for (const { tag, ...field } of fields) {
    if (tag === undefined) layout.inline.push(field);
    else layout.tagged[tag] = field;
  }
  return layout;
}

function kafkaLayout(message: KafkaMessage, version: number, fields = message.fields): TypeLayout {
  const typeOf = (type: string, ownFields: KafkaField['fields']): TypeLayout => {
    if (type.startsWith('[]')) return [typeOf(type.slice(2), ownFields)];
    const members = ownFields ?? message.commonStructs?.find(({ name }) => name === type)?.fields;
    return members ? kafkaLayout(message, version, members) : ({ bool: 'boolean', records: 'bytes' }[type] ?? type);
  };
  return structOf(
    fields
      .filter(({ versions }) => includes(versions, version))
      .map((field) => ({
        type: typeOf(field.type, field.fields),
        nullable: includes(field.nullableVersions, version),
        tag: field.tag,
      })),
    includes(message.flexibleVersions, version),
  );
}

function ourLayout(fields: Fields, version: number, flexible: boolean): TypeLayout {
  const typeOf = (shape: Shape): TypeLayout => {
    if (shape.kind === 'array') return [typeOf(shape.element)];
    return shape.kind === 'struct' ? ourLayout(shape.fields, version, flexible) : shape.kind;
  };
  return structOf(
    Object.values(fields)
      .filter(({ rules }) => version >= rules.since && version <= rules.until && (rules.tag ?? 0) < PEER_TAGS)
      .map(({ rules }) => ({ type: typeOf(rules.shape), nullable: version >= rules.nullableSince, tag: rules.tag })),
    flexible,
  );
}

/** Inline fields must be the same. Of the tagged ones, we may leave some out. */
function expectSameLayout(message: KafkaMessage, fields: Fields, version: number, flexible: boolean): void {
  expect(includes(message.validVersions, version), `Kafka has version ${version}`).toBe(true);
  expect(includes(message.flexibleVersions, version), `version ${version} is flexible`).toBe(flexible);
  expect([kafkaLayout(message, version)], `version ${version}`).toMatchObject([ourLayout(fields, version, flexible)]);
}

describe.each([...HANDLERS.values()].map(({ api }) => api))('$name', (api) => {
  test.each([
    ['Request', api.request],
    ['Response', api.response],
  ])('%s has the layout that Kafka defines, in every version', (side, { fields }) => {
    const message = definitionOf(`${api.name}${side}`);
    expect(message.apiKey).toBe(api.key);
    for (const version of range(api.maxVersion + 1).slice(api.minVersion)) {
      expectSameLayout(message, fields, version, version >= api.flexibleSince);
    }
  });
});

test.each([
  ['ConsumerProtocolSubscription', Subscription],
  ['ConsumerProtocolAssignment', Assignment],
])('%s has the layout that Kafka defines, in every version', (name, { fields }) => {
  const message = definitionOf(name);
  for (const version of range(CONSUMER_PROTOCOL_VERSION + 1)) expectSameLayout(message, fields, version, false);
});
