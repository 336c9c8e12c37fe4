import {
  DeleteGroups,
  DescribeGroups,
  Heartbeat,
  JoinGroup,
  LeaveGroup,
  ListGroups,
  SyncGroup,
} from '../../../protocol/messages/groups.ts';
import { OffsetCommit, OffsetDelete, OffsetFetch } from '../../../protocol/messages/offsets.ts';
import type { RequestOf, ResponseInput } from '../../../protocol/wire/api.ts';
import type { Access } from '../access.ts';
import { forAllowedTopics, GROUP_DENIED, onlyIf, type Rule, refuseTopics, rule, split, TOPIC_DENIED } from './rule.ts';

type AskedOffsets = RequestOf<typeof OffsetFetch>['groups'][number];
type Offsets = NonNullable<ResponseInput<typeof OffsetFetch>['topics']>;

function mayRead(access: Access, { groupId }: { readonly groupId: string }): boolean {
  return access.may('Read', 'group', groupId);
}

/** A hidden topic is refused if it was asked for, and left out of an answer for all topics. */
function visibleOffsets(access: Access, asked: AskedOffsets | undefined, offsets: Offsets = []): Offsets {
  const [visible, hidden] = split(offsets, ({ name }) =>
    access[asked?.topics ? 'may' : 'has']('Describe', 'topic', name),
  );
  return asked?.topics ? [...visible, ...refuseTopics(hidden, TOPIC_DENIED)] : visible;
}

export const GROUP_RULES: readonly Rule[] = [
  onlyIf(JoinGroup, mayRead, () => GROUP_DENIED),
  onlyIf(SyncGroup, mayRead, () => GROUP_DENIED),
  onlyIf(Heartbeat, mayRead, () => GROUP_DENIED),
  onlyIf(LeaveGroup, mayRead, () => GROUP_DENIED),

  rule(DescribeGroups, async (request, { access, handle }) => {
    const [groupIds, denied] = split(request.groupIds, (groupId) => access.may('Describe', 'group', groupId));
    const response = await handle({ ...request, groupIds });
    const groups = response.groups.map((group) =>
      request.includeOperations
        ? { ...group, authorizedOperations: access.operationsOn('group', group.groupId) }
        : group,
    );
    return { ...response, groups: [...groups, ...denied.map((groupId) => ({ groupId, ...GROUP_DENIED }))] };
  }),

  rule(ListGroups, async (request, { access, handle }) => {
    const response = await handle(request);
    if (access.hasOnCluster('Describe')) return response;
    return { ...response, groups: response.groups.filter(({ groupId }) => access.has('Describe', 'group', groupId)) };
  }),

  rule(DeleteGroups, async (request, { access, handle }) => {
    const [groupIds, denied] = split(request.groupIds, (groupId) => access.may('Delete', 'group', groupId));
    const response = await handle({ ...request, groupIds });
    return { ...response, groups: [...response.groups, ...denied.map((groupId) => ({ groupId, ...GROUP_DENIED }))] };
  }),

  rule(OffsetCommit, (request, context) =>
    mayRead(context.access, request)
      ? forAllowedTopics('Read', request, context)
      : { topics: refuseTopics(request.topics, GROUP_DENIED) },
  ),

  rule(OffsetDelete, (request, context) =>
    context.access.may('Delete', 'group', request.groupId) ? forAllowedTopics('Read', request, context) : GROUP_DENIED,
  ),

  rule(OffsetFetch, async (request, { access, version, handle }) => {
    const mayDescribe = ({ groupId }: AskedOffsets): boolean => access.may('Describe', 'group', groupId);
    if (version < 8) {
      if (!mayDescribe(request)) return { ...GROUP_DENIED, topics: refuseTopics(request.topics ?? [], GROUP_DENIED) };
      const response = await handle(request);
      return { ...response, topics: visibleOffsets(access, request, response.topics) };
    }
    const [allowed, denied] = split(request.groups, mayDescribe);
    // A group that is named twice is asked for once, so that it is clear which question an answer is to.
    const asked = new Map(allowed.map((group) => [group.groupId, group]));
    const response = await handle({ ...request, groups: [...asked.values()] });
    const groups = (response.groups ?? []).map((group) => ({
      ...group,
      topics: visibleOffsets(access, asked.get(group.groupId), group.topics),
    }));
    return {
      ...response,
      groups: [...groups, ...denied.map(({ groupId }) => ({ groupId, topics: [], ...GROUP_DENIED }))],
    };
  }),
];
