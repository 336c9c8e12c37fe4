import { DAY_MS } from '../../common/duration.ts';
import { CLUSTER_SETTINGS } from './cluster-settings.ts';
import { SECURITY_SETTINGS } from './security-settings.ts';
import { choice, flag, int, LONG_MAX, list, long, type Setting, text } from './setting.ts';
import { TOPIC_SETTINGS } from './topic-settings.ts';

const MEBIBYTE: number = 2 ** 20;

/** Fixed while the broker runs. */
const STATIC_SETTINGS = {
  ...SECURITY_SETTINGS,
  ...CLUSTER_SETTINGS,
  'advertised.listeners': list(null),
  'auto.create.topics.enable': flag(true),
  'broker.id': int(null, 0),
  'broker.rack': text(null),
  'connections.max.idle.ms': long(600_000, 1),
  'controller.listener.names': list(null),
  'default.replication.factor': int(null, 1),
  'delete.topic.enable': flag(true),
  'fetch.max.bytes': int(55 * MEBIBYTE, 1024),
  'group.initial.rebalance.delay.ms': int(0, 0),
  'group.max.session.timeout.ms': int(1_800_000, 1),
  'group.max.size': int(2 ** 31 - 1, 1),
  'group.min.session.timeout.ms': int(6000, 1),
  listeners: list('PLAINTEXT://127.0.0.1:9092'),
  'log.cleaner.dedupe.buffer.size': long(32 * MEBIBYTE, 1024),
  'log.dir': text(null),
  'log.dirs': list(null),
  'log.retention.check.interval.ms': long(15_000, 1),
  'log.sync': choice('always', 'none'),
  'max.connections': int(10_000, 1),
  'node.id': int(1, 0),
  'num.partitions': int(1, 1),
  'offset.metadata.max.bytes': int(4096, 0),
  'offsets.retention.minutes': int(10_080, 1),
  'offsets.topic.num.partitions': int(4, 1),
  'producer.id.expiration.ms': int(DAY_MS, 1),
  'queued.max.request.bytes': long(256 * MEBIBYTE, -1),
  'socket.request.max.bytes': int(100 * MEBIBYTE, 1),
  'transaction.max.timeout.ms': int(900_000, 1),
  'transaction.state.log.num.partitions': int(4, 1),
  'transactional.id.expiration.ms': int(7 * DAY_MS, 1),
} satisfies Record<string, Setting>;

export type BrokerSettingName = keyof typeof STATIC_SETTINGS;

/** The defaults of topics, which can also be changed at run time. */
const TOPIC_DEFAULTS: ReadonlyMap<string, Setting> = new Map(
  [...TOPIC_SETTINGS.values()].flatMap((setting) =>
    setting.inherits.map(([name, factor], index): [string, Setting] => {
      // Of several spellings, only the coarsest has a default, as in Kafka.
      const isLast = index === setting.inherits.length - 1;
      if (factor === 1) return [name, isLast ? setting : { ...setting, fallback: null }];
      return [name, int(isLast ? Number(setting.fallback) / factor : null, setting.accepts('-1') ? -1 : 1)];
    }),
  ),
);

/** Kafka's reassignment tool sets and clears these at run time, so they are stored and shown. Only the follower's limits anything. */
const THROTTLES: readonly [string, Setting][] = [
  'leader.replication.throttled.rate',
  'follower.replication.throttled.rate',
  'replica.alter.log.dirs.io.max.bytes.per.second',
].map((name) => [name, long(LONG_MAX, 0)]);

export const DYNAMIC_SETTINGS: ReadonlyMap<string, Setting> = new Map([...TOPIC_DEFAULTS, ...THROTTLES]);

/** Those that have an effect in server.properties. */
export const PROPERTY_SETTINGS: ReadonlyMap<string, Setting> = new Map([
  ...Object.entries(STATIC_SETTINGS),
  ...TOPIC_DEFAULTS,
]);

export const BROKER_SETTINGS: ReadonlyMap<string, Setting> = new Map([...PROPERTY_SETTINGS, ...THROTTLES]);
