import { ErrorCode } from '../../protocol/error-codes.ts';
import { DeleteGroups, DescribeGroups, ListGroups } from '../../protocol/messages/groups.ts';
import type { Group } from '../groups/group.ts';
import { metadataOf, NO_BYTES } from '../groups/member.ts';
import { orRefusal, refusalOf } from '../refusal.ts';
import { type Handler, handler, mapInTurn } from './handler.ts';

const GROUP_TYPE = 'classic';

function matcher(filter: readonly string[]): (value: string) => boolean {
  const wanted = new Set(filter.map((each) => each.toLowerCase()));
  return (value: string): boolean => wanted.size === 0 || wanted.has(value.toLowerCase());
}

export const describeGroups: Handler = handler(DescribeGroups, (request, { broker }) => ({
  groups: [...new Set(request.groupIds)].map((groupId) => {
    let group: Group | undefined;
    try {
      group = broker.groups.of(groupId).find(groupId);
    } catch (error) {
      return { groupId, state: '', ...refusalOf(error) };
    }
    if (!group) return { groupId, state: 'Dead' };
    const { state, protocolType } = group;
    const protocolName = state === 'Stable' ? group.protocolName : null;
    const members = Array.from(group.members.values(), (member) => ({
      ...member,
      metadata: metadataOf(member, protocolName),
      assignment: state === 'Stable' ? member.assignment : NO_BYTES,
    }));
    return { groupId, state, protocolType, protocolName: protocolName ?? '', members };
  }),
}));

export const listGroups: Handler = handler(ListGroups, (request, { broker }) => {
  const isWanted = matcher(request.states);
  if (broker.groups.isLoading) return { errorCode: ErrorCode.CoordinatorLoadInProgress, groups: [] };
  const all = broker.groups.loaded().flatMap((coordinator) => coordinator.all());
  const groups = matcher(request.types)(GROUP_TYPE) ? all.filter(({ state }) => isWanted(state)) : [];
  return {
    groups: groups.map(({ id, protocolType, state }) => ({ groupId: id, protocolType, state, type: GROUP_TYPE })),
  };
});

export const deleteGroups: Handler = handler(DeleteGroups, async (request, context) => ({
  groups: await mapInTurn(request.groupIds, context, async (groupId) => ({
    groupId,
    ...(await orRefusal(async () => {
      const coordinator = context.broker.groups.of(groupId);
      coordinator.delete(groupId);
      await coordinator.durable();
      return {};
    })),
  })),
}));
