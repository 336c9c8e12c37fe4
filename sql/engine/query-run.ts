// Keeps one persistent query running.
import type { LogClient } from '../../core/client/log-client.ts';
import { BadRecordError, codeOf, describeError, UsageError } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { newCounters, type Step, type StepCounters } from '../../core/steps/step.ts';

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

/** Another process has this instance's id, and starting again would only fence that one in turn. */
const FENCED = 'FENCED_INSTANCE_ID';

export interface QueryFailure {
  readonly message: string;
  readonly atMs: number;
  /** Whether it needs the user, or is tried again by itself. */
  readonly lasting: boolean;
}

export class QueryRun {
  /** Resolves once the first start has succeeded or failed. */
  readonly started: Promise<void>;
  readonly #log: LogClient;
  readonly #id: string;
  readonly #stop: AbortController = new AbortController();
  readonly #ended: Promise<void>;
  #counters: Readonly<StepCounters> = newCounters();
  #failure: QueryFailure | undefined;

  /** `start` is for each try after the first. It gives nothing if the query is no longer wanted. */
  constructor(log: LogClient, id: string, starting: Promise<Step>, start: () => Promise<Step | undefined>) {
    this.#log = log;
    this.#id = id;
    this.started = starting.then(
      () => {},
      (error: unknown) => {
        this.#failure = this.#describe(error);
      },
    );
    this.#ended = this.#keepRunning(starting, start);
  }

  get counters(): Readonly<StepCounters> {
    return this.#counters;
  }

  get failure(): QueryFailure | undefined {
    return this.#failure;
  }

  /** Resolves once what is in hand is committed. */
  stop(): Promise<void> {
    this.#stop.abort();
    return this.#ended;
  }

  #describe(error: unknown): QueryFailure {
    const lasting = error instanceof UsageError || error instanceof BadRecordError || codeOf(error) === FENCED;
    return { message: describeError(error), atMs: this.#log.clock.nowMs(), lasting };
  }

  async #keepRunning(first: Promise<Step | undefined>, start: () => Promise<Step | undefined>): Promise<void> {
    const { clock, logger } = this.#log;
    const { signal } = this.#stop;
    let waitMs = FIRST_RETRY_MS;
    for (let starting = first; ; starting = start()) {
      const beganMs = clock.monotonicMs();
      try {
        const step = await starting;
        if (!step) return;
        this.#counters = step.counters;
        this.#failure = undefined;
        await step.run(signal).finally(() => step.close().catch(() => {}));
        return;
      } catch (error) {
        this.#failure = this.#describe(error);
        const { message, lasting } = this.#failure;
        const next = lasting ? `RESUME ${this.#id} tries it again.` : 'It will be tried again.';
        // A query that another server has just removed fails here before this one hears of it.
        if (!signal.aborted) logger.error(`The query ${this.#id} has stopped: ${message} ${next}`, { step: this.#id });
        if (lasting) return;
      }
      if (clock.monotonicMs() - beganMs > LONGEST_RETRY_MS) waitMs = FIRST_RETRY_MS;
      await delay(clock, waitMs, signal);
      waitMs = Math.min(2 * waitMs, LONGEST_RETRY_MS);
      if (signal.aborted) return;
    }
  }
}
