import type { TopicPartition } from '../../client/batch-api.ts';
import {
  GroupKey,
  GroupValue,
  OffsetKey,
  OffsetValue,
  RecordVersion,
} from '../../protocol/messages/internal-topics.ts';
import type { ReadStruct } from '../../protocol/wire/fields.ts';
import type { CoordinatorRecord } from '../coordinator-log.ts';
import { decodeStored } from '../stored-record.ts';
import type { Group } from './group.ts';
import { metadataOf } from './member.ts';
import type { OffsetCommit } from './offsets.ts';

export type StoredGroup = ReadStruct<typeof GroupValue.fields>;

export type GroupRecord =
  | { kind: 'offset'; groupId: string; partition: TopicPartition; commit: OffsetCommit | undefined }
  | { kind: 'group'; groupId: string; group: StoredGroup | undefined };

export function offsetRecord(groupId: string, partition: TopicPartition, commit?: OffsetCommit): CoordinatorRecord {
  return {
    key: OffsetKey.encodeVersioned(RecordVersion.offsetKey, { ...partition, groupId }),
    value: commit ? OffsetValue.encodeVersioned(RecordVersion.offsetValue, commit) : null,
  };
}

export function groupTombstone(groupId: string): CoordinatorRecord {
  return { key: GroupKey.encodeVersioned(RecordVersion.groupKey, { groupId }), value: null };
}

export function groupRecord(group: Group, stateTimeMs: number): CoordinatorRecord {
  const { protocolType, generationId, protocolName, leader } = group;
  const members = Array.from(group.members.values(), (each) => ({ ...each, metadata: metadataOf(each, protocolName) }));
  const value = { protocolType, generationId, protocolName, leader, stateTimeMs, members };
  return { ...groupTombstone(group.id), value: GroupValue.encodeVersioned(RecordVersion.groupValue, value) };
}

export function decodeGroupRecord({ key, value }: CoordinatorRecord): GroupRecord {
  if (key.readInt16BE(0) === RecordVersion.groupKey) {
    const group = value ? decodeStored(GroupValue, value, RecordVersion.groupValue) : undefined;
    return { kind: 'group', groupId: decodeStored(GroupKey, key, RecordVersion.groupKey).groupId, group };
  }
  const { groupId, ...partition } = decodeStored(OffsetKey, key, RecordVersion.offsetKey);
  const commit = value ? { ...partition, ...decodeStored(OffsetValue, value, RecordVersion.offsetValue) } : undefined;
  return { kind: 'offset', groupId, partition, commit };
}
