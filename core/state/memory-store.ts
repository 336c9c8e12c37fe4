import type { KeyRange, Store, StoreChange, StoreEntry } from './store.ts';

/** Keys are held as Latin-1 text, which compares as the bytes do. */
export class MemoryStore implements Store {
  checkpoint: string | undefined;
  readonly #values: Map<string, Buffer> = new Map();
  #sortedKeys: string[] | undefined;

  get(key: Buffer): Buffer | undefined {
    return this.#values.get(key.toString('latin1'));
  }

  getPacked(key: string): string | undefined {
    return this.#values.get(key)?.toString('latin1');
  }

  *range({ from, to }: KeyRange = {}): Iterable<StoreEntry> {
    this.#sortedKeys ??= [...this.#values.keys()].sort();
    const keys = this.#sortedKeys;
    const end = to ? countBelow(keys, to) : keys.length;
    for (let index = from ? countBelow(keys, from) : 0; index < end; index++) {
      const key = keys[index] as string;
      const value = this.#values.get(key);
      if (value) yield { key: Buffer.from(key, 'latin1'), value };
    }
  }

  async write(changes: Iterable<StoreChange>, checkpoint: string): Promise<void> {
    const copies = Array.from(changes, ({ key, value }): [string, Buffer | null] => [
      key.toString('latin1'),
      value && Buffer.from(value),
    ]);
    for (const [key, value] of copies) {
      if (value === null || !this.#values.has(key)) this.#sortedKeys = undefined;
      if (value === null) this.#values.delete(key);
      else this.#values.set(key, value);
    }
    this.checkpoint = checkpoint;
  }

  async clear(): Promise<void> {
    this.#values.clear();
    this.#sortedKeys = undefined;
    this.checkpoint = undefined;
  }

  close(): Promise<void> {
    return this.clear();
  }
}

function countBelow(sortedKeys: readonly string[], bound: Buffer): number {
  const text = bound.toString('latin1');
  let low = 0;
  let high = sortedKeys.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sortedKeys[middle] as string) < text) low = middle + 1;
    else high = middle;
  }
  return low;
}
