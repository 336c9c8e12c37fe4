// The tables that pull queries have read. Each is materialized at its first query, and follows its topic from then on.
import { createHash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, MillraceError } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import type { Relation } from '../../core/schema/types.ts';
import { MaterializedTable } from './materialized-table.ts';
import { Peers } from './peers.ts';
import type { EngineOptions } from './service.ts';
import { SharedTable } from './shared-table.ts';

const SHED_INTERVAL_MS = 2000;

export class Tables {
  readonly #options: EngineOptions;
  readonly #open: Map<Relation, SharedTable> = new Map();
  readonly #peers: Peers;
  readonly #stop: AbortController = new AbortController();
  readonly #shedding: Promise<void>;
  /** By folder: ends once the last table that used it has let go of it. */
  readonly #released: Map<string, Promise<void>> = new Map();

  constructor(options: EngineOptions) {
    this.#options = options;
    this.#peers = new Peers(options);
    this.#shedding = this.#shed();
  }

  /** Undefined if a look-up would have to wait. */
  atHand(relation: Relation): MaterializedTable | undefined {
    const table = this.#open.get(relation);
    return table?.isAtHand ? table.local : undefined;
  }

  async use<Result>(relation: Relation, work: (table: SharedTable) => Promise<Result>): Promise<Result> {
    try {
      return await work(this.#tableOf(relation));
    } catch (error) {
      // Its topic was made again, or has more partitions.
      if (codeOf(error) !== 'TABLE_CLOSED' || !this.#open.has(relation)) throw error;
      return work(this.#tableOf(relation));
    }
  }

  noteWrite(topic: string): void {
    for (const [relation, table] of this.#open) if (relation.topic === topic) table.noteWrite();
  }

  /** Closes the tables of other relations, and removes their folders. */
  async keepOnly(relations: readonly Relation[]): Promise<void> {
    const gone = [...this.#open.keys()].filter((relation) => !relations.includes(relation));
    await Promise.all(gone.map((relation) => this.#release(relation, true)));
  }

  async close(): Promise<void> {
    this.#stop.abort(new MillraceError('CLOSED', { message: 'The server is stopping.' }));
    await this.#peers.close();
    await this.#shedding;
    await Promise.all(Array.from(this.#open.keys(), (relation) => this.#release(relation, false)));
  }

  #tableOf(relation: Relation): SharedTable {
    this.#stop.signal.throwIfAborted();
    const open = this.#open.get(relation);
    if (open && !open.local.ended) return open;
    const options = this.#options;
    const after = this.#release(relation, false);
    const local = new MaterializedTable(
      options.log,
      () => schemasOf(options),
      relation,
      this.#folderOf(relation),
      after,
    );
    const table = new SharedTable(options, this.#peers, local);
    this.#open.set(relation, table);
    return table;
  }

  async #shed(): Promise<void> {
    const { signal } = this.#stop;
    await this.#peers.known;
    while (!signal.aborted) {
      for (const table of this.#open.values()) table.shed();
      await delay(this.#options.log.clock, SHED_INTERVAL_MS, signal);
    }
  }

  #release(relation: Relation, removes: boolean): Promise<void> {
    const folder = this.#folderOf(relation);
    const closing = Promise.all([this.#released.get(folder), this.#open.get(relation)?.local.close()]);
    this.#open.delete(relation);
    // A folder that cannot be removed is only a stale cache, which its next user finds out and clears.
    const released = closing.then(() =>
      removes ? rm(folder, { recursive: true, force: true }).catch(() => {}) : undefined,
    );
    this.#released.set(folder, released);
    return released;
  }

  /** A name can hold any character, and no query's id has a dot. */
  #folderOf({ name }: Relation): string {
    return join(this.#options.stateDirectory, `table.${createHash('sha256').update(name).digest('hex').slice(0, 32)}`);
  }
}
