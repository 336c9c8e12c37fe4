import type { Admin, GroupDescription, MemberDescription } from '../../../core/client/admin-api.ts';
import type { TopicPartition } from '../../../core/client/batch-api.ts';
import { byTopic, partitionName, without } from '../../../core/client/partitions.ts';
import { MillraceError, present } from '../../../core/common/errors.ts';
import { writeLines } from '../output.ts';
import { printLine } from '../terminal.ts';
import type { GroupFlags } from './group-flags.ts';
import { type Cell, type Columns, tableLines } from './table.ts';
import { byTopicAndPartition, partitionsOf } from './topic-names.ts';

const MEMBER_COLUMNS = { 'CONSUMER-ID': 15, HOST: 15, 'CLIENT-ID': 15 } as const;

/** Commits can outlive their topic, which then has no end. */
async function endOffsets(admin: Admin, partitions: readonly TopicPartition[]): Promise<Map<string, number>> {
  const topics = await admin.describeTopics([...new Set(partitions.map(({ topic }) => topic))], { ifExists: true });
  const existing = without(partitions, without(partitions, topics.flatMap(partitionsOf)));
  const ends = await admin.listOffsets(existing, 'latest', { isolationLevel: 'read_uncommitted' });
  return new Map(ends.map((each) => [partitionName(each), each.offset]));
}

async function offsetLines(admin: Admin, { groupId, members }: GroupDescription): Promise<string[]> {
  const commits = await admin.listGroupOffsets(groupId);
  const committed = new Map(commits.map((each) => [partitionName(each), each.offset]));
  const owned = members.flatMap((member) => member.assignment.map((partition) => ({ ...partition, member })));
  const all: (TopicPartition & { member?: MemberDescription })[] = [...owned, ...without(commits, owned)];
  const ends = await endOffsets(admin, all);
  const rows = all.sort(byTopicAndPartition).map((each): Cell[] => {
    const [offset, end] = [committed.get(partitionName(each)), ends.get(partitionName(each))];
    const lag = offset === undefined || end === undefined ? undefined : end - offset;
    const { topic, partition, member } = each;
    return [groupId, topic, partition, offset, end, lag, member?.memberId, member?.clientHost, member?.clientId];
  });
  const columns = { GROUP: 15, TOPIC: 15, PARTITION: 10, 'CURRENT-OFFSET': 15, 'LOG-END-OFFSET': 15, LAG: 15 };
  return rows.length === 0 ? [] : tableLines({ ...columns, ...MEMBER_COLUMNS }, rows);
}

function assignmentText({ assignment }: MemberDescription): string {
  return byTopic(assignment.toSorted(byTopicAndPartition), ({ partition }) => partition)
    .map(({ name, partitions }) => `${name}:${partitions}`)
    .join(';');
}

function memberLines({ groupId, members }: GroupDescription, isVerbose: boolean): string[] {
  const hasStatic = members.some(({ groupInstanceId }) => groupInstanceId !== null);
  const columns = {
    GROUP: 15,
    'CONSUMER-ID': 15,
    ...(hasStatic && { 'GROUP-INSTANCE-ID': 17 }),
    HOST: 15,
    'CLIENT-ID': 15,
    '#PARTITIONS': 15,
    ...(isVerbose && { 'CURRENT-EPOCH': 15, 'CURRENT-ASSIGNMENT': 20, 'TARGET-EPOCH': 15, 'TARGET-ASSIGNMENT': 20 }),
  };
  const rows = members.map((member): Cell[] => [
    groupId,
    member.memberId,
    ...(hasStatic ? [member.groupInstanceId ?? undefined] : []),
    member.clientHost,
    member.clientId,
    member.assignment.length,
    ...(isVerbose ? [undefined, assignmentText(member), undefined, undefined] : []),
  ]);
  return rows.length === 0 ? [] : tableLines(columns, rows);
}

function stateLines(
  { groupId, coordinator, assignor, state, members }: GroupDescription,
  isVerbose: boolean,
): string[] {
  // Only groups of Kafka's newer protocol have these.
  const epochs: Columns = isVerbose ? { 'GROUP-EPOCH': 15, 'TARGET-ASSIGNMENT-EPOCH': 25 } : {};
  const columns = { GROUP: 15, 'COORDINATOR (ID)': 25, 'ASSIGNMENT-STRATEGY': 20, STATE: 20, ...epochs, '#MEMBERS': 0 };
  const place = `${coordinator.host}:${coordinator.port}  (${coordinator.nodeId})`;
  return tableLines(columns, [[groupId, place, assignor, state, ...Object.keys(epochs).fill('-'), members.length]]);
}

export async function describeGroup(admin: Admin, groupId: string, flags: GroupFlags): Promise<void> {
  const group = present((await admin.describeGroups([groupId]))[0], 'a group');
  if (group.state === 'Dead') {
    throw new MillraceError('GROUP_ID_NOT_FOUND', {
      message: `Consumer group '${groupId}' does not exist.`,
      hint: '--list shows those that do.',
    });
  }
  if (group.state === 'Empty') printLine(`Consumer group '${groupId}' has no active members.`);
  else if (group.state !== 'Stable') printLine(`warning: Consumer group '${groupId}' is rebalancing.`);
  if (flags.state) await writeLines(stateLines(group, flags.verbose ?? false));
  else await writeLines(flags.members ? memberLines(group, flags.verbose ?? false) : await offsetLines(admin, group));
}
