import { codeOf } from '../../common/errors.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../protocol/messages/internal-topics.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { Topics } from './topics.ts';

/** Small segments are compacted soon, which keeps a restart short. */
const OVERRIDES = {
  'cleanup.policy': 'compact',
  'segment.bytes': String(4 * 2 ** 20),
  'compression.type': 'producer',
  'message.timestamp.type': 'CreateTime',
};

/** Each with the start of its properties' names. */
export const INTERNAL_TOPICS = [
  [OFFSETS_TOPIC, 'offsets.topic'],
  [TRANSACTIONS_TOPIC, 'transaction.state.log'],
] as const;

/** They begin on this broker alone. In a cluster, the controller then spreads them. */
export async function createInternalTopics(topics: Topics, config: BrokerConfig): Promise<void> {
  for (const [name, stem] of INTERNAL_TOPICS) {
    if (topics.get(name)) continue;
    const replicas = Array.from({ length: config.number(`${stem}.num.partitions`) }, () => [config.nodeId]);
    await topics.create(name, replicas, OVERRIDES).catch((error: unknown) => {
      if (codeOf(error) !== 'TOPIC_ALREADY_EXISTS' || !topics.get(name)) throw error;
    });
  }
}
