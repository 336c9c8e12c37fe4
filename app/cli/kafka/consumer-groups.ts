import type { Admin, GroupListing } from '../../../core/client/admin-api.ts';
import { suggestName } from '../../../core/common/nearest.ts';
import { CONSUMER_PROTOCOL_TYPE } from '../../../core/protocol/messages/consumer-protocol.ts';
import { writeLines } from '../output.ts';
import { withAdmin } from './connect.ts';
import { tryEach } from './each.ts';
import { describeGroup } from './group-description.ts';
import { GROUP_ACTIONS, type GroupFlags } from './group-flags.ts';
import { planReset, RESET_TARGETS, resetOffsets } from './group-reset.ts';
import { tableLines } from './table.ts';
import { namedPartitions } from './topic-names.ts';
import { atMostOne, exactlyOne, itemsIn, refuseStrayFlags, wrongCall } from './usage.ts';

/** Assigning and Reconciling occur only on Apache Kafka. */
const STATES = ['Stable', 'Empty', 'PreparingRebalance', 'CompletingRebalance', 'Assigning', 'Reconciling', 'Dead'];

/** A group that only ever had offsets committed for it has no protocol. */
async function listConsumerGroups(admin: Admin): Promise<GroupListing[]> {
  return (await admin.listGroups()).filter(({ protocolType }) => [CONSUMER_PROTOCOL_TYPE, ''].includes(protocolType));
}

function stateNamed(text: string): string {
  const state = STATES.find((each) => each.toLowerCase() === text.toLowerCase());
  if (state === undefined) throw wrongCall(`--state cannot be "${text}".`, suggestName(text, STATES));
  return state;
}

async function list(admin: Admin, { state }: GroupFlags): Promise<void> {
  const states = typeof state === 'string' ? itemsIn(state).map(stateNamed) : undefined;
  const groups = (await listConsumerGroups(admin)).filter((group) => states?.includes(group.state) ?? true);
  const rows = groups.map((group) => [group.groupId, group.state]);
  await writeLines(state ? tableLines({ GROUP: 25, STATE: 0 }, rows).slice(1) : groups.map(({ groupId }) => groupId));
}

async function remove(admin: Admin, groupIds: readonly string[]): Promise<void> {
  const deleted: string[] = [];
  await tryEach(groupIds, async (groupId) => {
    await admin.deleteGroups([groupId]);
    deleted.push(`'${groupId}'`);
  });
  if (deleted.length === 0) return;
  await writeLines([`Deletion of requested consumer groups (${deleted.join(', ')}) was successful.`]);
}

async function deleteOffsets(admin: Admin, groupId: string, topics: readonly string[]): Promise<void> {
  const partitions = await namedPartitions(admin, topics);
  await admin.deleteGroupOffsets(groupId, partitions);
  const rows = partitions.map(({ topic, partition }) => [topic, partition, 'Successful']);
  await writeLines([
    `Request succeeded for deleting offsets from group ${groupId}.`,
    ...tableLines({ TOPIC: 15, PARTITION: 10, STATUS: 0 }, rows),
  ]);
}

export async function consumerGroups(flags: GroupFlags): Promise<void> {
  const action = exactlyOne(flags, GROUP_ACTIONS);
  refuseStrayFlags(flags, action, {
    group: ['describe', 'delete', 'resetOffsets', 'deleteOffsets'],
    topic: ['resetOffsets', 'deleteOffsets'],
    state: ['list', 'describe'],
    members: ['describe'],
    offsets: ['describe'],
  });
  for (const name of [...RESET_TARGETS, 'allTopics', 'dryRun', 'export'] as const) {
    refuseStrayFlags<string, string>({ [name]: flags[name] }, action, { [name]: ['resetOffsets'] });
  }
  if (action === 'list') return withAdmin(flags, (admin) => list(admin, flags));
  exactlyOne(flags, ['group', 'allGroups']);
  atMostOne(flags, ['offsets', 'members', 'state']);
  if (action === 'deleteOffsets' && !flags.topic) throw wrongCall('--delete-offsets needs --topic.');
  const plan = action === 'resetOffsets' ? await planReset(flags) : undefined;
  await withAdmin(flags, async (admin) => {
    const groupIds = [...new Set(flags.group ?? (await listConsumerGroups(admin)).map(({ groupId }) => groupId))];
    if (plan) await resetOffsets(admin, groupIds, plan);
    else if (action === 'delete') await remove(admin, groupIds);
    else if (action === 'describe') await tryEach(groupIds, (groupId) => describeGroup(admin, groupId, flags));
    else await tryEach(groupIds, (groupId) => deleteOffsets(admin, groupId, flags.topic ?? []));
  });
}
