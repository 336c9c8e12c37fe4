import { MillraceError } from '../../common/errors.ts';
import { OffsetForLeaderEpoch } from '../../protocol/messages/records.ts';
import type { Connection } from '../cluster/connection.ts';
import { checkPartitions } from '../errors.ts';
import { byTopic, flatten, partitionName } from '../partitions.ts';
import type { PartitionState } from './assignment.ts';
import type { ConsumerSettings } from './settings.ts';

const CONSUMER_REPLICA_ID = -1;

/**
 * Asks a new leader whether its log still holds what was read from the old one. After an unclean election it may
 * not, and other records may have the same offsets. `leaderEpochs` has the epoch in which each partition is now.
 */
export async function validatePositions(
  connection: Connection,
  leaderEpochs: ReadonlyMap<PartitionState, number>,
  { onOutOfRange }: ConsumerSettings,
): Promise<void> {
  const states = [...leaderEpochs.keys()];
  const asked = new Map(states.map((state) => [partitionName(state), { state, version: state.version }]));
  const topics = byTopic(states, (state) => ({
    partition: state.partition,
    currentLeaderEpoch: leaderEpochs.get(state) ?? -1,
    leaderEpoch: state.recordEpoch,
  }));
  const response = await connection.send(OffsetForLeaderEpoch, { replicaId: CONSUMER_REPLICA_ID, topics });
  checkPartitions(response.topics, 'Checking the position in');
  for (const answer of flatten(response.topics)) {
    const { state, version } = asked.get(partitionName(answer)) ?? {};
    if (!state || state.version !== version) continue;
    state.checkedEpoch = leaderEpochs.get(state) ?? -1;
    const { endOffset } = answer;
    if (endOffset < 0 || endOffset >= (state.position ?? 0)) continue;
    if (onOutOfRange === 'reset') state.moveTo(endOffset);
    else {
      state.error = new MillraceError('LOG_TRUNCATED', {
        message: `${partitionName(state)} was read up to offset ${state.position}, but its new leader has lost the records from offset ${endOffset} on.`,
        hint: `An unclean leader election does this. Seek to offset ${endOffset} to read what has taken their place.`,
      });
    }
  }
}
