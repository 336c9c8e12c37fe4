import { DAY_MS } from '../../common/duration.ts';
import { choice, flag, int, LONG_MAX, list, long, ratio, type Setting } from './setting.ts';

const HOUR_MS = 3_600_000;

export interface TopicSetting extends Setting {
  /** The broker properties that give its default, first in force first, each with its unit. */
  readonly inherits: readonly (readonly [name: string, factor: number])[];
}

function from(name: string, setting: Setting, ...others: (readonly [string, number])[]): TopicSetting {
  return { ...setting, inherits: [[name, 1], ...others] };
}

/** Tools and Kafka Streams set and read these, so they are stored and shown, but they change nothing here. */
function inert(setting: Setting): TopicSetting {
  return { ...setting, inherits: [] };
}

const SETTINGS = {
  'cleanup.policy': from('log.cleanup.policy', list('delete', ['delete', 'compact'])),
  'compression.type': from('compression.type', choice('producer', 'uncompressed', 'gzip', 'snappy', 'lz4', 'zstd')),
  'delete.retention.ms': from('log.cleaner.delete.retention.ms', long(DAY_MS, 0)),
  'max.compaction.lag.ms': from('log.cleaner.max.compaction.lag.ms', long(LONG_MAX, 1)),
  'max.message.bytes': from('message.max.bytes', int(1_048_588, 0)),
  'message.timestamp.after.max.ms': from('log.message.timestamp.after.max.ms', long(HOUR_MS, 0)),
  'message.timestamp.before.max.ms': from('log.message.timestamp.before.max.ms', long(LONG_MAX, 0)),
  'message.timestamp.type': from('log.message.timestamp.type', choice('CreateTime', 'LogAppendTime')),
  'min.cleanable.dirty.ratio': from('log.cleaner.min.cleanable.ratio', ratio(0.5)),
  'min.compaction.lag.ms': from('log.cleaner.min.compaction.lag.ms', long(0, 0)),
  'min.insync.replicas': from('min.insync.replicas', int(1, 1)),
  'retention.bytes': from('log.retention.bytes', long(-1, -1)),
  'retention.ms': from(
    'log.retention.ms',
    long(7 * DAY_MS, -1),
    ['log.retention.minutes', 60_000],
    ['log.retention.hours', HOUR_MS],
  ),
  'retention.waits.for.append': from('log.retention.waits.for.append', flag(false)),
  'segment.bytes': from('log.segment.bytes', int(2 ** 30, 14)),
  'segment.ms': from('log.roll.ms', long(7 * DAY_MS, 1), ['log.roll.hours', HOUR_MS]),
  'unclean.leader.election.enable': from('unclean.leader.election.enable', flag(false)),

  'compression.gzip.level': inert(int(-1, -1, 9)),
  'compression.lz4.level': inert(int(9, 1, 17)),
  'compression.zstd.level': inert(int(3, -131_072, 22)),
  'file.delete.delay.ms': inert(long(60_000, 0)),
  'flush.messages': inert(long(LONG_MAX, 1)),
  'flush.ms': inert(long(LONG_MAX, 0)),
  'follower.replication.throttled.replicas': inert(list('')),
  'index.interval.bytes': inert(int(4096, 0)),
  'leader.replication.throttled.replicas': inert(list('')),
  'local.retention.bytes': inert(long(-2, -2)),
  'local.retention.ms': inert(long(-2, -2)),
  preallocate: inert(flag(false)),
  'remote.storage.enable': inert(choice('false')),
  'segment.index.bytes': inert(int(10_485_760, 4)),
  'segment.jitter.ms': inert(long(0, 0)),
} satisfies Record<string, TopicSetting>;

export type TopicSettingName = keyof typeof SETTINGS;

export const TOPIC_SETTINGS: ReadonlyMap<string, TopicSetting> = new Map(Object.entries(SETTINGS));
