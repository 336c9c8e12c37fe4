import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Producer, ProducerRecord, RecordMetadata } from '../../../core/client/api.ts';
import { isOutage } from '../../../core/client/errors.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { BadRecordError, describeError, present } from '../../../core/common/errors.ts';
import { MAX_ENCODED_BYTES } from '../../../core/schema/formats/language.ts';
import { Allowance } from '../../../core/schema/formats/plain.ts';
import type { JsonObject } from '../../../core/schema/formats/schema-json.ts';
import { bufferEncoder } from '../../../core/schema/formats/serializers.ts';
import type { IdentifiedSchema, SchemaCache } from '../../../core/schema/registry/cache.ts';
import { parseTimestamp, timestampToMillis } from '../../../core/schema/temporal.ts';
import { HttpError } from '../api.ts';
import {
  asProxyError,
  type Encoder,
  encodeBinary,
  encodeJson,
  formatOfType,
  invalid,
  naturalOf,
  objectOf,
  objectsOf,
  SCHEMA_TYPES,
  schemaWithId,
  textOf,
} from './formats.ts';
import { checkCluster, describeTopic, partitionOf, type TopicRoute } from './topics.ts';

/** An empty record is three bytes of a body, and about a kilobyte while it is on its way. */
const MAX_RECORDS = 100_000;

type Part = 'key' | 'value';

const RECORD_FIELDS_V2 = ['key', 'value', 'partition'];
const RECORD_FIELDS_V3 = ['key', 'value', 'partition_id', 'headers', 'timestamp'];
const PART_FIELDS_V3 = ['type', 'data', 'subject', 'subject_name_strategy', 'schema', 'schema_id', 'schema_version'];

const isGiven = (value: unknown): boolean => value !== undefined && value !== null;

/** Data under any other name would be dropped, and a record with no value deletes its key. */
function refuseStrayFields(given: JsonObject, fields: readonly string[], what: string): void {
  const stray = Object.keys(given).find((field) => !fields.includes(field));
  if (stray !== undefined) throw invalid(`${what} has the unknown field "${stray}". It takes ${fields.join(', ')}.`);
}

function timeOf(given: unknown): number {
  try {
    return timestampToMillis(parseTimestamp(textOf(given, 'timestamp')));
  } catch (error) {
    throw error instanceof BadRecordError ? invalid('timestamp must be a time such as 2025-03-25T14:30:00Z.') : error;
  }
}

function encoded(data: unknown, encode: Encoder, place: string, errorCode: number): Buffer | null {
  try {
    return isGiven(data) ? encode(data) : null;
  } catch (error) {
    throw error instanceof BadRecordError ? new HttpError(errorCode, `${place}: ${describeError(error)}`) : error;
  }
}

/** Writes records for both versions of the API. Nothing is sent until all of a request's records are encoded. */
export class Produce {
  readonly #log: LogClient;
  readonly #schemas: SchemaCache;
  #producer: Producer | undefined;

  constructor(log: LogClient, schemas: SchemaCache) {
    this.#log = log;
    this.#schemas = schemas;
  }

  addRoutesV2(scope: FastifyInstance): void {
    scope.post<TopicRoute>('/topics/:topic', (request) => this.#v2(request));
    scope.post<TopicRoute>('/topics/:topic/partitions/:partition', (request) => this.#v2(request));
  }

  addRoutesV3(scope: FastifyInstance): void {
    scope.post<TopicRoute>('/v3/clusters/:cluster/topics/:topic/records', (request) => this.#v3(request));
  }

  /** A producer that has failed may refuse all that follows, so the next request gets a new one. */
  async #send(record: ProducerRecord): Promise<RecordMetadata> {
    this.#producer ??= this.#log.producer();
    const producer = this.#producer;
    try {
      return await producer.send(record);
    } catch (error) {
      if (this.#producer === producer && !(error instanceof BadRecordError)) {
        this.#producer = undefined;
        producer.close().catch(() => {});
      }
      throw error;
    }
  }

  async #v2({ params, headers, body: given }: FastifyRequest<TopicRoute>): Promise<object> {
    const { topic } = params;
    const format = formatOfType(headers['content-type']);
    if (!format)
      throw new HttpError(415, 'Name the format in Content-Type, such as application/vnd.kafka.json.v2+json.');
    const body = objectOf(given, 'The body');
    const items = objectsOf(body.records, 'records');
    if (items.length === 0) throw invalid('There are no records.');
    if (items.length > MAX_RECORDS) throw new HttpError(413, `A request takes at most ${MAX_RECORDS} records.`);
    for (const [index, item] of items.entries()) refuseStrayFields(item, RECORD_FIELDS_V2, `Record ${index}`);
    const schemaType = SCHEMA_TYPES[format];
    const schemaOf = async (part: Part): Promise<IdentifiedSchema | undefined> => {
      const [id, schema] = [body[`${part}_schema_id`], body[`${part}_schema`]];
      if (!schemaType || !items.some((item) => isGiven(item[part]))) return undefined;
      if (isGiven(id)) return schemaWithId(this.#schemas, naturalOf(id, `${part}_schema_id`));
      if (!isGiven(schema))
        throw new HttpError(part === 'key' ? 42201 : 42202, `Give ${part}_schema or ${part}_schema_id.`);
      return this.#schemas.register(`${topic}-${part}`, {
        schemaType,
        schema: textOf(schema, `${part}_schema`),
        references: [],
      });
    };
    const [keySchema, valueSchema] = [await asProxyError(schemaOf('key')), await asProxyError(schemaOf('value'))];
    const allowance = new Allowance();
    const encoderOf = (schema: IdentifiedSchema | undefined): Encoder =>
      schema ? bufferEncoder(schema, { json: true, allowance }) : format === 'json' ? encodeJson : encodeBinary;
    const [encodeKey, encodeValue] = [encoderOf(keySchema), encoderOf(valueSchema)];
    const isPlaced = params.partition !== undefined || items.some(({ partition }) => isGiven(partition));
    const described = isPlaced ? await describeTopic(this.#log.admin, topic, 40401) : undefined;
    let room = MAX_ENCODED_BYTES;
    const records = items.map((item, index): ProducerRecord => {
      const partition = params.partition ?? item.partition;
      const record = {
        topic,
        partition: described && isGiven(partition) ? partitionOf(described, partition).partition : undefined,
        key: encoded(item.key, encodeKey, `The key of record ${index}`, schemaType ? 42203 : 422),
        value: encoded(item.value, encodeValue, `The value of record ${index}`, schemaType ? 42203 : 422),
      };
      room -= (record.key?.length ?? 0) + (record.value?.length ?? 0);
      if (room < 0) throw new HttpError(413, `The records take more than ${MAX_ENCODED_BYTES} bytes once encoded.`);
      return record;
    });
    const outcomes = await Promise.allSettled(records.map((record) => this.#send(record)));
    const [first] = outcomes;
    if (first?.status === 'rejected' && outcomes.every(({ status }) => status === 'rejected')) throw first.reason;
    const offsets = outcomes.map((outcome) =>
      outcome.status === 'fulfilled'
        ? { partition: outcome.value.partition, offset: outcome.value.offset, error_code: null, error: null }
        : {
            partition: null,
            offset: null,
            error_code: isOutage(outcome.reason) ? 50003 : 50002,
            error: describeError(outcome.reason),
          },
    );
    return { offsets, key_schema_id: keySchema?.id ?? null, value_schema_id: valueSchema?.id ?? null };
  }

  async #v3({ params, body: given }: FastifyRequest<TopicRoute>): Promise<object> {
    const { topic } = params;
    const cluster = await checkCluster(this.#log.admin, params.cluster);
    const described = await describeTopic(this.#log.admin, topic, 40403);
    const body = objectOf(given, 'The body');
    refuseStrayFields(body, RECORD_FIELDS_V3, 'The record');
    const timestampMs = isGiven(body.timestamp) ? timeOf(body.timestamp) : undefined;
    const [key, value] = [await this.#partV3(topic, 'key', body), await this.#partV3(topic, 'value', body)];
    const sent = await this.#send({
      topic,
      partition: isGiven(body.partition_id) ? partitionOf(described, body.partition_id).partition : undefined,
      key: key?.bytes,
      value: value?.bytes ?? null,
      headers: objectsOf(body.headers ?? [], 'headers').map((header) => ({
        key: textOf(header.name, "A header's name"),
        value: encoded(header.value, encodeBinary, 'A header', 400),
      })),
      timestampMs,
    });
    const place = { cluster_id: cluster, topic_name: topic, partition_id: sent.partition, offset: sent.offset };
    return {
      error_code: 200,
      ...place,
      timestamp: new Date(sent.timestampMs).toISOString(),
      key: key?.report,
      value: value?.report,
    };
  }

  async #partV3(
    topic: string,
    part: Part,
    body: JsonObject,
  ): Promise<{ bytes: Buffer | null; report: object } | undefined> {
    if (!isGiven(body[part])) return undefined;
    const given = objectOf(body[part], part);
    refuseStrayFields(given, PART_FIELDS_V3, `The ${part}`);
    const type = isGiven(given.type) ? textOf(given.type, 'type').toLowerCase() : undefined;
    const encodeString: Encoder = (data) => Buffer.from(textOf(data, 'The data of a STRING'));
    const plain = new Map([
      ['binary', encodeBinary],
      ['json', encodeJson],
      ['string', encodeString],
    ]).get(type ?? '');
    const subject = isGiven(given.subject) ? textOf(given.subject, 'subject') : `${topic}-${part}`;
    const schema = plain ? undefined : await asProxyError(this.#schemaV3(subject, type, given));
    const encode = plain ?? bufferEncoder(present(schema, 'schema'), { json: true });
    const bytes = encoded(given.data, encode, `The ${part}`, 400);
    const named = schema && Object.keys(SCHEMA_TYPES).find((each) => SCHEMA_TYPES[each] === schema.schema.schemaType);
    return {
      bytes,
      report: {
        type: (named ?? type)?.toUpperCase(),
        size: bytes?.length ?? 0,
        ...(schema && { subject, schema_id: schema.id }),
      },
    };
  }

  async #schemaV3(subject: string, type: string | undefined, given: JsonObject): Promise<IdentifiedSchema> {
    const schemaType = new Map(Object.entries(SCHEMA_TYPES)).get(type ?? '');
    if (!schemaType && (type !== undefined || isGiven(given.schema))) {
      throw invalid('type must be BINARY, JSON, STRING, AVRO, PROTOBUF or JSONSCHEMA.');
    }
    if ((given.subject_name_strategy ?? 'TOPIC_NAME') !== 'TOPIC_NAME')
      throw invalid('Give subject in place of subject_name_strategy.');
    if (isGiven(given.schema_id)) return schemaWithId(this.#schemas, naturalOf(given.schema_id, 'schema_id'));
    if (schemaType && isGiven(given.schema)) {
      return this.#schemas.register(subject, { schemaType, schema: textOf(given.schema, 'schema'), references: [] });
    }
    const version = isGiven(given.schema_version) ? naturalOf(given.schema_version, 'schema_version') : 'latest';
    const found = await this.#schemas.version(subject, version);
    if (!found) throw new HttpError(400, `The subject ${subject} has no such schema. Give type, or a schema.`);
    return found;
  }
}
