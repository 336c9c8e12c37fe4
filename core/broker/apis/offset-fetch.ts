import { byTopic } from '../../client/partitions.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { OffsetFetch } from '../../protocol/messages/offsets.ts';
import type { RequestOf, ResponseInput } from '../../protocol/wire/api.ts';
import type { GroupCoordinator } from '../groups/coordinator.ts';
import { orRefusal } from '../refusal.ts';
import { distinctBy, distinctPartitions } from './distinct.ts';
import { type BrokerParts, type Handler, handler, mapInTurn, mapPartitions } from './handler.ts';

type Asked = RequestOf<typeof OffsetFetch>['groups'][number];
type Answer = NonNullable<ResponseInput<typeof OffsetFetch>['groups']>[number];

async function offsetsOf(
  { groupId, topics }: Asked,
  requireStable: boolean,
  coordinator: GroupCoordinator,
): Promise<Answer['topics']> {
  const { offsets } = coordinator;
  const asked = topics
    ? distinctPartitions(topics)
    : byTopic(requireStable ? offsets.partitions(groupId) : offsets.committed(groupId), ({ partition }) => partition);
  const found = mapPartitions(asked, (topic, partition) =>
    requireStable && offsets.isPending(groupId, { topic, partition })
      ? { partition, errorCode: ErrorCode.UnstableOffsetCommit }
      : { partition, ...offsets.get(groupId, { topic, partition }) },
  );
  // Offsets from a coordinator that has been replaced would make the group read records again.
  await Promise.all([coordinator.durable(), coordinator.confirm()]);
  return found;
}

async function fetchGroup(asked: Asked, requireStable: boolean, { groups }: BrokerParts): Promise<Answer> {
  const { groupId } = asked;
  const found = await orRefusal(() => offsetsOf(asked, requireStable, groups.of(groupId)));
  if (!('errorCode' in found)) return { groupId, topics: found };
  return { groupId, ...found, topics: mapPartitions(asked.topics ?? [], (_, partition) => ({ partition, ...found })) };
}

export const offsetFetch: Handler = handler(OffsetFetch, async (request, context) => {
  // A topic may have just been made anew through another broker, and its old offsets would skip records.
  if (context.broker.cluster) await context.broker.members.catchUp();
  const answer = (asked: Asked): Promise<Answer> => fetchGroup(asked, request.requireStable, context.broker);
  if (context.version < 8) return answer(request);
  const groups = distinctBy(request.groups, ({ groupId }) => groupId);
  return { groups: await mapInTurn(groups, context, answer) };
});
