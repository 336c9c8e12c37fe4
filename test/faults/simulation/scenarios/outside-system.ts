import { OutageError } from '../../../../connect/connector.ts';
import { delay } from '../../../../core/platform/clock.ts';
import type { Process } from '../world/process.ts';

/** What a connector talks to. It outlasts every instance. */
export class OutsideSystem {
  outageRate = 0;
  readonly #waiting = new Set<() => void>();

  /** A call takes time, and under faults it can fail. */
  protected async call(process: Process): Promise<void> {
    await process.sleep(process.random.scaled(0.1, 5));
    if (!process.random.chance(this.outageRate)) return;
    process.world.note('connector outage', process.name);
    throw new OutageError('The other system is down.');
  }

  protected announceChange(): void {
    for (const wake of this.#waiting) wake();
  }

  protected async nextChange(process: Process, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const woken = new AbortController();
    const wake = (): void => void process.after(1, () => woken.abort());
    this.#waiting.add(wake);
    signal.addEventListener('abort', wake);
    await delay(process.clock, 5000, woken.signal);
    signal.removeEventListener('abort', wake);
    this.#waiting.delete(wake);
  }
}
