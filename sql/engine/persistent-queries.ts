// Makes the queries that run match those that are defined.

import { join } from 'node:path';
import { describeError, present } from '../../core/common/errors.ts';
import { StepMeter } from '../../core/steps/meter.ts';
import { newCounters, type Step } from '../../core/steps/step.ts';
import { relationsRead } from '../analyzer/plan.ts';
import { plannedQuery } from '../plan-script.ts';
import { QueryRun } from './query-run.ts';
import type { QuerySteps, StepPlan } from './query-steps.ts';
import type { EngineOptions, QueryStatus } from './service.ts';
import { type EngineState, type StoredQuery, topicsRead } from './state.ts';

interface Running {
  readonly run: QueryRun;
  query: StoredQuery;
  /** The queries whose progress it follows. It has to start again when they change. */
  readonly follows: string;
}

function writersFor(query: StoredQuery, state: EngineState): StoredQuery[] {
  return topicsRead(query).flatMap((topic) => state.writersOf(topic));
}

function followedBy(query: StoredQuery, state: EngineState): string {
  return writersFor(query, state)
    .map(({ id }) => id)
    .join();
}

export class PersistentQueries {
  readonly #options: EngineOptions;
  readonly #steps: QuerySteps;
  readonly #running: Map<string, Running> = new Map();
  readonly #latest: () => Promise<EngineState>;
  readonly #meters: Map<string, StepMeter> = new Map();
  #known: readonly string[] = [];
  #replaying: string | undefined;

  constructor(options: EngineOptions, steps: QuerySteps, latest: () => Promise<EngineState>) {
    this.#latest = latest;
    this.#options = options;
    this.#steps = steps;
  }

  runOf(id: string): QueryRun | undefined {
    return this.#running.get(id)?.run;
  }

  statuses({ queries }: EngineState): QueryStatus[] {
    return Array.from(queries.values(), (query) => {
      const { id, name, sql, plan, paused, mistake } = query;
      const { failure, counters = newCounters() } = this.runOf(id) ?? {};
      return {
        id,
        name,
        sql,
        reads: [...new Set(topicsRead(query))],
        writes: plan ? [plan.output.relation.topic] : [],
        state: mistake || failure?.lasting ? 'failed' : paused ? 'paused' : failure ? 'retrying' : 'running',
        error: mistake ?? failure?.message,
        onError: query.onError ?? this.#options.onError,
        stateDirectory: join(this.#options.stateDirectory, id),
        counters,
        meter: this.#meters.get(id),
      };
    });
  }

  /** Starts a new or changed query's step without running it, so that it can be refused before it is stored. */
  async prepare(query: StoredQuery, state: EngineState): Promise<Step> {
    const plan = this.#planOf(query, state);
    await this.stop(query.id);
    if (!this.#known.includes(query.id)) {
      // Should the statement fail, the next `match` removes what this has made.
      this.#known = [...this.#known, query.id];
      await this.#steps.skipBacklog(plan);
    }
    return this.#steps.start(plan);
  }

  async stop(id: string): Promise<void> {
    await this.#running.get(id)?.run.stop();
    this.#running.delete(id);
  }

  async replay(id: string, state: EngineState): Promise<void> {
    await this.stop(id);
    this.#replaying = id;
    await this.match(state);
  }

  /** `prepared` is run in place of a new step for its query. */
  async match(state: EngineState, prepared?: { readonly id: string; readonly step: Step }): Promise<void> {
    for (const [id, running] of this.#running) {
      const [wanted, { run, query, follows }] = [state.queries.get(id), running];
      const stays = wanted && !wanted.paused && wanted.plan === query.plan && followedBy(wanted, state) === follows;
      if (stays && !(run.failure && wanted.resumes !== query.resumes)) running.query = wanted;
      else await this.stop(id);
    }
    const gone = this.#known.filter((id) => !state.queries.has(id));
    this.#known = [...state.queries.keys()];
    for (const id of gone) await this.#forget(id);
    if (prepared && state.queries.get(prepared.id)?.paused) await prepared.step.close();

    const visited = new Set<StoredQuery>();
    // A query starts after those that feed it, so that it cannot mistake their earlier run's progress for this one's.
    const start = async (query: StoredQuery): Promise<void> => {
      if (visited.has(query)) return;
      visited.add(query);
      for (const writer of writersFor(query, state)) await start(writer);
      if (query.paused || !query.plan || this.#running.has(query.id)) return;
      const [plan, first] = [this.#planOf(query, state), query.id === prepared?.id ? prepared.step : undefined];
      const opening = first
        ? Promise.resolve(first)
        : this.#steps.start({ ...plan, replays: this.#replaying === query.id });
      if (this.#replaying === query.id) this.#replaying = undefined;
      const run = new QueryRun(this.#options.log, query.id, opening, async () => {
        // It may have failed because another server removed it, and a start would make its topics again.
        const isWanted = (await this.#latest()).queries.get(query.id)?.plan === query.plan;
        return isWanted ? this.#steps.start(plan) : undefined;
      });
      this.#running.set(query.id, { run, query, follows: followedBy(query, state) });
      await run.started;
    };
    for (const query of state.queries.values()) await start(query);
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#running.keys(), (id) => this.stop(id)));
  }

  async #forget(id: string): Promise<void> {
    this.#meters.delete(id);
    await this.#steps.forget(id).catch((error: unknown) => {
      this.#options.log.logger.warn(`The state of ${id} stays until the next start: ${describeError(error)}`);
    });
  }

  #planOf({ id, plan, onError }: StoredQuery, state: EngineState): StepPlan {
    const planned = present(plan, `a plan for ${id}`);
    const streams = relationsRead(planned).filter(({ schema }) => schema.kind === 'stream');
    const meter = this.#meters.get(id) ?? new StepMeter(this.#options.log.clock);
    this.#meters.set(id, meter);
    return {
      id,
      meter,
      mode: 'follow',
      onError: onError ?? this.#options.onError,
      skips: planned.settings.offsetReset === 'latest' ? streams.map(({ topic }) => topic) : [],
      writersOf: (topic) => [
        ...this.#options.writersOf(topic),
        ...state.writersOf(topic).map((writer) => ({ name: writer.id, kind: 'query' as const })),
      ],
      create: plannedQuery(id, planned).create,
    };
  }
}
