/** Work that was done. A run in which one of these never happened has proved nothing about it. */
export const WORK = [
  'transactions committed',
  'transactions aborted',
  'records acknowledged',
  'records compacted away',
  'records removed by retention',
  'corruption reported',
  'zombies fenced',
  'clients on the older transaction protocol',
] as const;

export const PIPELINE_WORK = ['pipeline commits', 'state saved', 'state reopened', 'connector outage'] as const;

export const FAULTS = [
  'power loss',
  'unsynced write dropped',
  'unsynced write torn',
  'unsynced name dropped',
  'broker killed',
  'broker restarted',
  'client killed',
  'failed sync',
  'full disk',
  'flipped bit',
  'lost request',
  'late request',
  'repeated request',
  'lost reply',
  'late reply',
  'network partition',
  'pause',
  'clock jump',
  'zombie',
] as const;

export const PHASES = ['recovery', 'compaction', 'retention', 'rebalance'] as const;

export type FaultName = (typeof FAULTS)[number];
export type Phase = (typeof PHASES)[number];

export const CLUSTER_WORK = ['leader changes', 'follower truncations', 'disk replaced', 'etcd outage'] as const;

export type Counted =
  | 'source transactions split'
  | `${FaultName} during ${Phase}`
  | (typeof WORK | typeof PIPELINE_WORK | typeof FAULTS | typeof CLUSTER_WORK)[number];
