// Writes the rows of INSERT … VALUES and of streamed inserts.
import { isUtf8 } from 'node:buffer';
import type { Producer, ProducerRecord } from '../../core/client/api.ts';
import { ByteWriter, copyOf, spanOf } from '../../core/common/bytes.ts';
import { BadRecordError, messageOf, UsageError } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import { jsonRowDecoder, rowSerde } from '../../core/schema/row-serde.ts';
import type { Column, ColumnType, Row, Serde } from '../../core/schema/types.ts';
import { MAX_RECORD_BYTES } from '../../core/steps/topics.ts';
import type { CatalogRelation } from '../analyzer/catalog.ts';
import { eventTimeCheck, type InsertedRow, insertedKey } from '../analyzer/insert-values.ts';
import type { EngineOptions, InsertOutcome } from './service.ts';

type Encoder = (row: InsertedRow) => ProducerRecord;

function asMistake(error: unknown): unknown {
  if (!(error instanceof BadRecordError)) return error;
  return new UsageError(error.code, { message: error.message, hint: error.hint, cause: error });
}

function refuse(message: string, hint?: string): UsageError {
  return new UsageError('BAD_ROW', { message, hint });
}

/** It is given only JSON that has been decoded, and so has the type's shape. */
type FieldsCheck = (json: object) => void;

function nestedCheck(type: ColumnType, path: string): FieldsCheck | undefined {
  if (type.kind === 'STRUCT') return fieldsCheck(type.fields, path, 'field');
  if (type.kind !== 'ARRAY' && type.kind !== 'MAP') return undefined;
  const check = nestedCheck(type.kind === 'ARRAY' ? type.element : type.value, path);
  if (!check) return undefined;
  return (json) => {
    for (const item of Object.values(json)) if (item !== null) check(item);
  };
}

function fieldsCheck(columns: readonly Column[], path: string, noun: 'column' | 'field'): FieldsCheck {
  const fields = columns.map(({ name, type }) => ({ name, check: nestedCheck(type, `${path}.${name}`) }));
  const exact = new Map(fields.map((field) => [field.name, field]));
  const anyCase = new Map(fields.toReversed().map((field) => [field.name.toLowerCase(), field]));
  return (json) => {
    const taken = new Set<string>();
    for (const [member, value] of Object.entries(json)) {
      const field = exact.get(member) ?? anyCase.get(member.toLowerCase());
      if (!field) throw refuse(`${path} has no ${noun} ${JSON.stringify(member)}.`, suggestName(member, exact.keys()));
      if (taken.has(field.name)) throw refuse(`The row has two values for the ${noun} ${field.name}.`, 'Remove one.');
      taken.add(field.name);
      if (value !== null) field.check?.(value);
    }
  };
}

/** Unlike a query's input, an insert with a field that no column takes is refused: that value would be lost. */
function jsonRowReader(relation: CatalogRelation): (line: Buffer) => InsertedRow {
  const { name, schema } = relation;
  const { kind, key, value } = schema;
  const keyOf = insertedKey(relation);
  const columns = [
    ...key.columns.filter((column) => !value.columns.some((other) => other.name === column.name)),
    ...value.columns,
  ];
  const names = columns.map((column) => column.name);
  const checkFields = fieldsCheck(columns, name, 'column');
  const decode = jsonRowDecoder(columns);
  const objectOf = (line: Buffer): object => {
    let parsed: unknown;
    try {
      parsed = JSON.parse(line.toString());
    } catch (error) {
      throw refuse(`The row is not valid JSON: ${messageOf(error)}`);
    }
    if (isUtf8(line) && typeof parsed === 'object' && parsed && !Array.isArray(parsed)) return parsed;
    throw refuse('A row must be a JSON object in UTF-8.');
  };
  return (line) => {
    const parsed = objectOf(line);
    const row = decode(spanOf(line));
    checkFields(parsed);
    const pick = (wanted: readonly Column[]): Row => wanted.map((column) => row[names.indexOf(column.name)] ?? null);
    const keyRow = pick(key.columns);
    const hasKey = keyRow.some((each) => each !== null);
    if (kind === 'table' && !hasKey) throw refuse(`A row of ${name} needs a primary key.`);
    return { key: hasKey ? keyOf(keyRow) : null, value: pick(value.columns), timestampMs: undefined };
  };
}

export class Inserts {
  readonly #options: EngineOptions;
  readonly #onWrite: (topic: string) => void;
  readonly #encoders: WeakMap<CatalogRelation, Encoder> = new WeakMap();
  #producer: Producer | undefined;

  constructor(options: EngineOptions, onWrite: (topic: string) => void) {
    this.#options = options;
    this.#onWrite = onWrite;
  }

  /** If one row cannot be encoded, none is written. */
  async values(relation: CatalogRelation, rows: readonly InsertedRow[]): Promise<void> {
    const encode = await this.#encoderOf(relation);
    let records: ProducerRecord[];
    try {
      records = rows.map(encode);
    } catch (error) {
      throw asMistake(error);
    }
    await this.#send(relation, records);
  }

  async json(relation: CatalogRelation): Promise<(lines: readonly Buffer[]) => Promise<InsertOutcome>> {
    const [read, encode] = [jsonRowReader(relation), await this.#encoderOf(relation)];
    const checkTime = eventTimeCheck(relation);
    return async (lines) => {
      const records: ProducerRecord[] = [];
      let error: unknown;
      try {
        for (const line of lines) {
          const row = read(line);
          checkTime(row);
          records.push(encode(row));
        }
      } catch (failure) {
        error = asMistake(failure);
      }
      await this.#send(relation, records);
      return { count: records.length, error };
    };
  }

  /** The next insert takes a new producer, which knows nothing of topics that have been deleted. */
  async close(): Promise<void> {
    const producer = this.#producer;
    this.#producer = undefined;
    await producer?.close().catch(() => {});
  }

  async #send({ topic }: CatalogRelation, records: readonly ProducerRecord[]): Promise<void> {
    if (records.length === 0) return;
    this.#producer ??= this.#options.log.producer({ maxRecordBytes: MAX_RECORD_BYTES });
    try {
      await this.#producer.sendBatch(records);
    } catch (error) {
      await this.close();
      throw error;
    } finally {
      this.#onWrite(topic);
    }
  }

  async #encoderOf(relation: CatalogRelation): Promise<Encoder> {
    const known = this.#encoders.get(relation);
    if (known) return known;
    const { topic, schema } = relation;
    const [keys, values] = [rowSerde(schema.key), rowSerde(schema.value)];
    await keys.schemas?.register(schemasOf(this.#options), `${topic}-key`);
    await values.schemas?.register(schemasOf(this.#options), `${topic}-value`);
    const writer = new ByteWriter();
    const bytesOf = (serde: Serde<Row>, row: Row): Buffer => {
      serde.encode(row, writer.reset());
      return copyOf(writer);
    };
    const encode: Encoder = ({ key, value, timestampMs }) => ({
      topic,
      key: key && bytesOf(keys, key),
      value: bytesOf(values, value),
      timestampMs,
    });
    this.#encoders.set(relation, encode);
    return encode;
  }
}
