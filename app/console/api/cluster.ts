import { z } from 'zod';
import type { PartitionDescription } from '../../../core/client/admin-api.ts';
import { formatAddress } from '../../../core/protocol/transport.ts';
import { HttpError } from '../../http/api.ts';
import { diskOf } from '../../metrics/disk.ts';
import { groupLag } from '../../metrics/lag.ts';
import { allTopics, isUnderReplicated } from '../../metrics/survey.ts';
import { type ClusterView, type GroupDetail, type GroupSummary, type Listing, totalLag } from '../model.ts';
import { type Call, inputOf } from './call.ts';

const MAX_GROUPS = 50;

export async function listGroups(call: Call): Promise<Listing<GroupSummary>> {
  const { match } = inputOf(z.object({ match: z.string().default('') }), call);
  const { log } = call.observed;
  const groups = (await log.admin.listGroups())
    // Its offsets are no reader's.
    .filter(({ groupId }) => !groupId.endsWith('.connect.workers'))
    .filter(({ groupId }) => groupId.toLowerCase().includes(match.toLowerCase()))
    .sort((left, right) => left.groupId.localeCompare(right.groupId));
  const summaries = groups.slice(0, MAX_GROUPS).map(async ({ groupId, state }): Promise<GroupSummary> => {
    const lags = await groupLag(log, groupId);
    return { groupId, state, topics: [...new Set(lags.map(({ topic }) => topic))], lag: totalLag(lags) };
  });
  return { items: await Promise.all(summaries), total: groups.length };
}

/** The id is in the query, since it may be any text, and a browser resolves `..` in a path. */
export async function describeGroup(call: Call): Promise<GroupDetail> {
  const { id: groupId } = inputOf(z.object({ id: z.string().min(1).max(4096) }), call);
  const { log } = call.observed;
  const [group] = await log.admin.describeGroups([groupId]);
  if (!group || group.state === 'Dead') throw new HttpError(404, `There is no group named ${groupId}.`);
  const members = group.members.map(({ memberId, clientId, clientHost, assignment }) => {
    return { memberId, clientId, clientHost, partitions: assignment.length };
  });
  return { groupId, state: group.state, assignor: group.assignor, members, partitions: await groupLag(log, groupId) };
}

export async function describeCluster({ observed: { log, broker, directory } }: Call): Promise<ClusterView> {
  const { clusterId, controllerId, brokers } = await log.admin.describeCluster();
  const partitions = (await allTopics(log)).flatMap((topic) => topic.partitions);
  const count = (test: (partition: PartitionDescription) => boolean): number => partitions.filter(test).length;
  const addresses = new Map(
    brokers.map((each) => [each.nodeId, each.port === 0 ? 'this process' : formatAddress(each)]),
  );
  const nodeIds = [...new Set([...addresses.keys(), ...partitions.flatMap(({ replicas }) => replicas)])];
  return {
    clusterId,
    brokers: nodeIds
      .sort((left, right) => left - right)
      .map((nodeId) => ({
        nodeId,
        address: addresses.get(nodeId),
        controller: nodeId === controllerId,
        leaders: count(({ leader }) => leader === nodeId),
        replicas: count(({ replicas }) => replicas.includes(nodeId)),
        outOfSync: count(
          ({ replicas, inSyncReplicas }) => replicas.includes(nodeId) && !inSyncReplicas.includes(nodeId),
        ),
      })),
    partitions: partitions.length,
    underReplicated: count(isUnderReplicated),
    offline: count(({ leader }) => leader < 0),
    logBytes: broker?.statistics().diskBytes,
    disk: await diskOf(directory),
  };
}
