// The same path can lead to different files on different machines. So a connector that uses files stays with the
// instance that first ran it, unless an instance is told that the files are shared.
import type { Board } from './board.ts';

interface Claim {
  /** The id of the connector's progress topic. A reset gives it a new one, and so frees the connector. */
  readonly progressId: string;
  readonly label: string;
}

export class Home {
  readonly #board: Board;
  readonly #prefix: string;
  readonly #instanceId: string;
  readonly #progressId: string;

  constructor(board: Board, name: string, instanceId: string, progressId: string) {
    this.#board = board;
    this.#prefix = `home/${name}/`;
    this.#instanceId = instanceId;
    this.#progressId = progressId;
  }

  /** The other instance that has the files, if there is one. */
  get elsewhere(): string | undefined {
    const [instanceId, claim] = this.#first() ?? [];
    return instanceId === this.#instanceId ? undefined : claim?.label;
  }

  /** Each instance has a key of its own, so that a late claim cannot replace the first. */
  async claim(label: string, takesOver: boolean): Promise<void> {
    await this.#board.catchUp();
    const [holder] = this.#first() ?? [];
    if (holder === this.#instanceId || (holder !== undefined && !takesOver)) return;
    const earlier = this.#board.under(this.#prefix).map(([instanceId]) => [this.#prefix + instanceId, null]);
    const key = this.#prefix + this.#instanceId;
    const claim: Claim = { progressId: this.#progressId, label };
    // A key keeps its place in the order until it is removed.
    if (earlier.length > 0 && holder === undefined) await this.#board.put({ [key]: null });
    await this.#board.put({ ...(takesOver && Object.fromEntries(earlier)), [key]: claim });
  }

  #first(): [string, Claim] | undefined {
    return this.#board.under<Claim>(this.#prefix).find(([, { progressId }]) => progressId === this.#progressId);
  }
}
