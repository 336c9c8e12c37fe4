import type { Timer } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { Heartbeat, LeaveGroup } from '../../protocol/messages/groups.ts';
import type { GroupMetadata, TopicPartition } from '../batch-api.ts';
import { Router } from '../cluster/router.ts';
import type { ConsumerSettings } from '../consumer/settings.ts';
import { check, hasCode, isOutage } from '../errors.ts';
import { type Candidate, type Joined, joinOnce } from './join.ts';

/** One rebalance tends to follow another, and only a heartbeat tells of it, so the first ones come quickly. */
const FIRST_HEARTBEAT_MS = 20;
const HEARTBEAT_GROWTH = 1.5;

/**
 * A consumer's standing in its group. It joins and sends heartbeats in the background, and only notes what it
 * learns: the consumer acts on that inside a poll.
 */
export class Membership {
  /** It keeps the old generation when partitions are lost, so that commits for them are refused. */
  metadata: GroupMetadata;
  needsJoin: boolean = true;
  /** The group has gone on without this member. */
  isLost: boolean = false;
  /** A finished join that the consumer has not taken up yet. */
  joined: Joined | undefined;
  joining: Promise<void> | undefined;
  fatal: unknown;
  readonly #settings: ConsumerSettings;
  readonly #shared: Router;
  /** A join can hold its connection for minutes. */
  readonly #router: Router;
  readonly #onChange: () => void;
  #candidate: Pick<Candidate, 'memberId' | 'heardInGeneration'> = { memberId: '', heardInGeneration: -1 };
  #heartbeat: Timer | undefined;

  constructor(router: Router, settings: ConsumerSettings, groupId: string, onChange: () => void) {
    this.#shared = router;
    this.#router = new Router(router.cluster);
    this.#settings = settings;
    this.#onChange = onChange;
    this.metadata = { groupId, generationId: -1, memberId: '', groupInstanceId: settings.groupInstanceId };
  }

  join(topics: readonly string[], owned: readonly TopicPartition[]): void {
    const { groupId, generationId } = this.metadata;
    const { memberId, heardInGeneration } = this.#candidate;
    const candidate = { groupId, generationId, topics, owned, memberId, heardInGeneration, wasPassedOver: false };
    this.#candidate = candidate;
    this.needsJoin = false;
    this.#heartbeat?.cancel();
    this.joining = this.#join(candidate).finally(() => {
      this.joining = undefined;
      this.#onChange();
    });
  }

  /** Takes note of what the coordinator said to any request of this generation. */
  noteRefusal(error: unknown, metadata: GroupMetadata): void {
    if (metadata !== this.metadata || this.joining !== undefined) return;
    // Refused heartbeats keep no session alive, so the partitions would be read by their next owner too.
    if (hasCode(error, ErrorCode.FencedInstanceId, ErrorCode.GroupAuthorizationFailed)) this.fatal = error;
    else if (!this.#noteStale(error)) return;
    this.#onChange();
  }

  /** Stops joining and heartbeats. The group hears of it only through `leave`. */
  stop(): void {
    this.#heartbeat?.cancel();
    this.#router.close();
  }

  async leave(): Promise<void> {
    const { memberId } = this.#candidate;
    const { groupId, groupInstanceId } = this.metadata;
    if (memberId === '') return;
    await this.#shared.askCoordinator('group', groupId, (connection) =>
      connection.send(LeaveGroup, { groupId, memberId, members: [{ memberId, groupInstanceId }] }),
    );
  }

  #noteStale(error: unknown): boolean {
    if (hasCode(error, ErrorCode.UnknownMemberId)) this.#candidate.memberId = '';
    if (hasCode(error, ErrorCode.UnknownMemberId, ErrorCode.IllegalGeneration)) this.isLost = true;
    else if (!hasCode(error, ErrorCode.RebalanceInProgress)) return false;
    this.needsJoin = true;
    return true;
  }

  async #join(candidate: Candidate): Promise<void> {
    try {
      const joined = await this.#router.toCoordinator('group', candidate.groupId, (connection) =>
        joinOnce(connection, this.#shared, this.#settings, candidate),
      );
      if (!candidate.wasPassedOver) {
        this.joined = joined;
        this.metadata = joined.metadata;
        this.#beatLater(this.metadata, FIRST_HEARTBEAT_MS);
      }
    } catch (error) {
      if (isOutage(error)) this.needsJoin = true;
      else if (!this.#noteStale(error)) this.fatal = error;
    }
    // A static member keeps its place through a rebalance that it misses, but not its partitions.
    if (candidate.wasPassedOver) this.isLost = this.needsJoin = true;
  }

  #beatLater(metadata: GroupMetadata, wantedMs: number): void {
    if (this.#router.closed || this.metadata !== metadata) return;
    const afterMs = Math.min(wantedMs, this.#settings.heartbeatIntervalMs);
    const beat = (): void => void this.#beat(metadata, afterMs);
    this.#heartbeat = this.#router.cluster.settings.clock.setTimer(afterMs, beat, { background: true });
  }

  /** Goes on through a rebalance, since the consumer may still be busy with records. */
  async #beat(metadata: GroupMetadata, waitedMs: number): Promise<void> {
    try {
      await this.#router.askCoordinator('group', metadata.groupId, async (connection) =>
        check(await connection.send(Heartbeat, metadata), `A heartbeat to the group ${metadata.groupId}`),
      );
    } catch (error) {
      this.noteRefusal(error, metadata);
      if (this.isLost || this.fatal) return;
    }
    if (this.joining === undefined) this.#beatLater(metadata, waitedMs * HEARTBEAT_GROWTH);
  }
}
