import { MillraceError } from '../../common/errors.ts';
import type { PartitionId, PartitionLog, Store } from '../../storage/api.ts';
import type { MetadataEntry } from './metadata-store.ts';
import { DELETED_PREFIX, type Topic, type TopicView } from './topic-view.ts';

export function mismatch(message: string): MillraceError {
  return new MillraceError('METADATA_MISMATCH', {
    message,
    hint: 'Files were removed or mixed. Restore the whole data folder from one backup.',
  });
}

/** The partitions of a topic that the broker should hold and does not. */
export function missingLogs(store: Store, { name, id, partitions }: Topic, nodeId: number): PartitionId[] {
  return partitions.flatMap(({ replicas }, index) =>
    replicas.includes(nodeId) && !store.partition(id, index) ? [{ topic: name, topicId: id, index }] : [],
  );
}

/** Logs that the metadata does not give this broker, and damaged ones that a leader elsewhere can replace. */
export function unwantedLogs(store: Store, topics: TopicView, nodeId: number): PartitionLog[] {
  return store.partitions().filter((log) => {
    const state = topics.withId(log.topicId)?.partitions[log.index];
    if (!state?.replicas.includes(nodeId)) return true;
    return log.failure !== undefined && state.emptied.includes(nodeId) && state.inSync.includes(state.leader);
  });
}

/** Records go only where the metadata says that they should, never because it is silent about them. */
export function refuseStrays(store: Store, topics: TopicView, marks: readonly MetadataEntry[]): void {
  const marked = new Set(marks.map(({ key }) => key));
  for (const log of store.partitions()) {
    const isExplained = topics.withId(log.topicId)?.partitions[log.index] || marked.has(DELETED_PREFIX + log.topicId);
    if (isExplained || (log.logEndOffset === 0 && !log.failure)) continue;
    throw mismatch(`The data folder holds records of ${log.topic}, a topic that its metadata lacks.`);
  }
}
