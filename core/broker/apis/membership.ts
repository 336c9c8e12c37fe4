import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { Heartbeat, JoinGroup, LeaveGroup, SyncGroup } from '../../protocol/messages/groups.ts';
import type { ResponseInput } from '../../protocol/wire/api.ts';
import type { Group } from '../groups/group.ts';
import { orRefusal, type Refusal, refusalOf } from '../refusal.ts';
import { type BrokerParts, type Handler, handler } from './handler.ts';

const MAX_PROTOCOLS = 100;
/** A member's metadata stays in memory for as long as its session. */
const MAX_METADATA_BYTES: number = 8 * 2 ** 20;

/** Gives the group an event, and its reply once what the group stored meanwhile is durable. */
function ask<Reply>(
  { groups }: BrokerParts,
  groupId: string,
  event: (group: Group, nowMs: number, reply: (answer: Reply) => void) => void,
): Promise<Reply | Refusal> {
  return orRefusal(async () => {
    if (groupId === '') throw new KafkaError(ErrorCode.InvalidGroupId, 'A group needs a name.');
    const coordinator = groups.of(groupId);
    const answer = await new Promise<Reply>((resolve) => {
      coordinator.apply(groupId, (group, nowMs) => event(group, nowMs, resolve));
    });
    await coordinator.durable();
    return answer;
  });
}

export const joinGroup: Handler = handler(JoinGroup, async (request, { broker, connection, clientId, version }) => {
  const { memberId, sessionTimeoutMs } = request;
  const { config, random } = broker;
  if (
    sessionTimeoutMs < config.number('group.min.session.timeout.ms') ||
    sessionTimeoutMs > config.number('group.max.session.timeout.ms')
  ) {
    return { errorCode: ErrorCode.InvalidSessionTimeout, memberId };
  }
  const metadataBytes = request.protocols.reduce((total, { metadata }) => total + metadata.length, 0);
  if (request.protocols.length > MAX_PROTOCOLS || metadataBytes > MAX_METADATA_BYTES) {
    return { errorCode: ErrorCode.InvalidRequest, memberId };
  }
  const uuid = random
    .bytes(16)
    .toString('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  const join = {
    ...request,
    rebalanceTimeoutMs: request.rebalanceTimeoutMs < 0 ? sessionTimeoutMs : request.rebalanceTimeoutMs,
    protocols: request.protocols.map(({ name, metadata }) => ({ name, metadata: Buffer.from(metadata) })),
    freshMemberId: `${(request.groupInstanceId ?? clientId).slice(0, 1000)}-${uuid}`,
    clientId,
    clientHost: connection.host,
    version,
  };
  type Reply = ResponseInput<typeof JoinGroup>;
  return {
    memberId,
    ...(await ask<Reply>(broker, request.groupId, (group, nowMs, reply) => group.join(join, nowMs, reply))),
  };
});

export const syncGroup: Handler = handler(SyncGroup, (request, { broker }) =>
  ask<ResponseInput<typeof SyncGroup>>(broker, request.groupId, (group, nowMs, reply) =>
    group.sync(request, nowMs, reply),
  ),
);

export const heartbeat: Handler = handler(Heartbeat, (request, { broker }) =>
  orRefusal(() =>
    broker.groups.of(request.groupId).apply(request.groupId, (group, nowMs) => {
      group.requireCurrent(request, nowMs);
      return { errorCode: group.state === 'PreparingRebalance' ? ErrorCode.RebalanceInProgress : ErrorCode.None };
    }),
  ),
);

export const leaveGroup: Handler = handler(LeaveGroup, (request, { broker, version }) =>
  ask<ResponseInput<typeof LeaveGroup>>(broker, request.groupId, (group, nowMs, reply) => {
    if (version < 3) group.leave({ memberId: request.memberId, groupInstanceId: null }, nowMs);
    const members = request.members.map((member) => {
      try {
        group.leave(member, nowMs);
        return member;
      } catch (error) {
        return { ...member, ...refusalOf(error) };
      }
    });
    reply({ members });
  }),
);
