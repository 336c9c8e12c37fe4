import { describeError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock, Timer } from '../../platform/clock.ts';

const RETRY_MS = 500;

/** Work that runs soon after it is asked for, one run at a time, and again until it succeeds. */
export class Chore {
  readonly #parts: { readonly clock: Clock; readonly logger: Logger };
  readonly #what: string;
  readonly #work: () => Promise<void>;
  #timer: Timer | undefined;
  #isRunning: boolean = false;
  #isWanted: boolean = false;
  #isFailing: boolean = false;
  #isStopped: boolean = false;

  /** `what` completes "Cannot yet …". */
  constructor(parts: { readonly clock: Clock; readonly logger: Logger }, what: string, work: () => Promise<void>) {
    this.#parts = parts;
    this.#what = what;
    this.#work = work;
  }

  request(): void {
    this.#isWanted = true;
    if (this.#isRunning || this.#isStopped) return;
    this.#timer ??= this.#parts.clock.setTimer(this.#isFailing ? RETRY_MS : 0, () => void this.#run());
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  async #run(): Promise<void> {
    this.#timer = undefined;
    this.#isWanted = false;
    this.#isRunning = true;
    try {
      await this.#work();
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing && !this.#isStopped)
        this.#parts.logger.warn(`Cannot yet ${this.#what}: ${describeError(error)}`);
      this.#isFailing = true;
    }
    this.#isRunning = false;
    if (this.#isWanted || this.#isFailing) this.request();
  }
}
