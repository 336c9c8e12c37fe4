import { CODEC_NAMES } from '../../protocol/compression.ts';
import type { LogConfig } from '../../storage/api.ts';
import type { BrokerConfig } from './broker-config.ts';
import type { Overrides } from './check.ts';
import { itemsOf } from './setting.ts';
import type { TopicSettingName } from './topic-settings.ts';

/** A topic's settings in force, as the broker and its storage use them. */
export interface TopicConfig extends LogConfig {
  readonly maxMessageBytes: number;
  readonly minInSyncReplicas: number;
  readonly allowsUncleanElection: boolean;
  /** Items of the form `partition:broker`, or `*`. */
  readonly throttledFollowers: readonly string[];
  readonly timestampBeforeMaxMs: number;
  readonly timestampAfterMaxMs: number;
  /** The codec that batches are stored in, unless it is the producer's. */
  readonly codec: number | undefined;
}

export function topicConfigOf(config: BrokerConfig, overrides: Overrides): TopicConfig {
  const text = (name: TopicSettingName): string => config.resolveTopic(name, overrides).value ?? '';
  const number = (name: TopicSettingName): number => Number(text(name));
  const policy = itemsOf(text('cleanup.policy'));
  const compression = text('compression.type').replace('uncompressed', 'none');
  return {
    segmentBytes: number('segment.bytes'),
    segmentMs: number('segment.ms'),
    deletes: policy.includes('delete'),
    compacts: policy.includes('compact'),
    retentionMs: number('retention.ms'),
    retentionBytes: number('retention.bytes'),
    retentionWaitsForAppend: text('retention.waits.for.append').toLowerCase() === 'true',
    deleteRetentionMs: number('delete.retention.ms'),
    minCompactionLagMs: number('min.compaction.lag.ms'),
    maxCompactionLagMs: number('max.compaction.lag.ms'),
    minCleanableDirtyRatio: number('min.cleanable.dirty.ratio'),
    logAppendTime: text('message.timestamp.type') === 'LogAppendTime',
    maxMessageBytes: number('max.message.bytes'),
    minInSyncReplicas: number('min.insync.replicas'),
    allowsUncleanElection: text('unclean.leader.election.enable').toLowerCase() === 'true',
    throttledFollowers: itemsOf(text('follower.replication.throttled.replicas')),
    timestampBeforeMaxMs: number('message.timestamp.before.max.ms'),
    timestampAfterMaxMs: number('message.timestamp.after.max.ms'),
    codec: compression === 'producer' ? undefined : (CODEC_NAMES as readonly string[]).indexOf(compression),
  };
}
