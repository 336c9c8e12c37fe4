import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { spanOf } from '../../../core/common/bytes.ts';
import { openLogClient } from '../../../core/open-log.ts';
import { textFormatter } from '../../../core/schema/text.ts';
import type { Relation } from '../../../core/schema/types.ts';
import { wholeRow } from '../../../core/schema/whole-row.ts';
import type { ErrorPolicy, RunMode, StepCounters } from '../../../core/steps/step.ts';
import { ensureTopics, latestOffsets, partitionCounts, partitionsOf } from '../../../core/steps/topics.ts';
import { declareOwn, type UserFunction } from '../../../sql/functions/own.ts';
import { planScript } from '../../../sql/plan-script.ts';
import { stepContext } from '../../support/step-context.ts';
import { temporaryFolder } from '../../support/temporary.ts';

/** Keys and values are the record's exact text. */
export type Input = readonly [topic: string, key: string | null, value: string | null, timestampMs?: number];

function planned(script: string, relations: readonly Relation[], functions: readonly UserFunction[]) {
  const plan = planScript([script], { relations, broken: [], functions: functions.map(declareOwn) });
  if (plan.mistakes[0]) throw plan.mistakes[0].error;
  return plan;
}

/** Runs scripts on a real log. Every `run` makes its steps anew, as a restart does. */
export async function startEngine(
  firstScript: string,
  partitions = 1,
  sources: readonly Relation[] = [],
  functions: readonly UserFunction[] = [],
) {
  const folder = temporaryFolder();
  const log = await openLogClient({});
  onTestFinished(() => log.close());
  let plan = planned(firstScript, sources, functions);
  const topics = [...sources.map((source) => ({ ...source, partitions })), ...plan.declared].map(
    ({ topic, schema, partitions: own }) => ({
      topic,
      role: schema.kind,
      partitions: own ?? partitions,
    }),
  );
  await ensureTopics({ log, topicSettings: () => undefined }, topics);
  const producer = log.producer();

  async function send(inputs: readonly Input[]) {
    await producer.sendBatch(
      inputs.map(([topic, key, value, timestampMs = 0]) => ({ topic, key, value, timestampMs })),
    );
  }

  async function run({
    script,
    mode = 'once',
    onError = 'stop',
  }: {
    script?: string;
    mode?: RunMode;
    onError?: ErrorPolicy;
  } = {}) {
    if (script) plan = planned(script, sources, functions);
    const writersOf = (topic: string) =>
      plan.queries.filter(({ writes }) => writes.includes(topic)).map(({ name }) => ({ name, kind: 'query' as const }));
    const counters: Record<string, StepCounters> = {};
    for (const { name, create } of plan.queries) {
      const stateDirectory = join(folder, name);
      const step = await create(stepContext(log, { name, kind: 'query', mode, onError, stateDirectory, writersOf }));
      try {
        await step.start();
        await step.run(new AbortController().signal);
        counters[name] = { ...step.counters };
      } finally {
        await step.close();
      }
    }
    return counters;
  }

  async function records(topic: string) {
    const ends = await latestOffsets(log, partitionsOf(await partitionCounts(log, [topic])), 'read_committed');
    const consumer = log.consumer({ partitions: ends });
    const found = [];
    while (ends.some((end) => (consumer.position(end) ?? 0) < end.offset)) found.push(...(await consumer.poll(20)));
    await consumer.close();
    return found;
  }

  /** As a sink sees them: a header, then the sorted rows of a stream or the current ones of a table. */
  async function rows(name: string) {
    const { topic, schema } = plan.relations.find((relation) => relation.name === name)!;
    const { columns, decode } = wholeRow(schema);
    const formatters = columns.map(({ type }) => textFormatter(type));
    const current = new Map<unknown, string>();
    for (const record of await records(topic)) {
      const { key, value } = record;
      const identity = schema.kind === 'table' ? key!.toString('hex') : record;
      const row = value && decode(key && spanOf(key), spanOf(value));
      if (row)
        current.set(
          identity,
          formatters.map((format, index) => (row[index] == null ? 'NULL' : format(row[index]))).join(),
        );
      else current.delete(identity);
    }
    return [columns.map((column) => column.name).join(), ...[...current.values()].sort()];
  }

  const texts = async (topic: string) =>
    (await records(topic)).map(({ key, value }) => [key?.toString() ?? null, value?.toString() ?? null]);

  return { log, records, send, run, rows, texts };
}
