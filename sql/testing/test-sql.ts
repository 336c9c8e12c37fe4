// Runs SQL on the runtime's own operators, with no broker and with a clock that the test moves.
import { refuseUnknownOptions } from '../../core/client/options.ts';
import { ByteWriter, copyOf, spanOf } from '../../core/common/bytes.ts';
import { UsageError } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import { systemClock } from '../../core/platform/clock.ts';
import type { Header } from '../../core/protocol/header.ts';
import type { SchemaReference } from '../../core/schema/registry/api.ts';
import { SchemaCache } from '../../core/schema/registry/cache.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { formatType } from '../../core/schema/type-names.ts';
import type { Row, RowLayout, Value } from '../../core/schema/types.ts';
import { splitWindowKey, writeWindowSuffix } from '../../core/schema/window-key.ts';
import type { ErrorPolicy } from '../../core/steps/step.ts';
import type { CatalogRelation } from '../analyzer/catalog.ts';
import type { Insertion } from '../analyzer/insert-values.ts';
import { sameInAnyCase } from '../analyzer/names.ts';
import type { SelectPlan } from '../analyzer/plan.ts';
import { Definitions, type Outcome, strictly } from '../definitions.ts';
import { notSupported, SqlError, type SqlErrorCode, showMistake } from '../errors.ts';
import { declareOwn, type UserFunction } from '../functions/own.ts';
import { isDefinition } from '../parser/syntax.ts';
import { emptyTotal, selectAsQuery, sortAndLimit } from '../planner/select.ts';
import { fetchSchemas } from '../registered-schemas.ts';
import { decodeDocument, documentOf, encodeDocument } from './documents.ts';
import { type LoggedRecord, MemoryQuery } from './memory-query.ts';
import { MemoryRegistry } from './memory-registry.ts';

export interface TestSqlOptions {
  readonly functions?: readonly UserFunction[];
  /** Default: `stop`, under which the call that meets a bad record rejects. */
  readonly onError?: 'stop' | 'skip';
}

/** Keys and values are plain data in the shape of JSON. In the format DELIMITED each is the text of its line. */
export interface SqlTestRecord {
  readonly key?: unknown;
  readonly value: unknown;
  /** Default: the test's clock, which starts at 0. */
  readonly timestampMs?: number;
  readonly window?: { readonly kind?: 'time' | 'session'; readonly startMs: number; readonly endMs: number };
  readonly headers?: readonly Header[];
}

export interface SqlTestResult {
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** Only a push query over a table gives deleted rows. They hold what their keys give. */
  readonly rows: readonly { readonly values: readonly unknown[]; readonly deleted: boolean }[];
}

export interface SqlTestSchema {
  readonly schemaType: 'AVRO' | 'PROTOBUF' | 'JSON';
  readonly schema: string;
  readonly references?: readonly SchemaReference[];
  /** @internal */
  readonly id?: number;
}

/** Await each call before the next. Each resolves once every query has dealt with all that it set off. */
export interface SqlTest {
  execute(sql: string): Promise<void>;
  /** `name` is that of a stream, a table or a topic. */
  send(name: string, ...records: SqlTestRecord[]): Promise<void>;
  /** The records that the topic has gained since it was last read. */
  read(name: string): Promise<SqlTestRecord[]>;
  /** Starts a SELECT. The function that it gives runs that over the records so far. */
  prepare(sql: string): Promise<() => Promise<SqlTestResult>>;
  /** A pull query's rows, or those that a push query would have given by now. */
  query(sql: string): Promise<SqlTestResult>;
  /** Moves the clock, and event time by as much. */
  advanceTime(byMs: number): Promise<void>;
  /** Closes every open window. */
  finish(): Promise<void>;
  registerSchema(subject: string, schema: SqlTestSchema): Promise<void>;
}

export async function testSql(sql: string = '', options: TestSqlOptions = {}): Promise<SqlTest> {
  refuseUnknownOptions('SQL test', options, ['functions', 'onError']);
  const test = new MemorySql(options);
  await test.execute(sql);
  return test;
}

/** Puts the line and a caret into a mistake's message, which is all that a test runner shows. */
async function showing<Result>(sql: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof SqlError
      ? new SqlError(error.code as SqlErrorCode, error.offset, showMistake(sql, error))
      : error;
  }
}

class MemorySql implements SqlTest {
  readonly #definitions: Definitions;
  readonly #onError: ErrorPolicy;
  readonly #registry: MemoryRegistry = new MemoryRegistry();
  readonly #schemas: SchemaCache = new SchemaCache(this.#registry, systemClock);
  readonly #log: LoggedRecord[] = [];
  readonly #queries: Map<string, MemoryQuery> = new Map();
  readonly #readUpTo: Map<string, number> = new Map();
  #nowMs: number = 0;

  constructor({ functions = [], onError = 'stop' }: TestSqlOptions) {
    this.#definitions = new Definitions({ functions: functions.map(declareOwn) });
    this.#onError = onError;
  }

  execute(sql: string): Promise<void> {
    return showing(sql, async () => {
      for (const parsed of this.#definitions.parse(sql)) {
        if ('error' in parsed) throw parsed.error;
        const { statement } = parsed;
        if (!isDefinition(statement))
          throw notSupported(statement.offset, 'This statement in a test', 'Give a SELECT to `query`.');
        const schemas = await fetchSchemas(statement, this.#definitions.environment, () => this.#schemas);
        await this.#carryOut(strictly((mistakes) => this.#definitions.apply(statement, mistakes, { schemas })));
        await this.#settle();
      }
    });
  }

  async send(name: string, ...records: SqlTestRecord[]): Promise<void> {
    const { topic, schema } = this.#relation(name);
    const encode = async (data: unknown, side: 'key' | 'value'): Promise<Buffer | null> =>
      data === null || data === undefined
        ? null
        : encodeDocument(data, schema[side], this.#schemas, `${topic}-${side}`);
    for (const { key, value, timestampMs = this.#nowMs, window, headers = [] } of records) {
      let keyBytes = await encode(key, 'key');
      if (keyBytes && window && schema.window) {
        const writer = new ByteWriter();
        writer.writeSpan(spanOf(keyBytes));
        writeWindowSuffix(window, schema.window, writer);
        keyBytes = copyOf(writer);
      }
      this.#log.push({ topic, key: keyBytes, value: await encode(value, 'value'), timestampMs, headers });
      await this.#settle();
    }
  }

  async read(name: string): Promise<SqlTestRecord[]> {
    const { topic, schema } = this.#relation(name);
    const fresh = this.#log.slice(this.#readUpTo.get(topic)).filter((record) => record.topic === topic);
    this.#readUpTo.set(topic, this.#log.length);
    const records: SqlTestRecord[] = [];
    for (const { key, value, timestampMs, headers } of fresh) {
      const split = key && schema.window && { kind: schema.window.kind, ...splitWindowKey(spanOf(key), schema.window) };
      const keySpan = split ? split.key : key && spanOf(key);
      records.push({
        key: keySpan && (await decodeDocument(keySpan, schema.key, this.#schemas)),
        value: value && (await decodeDocument(spanOf(value), schema.value, this.#schemas)),
        timestampMs,
        ...(split && { window: { kind: split.kind, startMs: split.startMs, endMs: split.endMs } }),
        ...(headers.length > 0 && { headers }),
      });
    }
    return records;
  }

  prepare(sql: string): Promise<() => Promise<SqlTestResult>> {
    return showing(sql, async () => {
      const [parsed, other] = this.#definitions.parse(sql);
      if (parsed && 'error' in parsed) throw parsed.error;
      const statement = parsed?.statement;
      if (statement?.kind !== 'select' || other)
        throw new SqlError('SQL_INVALID', 0, 'Expected one SELECT.', 'Give other statements to `execute`.');
      const plan = strictly((mistakes) => this.#definitions.select(statement.query, mistakes));
      const start = plan.isPush && plan.settings.offsetReset === 'latest' ? this.#log.length : 0;
      return () => this.#select(plan, start);
    });
  }

  async query(sql: string): Promise<SqlTestResult> {
    return (await this.prepare(sql))();
  }

  advanceTime(byMs: number): Promise<void> {
    this.#nowMs += byMs;
    return this.#settle(({ driver }) => driver.advanceTime(byMs));
  }

  finish(): Promise<void> {
    return this.#settle(({ driver }) => driver.finish());
  }

  async registerSchema(subject: string, { schemaType, schema, references = [], id }: SqlTestSchema): Promise<void> {
    await this.#schemas.parse({ schemaType, schema, references });
    this.#registry.add(subject, { schemaType, schema, references }, id);
  }

  async #carryOut(outcome: Outcome): Promise<void> {
    if ('stops' in outcome && outcome.stops) this.#queries.delete(outcome.stops);
    if (outcome.kind === 'insertion') await this.#insert(outcome);
    if (outcome.kind === 'dropped' && outcome.deleteTopic) {
      // Positions in the log must stay, so the records only lose their topic.
      for (const [index, record] of this.#log.entries())
        if (record.topic === outcome.relation.topic) this.#log[index] = { ...record, topic: '' };
    }
    if (outcome.kind !== 'query') return;
    const query = await new MemoryQuery(outcome.plan, this.#schemas, this.#onError).start();
    // A replacement builds its state from what the old query has read, and writes only what follows.
    if (outcome.replaces) await query.catchUp(this.#log);
    this.#queries.set(outcome.name, query);
  }

  async #insert({ relation: { topic, schema }, rows }: Insertion): Promise<void> {
    const encode = async (row: Row, layout: RowLayout, subject: string): Promise<Buffer> => {
      const [serde, writer] = [rowSerde(layout), new ByteWriter()];
      await serde.schemas?.register(this.#schemas, subject);
      serde.encode(row, writer);
      return copyOf(writer);
    };
    for (const { key, value, timestampMs = this.#nowMs } of rows) {
      const keyBytes = key && (await encode(key, schema.key, `${topic}-key`));
      this.#log.push({
        topic,
        key: keyBytes,
        value: await encode(value, schema.value, `${topic}-value`),
        timestampMs,
        headers: [],
      });
    }
  }

  /** The queries take turns, the oldest first, until none has anything to read. */
  async #settle(first?: (query: MemoryQuery) => void): Promise<void> {
    const queries = [...this.#queries.values()];
    const turn = async (query: MemoryQuery): Promise<void> => {
      for (const record of await query.catchUp(this.#log)) this.#log.push(record);
    };
    for (const query of queries) {
      await turn(query);
      first?.(query);
      await turn(query);
    }
    while (queries.some(({ position }) => position < this.#log.length)) for (const query of queries) await turn(query);
  }

  async #select(plan: SelectPlan, start: number): Promise<SqlTestResult> {
    const { query, decode } = selectAsQuery(plan, '#select');
    const running = await new MemoryQuery(query, this.#schemas, this.#onError).start();
    running.position = start;
    const written = await running.catchUp(this.#log);
    const isTable = plan.role === 'table';
    const latest =
      isTable && !plan.isPush
        ? [...new Map(written.map((record) => [record.key?.toString('hex'), record])).values()]
        : written;
    const kept = latest.filter(({ value }) => value || (isTable && plan.isPush));
    const decoded = kept.map(({ key, value }) => decode(key && spanOf(key), value && spanOf(value)));
    const rows = sortAndLimit<Row>(decoded.length > 0 || plan.isPush ? decoded : emptyTotal(plan), plan);
    const times = plan.settings.ksqldb ? 'numeric' : 'iso';
    return {
      columns: plan.selected.map(({ name, type }) => ({ name, type: formatType(type) })),
      rows: rows.map((row, index) => ({
        values: plan.selected.map(({ type }, position) => documentOf(row[position] as Value, type, times)),
        deleted: plan.isPush && !kept[index]?.value,
      })),
    };
  }

  #relation(name: string): CatalogRelation {
    const { relations } = this.#definitions.catalog;
    const found =
      relations.find((each) => each.name === name) ??
      relations.find(({ topic }) => topic === name) ??
      relations.find((each) => sameInAnyCase(each.name, name));
    if (found) return found;
    const hint = suggestName(
      name,
      relations.map((each) => each.name),
    );
    throw new UsageError('UNKNOWN_TOPIC', { message: `No stream or table is named ${name} or has that topic.`, hint });
  }
}
