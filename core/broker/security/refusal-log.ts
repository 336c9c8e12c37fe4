import type { Logger } from '../../common/logger.ts';
import type { Clock } from '../../platform/clock.ts';

const WINDOW_MS = 60_000;
const MAX_LINES = 200;
/** So that one noisy peer does not hide the others. */
const MAX_LINES_OF_ONE = 20;

/** Warnings that a peer can cause at will. Their number in a minute is bounded. */
export class RefusalLog {
  readonly #clock: Clock;
  readonly #logger: Logger;
  /** What this window has logged, by whom it is about. */
  readonly #logged: Map<string, string[]> = new Map();
  #count: number = 0;
  #windowEndMs: number = Number.NEGATIVE_INFINITY;

  constructor({ clock, logger }: { readonly clock: Clock; readonly logger: Logger }) {
    this.#clock = clock;
    this.#logger = logger;
  }

  /** With `once`, a line that this minute has had is left out. */
  warn(who: string, message: string, { once = false }: { readonly once?: boolean } = {}): void {
    const nowMs = this.#clock.monotonicMs();
    if (nowMs >= this.#windowEndMs) {
      this.#windowEndMs = nowMs + WINDOW_MS;
      this.#count = 0;
      this.#logged.clear();
    }
    const own = this.#logged.get(who) ?? [];
    if (this.#count >= MAX_LINES || own.length >= MAX_LINES_OF_ONE || (once && own.includes(message))) return;
    own.push(message);
    this.#logged.set(who, own);
    const silenced = ++this.#count === MAX_LINES ? 'anyone' : own.length === MAX_LINES_OF_ONE ? who : undefined;
    this.#logger.warn(silenced ? `${message} No more refusals of ${silenced} are logged for up to a minute.` : message);
  }
}
