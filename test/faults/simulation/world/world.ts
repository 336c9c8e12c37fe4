import { type Counted, type FaultName, PHASES, type Phase } from '../counts.ts';
import { Dice } from './dice.ts';
import { Scheduler } from './scheduler.ts';

const MAX_EVENTS = 1_500_000;

/** One seed's universe: its time, its luck, and what has happened in it. */
export class World {
  readonly scheduler = new Scheduler();
  readonly dice: Dice;
  readonly counts: Partial<Record<Counted, number>> = {};
  readonly failures: string[] = [];
  /** How many flipped bits have not been mended yet. */
  damageCount = 0;
  /** Whether some part of the system is in the phase at this moment. */
  isIn: (phase: Phase) => boolean = () => false;
  /** Missing unless somebody reads the trace, so that `trace?.(…)` builds no text. */
  readonly trace: ((who: string, text: string) => void) | undefined;

  constructor(seed: number, print?: (line: string) => void) {
    this.dice = new Dice(seed);
    this.trace = print && ((who, text) => print(`${this.nowMs.toFixed(2).padStart(10)} ${who.padEnd(16)} ${text}`));
  }

  get nowMs(): number {
    return this.scheduler.nowMs;
  }

  count(what: Counted, times = 1): void {
    this.counts[what] = (this.counts[what] ?? 0) + times;
  }

  /** Counts an event, and shows it in the trace. */
  note(what: Counted, who: string, detail = ''): void {
    this.count(what);
    this.trace?.(who, `*** ${what} ${detail}`);
  }

  /** A fault takes effect. It counts for each phase that is under way, whether or not it was aimed there. */
  strike(fault: FaultName, who: string, detail = ''): void {
    this.note(fault, who, detail);
    for (const phase of PHASES) if (this.isIn(phase)) this.count(`${fault} during ${phase}`);
  }

  fail(failure: string): void {
    this.trace?.('world', `FAILED: ${failure}`);
    this.failures.push(failure);
  }

  sleep(delayMs: number): Promise<void> {
    return this.scheduler.sleep(delayMs);
  }

  /** Fails the seed, and never resolves, if `pending` still names something after that long. */
  async until(pending: () => string | undefined, patienceMs: number): Promise<void> {
    const beganMs = this.nowMs;
    for (let what = pending(); what !== undefined; what = pending()) {
      if (this.nowMs - beganMs > patienceMs) this.fail(`no progress: after ${patienceMs} ms with no fault, ${what}`);
      await this.sleep(10 + (this.nowMs - beganMs) / 20);
    }
  }

  /** Runs a script to its end or the first failure. What would crash a real process is one. */
  async run(script: () => Promise<void>): Promise<void> {
    const { scheduler } = this;
    const onCrash = (error: unknown): void => {
      // A process that is killed inside a call still unwinds its stack, with no effect on anything.
      if (scheduler.owner?.alive !== false) this.fail(`crash: ${error instanceof Error ? error.stack : error}`);
    };
    let hasEnded = false;
    const start = async (): Promise<void> => {
      await script();
      hasEnded = true;
    };
    process.on('uncaughtException', onCrash).on('unhandledRejection', onCrash);
    scheduler.after(0, () => void start().catch((error: Error) => this.fail(`script: ${error.stack}`)));
    await scheduler.run(() => hasEnded || this.failures.length > 0 || scheduler.eventCount > MAX_EVENTS);
    process.off('uncaughtException', onCrash).off('unhandledRejection', onCrash);
    if (!hasEnded && this.failures.length === 0) this.fail(`no progress: no end after ${scheduler.eventCount} events`);
  }
}
