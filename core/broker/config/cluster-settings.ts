import { PASSWORD_TYPE } from './security-settings.ts';
import { flag, int, list, long, type Setting, text } from './setting.ts';

/** They matter only where `etcd.endpoints` is set. Fixed while the broker runs. */
export const CLUSTER_SETTINGS = {
  'auto.leader.rebalance.enable': flag(true),
  'broker.session.timeout.ms': int(6000, 1000),
  'etcd.endpoints': list(null),
  'etcd.password': { ...text(null), type: PASSWORD_TYPE },
  'etcd.prefix': text('/millrace/'),
  'etcd.ssl.ca.location': text(null),
  'etcd.ssl.certificate.location': text(null),
  'etcd.ssl.key.location': text(null),
  'etcd.username': text(null),
  'initial.broker.registration.timeout.ms': int(30_000, 0),
  'leader.imbalance.check.interval.seconds': long(300, 1),
  'offsets.topic.replication.factor': int(3, 1),
  'replica.fetch.max.bytes': int(4 * 2 ** 20, 1),
  'replica.fetch.wait.max.ms': int(500, 1),
  'replica.lag.time.max.ms': long(10_000, 1),
  'transaction.state.log.replication.factor': int(3, 1),
} satisfies Record<string, Setting>;
