import { MemoryStore } from '../../../../core/state/memory-store.ts';
import type { Store, StoreChange } from '../../../../core/state/store.ts';
import type { Process } from './process.ts';

interface Save {
  readonly changes: readonly StoreChange[];
  readonly checkpoint: string;
}

/** Stands in for lmdb: local stores that outlast their process, with saves that are atomic and take time. */
export class StateFolder {
  readonly #stores = new Map<string, Save[]>();

  /** A power loss can take back the latest saves of each store, or all of them. */
  mount(process: Process): (directory: string) => Promise<Store> {
    process.onDeath.add((losesPower) => {
      for (const saves of losesPower ? this.#stores.values() : []) {
        if (process.random.chance(0.3)) saves.length = process.random.between(0, saves.length);
      }
    });
    return (directory) => this.#open(process, directory);
  }

  async #open(process: Process, directory: string): Promise<Store> {
    const wait = (): Promise<void> => process.sleep(process.random.scaled(0.1, 10));
    await wait();
    const saves = this.#stores.get(directory) ?? [];
    this.#stores.set(directory, saves);
    const memory = new MemoryStore();
    for (const { changes, checkpoint } of saves) await memory.write(changes, checkpoint);
    if (saves.length > 0) process.world.count('state reopened');
    return {
      get checkpoint(): string | undefined {
        return memory.checkpoint;
      },
      get: (key) => memory.get(key),
      getPacked: (key) => memory.getPacked(key),
      range: (range) => memory.range(range),
      async write(given, checkpoint): Promise<void> {
        const changes = Array.from(given, ({ key, value }) => ({
          key: Buffer.from(key),
          value: value && Buffer.from(value),
        }));
        await wait();
        saves.push({ changes, checkpoint });
        process.world.note('state saved', process.name, `${directory} ${checkpoint}`);
        await wait();
        await memory.write(changes, checkpoint);
      },
      async clear(): Promise<void> {
        await wait();
        saves.length = 0;
        await memory.clear();
      },
      close: () => memory.close(),
    };
  }
}
