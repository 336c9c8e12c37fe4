import { UsageError } from '../../common/errors.ts';
import type { TopicPartition } from '../batch-api.ts';
import { partitionName } from '../partitions.ts';
import type { FetchedRecords } from './fetched-records.ts';

export class PartitionState implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  /** The offset after all that was handed out. */
  position: number | undefined;
  /** How an unknown position is found: from the group's commit, or by the reset rule alone. */
  startsAt: 'committed' | 'reset' = 'committed';
  endOffset: number | undefined;
  paused: boolean = false;
  /** Fetched from `position`, and not handed out yet. */
  ready: FetchedRecords | undefined;
  /** Thrown by every poll until the partition is moved or paused. */
  error: unknown;
  /** Rises with each move, so that an answer asked for before it is dropped. */
  version: number = 0;
  /** That of the topic in which the position counts. */
  topicId: string | undefined;
  /** When a fetch was last answered, by the monotonic clock. */
  answeredAtMs: number = 0;
  /** The leader epoch of the last batch before `position`; -1 until one has been read. */
  recordEpoch: number = -1;
  /** The leader epoch in which `position` is known to follow that batch. */
  checkedEpoch: number = -1;
  /** The position that the log last refused. It is tried once more before a reset may move the partition back. */
  refused: { readonly offset: number; readonly topicId: string | undefined; readonly isRetried: boolean } | undefined;

  constructor({ topic, partition }: TopicPartition) {
    this.topic = topic;
    this.partition = partition;
  }

  moveTo(position: number | undefined): void {
    this.position = position;
    this.ready = undefined;
    this.error = undefined;
    this.topicId = undefined;
    this.recordEpoch = -1;
    this.refused = undefined;
    this.version++;
  }

  /** A log's start can fall back, as when a leader fails before a deletion is durable. A reader must not follow it. */
  resetTo(offset: number): void {
    const { refused } = this;
    this.moveTo(offset);
    if (!refused || refused.isRetried || offset >= refused.offset) return;
    this.position = refused.offset;
    this.topicId = refused.topicId;
    this.refused = { ...refused, isRetried: true };
  }
}

/** The partitions that a consumer reads now. */
export class Assignment {
  #states: Map<string, PartitionState> = new Map();

  all(): PartitionState[] {
    return [...this.#states.values()];
  }

  find(partition: TopicPartition): PartitionState | undefined {
    return this.#states.get(partitionName(partition));
  }

  require(partition: TopicPartition): PartitionState {
    const state = this.find(partition);
    if (state) return state;
    throw new UsageError('NOT_ASSIGNED', {
      message: `${partitionName(partition)} is not assigned to this consumer.`,
      hint: 'A subscription gives partitions only while polling: use onAssigned.',
    });
  }

  /** Partitions that stay keep their state. */
  replace(partitions: readonly TopicPartition[]): void {
    const next = new Map(partitions.map((each) => [partitionName(each), this.find(each) ?? new PartitionState(each)]));
    for (const [name, state] of this.#states) if (!next.has(name)) state.moveTo(undefined);
    this.#states = next;
  }
}
