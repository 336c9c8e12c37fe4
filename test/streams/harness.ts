import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { LogClient } from '../../core/client/log-client.ts';
import { spanOf, textOf } from '../../core/common/bytes.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import type { Logger } from '../../core/common/logger.ts';
import { openLogClient } from '../../core/open-log.ts';
import type { Serde } from '../../core/schema/types.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { ensureTopics, latestOffsets, partitionCounts, partitionsOf } from '../../core/steps/topics.ts';
import { Graph, type GraphSettings, type Stream, type TumblingWindows, type Windowed } from '../../streams/graph.ts';
import { createGraphStep } from '../../streams/runtime/graph-step.ts';
import { stepContext } from '../support/step-context.ts';
import { temporaryFolder } from '../support/temporary.ts';

export function json<T>(): Serde<T> {
  return {
    encode: (value, writer) => writer.writeText(JSON.stringify(value)),
    decode(span) {
      try {
        return JSON.parse(textOf(span));
      } catch {
        throw bad('Not JSON.');
      }
    },
  };
}

export const bad = (message = 'No good.') => new BadRecordError('BAD', { message });
export const text = json<string>();
export const number = json<number>();
export const numbers = { key: text, value: number };
export const texts = { key: text, value: text };
export const named = (name: string, signature = '') => ({ name, signature });

export function summing(name = 'sums', signature = '') {
  const add = (sum: number, value: number) => sum + value;
  return { store: named(name, signature), key: text, input: number, state: number, init: () => 0, add };
}

export function joining(kind: 'inner' | 'left', name = 'rows') {
  const join = (value: number, row: string | null) => `${value} ${row}`;
  return { kind, store: named(name), key: text, streamValue: number, tableValue: text, join };
}

/** Writes window sums under keys of the form `key@start`. */
export function sumWindows(stream: Stream<string | null, number | null>, windows: TumblingWindows, to = 'out') {
  stream
    .aggregateWindows({ ...summing(), windows })
    .mapKeys(({ key, startMs }: Windowed<string>) => `${key}@${startMs}`)
    .to(to, numbers);
}

/** Keys and values are written as JSON, and a Buffer as it is. */
export interface Sent {
  key?: unknown;
  value: unknown;
  at?: number;
  partition?: number;
  headers?: Record<string, string>;
}

export type Build = (graph: Graph) => void;

const encode = (data: unknown) =>
  data === null || data === undefined ? null : spanOf(Buffer.isBuffer(data) ? data : JSON.stringify(data));

export async function harness(topics: Record<string, number>, logger?: Logger, properties?: Record<string, number>) {
  const log = await openLogClient({ logger, properties });
  const folder = temporaryFolder();
  const cleanUps: (() => Promise<unknown>)[] = [];
  onTestFinished(async () => {
    for (const cleanUp of cleanUps) await cleanUp().catch(() => {});
    await log.close();
  });
  const create = (topic: string, partitions: number) =>
    ensureTopics({ log, topicSettings: () => undefined }, [{ topic, role: 'stream', partitions }]);
  for (const [topic, partitions] of Object.entries(topics)) await create(topic, partitions);

  async function start(build: Build, settings: Partial<StepContext> = {}, graphSettings?: GraphSettings) {
    const graph = new Graph(graphSettings);
    build(graph);
    const name = settings.name ?? 'step';
    const context = stepContext(log, { name, kind: 'query', stateDirectory: join(folder, name), ...settings });
    const step = createGraphStep(context, graph);
    const stopping = new AbortController();
    await step.start().catch(async (error: unknown) => {
      await step.close();
      throw error;
    });
    const ended = step.run(stopping.signal).finally(() => step.close());
    ended.catch(() => {});
    const stop = () => {
      stopping.abort();
      return ended;
    };
    cleanUps.push(stop);
    return { counters: step.counters, ended, stop };
  }

  return {
    log,
    folder,
    create,
    start,
    follow: (build: Build, settings: Partial<StepContext> = {}) => start(build, { ...settings, mode: 'follow' }),
    async run(build: Build, settings: Partial<StepContext> = {}) {
      const { counters, ended } = await start(build, settings);
      await ended;
      return counters;
    },
    send: (topic: string, records: readonly Sent[]) => send(log, topic, records),
    read: (topic: string) => read(log, topic),
    values: async (topic: string) => (await read(log, topic)).map(({ value }) => value),
    /** Every record as `key=value`, sorted. */
    pairs: async (topic: string) => (await read(log, topic)).map(({ key, value }) => `${key}=${value}`).sort(),
    async table(topic: string) {
      const last = new Map((await read(log, topic)).map(({ key, value }) => [key, value]));
      return Object.fromEntries([...last].filter(([, value]) => value !== null));
    },
  };
}

async function send(log: LogClient, topic: string, records: readonly Sent[]) {
  const producer = log.batchProducer({ transactionalId: 'sender' });
  await producer.init();
  const writer = await producer.topic(topic);
  producer.begin();
  for (const { key, value, at = 0, partition = 0, headers = {} } of records) {
    const list = Object.entries(headers).map(([key, value]) => ({ key, value: Buffer.from(value) }));
    writer.partitions[partition]!.append(at, encode(key), encode(value), list);
  }
  await producer.commit();
  await producer.close();
}

async function read(log: LogClient, topic: string) {
  const ends = await latestOffsets(log, partitionsOf(await partitionCounts(log, [topic])), 'read_committed');
  const consumer = log.batchConsumer({});
  consumer.assign(ends);
  const records = [];
  while (ends.some((end) => (consumer.position(end) ?? 0) < end.offset)) {
    for (const cursor of await consumer.poll(100)) {
      while (cursor.next()) {
        const [rawKey, raw] = [cursor.key && textOf(cursor.key), cursor.value && textOf(cursor.value)];
        const headers = Object.fromEntries(cursor.headers().map(({ key, value }) => [key, String(value)]));
        const { partition, timestampMs: at } = cursor;
        records.push({ key: parse(rawKey), value: parse(raw), rawKey, raw, at, partition, headers });
      }
    }
  }
  await consumer.close();
  return records;
}

function parse(raw: string | null): unknown {
  try {
    return raw === null ? null : JSON.parse(raw);
  } catch {
    return raw;
  }
}
