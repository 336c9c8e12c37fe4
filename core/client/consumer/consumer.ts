import { createRequire } from 'node:module';
import type { Observable } from 'rxjs';
import { describeError } from '../../common/errors.ts';
import type { Timer } from '../../platform/clock.ts';
import type { Consumer, ConsumerOptions, ConsumerRecord } from '../api.ts';
import type { Assignor, GroupMetadata, PartitionOffset, TopicPartition } from '../batch-api.ts';
import type { ClientSettings, Cluster } from '../cluster/cluster.ts';
import { closedError } from '../cluster/router.ts';
import { ASSIGNORS } from '../group/assignors.ts';
import { invalidOption, oneOf, refuseUnknownOptions, wholeNumber } from '../options.ts';
import { partitionName, without } from '../partitions.ts';
import { FetchingConsumer } from './batch-consumer.ts';
import { Progress } from './progress.ts';
import { RecordFeed } from './record-feed.ts';

const OPTION_NAMES: readonly (keyof ConsumerOptions)[] = [
  ...([
    'groupId',
    'topics',
    'partitions',
    'groupInstanceId',
    'assignors',
    'onAssigned',
    'onRevoked',
    'onLost',
  ] as const),
  ...(['sessionTimeoutMs', 'heartbeatIntervalMs', 'rebalanceTimeoutMs', 'autoCommit', 'autoCommitIntervalMs'] as const),
  ...(['autoOffsetReset', 'onOutOfRange', 'isolationLevel', 'maxPollRecords', 'maxPartitionFetchBytes'] as const),
  ...(['maxFetchBytes', 'keyDeserializer', 'valueDeserializer'] as const),
];

function assignorOf(choice: keyof typeof ASSIGNORS | Assignor): Assignor {
  if (typeof choice !== 'string') return choice;
  return ASSIGNORS[oneOf('An assignor', choice, ['range', 'round-robin', 'cooperative-sticky'])];
}

export class RecordConsumer<Key, Value> implements Consumer<Key, Value> {
  readonly #consumer: FetchingConsumer;
  readonly #options: ConsumerOptions<Key, Value>;
  readonly #settings: ClientSettings;
  readonly #progress: Progress = new Progress();
  readonly #feed: RecordFeed<Key, Value>;
  readonly #maxPollRecords: number;
  readonly #commitIntervalMs: number;
  #autoCommits: boolean;
  #commitTimer: Timer | undefined;
  #mustRewind: boolean = false;
  /** Partitions that were moved since the last abort, which its rewind leaves alone. */
  readonly #sought: Set<string> = new Set();
  /** Closing has given partitions up, and with them the knowledge of what was handed out. */
  #hasLetGo: boolean = false;
  #isPolling: boolean = false;

  constructor(cluster: Cluster, options: ConsumerOptions<Key, Value>, onClosed: () => void) {
    refuseUnknownOptions('consumer', options, OPTION_NAMES);
    if (options.topics && options.partitions) throw invalidOption('Give a consumer topics or partitions, not both.');
    this.#options = options;
    this.#settings = cluster.settings;
    this.#maxPollRecords = wholeNumber('maxPollRecords', options.maxPollRecords ?? 500, 1);
    this.#commitIntervalMs = wholeNumber('autoCommitIntervalMs', options.autoCommitIntervalMs ?? 5000, 1);
    this.#autoCommits = options.groupId !== undefined && (options.autoCommit ?? true);
    this.#consumer = new FetchingConsumer(
      cluster,
      { ...options, assignors: options.assignors?.map(assignorOf) },
      onClosed,
    );
    this.#feed = new RecordFeed(this.#consumer, this.#progress, options);
    if (options.topics) this.subscribe(options.topics);
    if (options.partitions) this.assign(options.partitions);
    this.#commitLater();
  }

  get closed(): boolean {
    return this.#consumer.closed;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<ConsumerRecord<Key, Value>> {
    try {
      while (!this.#consumer.closed) {
        const [record] = this.#takeNow(1) ?? (await this.#poll(Number.POSITIVE_INFINITY, 1));
        if (record) yield record;
      }
    } finally {
      await this.close();
    }
  }

  async *batches(): AsyncIterable<ConsumerRecord<Key, Value>[]> {
    try {
      while (!this.#consumer.closed) {
        const records = await this.poll(Number.POSITIVE_INFINITY);
        if (records.length > 0) yield records;
      }
    } finally {
      await this.close();
    }
  }

  observe(): Observable<ConsumerRecord<Key, Value>> {
    const rxjs: typeof import('rxjs') = createRequire(import.meta.url)('rxjs');
    return new rxjs.Observable((subscriber) => {
      const deliver = async (): Promise<void> => {
        for await (const record of this) {
          subscriber.next(record);
          // An operator that throws looks the same from here as one that has had enough, so the record is not finished.
          if (subscriber.closed) break;
        }
      };
      deliver().then(
        () => subscriber.complete(),
        (error: unknown) => subscriber.error(error),
      );
      return () => void this.close().catch((error: unknown) => this.#warn(error));
    });
  }

  poll(timeoutMs: number): Promise<ConsumerRecord<Key, Value>[]> {
    return this.#poll(timeoutMs, this.#maxPollRecords);
  }

  subscribe(topics: readonly string[] | RegExp): void {
    const options = this.#options;
    this.#consumer.subscribe(topics, {
      onAssigned: (partitions, userData) => options.onAssigned?.(partitions, userData),
      onRevoked: async (partitions) => {
        await this.#autoCommit();
        await this.#release(partitions, options.onRevoked);
      },
      onLost: (partitions) => this.#release(partitions, options.onLost),
    });
    this.#forget(without(this.#progress.all(), this.assignment()));
  }

  assign(partitions: readonly TopicPartition[]): void {
    this.#consumer.assign(partitions);
    this.#forget(without(this.#progress.all(), partitions));
  }

  assignment(): TopicPartition[] {
    return this.#consumer.assignment();
  }

  seek(position: PartitionOffset): void {
    this.#consumer.seek(position);
    this.#feed.drop(position);
    this.#progress.restart(position);
    if (this.#mustRewind) this.#sought.add(partitionName(position));
  }

  async seekTo(
    at: 'earliest' | 'latest' | number,
    partitions: readonly TopicPartition[] = this.assignment(),
  ): Promise<void> {
    // The ends are read first, so that a record which arrives in between is not passed over.
    const ends = typeof at === 'number' ? await this.#consumer.listOffsets(partitions, 'latest') : [];
    const found = await this.#consumer.listOffsets(partitions, at);
    for (const [index, position] of found.entries())
      this.seek(position.offset < 0 ? (ends[index] ?? position) : position);
  }

  pause(partitions: readonly TopicPartition[] = this.assignment()): void {
    this.#consumer.pause(partitions);
    for (const partition of partitions) this.#feed.giveBack(partition);
  }

  resume(partitions: readonly TopicPartition[] = this.assignment()): void {
    this.#consumer.resume(partitions);
  }

  position(partition: TopicPartition): number | undefined {
    return this.#progress.find(partition)?.handedOut ?? this.#consumer.position(partition);
  }

  lag(partition: TopicPartition): number | undefined {
    const [position, endOffset] = [this.position(partition), this.#consumer.endOffset(partition)];
    return position === undefined || endOffset === undefined ? undefined : Math.max(0, endOffset - position);
  }

  async commit(offsets: readonly PartitionOffset[] = this.#progress.handedOut()): Promise<void> {
    if (this.#hasLetGo) throw closedError();
    const marks = offsets.map((each) => this.#progress.find(each));
    await this.#consumer.commit(offsets);
    for (const [index, mark] of marks.entries()) if (mark) mark.committed = offsets[index]?.offset;
  }

  committed(partitions: readonly TopicPartition[] = this.assignment()): Promise<PartitionOffset[]> {
    return this.#consumer.committed(partitions);
  }

  groupMetadata(): GroupMetadata {
    return this.#consumer.groupMetadata();
  }

  close(options?: { readonly leaveGroup?: boolean; readonly timeoutMs?: number }): Promise<void> {
    this.#commitTimer?.cancel();
    return this.#consumer.close(options, () => this.#autoCommit());
  }

  /** For a transaction, which takes over committing from auto-commit. Gives all that was handed out. */
  yieldCommits(): PartitionOffset[] {
    if (this.#hasLetGo) throw closedError();
    this.#autoCommits = false;
    return this.#progress.handedOut();
  }

  commitsEnded(): Promise<void> {
    return this.#consumer.commitsEnded();
  }

  /** After an abort: the next poll goes back to the committed offsets first. */
  rewind(): void {
    this.#mustRewind = true;
    this.#sought.clear();
    this.#consumer.wake();
  }

  #takeNow(limit: number): ConsumerRecord<Key, Value>[] | undefined {
    this.#progress.finish();
    if (this.#mustRewind || this.#consumer.isRebalancing) return undefined;
    const records = this.#feed.take(limit);
    return records.length > 0 ? records : undefined;
  }

  async #poll(timeoutMs: number, limit: number): Promise<ConsumerRecord<Key, Value>[]> {
    if (this.#consumer.closed) throw closedError();
    if (Number.isNaN(Number(timeoutMs))) throw invalidOption('poll needs a timeout in milliseconds.');
    if (this.#isPolling)
      throw invalidOption('This consumer is already being polled.', 'Read it in one place at a time.');
    const { clock } = this.#settings;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    this.#isPolling = true;
    try {
      for (let hasPolled = false; !this.#consumer.closed; hasPolled = true) {
        const records = this.#takeNow(limit);
        const remainingMs = deadlineMs - clock.monotonicMs();
        if (records || (hasPolled && remainingMs <= 0)) return records ?? [];
        const preparation = this.#feed.takePreparation();
        if (preparation !== undefined) await preparation;
        if (this.#mustRewind) await this.#rewind();
        else this.#feed.add(await this.#consumer.poll(this.#feed.isEmpty ? remainingMs : Math.min(remainingMs, 100)));
      }
      return [];
    } finally {
      this.#isPolling = false;
    }
  }

  async #rewind(): Promise<void> {
    const marks = this.#progress.all();
    const committed = new Map((await this.committed(marks)).map((each) => [partitionName(each), each.offset]));
    for (const mark of marks) {
      const name = partitionName(mark);
      if (!this.#sought.has(name)) this.seek({ ...mark, offset: committed.get(name) ?? mark.start });
    }
    this.#mustRewind = false;
  }

  async #release(partitions: readonly TopicPartition[], listener: ConsumerOptions['onRevoked']): Promise<void> {
    try {
      await listener?.(partitions);
    } finally {
      this.#forget(partitions);
      this.#hasLetGo = this.closed && this.#progress.all().length === 0;
    }
  }

  #forget(partitions: readonly TopicPartition[]): void {
    for (const partition of partitions) {
      this.#feed.drop(partition);
      this.#progress.forget(partition);
    }
  }

  #commitLater(): void {
    if (!this.#autoCommits || this.#consumer.closed) return;
    const commit = (): void => void this.#autoCommit().then(() => this.#commitLater());
    this.#commitTimer = this.#settings.clock.setTimer(this.#commitIntervalMs, commit, { background: true });
  }

  /** A failure means that records are read again, which auto-commit allows. */
  async #autoCommit(): Promise<void> {
    const offsets = this.#autoCommits ? this.#progress.uncommitted() : [];
    if (offsets.length > 0) await this.commit(offsets).catch((error: unknown) => this.#warn(error));
  }

  #warn(error: unknown): void {
    this.#settings.logger.warn(describeError(error));
  }
}
