// Keeps one step running. Every remedy is the same: close the step, and open it again from its last commit.
import { within } from '../../core/client/signal.ts';
import { describeError, MillraceError } from '../../core/common/errors.ts';
import { maskError } from '../../core/common/secrets.ts';
import { delay } from '../../core/platform/clock.ts';
import { StepMeter } from '../../core/steps/meter.ts';
import {
  LONE_INSTANCE_ID,
  newCounters,
  type Step,
  type StepContext,
  type StepCounters,
  type StepKind,
  sumCounters,
} from '../../core/steps/step.ts';
import { isBrokenTransaction, isOutage, isRivalry } from './outages.ts';
import { isNotOwner, type OwnedContext, type Tenure } from './ownership.ts';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 15_000;
/** A run that is meant to end must not hang for ever. */
const ONCE_PATIENCE_MS = 10 * 60_000;
/** A step that ran for this long has recovered, so its next outage is a new one. */
const RECOVERED_AFTER_MS = 30_000;
/** A request answers after this long, even if the step is still stuck in a call. */
export const PATIENCE_MS: number = 15_000;

/** `waiting`: another instance owns the connector, or none does yet. */
export type StepState = 'starting' | 'waiting' | 'running' | 'retrying' | 'paused' | 'stopped' | 'failed' | 'finished';

export interface StepStatus {
  readonly name: string;
  readonly kind: StepKind;
  readonly state: StepState;
  /** Why it is retrying or has failed, with secrets hidden. */
  readonly error?: string;
  /** The instance that the state is of, where workers form a group. */
  readonly owner?: string;
}

/** `paused` and `stopped` differ only in name. Kafka Connect has both. */
export type Target = 'running' | 'paused' | 'stopped';

export interface SupervisorOptions {
  readonly context: StepContext;
  create(context: StepContext): Step | Promise<Step>;
  readonly target?: Target;
  /** After a failure it waits to be restarted, and `run` does not throw. */
  readonly survivesFailure?: boolean;
  /** Where workers form a group, the step is opened only while this gives a tenure. */
  tenure?(): Tenure | undefined;
  onStatus?(status: StepStatus): void;
}

export class Supervisor {
  /** In this process. */
  status: StepStatus;
  readonly context: StepContext;
  readonly meter: StepMeter;
  readonly #options: SupervisorOptions;
  readonly #earlier: StepCounters = newCounters();
  readonly #interludes: Set<() => Promise<void>> = new Set();
  #step: Step | undefined;
  #target: Target;
  /** Aborts the run or the wait in hand, so that the loop looks at its target again. */
  #turn: AbortController = new AbortController();
  #waiting: (() => void)[] = [];
  #settled: Promise<void> = Promise.resolve();
  #outage: { readonly sinceMs: number; tries: number } | undefined;
  #openedAtMs: number | undefined;
  #replays: boolean = false;
  #ended: boolean = false;

  constructor(options: SupervisorOptions) {
    this.#options = options;
    this.meter = new StepMeter(options.context.log.clock);
    this.context = { ...options.context, meter: this.meter };
    this.#target = options.target ?? 'running';
    const state = this.#target === 'running' ? 'starting' : this.#target;
    this.status = { name: this.context.name, kind: this.context.kind, state };
  }

  /** On whichever instance has the step. */
  get overallStatus(): StepStatus {
    return this.status;
  }

  get target(): Target {
    return this.#target;
  }

  /** Records that are read again after an outage count again. */
  get counters(): StepCounters {
    return sumCounters([this.#earlier, this.#step?.counters]);
  }

  /** Opens the step. Later steps rely on that, so an outage is waited out here, unless the step is a sink. */
  async start(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.#target === 'running') {
      try {
        return await this.#open(undefined);
      } catch (error) {
        await this.#close();
        // A run that ends and has not begun is better told at once: the address may simply be wrong.
        if (this.context.mode !== 'follow' || !this.#mayPass(error)) throw this.#fail(error);
        const waitMs = this.#noteOutage(error);
        if (this.context.kind === 'sink') return;
        await delay(this.context.log.clock, waitMs, signal);
      }
    }
  }

  /** Ends when the step has finished, or has committed after the signal. */
  async run(signal: AbortSignal): Promise<void> {
    const interrupt = (): void => this.#turn.abort();
    signal.addEventListener('abort', interrupt);
    try {
      // A step that is open still owes its last commit.
      if (signal.aborted) await this.#step?.run(signal).catch((error: unknown) => Promise.reject(this.#fail(error)));
      while (!signal.aborted && this.status.state !== 'finished') {
        this.#turn = new AbortController();
        await this.#takeTurn(this.#turn.signal, this.#waiting.splice(0));
      }
    } finally {
      signal.removeEventListener('abort', interrupt);
      await this.#end();
    }
  }

  /** For good. `run` does it itself. */
  end(): Promise<void> {
    return this.#end();
  }

  /** Resolves once the step has committed and closed, or has been tried again. */
  aim(target: Target): Promise<void> {
    if (target === this.#target && this.status.state === target) return this.#settled;
    this.#target = target;
    return this.reopen();
  }

  restart(): Promise<void> {
    return this.reopen();
  }

  /** Starts the step again, and has it first take its pending dead letters. */
  replay(): Promise<void> {
    return this.reopen({ replays: true });
  }

  /** Restarts the step in this process, whoever owns it. */
  reopen({ replays = false }: { readonly replays?: boolean } = {}): Promise<void> {
    this.#replays ||= replays;
    if (this.#ended) return Promise.resolve();
    this.#turn.abort();
    this.#settled = new Promise((resolve) => this.#waiting.push(resolve));
    return this.#settled;
  }

  /** Resolves once the latest change has taken effect, or has been given long enough. */
  async settled(): Promise<void> {
    await within(this.context.log.clock, PATIENCE_MS, this.#settled);
  }

  /** Has the step commit and close, does the work, and goes on as before. */
  async whileClosed(work: (context: OwnedContext) => Promise<void>): Promise<void> {
    let outcome: Promise<void> | undefined;
    const interlude = (): Promise<void> => {
      outcome = (async (): Promise<void> => work({ ...this.context, tenure: this.#options.tenure?.() }))();
      return outcome.catch((): void => {});
    };
    this.#interludes.add(interlude);
    await within(this.context.log.clock, PATIENCE_MS, this.reopen());
    if (this.#interludes.delete(interlude)) {
      throw new MillraceError('BUSY', { message: `${this.context.name} is busy and has not stopped. Try again.` });
    }
    await outcome?.catch((error: unknown) => Promise.reject(maskError(error, this.context.mask ?? String)));
  }

  async #end(): Promise<void> {
    await this.#close();
    this.#ended = true;
    if (!['finished', 'failed'].includes(this.status.state)) this.#set('stopped');
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  async #close(): Promise<void> {
    const step = this.#step;
    Object.assign(this.#earlier, this.counters);
    this.#step = undefined;
    // All that counts is committed, and the next start fences whatever is left.
    await step?.close().catch((): void => {});
  }

  async #takeTurn(turn: AbortSignal, waiting: readonly (() => void)[]): Promise<void> {
    const { clock } = this.context.log;
    const settle = (): void => {
      for (const resolve of waiting) resolve();
    };
    let tenure: Tenure | undefined;
    try {
      tenure = this.#options.tenure?.();
      const waits = this.#options.tenure !== undefined && !tenure;
      for (const interlude of waits ? [] : [...this.#interludes]) {
        await this.#close();
        if (this.#interludes.delete(interlude)) await interlude();
      }
      if (waits || this.#target !== 'running') {
        await this.#close();
        this.#outage = undefined;
        this.#set(waits ? 'waiting' : this.#target);
        settle();
        return await delay(clock, Number.POSITIVE_INFINITY, turn);
      }
      if (!this.#step) await this.#open(tenure);
      settle();
      await this.#step?.run(turn);
      await this.#close();
      if (!turn.aborted) this.#set('finished');
    } catch (failure) {
      await this.#close();
      // Whatever befalls a former owner is no failure of the connector.
      const error = (await tenure?.confirm().catch((refusal: unknown) => refusal)) ?? failure;
      if (isNotOwner(error)) return void this.#waiting.push(...waiting);
      const waitMs = this.#mayPass(error) ? this.#noteOutage(error) : undefined;
      const sinceMs = clock.monotonicMs() - (this.#outage?.sinceMs ?? 0);
      const givesUp = waitMs === undefined || (this.context.mode !== 'follow' && sinceMs > ONCE_PATIENCE_MS);
      if (givesUp) this.#fail(error);
      settle();
      if (givesUp && !this.#options.survivesFailure) throw error;
      if (givesUp) this.context.log.logger.error(`${this.context.name} has failed: ${this.status.error}`);
      await delay(clock, givesUp ? Number.POSITIVE_INFINITY : waitMs, turn);
    }
  }

  async #open(tenure: Tenure | undefined): Promise<void> {
    const { log, name } = this.context;
    const wasOut = this.status.state === 'retrying';
    if (!wasOut) this.#set('starting');
    const replays = this.#replays;
    const context: OwnedContext = { ...this.context, tenure, replays: replays || this.context.replays };
    this.#replays = false;
    try {
      this.#step = await this.#options.create(context);
      await this.#step.start();
    } catch (error) {
      if (replays && this.#mayPass(error)) this.#replays = true;
      throw error;
    }
    this.#openedAtMs = log.clock.monotonicMs();
    if (wasOut) log.logger.info(`${name} is running again.`, { step: name });
    this.#set('running');
  }

  /** A step that was fenced starts again only if a group says who may: two would otherwise fence each other for ever. */
  #mayPass(error: unknown): boolean {
    const { kind, instanceId } = this.context;
    if (isOutage(error)) return true;
    if (this.#options.tenure) return isBrokenTransaction(error) || isRivalry(error);
    return isBrokenTransaction(error) && (instanceId === LONE_INSTANCE_ID || kind === 'query' || kind === 'job');
  }

  /** Gives the time to wait. */
  #noteOutage(error: unknown): number {
    const { log, name } = this.context;
    const nowMs = log.clock.monotonicMs();
    if (nowMs - (this.#openedAtMs ?? nowMs) >= RECOVERED_AFTER_MS) this.#outage = undefined;
    this.#openedAtMs = undefined;
    this.#outage ??= { sinceMs: nowMs, tries: 0 };
    const text = this.#describe(error);
    if (text !== this.status.error) log.logger.warn(`${name} will try again: ${text}`, { step: name });
    this.#set('retrying', text);
    return Math.min(FIRST_RETRY_MS * 2 ** this.#outage.tries++, LONGEST_RETRY_MS);
  }

  #fail(error: unknown): unknown {
    this.#set('failed', this.#describe(error));
    return error;
  }

  #describe(error: unknown): string {
    const { mask = String } = this.context;
    return mask(describeError(maskError(error, mask)));
  }

  #set(state: StepState, error?: string): void {
    if (state === this.status.state && error === this.status.error) return;
    this.status = { name: this.context.name, kind: this.context.kind, state, ...(error !== undefined && { error }) };
    this.#options.onStatus?.(this.status);
  }
}
