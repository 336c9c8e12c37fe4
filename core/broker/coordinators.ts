import { describeError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import type { Clock } from '../platform/clock.ts';
import { ErrorCode } from '../protocol/error-codes.ts';
import { CoordinatorLog, notCoordinator } from './coordinator-log.ts';
import { NO_LEADER } from './metadata/partition-state.ts';
import type { TopicView } from './metadata/topic-view.ts';
import { routineError } from './refusal.ts';
import type { Leadership } from './replication/leadership.ts';
import type { Replicas } from './replication/replicas.ts';

export interface Coordinator {
  /** Reads its partition. */
  recover(): Promise<void>;
  close(): Promise<void> | void;
}

export interface CoordinatorsParts {
  readonly topics: TopicView;
  readonly replicas: Replicas;
  readonly clock: Clock;
  readonly logger: Logger;
}

interface Slot<Kind> {
  readonly coordinator: Kind;
  readonly leadership: Leadership;
  readonly loading: Promise<void>;
  status: 'loading' | 'loaded' | 'failed';
}

/** One coordinator for each partition of an internal topic that this broker leads, for as long as it does. */
export class Coordinators<Kind extends Coordinator> {
  readonly #topic: string;
  readonly #parts: CoordinatorsParts;
  readonly #create: (log: CoordinatorLog) => Kind;
  readonly #slots: Map<number, Slot<Kind>> = new Map();

  constructor(topic: string, parts: CoordinatorsParts, create: (log: CoordinatorLog) => Kind) {
    this.#topic = topic;
    this.#parts = parts;
    this.#create = create;
    parts.replicas.listeners.push((name, index, leadership) => {
      if (name === topic) this.#follow(index, leadership);
    });
  }

  get isLoading(): boolean {
    return [...this.#slots.values()].some(({ status }) => status === 'loading');
  }

  /** By Java's hash of the id, as in Kafka. */
  partitionOf(id: string): number {
    let hash = 0;
    for (let index = 0; index < id.length; index++) hash = (Math.imul(hash, 31) + id.charCodeAt(index)) | 0;
    return (Math.abs(hash) & 0x7fffffff) % (this.#parts.topics.get(this.#topic)?.partitions.length ?? 1);
  }

  /** The broker that coordinates the id, or -1. */
  brokerOf(id: string): number {
    return this.#parts.topics.partition(this.#topic, this.partitionOf(id))?.leader ?? NO_LEADER;
  }

  /** Throws unless this broker coordinates the id, and is ready to. */
  of(id: string): Kind {
    const slot = this.#slots.get(this.partitionOf(id));
    if (!slot || slot.leadership.inSync?.isProbablyReplaced) throw notCoordinator();
    if (slot.status === 'loaded') return slot.coordinator;
    if (slot.status === 'failed') throw routineError(ErrorCode.CoordinatorNotAvailable, 'Its log cannot be read.');
    throw routineError(ErrorCode.CoordinatorLoadInProgress, 'The coordinator is still reading its log.');
  }

  /** It may still be loading. */
  at(partition: number): Kind | undefined {
    return this.#slots.get(partition)?.coordinator;
  }

  loaded(): Kind[] {
    return [...this.#slots.values()].flatMap(({ coordinator, status }) => (status === 'loaded' ? [coordinator] : []));
  }

  /** Rejects if a log cannot be read. */
  async whenLoaded(): Promise<void> {
    await Promise.all(Array.from(this.#slots.values(), ({ loading }) => loading));
  }

  async close(): Promise<void> {
    const slots = [...this.#slots.values()];
    this.#slots.clear();
    await Promise.all(slots.map(({ coordinator }) => coordinator.close()));
  }

  #follow(index: number, leadership: Leadership | undefined): void {
    void this.#slots.get(index)?.coordinator.close();
    this.#slots.delete(index);
    if (!leadership) return;
    const coordinator = this.#create(new CoordinatorLog(leadership, this.#parts.clock));
    const slot: Slot<Kind> = { coordinator, leadership, loading: coordinator.recover(), status: 'loading' };
    this.#slots.set(index, slot);
    slot.loading.then(
      () => {
        slot.status = 'loaded';
      },
      (error: unknown) => {
        slot.status = 'failed';
        if (leadership.hasEnded || !leadership.inSync) return;
        this.#parts.logger.error(`${this.#topic}-${index} cannot be loaded: ${describeError(error)}`);
      },
    );
  }
}
