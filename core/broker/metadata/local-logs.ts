import { MillraceError } from '../../common/errors.ts';
import type { PartitionId, PartitionLog, Store } from '../../storage/api.ts';
import type { MetadataEntry } from './metadata-store.ts';
import { DELETED_PREFIX, type Topic, type TopicView } from './topic-view.ts';

export function mismatch(message: string, hint?: string): MillraceError {
  return new MillraceError('METADATA_MISMATCH', {
    message,
    hint: hint ?? 'Files were removed or mixed. Restore the whole data folder from one backup.',
  });
}

/** The partitions of a topic that the broker should hold and does not. */
export function missingLogs(store: Store, { name, id, partitions }: Topic, nodeId: number): PartitionId[] {
  return partitions.flatMap(({ replicas }, index) =>
    replicas.includes(nodeId) && !store.partition(id, index) ? [{ topic: name, topicId: id, index }] : [],
  );
}

/** Records go only where the metadata says that they should, never because it is silent about them. */
function straysIn(store: Store, topics: TopicView, marks: readonly MetadataEntry[]): PartitionLog[] {
  const marked = new Set(marks.map(({ key }) => key));
  return store.partitions().filter((log) => {
    const isExplained = topics.withId(log.topicId)?.partitions[log.index] || marked.has(DELETED_PREFIX + log.topicId);
    return !isExplained && (log.logEndOffset > 0 || log.failure);
  });
}

/** Logs that the metadata does not give this broker, and damaged ones that a leader elsewhere can replace. */
export function unwantedLogs(
  store: Store,
  topics: TopicView,
  marks: readonly MetadataEntry[],
  nodeId: number,
): PartitionLog[] {
  const strays = new Set(straysIn(store, topics, marks));
  return store.partitions().filter((log) => {
    const state = topics.withId(log.topicId)?.partitions[log.index];
    if (!state?.replicas.includes(nodeId)) return !strays.has(log);
    return log.failure !== undefined && state.emptied.includes(nodeId) && state.inSync.includes(state.leader);
  });
}

export function refuseStrays(
  store: Store,
  topics: TopicView,
  marks: readonly MetadataEntry[],
  isClustered: boolean,
): void {
  const [stray] = straysIn(store, topics, marks);
  if (!stray) return;
  const message = `The data folder holds records of ${stray.topic}, a topic that its metadata lacks.`;
  throw mismatch(
    message,
    isClustered ? 'If other brokers hold all its partitions, start it with an empty folder.' : undefined,
  );
}
