import type { PartitionWriter, TopicWriter } from '../../core/client/batch-api.ts';
import { type ByteSpan, ByteWriter } from '../../core/common/bytes.ts';
import { DAY_MS } from '../../core/common/duration.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import type { Header } from '../../core/protocol/header.ts';
import type { SchemaCache } from '../../core/schema/registry/cache.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { timestampToMillis } from '../../core/schema/temporal.ts';
import type { Row, Serde } from '../../core/schema/types.ts';
import type { StepCounters } from '../../core/steps/step.ts';
import type { DirectOutput, SourceTable, TableOutput } from '../connector.ts';
import { canonicalRowMatcher, canonicalTimestampMs, type RowMatcher } from './canonical-json.ts';
import type { Stamper } from './cuts.ts';
import { relationOf } from './row-types.ts';
import { transcodedOutput } from './source-formats.ts';

/** What the outputs of one source share. */
export interface SourceTally {
  readonly counters: StepCounters;
  /** The time of records that have none of their own. It is read once a poll. */
  nowMs: number;
  highestTimestampMs: number;
  /** Only for a source with transactions. */
  stamper?: Stamper;
}

export interface TopicTally {
  writer: TopicWriter;
  readonly endsAtStart: readonly number[];
  readonly readBack: DirectOutput['readBack'];
  /** Records written in all runs. Keyless rows take turns by it, so that a crash moves none to another partition. */
  rows: number;
}

/** Turns one version of a table's rows into records. */
export class TopicOutput implements TableOutput {
  readonly #table: SourceTable;
  readonly #source: SourceTally;
  readonly #topic: TopicTally;
  readonly #typeHeaders: readonly Header[] | undefined;
  readonly #keySerde: Serde<Row> | undefined;
  readonly #valueSerde: Serde<Row>;
  readonly #keyPositions: readonly number[];
  readonly #timestampPosition: number;
  readonly #timestampIsMicros: boolean;
  readonly #matchCanonical: RowMatcher | undefined;
  readonly #key: ByteWriter = new ByteWriter();
  readonly #value: ByteWriter = new ByteWriter();
  #transcoded: DirectOutput | undefined;

  constructor(table: SourceTable, source: SourceTally, topic: TopicTally, typeHeaders: readonly Header[] | undefined) {
    const { schema } = relationOf(table);
    const names = table.columns.map(({ name }) => name);
    this.#table = table;
    this.#source = source;
    this.#topic = topic;
    this.#typeHeaders = typeHeaders;
    this.#keySerde = table.key.length > 0 ? rowSerde(schema.key) : undefined;
    this.#valueSerde = rowSerde(schema.value);
    this.#keyPositions = table.key.map((name) => names.indexOf(name));
    this.#timestampPosition = table.timestamp === undefined ? -1 : names.indexOf(table.timestamp);
    this.#timestampIsMicros = table.columns[this.#timestampPosition]?.type.kind === 'TIMESTAMP';
    const canCopy =
      table.key.length === 0 &&
      !table.formats?.value &&
      !table.bare &&
      (this.#timestampPosition < 0 || this.#timestampIsMicros);
    this.#matchCanonical = canCopy ? canonicalRowMatcher(table.columns, this.#timestampPosition) : undefined;
  }

  /** Call it before anything is written to a table that has `formats`. */
  async registerSchemas(schemas: SchemaCache): Promise<void> {
    await this.#keySerde?.schemas?.register(schemas, `${this.#table.topic}-key`);
    await this.#valueSerde.schemas?.register(schemas, `${this.#table.topic}-value`);
    this.#transcoded = await transcodedOutput(this.direct, this.#table, schemas);
  }

  get direct(): DirectOutput {
    if (this.#transcoded) return this.#transcoded;
    const append = (key: ByteSpan | null, value: ByteSpan | null): void => this.#append(this.#source.nowMs, key, value);
    return { append, readBack: this.#topic.readBack };
  }

  write(row: Row, headers?: readonly Header[]): void {
    this.#valueSerde.encode(row, this.#value.reset());
    this.#append(this.#timestampOf(row), this.#keyOf(row), this.#value, headers);
  }

  remove(row: Row, headers?: readonly Header[]): void {
    const hasTime = (row[this.#timestampPosition] ?? null) !== null;
    this.#append(hasTime ? this.#timestampOf(row) : this.#source.nowMs, this.#keyOf(row), null, headers);
  }

  writeEncoded(value: ByteSpan): void {
    this.#append(this.#source.nowMs, null, value, undefined);
  }

  writeIfCanonical(json: ByteSpan): boolean {
    const mark = this.#matchCanonical ? this.#matchCanonical(json) : -1;
    if (mark < 0) return false;
    this.#append(mark === 0 ? this.#source.nowMs : canonicalTimestampMs(json.bytes, mark), null, json, undefined);
    return true;
  }

  #append(timestampMs: number, key: ByteSpan | null, value: ByteSpan | null, headers?: readonly Header[]): void {
    const source = this.#source;
    const topic = this.#topic;
    const { partitions } = topic.writer;
    const writer = key
      ? topic.writer.partitionFor(key)
      : (partitions[topic.rows % partitions.length] as PartitionWriter);
    const typeHeaders = this.#typeHeaders;
    const all = headers && typeHeaders ? [...headers, ...typeHeaders] : (headers ?? typeHeaders);
    writer.append(timestampMs, key, value, source.stamper ? source.stamper.stamp(all) : all);
    topic.rows++;
    source.counters.read++;
    source.counters.written++;
    if (timestampMs > source.highestTimestampMs) source.highestTimestampMs = timestampMs;
  }

  #keyOf(row: Row): ByteSpan | null {
    if (!this.#keySerde) return null;
    const values = this.#keyPositions.map((position) => row[position] ?? null);
    if (this.#table.kind === 'table' && values.includes(null)) {
      throw new BadRecordError('NULL_KEY', {
        message: `Column ${this.#table.key[values.indexOf(null)]} is empty, but it is the table's key.`,
      });
    }
    if (values.length === 1 && values[0] === null) return null;
    this.#keySerde.encode(values, this.#key.reset());
    return this.#key;
  }

  #timestampOf(row: Row): number {
    if (this.#timestampPosition < 0) return this.#source.nowMs;
    const value = row[this.#timestampPosition];
    if (typeof value === 'number') return value * DAY_MS;
    const name = this.#table.timestamp;
    if (typeof value !== 'bigint') {
      throw new BadRecordError('NULL_TIMESTAMP', { message: `Column ${name} is empty, but it is the event time.` });
    }
    const timestampMs = this.#timestampIsMicros ? timestampToMillis(value) : Number(value);
    if (Number.isSafeInteger(timestampMs)) return timestampMs;
    throw new BadRecordError('OUT_OF_RANGE', {
      message: `Column ${name}: ${value} is too far from 1970 for an event time.`,
      hint: 'A BIGINT event time counts milliseconds.',
    });
  }
}
