import { OffsetForLeaderEpoch } from '../../protocol/messages/records.ts';
import { refusalOf } from '../refusal.ts';
import { type Handler, handler, mapPartitions } from './handler.ts';

export const offsetForLeaderEpoch: Handler = handler(OffsetForLeaderEpoch, (request, { broker }) => ({
  topics: mapPartitions(request.topics, (name, { partition, currentLeaderEpoch, leaderEpoch }) => {
    try {
      const { log } = broker.replicas.leadership(name, partition, currentLeaderEpoch);
      return { partition, ...log.endOfEpoch(leaderEpoch) };
    } catch (error) {
      return { partition, ...refusalOf(error) };
    }
  }),
}));
