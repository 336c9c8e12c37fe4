// A SELECT that needs state runs as a step like any other, into a topic of its own that is removed with it. So it
// gives the same rows as a persistent query, and its state and a slow reader's backlog are on disk.
import { describeError } from '../../core/common/errors.ts';
import type { ErrorPolicy } from '../../core/steps/step.ts';
import { relationsRead, type SelectPlan } from '../analyzer/plan.ts';
import { plannedQuery } from '../plan-script.ts';
import { emptyTotal, selectAsQuery } from '../planner/select.ts';
import { type Batches, MAX_HELD_ROWS, recordsOf, rowsOf, tooManyRows } from './batches.ts';
import type { QuerySteps, StepPlan } from './query-steps.ts';
import type { ResultRow } from './results.ts';
import type { RowMaker } from './row-maker.ts';
import type { EngineOptions } from './service.ts';
import { extentOf, TopicReader } from './topic-reader.ts';

export interface RowSource {
  readonly batches: Batches;
  close(): Promise<void>;
}

/** Each server removes only what it has left behind itself. */
export function transientPrefix({ instanceId }: EngineOptions): string {
  return `transient_${instanceId.slice(0, 8)}_`;
}

export function transientTopic({ name }: EngineOptions, id: string): string {
  return `${name}.sql.${id}`;
}

export async function startTransientStep(
  options: EngineOptions,
  steps: QuerySteps,
  id: string,
  plan: SelectPlan,
  onError: ErrorPolicy,
): Promise<RowSource> {
  const { log } = options;
  const topic = transientTopic(options, id);
  const { query, decode } = selectAsQuery(plan, topic);
  const streams = relationsRead(plan).filter(({ schema }) => schema.kind === 'stream');
  const stepPlan: StepPlan = {
    id,
    mode: plan.isPush ? 'follow' : 'finish',
    onError,
    skips: plan.isPush && plan.settings.offsetReset === 'latest' ? streams.map((stream) => stream.topic) : [],
    // It must end, and outlive any query that feeds it, so it goes by what its topics hold.
    writersOf: () => [],
    create: plannedQuery(id, query, plan.isPush).create,
  };
  const forget = (): Promise<void> =>
    steps.forget(id, [topic]).catch((error: unknown) => {
      log.logger.warn(`The state of ${id} stays until the next start: ${describeError(error)}`);
    });
  const step = await steps
    .skipBacklog(stepPlan)
    .then(() => steps.start(stepPlan))
    .catch(async (error: unknown) => {
      await forget();
      throw error;
    });

  const stop = new AbortController();
  let reader: TopicReader | undefined;
  let failure: { readonly error: unknown } | undefined;
  const running = step.run(stop.signal).catch((error: unknown) => {
    failure = { error };
    reader?.drain();
  });

  const isTable = plan.role === 'table';
  const changes: RowMaker = {
    learn: undefined,
    add: ({ key, value }, rows) => void rows.push({ values: decode(key, value), deleted: isTable && !value }),
  };
  const latest = new Map<string, ResultRow>();
  const finalRows: RowMaker = {
    learn: undefined,
    add({ key, value }): void {
      const identity = key?.bytes.toString('latin1', key.start, key.end) ?? '';
      if (!value) latest.delete(identity);
      else if (latest.set(identity, { values: decode(key, value) }).size > MAX_HELD_ROWS) throw tooManyRows();
    },
  };

  async function* batches(): Batches {
    if (!plan.isPush) await running;
    if (stop.signal.aborted) return;
    if (failure && !plan.isPush) throw failure.error;
    const { starts, ends } = await extentOf(log, topic);
    if (stop.signal.aborted) return;
    reader = new TopicReader(log, starts);
    if (failure) reader.drain();
    yield* rowsOf(recordsOf(reader, plan.isPush ? undefined : ends), isTable && !plan.isPush ? finalRows : changes);
    if (failure) throw failure.error;
    if (!plan.isPush) yield latest.size > 0 ? [...latest.values()] : emptyTotal(plan).map((values) => ({ values }));
  }
  return {
    batches: batches(),
    async close(): Promise<void> {
      stop.abort();
      await reader?.close();
      await running;
      await step.close().catch(() => {});
      await forget();
    },
  };
}
