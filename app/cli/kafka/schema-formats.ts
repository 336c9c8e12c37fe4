// What Confluent's kafka-avro-console-consumer and -producer do, and their Protobuf and JSON Schema twins.
import type { ProducerRecord } from '../../../core/client/api.ts';
import type { RecordCursor } from '../../../core/client/batch-api.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { BadRecordError, describeError, present } from '../../../core/common/errors.ts';
import { dataDecoder, parseJsonData } from '../../../core/schema/formats/framed-data.ts';
import { findSchemaId, learnSchema } from '../../../core/schema/formats/framing.ts';
import type { SchemaType } from '../../../core/schema/formats/language.ts';
import { stringifyExactJson } from '../../../core/schema/formats/schema-json.ts';
import { bufferEncoder, noSchemaFor } from '../../../core/schema/formats/serializers.ts';
import { type SchemaCache, schemasOf } from '../../../core/schema/registry/cache.ts';
import type { RemoteOptions } from '../../../core/schema/registry/remote.ts';
import type { Deserializer } from '../../kafka-deserializers.ts';
import { readTextFile } from '../../pipeline/text-file.ts';
import { type PropertySet, simpleName } from './property-set.ts';

const LANGUAGES: ReadonlyMap<string, SchemaType> = new Map([
  ['Avro', 'AVRO'],
  ['Protobuf', 'PROTOBUF'],
  ['JsonSchema', 'JSON'],
]);

/** Of a class such as AvroMessageReader. */
export function schemaTypeOfClass(className: string | undefined, role: 'Formatter' | 'Reader'): SchemaType | undefined {
  return [...LANGUAGES].find(([prefix]) => simpleName(className ?? '') === `${prefix}Message${role}`)?.[1];
}

/** Undefined for the built-in registry, which is read from the cluster itself. */
function registryOf(properties: PropertySet): RemoteOptions | undefined {
  const url = properties.text('schema.registry.url');
  properties.text('basic.auth.credentials.source');
  const [username, ...rest] = properties.text('basic.auth.user.info')?.split(':') ?? [];
  return url === undefined ? undefined : { url, username, password: username && rest.join(':') };
}

/** Prints framed keys and values as JSON, whichever language their schema is in. */
export class SchemaPrinting {
  readonly #registry: RemoteOptions | undefined;
  readonly #decode: ReturnType<typeof dataDecoder> = dataDecoder({ json: true });
  #schemas: SchemaCache | undefined;

  constructor(properties: PropertySet) {
    this.#registry = registryOf(properties);
  }

  /** Call it before each record is printed, and wait if it gives a promise. */
  learn({ key, value }: RecordCursor, withKey: boolean): Promise<unknown> | undefined {
    const schemas = present(this.#schemas, 'schema registry');
    const [forKey, forValue] = [learnSchema(schemas, withKey ? key : null), learnSchema(schemas, value)];
    return forKey || forValue ? Promise.all([forKey, forValue]) : undefined;
  }

  connect(log: LogClient): void {
    this.#schemas = schemasOf({ log, schemaRegistry: this.#registry });
  }

  readonly value: Deserializer = (span) =>
    stringifyExactJson(this.#decode(present(this.#schemas, 'schema registry'), span));

  /** Keys are often plain text beside framed values. */
  readonly key: Deserializer = (span) => (findSchemaId(span) === undefined ? span : this.value(span));
}

type RecordEncoder = (record: ProducerRecord) => ProducerRecord;

/** Reads the properties at once, and registers the schemas when it is given the client. */
export function schemaWriting(
  schemaType: SchemaType,
  topic: string,
  properties: PropertySet,
): (log: LogClient) => Promise<RecordEncoder> {
  const schemaRegistry = registryOf(properties);
  const [key, value] = (['key', 'value'] as const).map((part) => {
    const [text, file] = [properties.text(`${part}.schema`), properties.text(`${part}.schema.file`)];
    const [id, message] = [properties.number(`${part}.schema.id`), properties.text(`${part}.schema.full.name`)];
    return async (schemas: SchemaCache): Promise<((data: unknown) => Buffer) | undefined> => {
      const subject = `${topic}-${part}`;
      const schema = file === undefined ? text : await readTextFile(file);
      if (id !== undefined) await schemas.learn(id);
      if (id !== undefined) return bufferEncoder({ id, schema: schemas.get(id) }, { json: true, message });
      if (schema === undefined && part === 'key') return undefined;
      const found = await (schema === undefined
        ? schemas.version(subject, 'latest')
        : schemas.register(subject, { schemaType, schema, references: [] }));
      if (!found) throw noSchemaFor(subject);
      return bufferEncoder(found, { json: true, message });
    };
  });
  return async (log) => {
    const schemas = schemasOf({ log, schemaRegistry });
    const [encodeKey, encodeValue] = [await key?.(schemas), await value?.(schemas)];
    const encoded = (bytes: ProducerRecord['key'], encode: typeof encodeKey): ProducerRecord['value'] =>
      bytes && encode ? encode(parseJsonData(Buffer.from(bytes).toString())) : (bytes ?? null);
    let line = 0;
    return (record) => {
      line++;
      try {
        return { ...record, key: encoded(record.key, encodeKey), value: encoded(record.value, encodeValue) };
      } catch (cause) {
        throw new BadRecordError('INVALID_LINE', { message: describeError(cause), at: { file: 'stdin', line }, cause });
      }
    };
  };
}
