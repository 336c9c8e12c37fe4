import { present } from '../../../../core/common/errors.ts';
import type { Change } from './change.ts';
import type { Layout } from './changes.ts';

function keyOf(change: Change): string {
  const { layout } = change;
  const { key } = present(layout.target.known(layout), `statement for ${layout.target.label}`);
  return JSON.stringify(key.map(({ index }) => change.textAt(index)));
}

/**
 * Removals that wait for the rows that refer to them. A changed key comes before those rows' changes, and a batch can
 * end in between. They outlive their HeldRecords, so they must never become dead letters.
 */
export class Postponed {
  readonly #byLayout: Map<Layout, Map<string, Change>> = new Map();

  get size(): number {
    return [...this.#byLayout.values()].reduce((sum, removals) => sum + removals.size, 0);
  }

  get layouts(): Layout[] {
    return [...this.#byLayout.keys()];
  }

  all(): Change[] {
    return [...this.#byLayout.values()].flatMap((removals) => [...removals.values()]);
  }

  /** Those of the rows that the changes concern, which therefore cannot be left until after them. */
  before(changes: readonly Change[]): Change[] {
    const found = new Set<Change>();
    for (const [{ target }, removals] of this.#byLayout) {
      for (const change of changes) {
        if (change.layout.target !== target) continue;
        const concerned = change.layout.action === 'clear' ? removals.values() : [removals.get(keyOf(change))];
        for (const removal of concerned) if (removal) found.add(removal);
      }
    }
    return [...found];
  }

  replace(tried: readonly Change[], left: readonly Change[]): void {
    for (const removal of tried) {
      const removals = this.#byLayout.get(removal.layout);
      removals?.delete(keyOf(removal));
      if (removals?.size === 0) this.#byLayout.delete(removal.layout);
    }
    for (const removal of left) {
      const removals = this.#byLayout.get(removal.layout) ?? new Map<string, Change>();
      this.#byLayout.set(removal.layout, removals.set(keyOf(removal), removal));
    }
  }
}
