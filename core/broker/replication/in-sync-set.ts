import type { Clock } from '../../platform/clock.ts';
import type { PartitionLog } from '../../storage/api.ts';
import type { Members } from '../cluster/members.ts';
import { type PartitionState, quorumOf, withInSync, withLeader, without } from '../metadata/partition-state.ts';
import { type FollowerFetch, FollowerProgress } from './follower-progress.ts';

export interface InSyncHost {
  readonly clock: Clock;
  readonly members: Members;
  readonly maxLagMs: number;
  /** Has `proposed` written to the metadata, soon and for as long as it takes. */
  onProposal(): void;
}

/** A leader's view of its followers, and the changes of the in-sync set that it asks for. */
export class InSyncSet {
  state: PartitionState;
  minInSync: number;
  /** It may be written at any moment, until `state` has changed or the broker that it adds has. */
  proposed: PartitionState | undefined;
  /** The replicas that copy slowly while they are out of sync. */
  throttled: readonly number[] = [];
  readonly #host: InSyncHost;
  readonly #log: PartitionLog;
  readonly #epochStartOffset: number;
  readonly #followers: Map<number, FollowerProgress> = new Map();
  #newcomer: { readonly nodeId: number; readonly incarnation: string } | undefined;

  constructor(host: InSyncHost, log: PartitionLog, state: PartitionState, minInSync: number) {
    this.#host = host;
    this.#log = log;
    this.#epochStartOffset = log.logEndOffset;
    this.state = state;
    this.minInSync = minInSync;
    for (const nodeId of without(state.replicas, [state.leader])) this.progressOf(nodeId);
  }

  /** Those that a commit waits for: of the set as it is, and as it may be about to be. */
  get awaited(): FollowerProgress[] {
    const { inSync, leader } = this.state;
    const nodeIds = this.#newcomer ? [...inSync, this.#newcomer.nodeId] : inSync;
    return without(nodeIds, [leader]).map((nodeId) => this.progressOf(nodeId));
  }

  /** Whether a follower that is out of sync is copying now. */
  get isCatchingUp(): boolean {
    const sinceMs = this.#host.clock.monotonicMs() - this.#host.maxLagMs;
    return [...this.#followers].some(([id, { fetchedAtMs, incarnation }]) => {
      // A throttle can keep a running follower from its next fetch for any length of time.
      const mayBePaused = this.throttled.includes(id) && incarnation !== undefined && this.#isReady(id, incarnation);
      return (fetchedAtMs >= sinceMs || mayBePaused) && !this.state.inSync.includes(id);
    });
  }

  /** The lease may have ended, and no follower that a commit needs is fetching. Nothing can commit here meanwhile. */
  get isProbablyReplaced(): boolean {
    if (this.#host.members.isLeaseValid()) return false;
    const { awaited } = this;
    return awaited.length > 0 && this.#areSilent(awaited);
  }

  /** Whether the replica holds every committed record, so that it may be elected, now or once a proposal is written. */
  isComplete(nodeId: number): boolean {
    const { inSync, eligible } = this.state;
    return inSync.includes(nodeId) || eligible.includes(nodeId) || this.#newcomer?.nodeId === nodeId;
  }

  progressOf(nodeId: number): FollowerProgress {
    const progress = this.#followers.get(nodeId) ?? new FollowerProgress(this.#host.clock.monotonicMs());
    this.#followers.set(nodeId, progress);
    return progress;
  }

  update(state: PartitionState, minInSync: number): void {
    const isVoid = this.#newcomer && !this.#isReady(this.#newcomer.nodeId, this.#newcomer.incarnation);
    if (state !== this.state || isVoid) [this.proposed, this.#newcomer] = [undefined, undefined];
    this.state = state;
    this.minInSync = minInSync;
    for (const nodeId of without([...this.#followers.keys()], state.replicas)) this.#followers.delete(nodeId);
  }

  noteFetch(nodeId: number, fetch: FollowerFetch): void {
    const [progress, nowMs] = [this.progressOf(nodeId), this.#host.clock.monotonicMs()];
    progress.note(fetch, this.#log.logEndOffset, nowMs);
    if (this.proposed || this.state.inSync.includes(nodeId) || !this.#isReady(nodeId, fetch.incarnation)) return;
    // A new leader's high watermark can be below what its predecessor committed, but the start of its epoch is not.
    if (fetch.offset < Math.max(this.#log.highWatermark, this.#epochStartOffset)) return;
    progress.caughtUpAtMs = nowMs;
    this.#newcomer = { nodeId, incarnation: fetch.incarnation };
    this.#propose([...this.state.inSync, nodeId]);
  }

  /** Asks for followers that have fallen behind to leave the set, or for one of them to lead if the fault is here. Gives them. */
  dropLaggards(): number[] {
    const { inSync, leader, eligible } = this.state;
    const sinceMs = this.#host.clock.monotonicMs() - this.#host.maxLagMs;
    const staying = inSync.filter((nodeId) => nodeId === leader || this.progressOf(nodeId).caughtUpAtMs >= sinceMs);
    // After min.insync.replicas was lowered, the set is large enough as it is.
    const isFreed = eligible.length > 0 && withInSync(this.state, inSync, this.minInSync).eligible.length === 0;
    if (this.proposed || (staying.length === inSync.length && !isFreed)) return [];
    const heirs = this.#isCutOff() ? without(inSync, staying).filter((nodeId) => this.#isReady(nodeId)) : [];
    const [heir] = heirs;
    this.#propose(heir === undefined ? staying : heirs, heir);
    return without(inSync, staying);
  }

  /** No follower gets through, though enough are running to commit without this broker. */
  #isCutOff(): boolean {
    const running = [...this.#followers.keys()].filter((nodeId) => this.#isReady(nodeId));
    const quorum = quorumOf(this.state, this.minInSync);
    return quorum > 1 && running.length >= quorum && this.#areSilent(running.map((id) => this.progressOf(id)));
  }

  #areSilent(followers: readonly FollowerProgress[]): boolean {
    const sinceMs = this.#host.clock.monotonicMs() - this.#host.maxLagMs / 2;
    return followers.every(({ fetchedAtMs }) => fetchedAtMs < sinceMs);
  }

  #isReady(nodeId: number, incarnation?: string): boolean {
    const member = this.#host.members.get(nodeId);
    return member?.status === 'ready' && member.incarnation === (incarnation ?? member.incarnation);
  }

  #propose(inSync: readonly number[], leader: number = this.state.leader): void {
    this.proposed = withLeader(withInSync(this.state, inSync, this.minInSync), leader);
    this.#host.onProposal();
  }
}
