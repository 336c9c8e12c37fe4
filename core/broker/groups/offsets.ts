import type { TopicPartition } from '../../client/batch-api.ts';
import { partitionName } from '../../client/partitions.ts';

export interface OffsetCommit extends TopicPartition {
  /** Tells the topic from a later one of the same name. */
  readonly topicId: string;
  readonly offset: number;
  readonly leaderEpoch: number;
  readonly metadata: string;
  readonly commitTimeMs: number;
}

interface StoredCommit extends OffsetCommit {
  /** Where its record lies. Of two commits, the later record wins, whenever a marker lands. */
  readonly logOffset: number;
}

type Commits = Map<string, StoredCommit>;

function ensure<Key, InnerKey, Value>(outer: Map<Key, Map<InnerKey, Value>>, key: Key): Map<InnerKey, Value> {
  const inner = outer.get(key) ?? new Map<InnerKey, Value>();
  outer.set(key, inner);
  return inner;
}

/** Committed and pending offsets. Live requests and recovery apply the same records in the same order. */
export class GroupOffsets {
  readonly #committed: Map<string, Commits> = new Map();
  /** By producer id, then group. */
  readonly #pending: Map<number, Map<string, Commits>> = new Map();

  /** `producerId` is -1 outside a transaction. */
  commit(groupId: string, commit: OffsetCommit, logOffset: number, producerId: number): void {
    const groups = producerId < 0 ? this.#committed : ensure(this.#pending, producerId);
    ensure(groups, groupId).set(partitionName(commit), { ...commit, logOffset });
  }

  remove(groupId: string, partition: TopicPartition): void {
    for (const groups of [this.#committed, ...this.#pending.values()]) {
      const commits = groups.get(groupId);
      if (commits?.delete(partitionName(partition)) && commits.size === 0) groups.delete(groupId);
    }
  }

  /** Drops a group's commits, pending or not, that fail the test. Gives the partitions that are left with none. */
  keepOnly(groupId: string, isKept: (commit: OffsetCommit) => boolean): TopicPartition[] {
    const dropped = new Map<string, TopicPartition>();
    for (const groups of [this.#committed, ...this.#pending.values()]) {
      const commits = groups.get(groupId);
      for (const [key, commit] of commits ?? []) if (!isKept(commit) && commits?.delete(key)) dropped.set(key, commit);
      if (commits?.size === 0) groups.delete(groupId);
    }
    return [...dropped.values()].filter((each) => !this.get(groupId, each) && !this.isPending(groupId, each));
  }

  /** Applies a marker. */
  settle(producerId: number, commit: boolean): void {
    for (const [groupId, commits] of (commit && this.#pending.get(producerId)) || []) {
      const committed = ensure(this.#committed, groupId);
      for (const [key, pending] of commits) {
        if (pending.logOffset > (committed.get(key)?.logOffset ?? -1)) committed.set(key, pending);
      }
    }
    this.#pending.delete(producerId);
  }

  get(groupId: string, partition: TopicPartition): OffsetCommit | undefined {
    return this.#committed.get(groupId)?.get(partitionName(partition));
  }

  isPending(groupId: string, partition: TopicPartition): boolean {
    return [...this.#pending.values()].some((groups) => groups.get(groupId)?.has(partitionName(partition)));
  }

  committed(groupId: string): OffsetCommit[] {
    return [...(this.#committed.get(groupId)?.values() ?? [])];
  }

  /** The partitions that have a commit, pending or not. */
  partitions(groupId: string): TopicPartition[] {
    const all = [this.#committed, ...this.#pending.values()].flatMap((groups) => [...(groups.get(groupId) ?? [])]);
    return [...new Map(all).values()];
  }

  groupIds(): Set<string> {
    return new Set([this.#committed, ...this.#pending.values()].flatMap((groups) => [...groups.keys()]));
  }
}
