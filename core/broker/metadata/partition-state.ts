// Every change of a partition's leader, in-sync set or replicas, as a pure step. One that changes nothing returns the
// state that it was given.

export const NO_LEADER = -1;

export interface PartitionState {
  /** The preferred leader comes first. */
  readonly replicas: readonly number[];
  readonly leader: number;
  readonly leaderEpoch: number;
  /** Each of them holds every committed record. */
  readonly inSync: readonly number[];
  /**
   * Those that left an in-sync set which is now too small. The high watermark stands still while there is any, so
   * they too hold every committed record, and may lead.
   */
  readonly eligible: readonly number[];
  /** Those that have lost data since they were last in sync. An unclean election takes them last. */
  readonly emptied: readonly number[];
  readonly reassignment?: { readonly from: readonly number[]; readonly to: readonly number[] } | undefined;
}

export type IsReady = (nodeId: number) => boolean;

export function without(nodeIds: readonly number[], others: readonly number[]): number[] {
  return nodeIds.filter((nodeId) => !others.includes(nodeId));
}

export function within(nodeIds: readonly number[], others: readonly number[]): number[] {
  return nodeIds.filter((nodeId) => others.includes(nodeId));
}

/** A partition has no entry of its own until something about it changes. */
export function initialState(replicas: readonly number[]): PartitionState {
  return { replicas, leader: replicas[0] ?? NO_LEADER, leaderEpoch: 0, inSync: replicas, eligible: [], emptied: [] };
}

/** How many must be in sync for a record to be committed. Replicas that are only being added do not raise it. */
export function quorumOf({ replicas, reassignment }: PartitionState, minInSync: number): number {
  return Math.min(minInSync, (reassignment?.from ?? replicas).length);
}

export function canCommit(state: PartitionState, minInSync: number): boolean {
  return state.eligible.length === 0 && state.inSync.length >= quorumOf(state, minInSync);
}

export function withLeader(state: PartitionState, leader: number): PartitionState {
  return leader === state.leader ? state : { ...state, leader, leaderEpoch: state.leaderEpoch + 1 };
}

export function withInSync(state: PartitionState, inSync: readonly number[], minInSync: number): PartitionState {
  const isEnough = inSync.length >= quorumOf(state, minInSync);
  const eligible = isEnough ? [] : without([...state.eligible, ...state.inSync], inSync);
  return { ...state, inSync, eligible, emptied: without(state.emptied, inSync) };
}

/** Takes brokers that are not ready out of the lead and the in-sync set, and elects one that has lost nothing. */
export function withReadyLeader(state: PartitionState, isReady: IsReady, minInSync: number): PartitionState {
  const inSync = state.inSync.filter(isReady);
  if (inSync.length > 0) {
    const shrunk = inSync.length < state.inSync.length ? withInSync(state, inSync, minInSync) : state;
    return inSync.includes(state.leader) ? shrunk : withLeader(shrunk, within(state.replicas, inSync)[0] ?? NO_LEADER);
  }
  const heir = within(state.replicas, state.eligible).find(isReady);
  // With nobody to lead, the in-sync set stays, as the record of who may.
  return heir === undefined ? withLeader(state, NO_LEADER) : withLeader(withInSync(state, [heir], minInSync), heir);
}

/** For a partition that no complete replica can lead. Committed records may be lost. */
export function withUncleanLeader(state: PartitionState, isReady: IsReady): PartitionState {
  // A replica that is being added may have copied nothing yet.
  const candidates = [...(state.reassignment?.from ?? []), ...state.replicas];
  const leader = [...without(candidates, state.emptied), ...state.emptied].find(isReady);
  if (state.leader !== NO_LEADER || leader === undefined) return state;
  return withLeader({ ...state, inSync: [leader], eligible: [], emptied: without(state.emptied, [leader]) }, leader);
}

export function withPreferredLeader(state: PartitionState, isReady: IsReady): PartitionState {
  const [preferred = NO_LEADER] = state.replicas;
  return isReady(preferred) && state.inSync.includes(preferred) ? withLeader(state, preferred) : state;
}

/** The broker's replica may lack committed records. A sole replica still leads, since no other holds more. */
export function withEmptied(state: PartitionState, nodeId: number, minInSync: number): PartitionState {
  if (!state.replicas.includes(nodeId) || state.replicas.length === 1 || state.emptied.includes(nodeId)) return state;
  const rest = { ...state, inSync: without(state.inSync, [nodeId]), eligible: without(state.eligible, [nodeId]) };
  const next = { ...withInSync(rest, rest.inSync, minInSync), emptied: [...state.emptied, nodeId] };
  return state.leader === nodeId ? withLeader(next, NO_LEADER) : next;
}

/** The broker's replica is offline. The last complete one keeps its place, since a restart may bring it back. */
export function withDamaged(state: PartitionState, nodeId: number, minInSync: number): PartitionState {
  const hasHeir = without([...state.inSync, ...state.eligible], [nodeId]).length > 0;
  return hasHeir ? withEmptied(state, nodeId, minInSync) : state;
}

/** Adds the new replicas. The old ones stay until `withReassignmentDone`. */
export function withReassignment(state: PartitionState, to: readonly number[]): PartitionState {
  if (to.join() === (state.reassignment?.to ?? state.replicas).join()) return state;
  const from = state.reassignment?.from ?? state.replicas;
  return { ...state, replicas: [...to, ...without(state.replicas, to)], reassignment: { from, to } };
}

/** Drops the old replicas once the new ones are in sync, and enough would stay. */
export function withReassignmentDone(state: PartitionState, isReady: IsReady, minInSync: number): PartitionState {
  if (!state.reassignment) return state;
  const { from, to } = state.reassignment;
  const inSync = within(to, state.inSync);
  const leader = to.includes(state.leader) ? state.leader : inSync.find(isReady);
  const isWaiting = without(without(to, from), inSync).length > 0 || inSync.length < Math.min(minInSync, to.length);
  if (isWaiting || leader === undefined) return state;
  // A replica that goes will delete its log. If it is given back first, a new epoch keeps it from being counted in sync
  // before it has heard of both.
  const isNewEpoch = leader !== state.leader || without(state.replicas, to).length > 0;
  const leaderEpoch = state.leaderEpoch + (isNewEpoch ? 1 : 0);
  return { replicas: to, leader, leaderEpoch, inSync, eligible: [], emptied: within(state.emptied, to) };
}
