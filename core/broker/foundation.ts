import { present } from '../common/errors.ts';
import type { Disk } from '../platform/disk.ts';
import type { Store } from '../storage/api.ts';
import { openStore } from '../storage/store.ts';
import type { BrokerParts } from './apis/handler.ts';
import { clusterIdFor, enrol, patiently, refuseMember } from './cluster/founding.ts';
import { Mirror } from './cluster/mirror.ts';
import type { SharedStore } from './cluster/shared-store.ts';
import { FileMetadata } from './metadata/file-metadata.ts';

export interface Basics extends Pick<BrokerParts, 'folder' | 'config' | 'clock' | 'random' | 'logger'> {
  readonly disk: Disk;
}

/** A locked data folder, and the metadata that it belongs to: its own file, or a cluster's. */
export interface Foundation {
  readonly store: Store;
  readonly own: FileMetadata;
  readonly mirror: Mirror | undefined;
}

async function openMirror(basics: Basics, given: SharedStore | undefined): Promise<Mirror | undefined> {
  const { config, clock } = basics;
  // A call that fails must leave time to renew the lease through another member of etcd.
  const timeoutMs = Math.ceil(config.number('broker.session.timeout.ms') / 3);
  if (given) return new Mirror({ ...basics, store: given, timeoutMs });
  if (config.list('etcd.endpoints').length === 0) return undefined;
  const { EtcdStore } = await import('./cluster/etcd-store.ts');
  return new Mirror({ ...basics, store: new EtcdStore(config, clock, timeoutMs), timeoutMs });
}

export async function openFoundation(basics: Basics, sharedStore: SharedStore | undefined): Promise<Foundation> {
  const { config, disk, folder } = basics;
  const mirror = await openMirror(basics, sharedStore);
  let store: Store | undefined;
  try {
    if (mirror) await patiently(basics, () => mirror.load());
    const clusterId = mirror && (await patiently(basics, () => clusterIdFor({ ...basics, mirror })));
    store = await openStore({
      ...basics,
      ...(clusterId !== undefined && { clusterId }),
      isReplicated: mirror !== undefined,
      sync: config.text('log.sync') === 'none' ? 'none' : 'always',
      producerIdExpirationMs: config.number('producer.id.expiration.ms'),
      compactionMemoryBytes: config.number('log.cleaner.dedupe.buffer.size'),
    });
    const own = new FileMetadata(disk, folder);
    if (mirror) await patiently(basics, () => enrol({ ...basics, mirror }, present(store, 'the store'), own));
    else await refuseMember(folder, own);
    // An attempt to join a cluster that failed has left them waiting for followers.
    if (!mirror) for (const log of store.partitions()) log.limitHighWatermark(Number.POSITIVE_INFINITY);
    return { store, own, mirror };
  } catch (error) {
    mirror?.close();
    await store?.close();
    throw error;
  }
}
