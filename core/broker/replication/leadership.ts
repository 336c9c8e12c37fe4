import type { Clock } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import type { KafkaError } from '../../protocol/kafka-error.ts';
import type { AppendOptions, AppendResult, Marker, PartitionLog } from '../../storage/api.ts';
import { canCommit, type PartitionState } from '../metadata/partition-state.ts';
import { routineError } from '../refusal.ts';
import type { FollowerFetch, FollowerProgress } from './follower-progress.ts';
import { type InSyncHost, InSyncSet } from './in-sync-set.ts';

/** Longer than it takes to drop a dead follower, so that its death alone fails nothing. */
export const COMMIT_TIMEOUT_MS = 15_000;

export interface DecidedMarker extends Marker {
  /** Where the decision ends in the coordinator's log, or -1 if no coordinator of this cluster sent it. */
  readonly decisionOffset: number;
}

export interface WrittenMarker extends DecidedMarker {
  readonly endOffset: number;
}

interface Waiter {
  isMet(): boolean;
  settle(error?: Error): void;
}

export function notLeader(topic: string, index: number): KafkaError {
  return routineError(ErrorCode.NotLeaderOrFollower, `This broker does not lead ${topic}-${index}.`);
}

/** One partition under this broker's lead, for one epoch. Once that ends, it refuses everything. */
export class Leadership {
  readonly log: PartitionLog;
  readonly epoch: number;
  /** A single broker has no followers to wait for. */
  readonly inSync: InSyncSet | undefined;
  /** What producers have appended here since the broker started. */
  readonly intake: { recordsIn: number; bytesIn: number };
  readonly #clock: Clock;
  readonly #epochStartOffset: number;
  readonly #waiters: Set<Waiter> = new Set();
  readonly #listeners: Set<() => void> = new Set();
  readonly #lastMarkers: Map<number, WrittenMarker> = new Map();
  readonly #awaitedFetches: Map<FollowerProgress, number> = new Map();
  #hasEnded: boolean = false;

  constructor(log: PartitionLog, state: PartitionState, minInSync: number, parts: LeadershipParts) {
    const { host } = parts;
    if (host) log.beginLeaderEpoch(state.leaderEpoch);
    this.log = log;
    this.epoch = state.leaderEpoch;
    this.intake = parts.intake;
    this.#clock = parts.clock;
    this.#epochStartOffset = log.logEndOffset;
    this.inSync = host && new InSyncSet(host, log, state, minInSync);
    log.holdRemovals(() => !this.#hasEnded && (this.inSync?.isCatchingUp ?? false));
    if (host) this.#advanceWhenSynced();
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Whether enough replicas are in sync for the high watermark to move. */
  get canCommit(): boolean {
    return !this.inSync || canCommit(this.inSync.state, this.inSync.minInSync);
  }

  /** Whether the high watermark may be below one that an earlier leader told. */
  get isWarmingUp(): boolean {
    return this.inSync !== undefined && this.log.highWatermark < this.#epochStartOffset;
  }

  /** Throws unless this broker still leads, in the epoch that the sender knows. One that knows none sends -1. */
  check(knownEpoch: number = -1): void {
    if (this.#hasEnded) throw notLeader(this.log.topic, this.log.index);
    if (this.log.failure) throw this.log.failure;
    if (knownEpoch < 0 || knownEpoch === this.epoch) return;
    const errorCode = knownEpoch < this.epoch ? ErrorCode.FencedLeaderEpoch : ErrorCode.UnknownLeaderEpoch;
    throw routineError(errorCode, `The leader epoch is ${this.epoch}, not ${knownEpoch}.`);
  }

  update(state: PartitionState, minInSync: number): void {
    this.inSync?.update(state, minInSync);
    this.#advance();
  }

  append(batch: Buffer, options: AppendOptions): AppendResult {
    this.check();
    return this.#appended(this.log.append(batch, options));
  }

  /** A copy of a marker that is already there appends nothing, since it could end the producer's next transaction. */
  appendMarker(marker: DecidedMarker): { readonly endOffset: number; readonly duplicate: boolean } {
    this.check();
    const last = this.#lastMarkers.get(marker.producerId);
    const isCopy = last?.coordinatorEpoch === marker.coordinatorEpoch && marker.decisionOffset <= last.decisionOffset;
    if (isCopy && marker.decisionOffset >= 0) return { endOffset: last.endOffset, duplicate: true };
    const endOffset = this.#appended(this.log.appendMarker(marker)).lastOffset + 1;
    if (this.inSync) this.#lastMarkers.set(marker.producerId, { ...marker, endOffset });
    return { endOffset, duplicate: false };
  }

  /** Another object after each marker of the producer. Only a cluster keeps them. */
  lastMarkerOf(producerId: number): WrittenMarker | undefined {
    return this.#lastMarkers.get(producerId);
  }

  forgetExpiredProducers(): void {
    if (this.#lastMarkers.size === 0) return;
    const live = new Set(this.log.producers().map(({ producerId }) => producerId));
    for (const producerId of this.#lastMarkers.keys()) if (!live.has(producerId)) this.#lastMarkers.delete(producerId);
  }

  /** Resolves once every offset below `endOffset` is on the disks of the whole in-sync set. */
  whenCommitted(endOffset: number, timeoutMs: number = COMMIT_TIMEOUT_MS): Promise<void> {
    if (!this.inSync) return this.log.whenSynced(endOffset);
    return this.#when(() => this.log.highWatermark >= endOffset, timeoutMs);
  }

  whenFollowersStartAt(offset: number, timeoutMs: number): Promise<void> {
    this.#notify();
    return this.#when(() => this.inSync?.awaited.every((each) => each.logStartOffset >= offset) ?? true, timeoutMs);
  }

  /**
   * Resolves if this broker still led at some moment after the call, with no need of etcd. A successor comes from the
   * in-sync set and stops fetching first, and a follower's second fetch from now was sent after now.
   */
  confirm(): Promise<void> {
    const targets = (this.inSync?.awaited ?? []).map((each) => [each, each.fetchCount + 2] as const);
    for (const [follower, count] of targets) this.#awaitedFetches.set(follower, count);
    this.#notify();
    const isConfirmed = (): boolean =>
      this.canCommit &&
      targets.every(([each, count]) => each.fetchCount >= count || !this.inSync?.awaited.includes(each));
    return this.#when(isConfirmed, COMMIT_TIMEOUT_MS);
  }

  /** Whether the follower's fetch should be answered even with no records. */
  hasNewsFor(nodeId: number): boolean {
    const follower = this.inSync?.progressOf(nodeId);
    if (!follower || follower.fetchCount < (this.#awaitedFetches.get(follower) ?? 0)) return true;
    return follower.logStartOffset < Math.min(this.log.logStartOffset, follower.offset);
  }

  noteFetch(nodeId: number, fetch: FollowerFetch): void {
    this.inSync?.noteFetch(nodeId, fetch);
    this.#advance();
  }

  /** Calls back when there may be something to tell a follower, and at the end. Returns the way to stop. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  end(): void {
    this.#hasEnded = true;
    this.#advance();
    this.#notify();
  }

  #appended(result: AppendResult): AppendResult {
    if (!this.inSync) return result;
    this.#advanceWhenSynced();
    this.#notify();
    return result;
  }

  #advanceWhenSynced(): void {
    const advance = (): void => this.#advance();
    this.log.whenSynced(this.log.logEndOffset).then(advance, advance);
  }

  #notify(): void {
    for (const listener of [...this.#listeners]) listener();
  }

  #when(isMet: () => boolean, timeoutMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        timer.cancel();
        this.#waiters.delete(waiter);
        if (error) reject(error);
        else resolve();
      };
      const waiter = { isMet, settle };
      const timer = this.#clock.setTimer(Math.max(timeoutMs, 1), () => {
        settle(routineError(ErrorCode.RequestTimedOut, `The followers did not answer in ${timeoutMs} ms.`));
      });
      this.#waiters.add(waiter);
      this.#review(waiter);
    });
  }

  #review({ isMet, settle }: Waiter): void {
    if (this.#hasEnded) settle(notLeader(this.log.topic, this.log.index));
    else if (this.log.failure) settle(this.log.failure);
    else if (isMet()) settle();
    else if (!this.canCommit)
      settle(routineError(ErrorCode.NotEnoughReplicasAfterAppend, 'Too few replicas are in sync.'));
  }

  #advance(): void {
    const { log, inSync } = this;
    if (inSync && !this.#hasEnded && this.canCommit) {
      const offset = inSync.awaited.reduce((least, each) => Math.min(least, each.offset), log.syncedOffset);
      if (offset > log.highWatermark) log.limitHighWatermark(offset);
    }
    for (const waiter of this.#waiters) this.#review(waiter);
  }
}

export interface LeadershipParts {
  readonly clock: Clock;
  readonly intake: Leadership['intake'];
  /** Only in a cluster. */
  readonly host: InSyncHost | undefined;
}
