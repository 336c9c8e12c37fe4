import type { TopicPartition } from '../../client/batch-api.ts';
import { describeError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock, Timer } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { IN_PROCESS_HOST } from '../../protocol/in-process-transport.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { NO_UUID } from '../../protocol/wire/fields.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { type CoordinatorLog, notCoordinator, type ProducerIdentity } from '../coordinator-log.ts';
import { Group, type GroupHost } from './group.ts';
import type { MemberIdentity } from './member.ts';
import { GroupOffsets, type OffsetCommit } from './offsets.ts';
import { decodeGroupRecord, groupRecord, groupTombstone, offsetRecord, type StoredGroup } from './records.ts';

/** Every record repeats the group's name, so a small request could otherwise ask for a huge batch. */
const MAX_COMMIT_BYTES: number = 16 * 2 ** 20;
const TOMBSTONES_PER_BATCH = 256;
/** An empty group with no offsets can still be described for this long. */
const UNUSED_GROUP_MS = 600_000;

export interface GroupParts {
  readonly log: CoordinatorLog;
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Whether members in a broker's own process ended with the last coordinator. */
  readonly isAlone: boolean;
  topicIdOf(topic: string): string | undefined;
}

export interface Committer extends MemberIdentity {
  readonly groupId: string;
  readonly generationId: number;
}

interface Entry {
  readonly group: Group;
  /** When it was last stored. An empty group's offsets age from then. */
  storedAtMs: number | undefined;
  timer?: Timer;
}

/** Stores one partition's groups and their offsets, and keeps their timers. A reply must wait for `durable`. */
export class GroupCoordinator {
  readonly offsets: GroupOffsets = new GroupOffsets();
  readonly #parts: GroupParts;
  readonly #host: GroupHost;
  readonly #entries: Map<string, Entry> = new Map();
  #isClosed: boolean = false;

  constructor(parts: GroupParts) {
    this.#parts = parts;
    this.#host = {
      initialDelayMs: parts.config.number('group.initial.rebalance.delay.ms'),
      maxSize: parts.config.number('group.max.size'),
      save: (group): boolean => this.#save(group),
    };
  }

  async recover(): Promise<void> {
    const stored = new Map<string, StoredGroup | undefined>();
    await this.#parts.log.replay({
      record: (raw, logOffset, producerId): void => {
        const record = decodeGroupRecord(raw);
        if (record.kind === 'group') stored.set(record.groupId, record.group);
        else if (record.commit) this.offsets.commit(record.groupId, record.commit, logOffset, producerId);
        else this.offsets.remove(record.groupId, record.partition);
      },
      marker: (producerId, commit): void => this.offsets.settle(producerId, commit),
    });
    if (this.#isClosed) return;
    for (const [groupId, group] of stored) if (group) this.#restore(groupId, group);
    for (const groupId of this.offsets.groupIds()) this.#entry(groupId);
    // Tombstones that cannot be written now are left to the next coordinator.
    if (!this.#parts.isAlone) this.forgetDeletedTopics().catch((): void => {});
  }

  /** Applies a marker that has just been appended. */
  settle(producerId: number, commit: boolean): void {
    if (this.#parts.log.isReplayed) this.offsets.settle(producerId, commit);
  }

  find(groupId: string): Group | undefined {
    return this.#entries.get(groupId)?.group;
  }

  all(): Group[] {
    return Array.from(this.#entries.values(), ({ group }) => group);
  }

  durable(): Promise<void> {
    return this.#parts.log.durable();
  }

  confirm(): Promise<void> {
    return this.#parts.log.confirm();
  }

  /** Gives a group one event, making the group if need be, and sets its timer afterwards. */
  apply<Result>(groupId: string, event: (group: Group, nowMs: number) => Result): Result {
    const { clock } = this.#parts;
    if (this.#isClosed) throw notCoordinator();
    const entry = this.#entry(groupId);
    const nowMs = clock.monotonicMs();
    try {
      return event(entry.group, nowMs);
    } finally {
      entry.timer?.cancel();
      const delayMs = Math.max(Math.ceil(entry.group.nextDeadlineMs(nowMs) - nowMs), 1);
      if (Number.isFinite(delayMs)) {
        const advance = (): void => this.apply(groupId, (group, laterMs) => group.advance(laterMs));
        entry.timer = clock.setTimer(delayMs, advance);
      } else if (
        entry.storedAtMs === undefined &&
        entry.group.isIdle &&
        this.offsets.partitions(groupId).length === 0
      ) {
        this.#entries.delete(groupId);
      }
    }
  }

  /** Stores offsets if their sender may: as pending ones, when a transactional producer is given. */
  commit(committer: Committer, commits: readonly OffsetCommit[], producer?: ProducerIdentity): void {
    const { groupId, generationId, memberId, groupInstanceId } = committer;
    this.apply(groupId, (group, nowMs) => {
      const isOutsider = generationId < 0 && memberId === '';
      const isUnopposed = group.state === 'Empty' || (producer !== undefined && groupInstanceId === null);
      if (!isOutsider || !isUnopposed) group.requireCurrent(committer, nowMs);
      if (!producer && group.state === 'CompletingRebalance') {
        throw new KafkaError(ErrorCode.RebalanceInProgress, 'The group is waiting for its assignment.');
      }
      if (commits.length === 0) return;
      const sizeOf = ({ topic, metadata }: OffsetCommit): number => groupId.length + topic.length + metadata.length;
      if (commits.reduce((total, commit) => total + sizeOf(commit), 0) > MAX_COMMIT_BYTES) {
        throw new KafkaError(ErrorCode.InvalidCommitOffsetSize, `A commit may take up to ${MAX_COMMIT_BYTES} bytes.`);
      }
      const records = commits.map((commit) => offsetRecord(groupId, commit, commit));
      const firstOffset = this.#parts.log.append(records, this.#parts.clock.nowMs(), producer);
      for (const [index, commit] of commits.entries()) {
        this.offsets.commit(groupId, commit, firstOffset + index, producer?.producerId ?? -1);
      }
    });
  }

  removeOffsets(groupId: string, partitions: readonly TopicPartition[]): void {
    const held = partitions.filter((each) => this.offsets.get(groupId, each) || this.offsets.isPending(groupId, each));
    this.#bury(groupId, held);
  }

  delete(groupId: string): void {
    const entry = this.#entries.get(groupId);
    if (!entry) throw new KafkaError(ErrorCode.GroupIdNotFound, `The group ${groupId} does not exist.`);
    if (entry.group.state !== 'Empty')
      throw new KafkaError(ErrorCode.NonEmptyGroup, `The group ${groupId} has members.`);
    this.removeOffsets(groupId, this.offsets.partitions(groupId));
    this.#parts.log.append([groupTombstone(groupId)], this.#parts.clock.nowMs());
    entry.timer?.cancel();
    this.#entries.delete(groupId);
  }

  /** A topic made again under the same name must not inherit the offsets of the old one. */
  async forgetDeletedTopics(): Promise<void> {
    this.#removeOffsetsOfDeletedTopics();
    await this.durable();
  }

  /** Removes old offsets of topics that no member reads, and then groups with nothing left. */
  expire(): void {
    this.#removeOffsetsOfDeletedTopics();
    const oldestMs = this.#parts.clock.nowMs() - this.#parts.config.number('offsets.retention.minutes') * 60_000;
    for (const [groupId, { group, storedAtMs }] of this.#entries) {
      const emptiedAtMs = group.state === 'Empty' ? (storedAtMs ?? 0) : 0;
      const expired = this.offsets
        .committed(groupId)
        .filter((commit) => Math.max(commit.commitTimeMs, emptiedAtMs) <= oldestMs)
        .filter((commit) => !group.isSubscribed(commit.topic) && !this.offsets.isPending(groupId, commit));
      this.removeOffsets(groupId, expired);
      const isUnused = group.isIdle && this.offsets.partitions(groupId).length === 0;
      if (isUnused && emptiedAtMs <= this.#parts.clock.nowMs() - UNUSED_GROUP_MS) this.delete(groupId);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const { group, timer } of this.#entries.values()) {
      timer?.cancel();
      group.release();
    }
    this.#entries.clear();
  }

  /** They are all forgotten even if no tombstone can be written, since their topic ids give them away at any replay. */
  #removeOffsetsOfDeletedTopics(): void {
    const isCurrent = ({ topic, topicId }: OffsetCommit): boolean => {
      const currentId = this.#parts.topicIdOf(topic);
      return currentId !== undefined && (topicId === currentId || topicId === NO_UUID);
    };
    const gone = Array.from(this.offsets.groupIds(), (id) => [id, this.offsets.keepOnly(id, isCurrent)] as const);
    for (const [groupId, partitions] of gone) this.#bury(groupId, partitions);
  }

  #bury(groupId: string, partitions: readonly TopicPartition[]): void {
    for (let start = 0; start < partitions.length; start += TOMBSTONES_PER_BATCH) {
      const some = partitions.slice(start, start + TOMBSTONES_PER_BATCH);
      const records = some.map((partition) => offsetRecord(groupId, partition));
      this.#parts.log.append(records, this.#parts.clock.nowMs());
      for (const partition of some) this.offsets.remove(groupId, partition);
    }
  }

  #entry(groupId: string): Entry {
    const entry = this.#entries.get(groupId) ?? { group: new Group(groupId, this.#host), storedAtMs: undefined };
    this.#entries.set(groupId, entry);
    return entry;
  }

  #save(group: Group): boolean {
    const nowMs = this.#parts.clock.nowMs();
    this.#entry(group.id).storedAtMs = nowMs;
    try {
      this.#parts.log.append([groupRecord(group, nowMs)], nowMs);
      return true;
    } catch (error) {
      this.#parts.logger.warn(`The group ${group.id} cannot be stored: ${describeError(error)}`);
      return false;
    }
  }

  #restore(groupId: string, { members, stateTimeMs, ...header }: StoredGroup): void {
    this.#entry(groupId).storedAtMs = stateTimeMs;
    this.apply(groupId, (group, nowMs) => {
      Object.assign(group, header, { state: members.length > 0 ? 'Stable' : 'Empty' });
      // Members inside the broker's own process ended with it, so nobody need wait for their sessions.
      for (const { metadata, ...member } of members.filter(
        ({ clientHost }) => !this.#parts.isAlone || clientHost !== IN_PROCESS_HOST,
      )) {
        const protocols = [{ name: header.protocolName ?? '', metadata }];
        const deadlineMs = nowMs + member.sessionTimeoutMs;
        group.members.set(member.memberId, { ...member, protocols, deadlineMs, owesSync: false });
      }
      if (group.members.size < members.length) group.rebalance(nowMs);
    });
  }
}
