// A command reaches a connector's owner as an entry of the board, which the owner replaces with its answer.
import type { LogClient } from '../../../core/client/log-client.ts';
import { codeOf, MillraceError, messageOf, UsageError } from '../../../core/common/errors.ts';
import type { Command } from '../commands.ts';
import { isNotOwner } from '../ownership.ts';
import type { Board } from './board.ts';

/** Long enough for a dead owner to be replaced, and for the new one to be slow. */
const ANSWER_TIMEOUT_MS = 45_000;
/** An older request was left by a worker that died. The margin is for clocks that differ. */
const EXPIRES_AFTER_MS = 5 * 60_000;

interface Refusal {
  readonly code: string;
  readonly message: string;
  readonly hint?: string | undefined;
  readonly isUsage: boolean;
}

interface Request {
  readonly command: Command;
  readonly askedAtMs: number;
  readonly answer?: { readonly refusal?: Refusal };
}

function refusalOf(error: unknown): Refusal {
  const hint = error instanceof MillraceError ? error.hint : undefined;
  const code = codeOf(error) ?? 'STEP_FAILED';
  return { code, message: messageOf(error), hint, isUsage: error instanceof UsageError };
}

/** The requests to one connector. */
export class Requests {
  readonly #log: LogClient;
  readonly #board: Board;
  readonly #name: string;
  readonly #prefix: string;
  readonly #inHand: Set<string> = new Set();

  constructor(log: LogClient, board: Board, name: string) {
    this.#log = log;
    this.#board = board;
    this.#name = name;
    this.#prefix = `request/${name}/`;
  }

  /** Throws what the owner threw. */
  async ask(command: Command): Promise<void> {
    const board = this.#board;
    const key = this.#prefix + this.#log.random.bytes(12).toString('hex');
    const answerOf = (): Request['answer'] => (board.get(key) as Request | undefined)?.answer;
    await board.put({ [key]: { command, askedAtMs: this.#log.clock.nowMs() } satisfies Request });
    await board.until(() => answerOf() !== undefined, ANSWER_TIMEOUT_MS);
    const answer = answerOf();
    // If this fails, the entry expires.
    await board.put({ [key]: null }).catch((): void => {});
    if (!answer) {
      const message = `No owner of ${this.#name} has answered, so the request may or may not have been carried out.`;
      throw new MillraceError('BUSY', { message, hint: 'Look at its status, and try again.' });
    }
    const { refusal } = answer;
    if (refusal) throw new (refusal.isUsage ? UsageError : MillraceError)(refusal.code, refusal);
  }

  /** The owner calls it whenever the board or its tenure has changed. */
  serve(perform: (command: Command) => Promise<void>): void {
    for (const [id, request] of this.#board.under<Request>(this.#prefix)) {
      const key = this.#prefix + id;
      // The asker's clock may be far from this one, so it counts only where nothing else tells the age.
      const ageMs = this.#board.ageMs(key) ?? this.#log.clock.nowMs() - request.askedAtMs;
      const hasExpired = ageMs > EXPIRES_AFTER_MS;
      if (this.#inHand.has(key) || (request.answer && !hasExpired)) continue;
      this.#inHand.add(key);
      const work = hasExpired ? this.#board.put({ [key]: null }) : this.#answer(key, request, perform);
      // What stays unanswered is taken up again, here or by the next owner.
      void work.catch((): void => {}).then(() => this.#inHand.delete(key));
    }
  }

  async #answer(key: string, request: Request, perform: (command: Command) => Promise<void>): Promise<void> {
    let refusal: Refusal | undefined;
    try {
      await perform(request.command);
    } catch (error) {
      if (isNotOwner(error)) return;
      refusal = refusalOf(error);
    }
    if (this.#board.get(key)) await this.#board.put({ [key]: { ...request, answer: { refusal } } satisfies Request });
  }
}
