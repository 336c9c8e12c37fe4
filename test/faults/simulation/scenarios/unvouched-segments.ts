import type { DiskOperation } from '../world/disk.ts';

/**
 * The segments whose last sync has no durable note in the journal or the checkpoint yet. Damage to their end cannot be
 * told from a torn write: docs/guarantees.md states this limit.
 */
export class UnvouchedSegments {
  /** How far each one's note has come. A full disk takes none. */
  readonly #notes = new Map<string, 'none' | 'written' | 'syncing'>();

  has(path: string): boolean {
    return this.#notes.has(path);
  }

  observe(operation: DiskOperation, path: string, isDiskFull: boolean): void {
    if (operation === 'synced' && path.endsWith('.log')) this.#notes.set(path, isDiskFull ? 'none' : 'written');
    if (operation === 'rename' && path.endsWith('/checkpoint')) this.#notes.clear();
    if (!path.endsWith('.journal')) return;
    for (const [segment, note] of this.#notes) {
      if (operation === 'sync' && note === 'written') this.#notes.set(segment, 'syncing');
      if (operation === 'synced' && note === 'syncing') this.#notes.delete(segment);
    }
  }
}
