import type { Address } from '../../protocol/transport.ts';

/** Few keys are under it, and every change touches one of them, so that listing them tells whether a copy is behind. */
export const LIVE_PREFIX = 'live/';
export const BROKER_PREFIX: string = `${LIVE_PREFIX}brokers/`;
export const CONTROLLER_KEY: string = `${LIVE_PREFIX}controller`;
/** Outlives a broker's lease. */
export const FOLDER_PREFIX = 'folders/';
/** In a folder's own metadata, once it belongs to a cluster. */
export const MEMBERSHIP_KEY = 'member-of-cluster';

/** A broker's entry, which lasts as long as its lease. */
export interface Member {
  readonly nodeId: number;
  readonly rack: string | null;
  /** By the name of the listener. */
  readonly endpoints: Readonly<Record<string, Address>>;
  readonly directoryId: string;
  /** New for each run of the process. */
  readonly incarnation: string;
  /** Only one that is ready may lead, or be added to an in-sync set. */
  readonly status: 'joining' | 'ready' | 'leaving';
}

/** What the cluster knows of a broker's data folder. */
export interface FolderRecord {
  readonly directoryId: string;
  /** False while the broker runs without syncing, and so for good if it then crashes. */
  readonly isDurable: boolean;
}

/** Who is in the cluster. A single broker is a cluster of one. */
export interface Members {
  /** -1 while there is none. */
  readonly controllerId: number;
  get(nodeId: number): Member | undefined;
  /** Those that are ready, by id. */
  ready(): Member[];
  /** Every broker that has ever joined. */
  knownIds(): number[];
  /** False once this broker's lease may have ended, so that others may lead its partitions. */
  isLeaseValid(): boolean;
  /** Resolves once this broker has seen every change made before the call, or at once if etcd is out of reach. */
  catchUp(): Promise<void>;
}

export function soleMember(nodeId: number, rack: string | null): Members {
  const self: Member = { nodeId, rack, endpoints: {}, directoryId: '', incarnation: '', status: 'ready' };
  return {
    controllerId: nodeId,
    get: (id: number): Member | undefined => (id === nodeId ? self : undefined),
    ready: (): Member[] => [self],
    knownIds: (): number[] => [nodeId],
    isLeaseValid: (): boolean => true,
    catchUp: async (): Promise<void> => {},
  };
}
