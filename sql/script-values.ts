// INSERT … VALUES in a script. The script is read at every start, so a step remembers which of its rows it has written.
import { createHash } from 'node:crypto';
import type { BatchProducer } from '../core/client/batch-api.ts';
import { ByteWriter, copyOf, spanOf } from '../core/common/bytes.ts';
import { codeOf, present } from '../core/common/errors.ts';
import { delay } from '../core/platform/clock.ts';
import { schemasOf } from '../core/schema/registry/cache.ts';
import { rowSerde } from '../core/schema/row-serde.ts';
import type { Row, Serde } from '../core/schema/types.ts';
import { groupIdOf } from '../core/steps/names.ts';
import { ProgressLog, readProgress } from '../core/steps/progress-log.ts';
import { newCounters, type Step, type StepContext, type StepCounters } from '../core/steps/step.ts';
import { ensureTopics, MAX_RECORD_BYTES } from '../core/steps/topics.ts';
import type { InsertedRow } from './analyzer/insert-values.ts';
import type { DeclaredRelation } from './analyzer/source.ts';

const WRITTEN_KEY = 'rows';
const FENCED: readonly (string | undefined)[] = ['PRODUCER_FENCED', 'INVALID_PRODUCER_EPOCH'];
const ATTEMPTS = 10;
const RETRY_MS = 500;

export interface ScriptRow extends InsertedRow {
  /** How it is written in the script. Its values may differ at each start, as those of UUID() do. */
  readonly syntax: string;
}

interface Written {
  /** A topic that was made again has none of them. */
  readonly topicId: string;
  readonly rows: readonly string[];
}

function bytesOf(serde: Serde<Row>, row: Row): Buffer {
  const writer = new ByteWriter(64);
  serde.encode(row, writer);
  return copyOf(writer);
}

/**
 * It writes as it starts, before the steps that read the topic do. They take the topic for an outside one, so that
 * what others write there still moves time on.
 */
export class ValuesStep implements Step {
  readonly counters: StepCounters = newCounters();
  readonly #context: StepContext;
  readonly #relation: DeclaredRelation;
  readonly #rows: readonly ScriptRow[];

  constructor(context: StepContext, relation: DeclaredRelation, rows: readonly ScriptRow[]) {
    this.#context = context;
    this.#relation = relation;
    this.#rows = rows;
  }

  async start(): Promise<void> {
    const { topic, schema, partitions, config } = this.#relation;
    await ensureTopics(this.#context, [{ topic, role: schema.kind, partitions, config }]);
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#writeMissing();
      } catch (error) {
        // Another instance has started at the same moment, and is writing the same rows.
        if (!FENCED.includes(codeOf(error)) || attempt === ATTEMPTS) throw error;
        await delay(this.#context.log.clock, attempt * RETRY_MS);
      }
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const { mode, log } = this.#context;
    while (mode === 'follow' && !signal.aborted) await delay(log.clock, Number.POSITIVE_INFINITY, signal);
  }

  async close(): Promise<void> {}

  async #writeMissing(): Promise<void> {
    const { log, pipeline, name } = this.#context;
    const { topic, schema } = this.#relation;
    const [keys, values] = [rowSerde(schema.key), rowSerde(schema.value)];
    await keys.schemas?.register(schemasOf(this.#context), `${topic}-key`);
    const [described] = await log.admin.describeTopics([topic]);
    const rows = this.#identified(keys);
    const wanted: Written = { topicId: present(described, `the topic ${topic}`).topicId, rows: [...rows.keys()] };
    if (JSON.stringify((await readProgress(log, pipeline, name)).get(WRITTEN_KEY)) === JSON.stringify(wanted)) return;
    await values.schemas?.register(schemasOf(this.#context), `${topic}-value`);
    const transactionalId = groupIdOf(pipeline, name);
    const producer: BatchProducer = log.batchProducer({ transactionalId, maxRecordBytes: MAX_RECORD_BYTES });
    try {
      await producer.init();
      const progress = await ProgressLog.open(this.#context, producer);
      const written = progress.entries.get(WRITTEN_KEY) as Written | undefined;
      for (const identity of written?.topicId === wanted.topicId ? written.rows : []) rows.delete(identity);
      const writer = await producer.topic(topic);
      producer.begin();
      for (const { key, value, timestampMs = log.clock.nowMs() } of rows.values()) {
        const keyBytes = key && spanOf(bytesOf(keys, key));
        const partition = keyBytes ? writer.partitionFor(keyBytes) : present(writer.partitions[0], 'a partition');
        partition.append(timestampMs, keyBytes, spanOf(bytesOf(values, value)));
      }
      progress.put(WRITTEN_KEY, wanted);
      await producer.commit();
      this.counters.written = rows.size;
    } finally {
      await producer.close();
    }
  }

  /** Equal rows of a stream are told apart by their number. Of a table's rows, only each key's last counts. */
  #identified(keys: Serde<Row>): Map<string, ScriptRow> {
    const keyOf = ({ key }: ScriptRow): string => bytesOf(keys, key ?? []).toString('latin1');
    const isTable = this.#relation.schema.kind === 'table';
    const rows = isTable ? [...new Map(this.#rows.map((row) => [keyOf(row), row])).values()] : this.#rows;
    const counts = new Map<string, number>();
    return new Map(
      rows.map((row) => {
        const count = (counts.get(row.syntax) ?? 0) + 1;
        counts.set(row.syntax, count);
        return [createHash('sha256').update(`${count} ${row.syntax}`).digest('base64').slice(0, 22), row];
      }),
    );
  }
}
