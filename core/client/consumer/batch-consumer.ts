import { UsageError } from '../../common/errors.ts';
import { Serial } from '../../common/serial.ts';
import type { ListedOffset, OffsetQuery } from '../admin-api.ts';
import type {
  BatchConsumer,
  BatchConsumerOptions,
  GroupMetadata,
  PartitionOffset,
  RebalanceListener,
  RecordCursor,
  TopicPartition,
} from '../batch-api.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { closedError, Router } from '../cluster/router.ts';
import { commitOffsets, fetchCommitted, listOffsets, outsiderOf } from '../offsets.ts';
import { invalidOption, wholeNumber } from '../options.ts';
import { barePartition } from '../partitions.ts';
import { Signal, within } from '../signal.ts';
import { Assignment } from './assignment.ts';
import { Fetcher } from './fetcher.ts';
import { findPositions } from './positions.ts';
import { type ConsumerSettings, consumerSettings } from './settings.ts';
import { Subscription } from './subscription.ts';

const CLOSE_TIMEOUT_MS = 10_000;

type CloseOptions = Parameters<BatchConsumer['close']>[0];

export class FetchingConsumer implements BatchConsumer {
  readonly settings: ConsumerSettings;
  readonly #router: Router;
  readonly #assignment: Assignment = new Assignment();
  readonly #fetcher: Fetcher;
  readonly #changed: Signal = new Signal();
  readonly #commits: Serial = new Serial();
  readonly #onClosed: () => void;
  #subscription: Subscription | undefined;
  #isWoken: boolean = false;
  #isFindingPositions: boolean = false;
  #closing: Promise<void> | undefined;

  constructor(cluster: Cluster, options: BatchConsumerOptions, onClosed: () => void) {
    this.settings = consumerSettings(options);
    this.#router = new Router(cluster);
    this.#onClosed = onClosed;
    this.#fetcher = new Fetcher({
      settings: this.settings,
      assignment: this.#assignment,
      router: this.#router,
      onChange: (isNews): void => (isNews ? this.wake() : this.#changed.notify()),
    });
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  /** Whether records from earlier polls must wait until `poll` has been called again. */
  get isRebalancing(): boolean {
    return this.#subscription?.isRebalancing ?? false;
  }

  get isJoining(): boolean {
    return this.#subscription?.isJoining ?? false;
  }

  rebalance(): void {
    const membership = this.#subscription?.membership;
    if (!membership) throw invalidOption('Only a consumer that has subscribed with a groupId can rebalance.');
    membership.needsJoin = true;
    this.#changed.notify();
  }

  assign(partitions: readonly TopicPartition[]): void {
    if (this.#subscription) throw invalidOption('A consumer that has subscribed cannot be assigned partitions.');
    for (const { partition } of partitions) wholeNumber('A partition', partition, 0);
    this.#assignment.replace(partitions);
    this.#changed.notify();
  }

  subscribe(topics: readonly string[] | RegExp, listener: RebalanceListener = {}): void {
    if (this.closed) throw closedError();
    if (!Array.isArray(topics) && !(topics instanceof RegExp))
      throw invalidOption('topics must be a list or a RegExp.');
    if (!this.#subscription) this.#assignment.replace([]);
    this.#subscription ??= new Subscription(this.#router, this.settings, this.#assignment, () =>
      this.#changed.notify(),
    );
    this.#subscription.follow(topics, listener);
  }

  assignment(): TopicPartition[] {
    return this.#assignment.all().map(barePartition);
  }

  seek(position: PartitionOffset): void {
    this.#assignment.require(position).moveTo(wholeNumber('An offset', position.offset, 0, Number.MAX_SAFE_INTEGER));
    this.#changed.notify();
  }

  /** Moves back within what was fetched, so the offset still counts in the topic that it came from. */
  refetch(position: PartitionOffset): void {
    const state = this.#assignment.require(position);
    const { topicId } = state;
    this.seek(position);
    state.topicId = topicId;
  }

  pause(partitions: readonly TopicPartition[]): void {
    for (const partition of partitions) this.#assignment.require(partition).paused = true;
  }

  resume(partitions: readonly TopicPartition[]): void {
    for (const partition of partitions) this.#assignment.require(partition).paused = false;
    this.#changed.notify();
  }

  async poll(timeoutMs: number): Promise<RecordCursor[]> {
    if (this.closed) throw closedError();
    const { clock } = this.#router.cluster.settings;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    for (let hasWaited = false; !this.closed; hasWaited = true) {
      if (this.#subscription?.isDue) await this.#subscription.advance();
      const cursors = this.isRebalancing || this.closed ? [] : this.#take();
      const afterMs = Math.min(deadlineMs - clock.monotonicMs(), 2 ** 30);
      // Even with no time to wait, the event loop gets a turn, or a loop of polls would starve its own fetches.
      if (cursors.length > 0 || this.#isWoken || (afterMs <= 0 && hasWaited)) {
        this.#isWoken = false;
        return cursors;
      }
      if (!this.#subscription?.isDue) await this.#changed.next({ clock, afterMs: Math.ceil(afterMs) });
    }
    return [];
  }

  wake(): void {
    this.#isWoken = true;
    this.#changed.notify();
  }

  position(partition: TopicPartition): number | undefined {
    return this.#assignment.find(partition)?.position;
  }

  endOffset(partition: TopicPartition): number | undefined {
    return this.#assignment.find(partition)?.endOffset;
  }

  listOffsets(partitions: readonly TopicPartition[], at: OffsetQuery): Promise<ListedOffset[]> {
    return listOffsets(this.#router, partitions, at, this.settings.isolationLevel);
  }

  async committed(partitions: readonly TopicPartition[]): Promise<PartitionOffset[]> {
    return fetchCommitted(this.#router, this.groupMetadata().groupId, partitions);
  }

  /** Commits run in the order of the calls, so that a retry cannot undo a later one. */
  commit(offsets: readonly PartitionOffset[]): Promise<void> {
    const membership = this.#subscription?.membership;
    const { generationId } = membership?.metadata ?? {};
    return this.#commits.run(async () => {
      await membership?.joining;
      const metadata = this.groupMetadata();
      // A later generation vouches only for the partitions that this member has kept.
      const isKept = offsets.every((each) => this.#assignment.find(each));
      const sender = isKept || generationId === undefined ? metadata : { ...metadata, generationId };
      try {
        await commitOffsets(this.#router, sender, offsets);
      } catch (error) {
        membership?.noteRefusal(error, sender);
        throw error;
      }
    });
  }

  commitsEnded(): Promise<void> {
    return this.#commits.idle();
  }

  groupMetadata(): GroupMetadata {
    const { groupId } = this.settings;
    if (groupId === undefined)
      throw new UsageError('NO_GROUP', { message: 'Only a consumer with a groupId commits offsets.' });
    return this.#subscription?.membership?.metadata ?? outsiderOf(groupId);
  }

  /** `last` is the caller's own final work, which shares the timeout. */
  close(options: CloseOptions = {}, last?: () => Promise<void>): Promise<void> {
    this.#closing ??= this.#close(options, last);
    return this.#closing;
  }

  async #close(
    { leaveGroup, timeoutMs = CLOSE_TIMEOUT_MS }: NonNullable<CloseOptions>,
    last?: () => Promise<void>,
  ): Promise<void> {
    const { clock, logger } = this.#router.cluster.settings;
    const farewell = async (): Promise<void> => {
      try {
        await this.#subscription?.end();
        await last?.();
      } finally {
        // If the group does not hear of it, the session ends by itself.
        if (leaveGroup ?? this.settings.groupInstanceId === null)
          await this.#subscription?.membership?.leave().catch((): void => {});
      }
    };
    this.#fetcher.close();
    this.#changed.notify();
    try {
      if (!(await within(clock, timeoutMs, farewell())))
        logger.warn(`A consumer was cut off after closing for ${timeoutMs} ms.`);
    } finally {
      this.#router.close();
      this.#onClosed();
    }
  }

  /** Hands out what has been fetched, and sets going what the next poll needs. */
  #take(): RecordCursor[] {
    const states = this.#assignment.all();
    const cursors: RecordCursor[] = [];
    const failed = states.find((state) => state.error && !state.paused);
    for (const state of states) {
      if (!state.ready || state.paused) continue;
      cursors.push(state.ready);
      state.position = state.ready.nextOffset;
      state.recordEpoch = state.ready.leaderEpoch;
      state.ready = undefined;
    }
    if (failed && cursors.length === 0) throw failed.error;
    const unplaced = states.filter((state) => state.position === undefined && !state.error);
    if (unplaced.length > 0 && !this.#isFindingPositions) {
      this.#isFindingPositions = true;
      void findPositions(this.#router, this.settings, unplaced).then(() => {
        this.#isFindingPositions = false;
        this.#changed.notify();
      });
    }
    if (!failed) this.#fetcher.schedule();
    return cursors;
  }
}
