import type { RebalanceListener, TopicPartition } from '../batch-api.ts';
import type { Router } from '../cluster/router.ts';
import type { AssignmentBasis, Joined } from '../group/join.ts';
import { Membership } from '../group/membership.ts';
import { barePartition, without } from '../partitions.ts';
import type { Assignment } from './assignment.ts';
import type { ConsumerSettings } from './settings.ts';
import { type PartitionCounts, sameCounts, TopicWatch } from './topic-watch.ts';

/** Keeps the assignment in step with the subscribed topics: through the group if there is one, else by taking all. */
export class Subscription {
  readonly membership: Membership | undefined;
  listener: RebalanceListener = {};
  readonly #router: Router;
  readonly #assignment: Assignment;
  readonly #isCooperative: boolean;
  readonly #onChange: () => void;
  #watch: TopicWatch | undefined;
  /** The watch's counts when they were last acted on. */
  #seen: PartitionCounts | undefined;
  #joinedTopics: readonly string[] = [];
  #hasEnded: boolean = false;
  #isJoining: boolean = false;
  /** Only a leader has one. */
  #groupWatch: TopicWatch | undefined;

  constructor(router: Router, settings: ConsumerSettings, assignment: Assignment, onChange: () => void) {
    this.#router = router;
    this.#assignment = assignment;
    this.#isCooperative = settings.assignors.every((assignor) => assignor.cooperative);
    this.#onChange = onChange;
    this.membership =
      settings.groupId === undefined ? undefined : new Membership(router, settings, settings.groupId, onChange);
  }

  /** Whether `advance` has something to do. */
  get isDue(): boolean {
    const { membership } = this;
    if (this.#watch?.error || membership?.fatal) return true;
    if (!this.#watch?.counts || membership?.joining !== undefined) return false;
    return this.#watch.counts !== this.#seen || Boolean(membership && (membership.needsJoin || membership.joined));
  }

  /** No records are handed out meanwhile. What a cooperative member holds while it joins stays its own, and flows. */
  get isRebalancing(): boolean {
    return !this.#watch?.counts || this.isDue || (!this.#isCooperative && this.membership?.joining !== undefined);
  }

  get isJoining(): boolean {
    return this.#isJoining;
  }

  follow(topics: readonly string[] | RegExp, listener: RebalanceListener): void {
    this.#watch?.stop();
    this.#watch = new TopicWatch(this.#router, topics, this.#onChange);
    this.listener = listener;
  }

  /** Takes the steps that call the listener. */
  async advance(): Promise<void> {
    while (this.#watch && this.isDue && !this.#hasEnded) {
      const failure = this.#watch.error ?? this.membership?.fatal;
      if (failure) throw failure;
      if (this.membership) await this.#advanceGroup(this.membership, this.#watch);
      else await this.#takeAll(this.#watch.counts ?? new Map());
    }
  }

  /** Gives up every partition. */
  async end(): Promise<void> {
    const { membership } = this;
    this.#hasEnded = true;
    const isInDoubt = Boolean(membership?.isLost || membership?.fatal || membership?.joining !== undefined);
    this.#watch?.stop();
    this.#groupWatch?.stop();
    membership?.stop();
    await this.#release(this.#owned(), isInDoubt ? 'onLost' : 'onRevoked');
  }

  #owned(): TopicPartition[] {
    return this.#assignment.all().map(barePartition);
  }

  async #takeAll(counts: PartitionCounts): Promise<void> {
    this.#seen = counts;
    const all = [...counts].flatMap(([topic, length]) =>
      Array.from({ length }, (_, partition) => ({ topic, partition })),
    );
    await this.#adopt({ partitions: all, userData: null });
  }

  async #advanceGroup(membership: Membership, watch: TopicWatch): Promise<void> {
    const { joined } = membership;
    if (membership.isLost) {
      membership.isLost = false;
      membership.joined = undefined;
      await this.#release(this.#owned(), 'onLost');
    } else if (joined) {
      membership.joined = undefined;
      this.#isJoining = false;
      this.#watchGroup(membership, joined.basis);
      // What this member gives up goes to its next owner in another round.
      if (joined.needsAnotherRound || without(this.#owned(), joined.partitions).length > 0) membership.needsJoin = true;
      await this.#adopt(joined);
    } else if (watch.counts !== this.#seen) {
      this.#seen = watch.counts;
      if (watch.topics.join() !== this.#joinedTopics.join()) membership.needsJoin = true;
    } else {
      const topics = new Set(watch.topics);
      await this.#release(
        this.#owned().filter(({ topic }) => !this.#isCooperative || !topics.has(topic)),
        'onRevoked',
      );
      if (membership.isLost) return;
      this.#joinedTopics = watch.topics;
      this.#groupWatch?.stop();
      this.#isJoining = true;
      membership.join(watch.topics, this.#owned());
    }
  }

  /** A follower that joins again unchanged starts no rebalance, so the leader watches every member's topics. */
  #watchGroup(membership: Membership, basis: AssignmentBasis | undefined): void {
    if (!basis) return;
    const watch: TopicWatch = new TopicWatch(this.#router, basis.topics, () => {
      if (!watch.counts || sameCounts(watch.counts, basis.counts)) return;
      membership.needsJoin = true;
      this.#onChange();
    });
    this.#groupWatch = watch;
  }

  async #adopt({ partitions, userData }: Pick<Joined, 'partitions' | 'userData'>): Promise<void> {
    await this.#release(without(this.#owned(), partitions), 'onRevoked');
    const added = without(partitions, this.#owned());
    this.#assignment.replace(partitions);
    await this.listener.onAssigned?.(added, userData);
  }

  async #release(partitions: readonly TopicPartition[], callback: 'onRevoked' | 'onLost'): Promise<void> {
    if (partitions.length === 0) return;
    try {
      await this.listener[callback]?.(partitions);
    } finally {
      this.#assignment.replace(without(this.#owned(), partitions));
    }
  }
}
