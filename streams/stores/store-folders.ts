import { join } from 'node:path';
import { messageOf } from '../../core/common/errors.ts';
import { listStores, openStore, removeStore, type Store } from '../../core/state/store.ts';
import type { StepContext } from '../../core/steps/step.ts';

/** A task often comes back, as after a restart of its next owner, so its state is kept for this long. */
export const UNUSED_STORE_MS: number = 10 * 60 * 1000;

/** The local stores of one step, open or not. */
export class StoreFolders {
  readonly #context: StepContext;
  /** Empty where stores live in memory. */
  readonly #directory: string;
  /** The folders that are not open, and since when. */
  readonly #unused: Map<string, number> = new Map();

  constructor(context: StepContext) {
    this.#context = context;
    this.#directory = context.stateDirectory && join(context.stateDirectory, 'stores');
  }

  /** Takes note of what earlier runs have left. */
  async find(): Promise<void> {
    if (this.#isOnDisk) for (const folder of await listStores(this.#directory)) this.noteClosed(folder);
  }

  isKept(folder: string): boolean {
    return this.#unused.has(folder);
  }

  open(folder: string): Promise<Store> {
    this.#unused.delete(folder);
    return (this.#context.openStore ?? openStore)(this.#directory && join(this.#directory, folder));
  }

  noteClosed(folder: string): void {
    if (this.#isOnDisk) this.#unused.set(folder, this.#context.log.clock.monotonicMs());
  }

  /** A failure costs only space. */
  async removeUnused(): Promise<void> {
    const { log, name } = this.#context;
    for (const [folder, sinceMs] of this.#unused) {
      if (log.clock.monotonicMs() - sinceMs < UNUSED_STORE_MS) continue;
      this.#unused.delete(folder);
      await removeStore(join(this.#directory, folder)).catch((error: unknown) =>
        log.logger.warn(`${name} could not remove state that it no longer needs: ${messageOf(error)}`, { step: name }),
      );
    }
  }

  get #isOnDisk(): boolean {
    return this.#directory !== '' && this.#context.openStore === undefined;
  }
}
