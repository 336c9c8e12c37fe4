import { present, UsageError } from '../common/errors.ts';
import type { Disk } from '../platform/disk.ts';
import type { Store } from '../storage/api.ts';
import { openStore } from '../storage/store.ts';
import type { BrokerParts } from './apis/handler.ts';
import type * as clusterModules from './cluster/code.ts';
import { MEMBERSHIP_KEY } from './cluster/members.ts';
import type { Mirror } from './cluster/mirror.ts';
import type { SharedStore } from './cluster/shared-store.ts';
import { FileMetadata } from './metadata/file-metadata.ts';

export interface Basics extends Pick<BrokerParts, 'folder' | 'config' | 'clock' | 'random' | 'logger'> {
  readonly disk: Disk;
}

type ClusterCode = typeof clusterModules;

/** A locked data folder, and the metadata that it belongs to: its own file, or a cluster's. */
export interface Foundation {
  readonly store: Store;
  readonly own: FileMetadata;
  /** A single broker has neither. */
  readonly mirror: Mirror | undefined;
  readonly code: ClusterCode | undefined;
}

let clusterCode: Promise<ClusterCode> | undefined;

/** A single broker starts sooner without it. */
export function loadClusterCode(): Promise<ClusterCode> {
  clusterCode ??= import('./cluster/code.ts');
  return clusterCode;
}

async function openMirror(basics: Basics, code: ClusterCode, given: SharedStore | undefined): Promise<Mirror> {
  const { config, clock } = basics;
  // A call that fails must leave time to renew the lease through another member of etcd.
  const timeoutMs = Math.ceil(config.number('broker.session.timeout.ms') / 3);
  if (given) return new code.Mirror({ ...basics, store: given, timeoutMs });
  const { EtcdStore } = await import('./cluster/etcd-store.ts');
  return new code.Mirror({ ...basics, store: new EtcdStore(config, clock, timeoutMs), timeoutMs });
}

async function claimAlone(folder: string, store: Store, own: FileMetadata): Promise<void> {
  if ((await own.list(MEMBERSHIP_KEY)).length > 0) {
    throw new UsageError('FOLDER_IN_CLUSTER', {
      message: `The data folder ${folder} belongs to a cluster, and cannot be opened alone.`,
      hint: 'Start it with its broker.id and etcd.endpoints, or connect to the cluster as a client.',
    });
  }
  // A failed attempt to join a cluster leaves them waiting for followers.
  for (const log of store.partitions()) log.limitHighWatermark(Number.POSITIVE_INFINITY);
}

export async function openFoundation(basics: Basics, sharedStore: SharedStore | undefined): Promise<Foundation> {
  const { config, disk, folder } = basics;
  const code = sharedStore || config.list('etcd.endpoints').length > 0 ? await loadClusterCode() : undefined;
  const mirror = code && (await openMirror(basics, code, sharedStore));
  let store: Store | undefined;
  try {
    if (code && mirror) await code.patiently(basics, () => mirror.load());
    const clusterId = code && mirror && (await code.patiently(basics, () => code.clusterIdFor({ ...basics, mirror })));
    store = await openStore({
      ...basics,
      ...(clusterId !== undefined && { clusterId }),
      isReplicated: mirror !== undefined,
      sync: config.text('log.sync') === 'none' ? 'none' : 'always',
      producerIdExpirationMs: config.number('producer.id.expiration.ms'),
      compactionMemoryBytes: config.number('log.cleaner.dedupe.buffer.size'),
    });
    const own = new FileMetadata(disk, folder);
    if (code && mirror)
      await code.patiently(basics, () => code.enrol({ ...basics, mirror }, present(store, 'the store'), own));
    else await claimAlone(folder, store, own);
    return { store, own, mirror, code };
  } catch (error) {
    mirror?.close();
    await store?.close();
    throw error;
  }
}
