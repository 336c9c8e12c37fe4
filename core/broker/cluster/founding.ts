// Matches a data folder with the cluster in etcd. The first folder founds it, with all that it held as a single broker.
import { join } from 'node:path';
import { codeOf, describeError, MillraceError, UsageError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { type Clock, delay } from '../../platform/clock.ts';
import type { Disk } from '../../platform/disk.ts';
import type { Random } from '../../platform/random.ts';
import type { Store } from '../../storage/api.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { BROKER_CONFIG_PREFIX } from '../metadata/dynamic-config.ts';
import { MAX_CHANGES, type MetadataEntry, type MetadataStore } from '../metadata/metadata-store.ts';
import { DELETED_PREFIX, TOPIC_PREFIX, type TopicRecord } from '../metadata/topic-view.ts';
import { newId } from '../metadata/topics.ts';
import { MEMBERSHIP_KEY } from './members.ts';
import { CLUSTER_KEY, MAX_CHANGE_BYTES, type Mirror } from './mirror.ts';
import type { Write } from './shared-store.ts';

const FORMAT_VERSION = 1;
const RETRY_MS = 250;
const PASSING_CODES: readonly (string | undefined)[] = [
  'REQUEST_TIMED_OUT',
  'DUPLICATE_BROKER_REGISTRATION',
  'CLUSTER_NOT_READY',
];

interface ClusterRecord {
  readonly version: number;
  readonly id: string;
  /** The directory id of the first member, until its metadata has been copied. */
  readonly founder?: string;
}

export interface FoundingParts {
  readonly mirror: Mirror;
  readonly folder: string;
  readonly config: BrokerConfig;
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
}

/** Brokers and etcd start in any order, so a start waits a while for what is not there yet. */
export async function patiently<Result>(
  { config, clock, logger }: Pick<FoundingParts, 'config' | 'clock' | 'logger'>,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const patienceMs = config.number('initial.broker.registration.timeout.ms');
  const startMs = clock.monotonicMs();
  for (let hasWarned = false; ; await delay(clock, RETRY_MS)) {
    try {
      return await attempt();
    } catch (error) {
      const waitedMs = clock.monotonicMs() - startMs;
      if (!PASSING_CODES.includes(codeOf(error)) || waitedMs >= patienceMs) throw error;
      if (hasWarned || waitedMs < 4 * RETRY_MS) continue;
      hasWarned = true;
      logger.warn(`${describeError(error)} Trying again for up to ${patienceMs} ms.`);
    }
  }
}

function recordIn(mirror: Mirror): ClusterRecord | undefined {
  const record = mirror.get(CLUSTER_KEY)?.value as ClusterRecord | undefined;
  if (!record || record.version === FORMAT_VERSION) return record;
  throw new MillraceError('METADATA_UNREADABLE', {
    message: `The cluster's metadata in etcd has format version ${record.version}, not ${FORMAT_VERSION}.`,
    hint: 'Use the Millrace that wrote it, or a newer one.',
  });
}

async function claim(mirror: Mirror, record: Omit<ClusterRecord, 'version'>): Promise<void> {
  await mirror.compareAndSwap([{ ...mirror.unchanged(CLUSTER_KEY), value: { version: FORMAT_VERSION, ...record } }]);
}

/** The id that the folder must have. Nothing if it has one that the cluster is yet to take. */
export async function clusterIdFor({ mirror, disk, folder, random }: FoundingParts): Promise<string | undefined> {
  const isNew = disk.sizeOf(join(folder, 'identity')) === undefined;
  while (isNew && !recordIn(mirror)) await claim(mirror, { id: newId(random) });
  return recordIn(mirror)?.id;
}

/** The folder may have had another broker id when it wrote the entry. */
function imported({ key, value }: MetadataEntry, nodeId: number): Write {
  if (key.startsWith(DELETED_PREFIX)) return { key, value: [nodeId] };
  if (key.startsWith(BROKER_CONFIG_PREFIX)) return { key: BROKER_CONFIG_PREFIX + nodeId, value };
  if (!key.startsWith(TOPIC_PREFIX)) return { key, value };
  const topic = value as TopicRecord;
  return { key, value: { ...topic, replicas: topic.replicas.map(() => [nodeId]) } };
}

async function copy(entries: readonly MetadataEntry[], { mirror, config }: FoundingParts): Promise<void> {
  const writes = entries.map((entry) => imported(entry, config.nodeId));
  for (;;) {
    const waiting = writes.filter(({ key }) => !mirror.get(key)).slice(0, MAX_CHANGES);
    if (waiting.length === 0) return;
    let sizeBytes = 0;
    const changes = waiting
      .map((write) => ({ ...write, expectedRevision: 0 }))
      .filter((change, index) => {
        sizeBytes += Buffer.byteLength(JSON.stringify(change)) + 2;
        return index === 0 || sizeBytes <= MAX_CHANGE_BYTES;
      });
    await mirror.compareAndSwap(changes);
  }
}

function refuse(message: string, hint: string): UsageError {
  return new UsageError('INCONSISTENT_CLUSTER_ID', { message, hint });
}

/** Can be repeated after a failure or a crash at any point. `own` is the folder's metadata. */
export async function enrol(parts: FoundingParts, store: Store, own: MetadataStore): Promise<void> {
  const { mirror, folder, config } = parts;
  const entries = await own.list('');
  const membership = entries.find(({ key }) => key === MEMBERSHIP_KEY)?.value as { nodeId: number } | undefined;
  while (!membership && !recordIn(mirror)) await claim(mirror, { id: store.clusterId, founder: store.directoryId });
  const record = recordIn(mirror);
  if (record?.id !== store.clusterId) {
    const found = record ? `cluster ${record.id}` : 'no cluster';
    throw refuse(
      `The data folder ${folder} belongs to cluster ${store.clusterId}, and etcd holds ${found}.`,
      'Check etcd.endpoints and etcd.prefix. A further broker starts with an empty folder.',
    );
  }
  if (membership && membership.nodeId !== config.nodeId) {
    throw refuse(`The data folder ${folder} is that of broker ${membership.nodeId}.`, 'Give it that broker.id.');
  }
  const isFounder = record.founder === store.directoryId;
  if (!isFounder && record.founder !== undefined) {
    throw new MillraceError('CLUSTER_NOT_READY', { message: "The cluster's first broker has not finished joining." });
  }
  if (!isFounder && !membership && entries.length > 0) {
    throw refuse(`The data folder ${folder} is a copy from before its cluster began.`, 'Start with an empty folder.');
  }
  // From here on the folder cannot be opened alone, so what is copied stays true.
  if (!membership)
    await own.compareAndSwap([{ key: MEMBERSHIP_KEY, expectedRevision: 0, value: { nodeId: config.nodeId } }]);
  if (isFounder)
    await copy(
      entries.filter(({ key }) => key !== MEMBERSHIP_KEY),
      parts,
    );
  while (recordIn(mirror)?.founder !== undefined) await claim(mirror, { id: record.id });
}
