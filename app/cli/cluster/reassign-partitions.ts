import type { Admin, BrokerDescription, Reassignment } from '../../../core/client/admin-api.ts';
import { partitionName, without } from '../../../core/client/partitions.ts';
import { MillraceError, present } from '../../../core/common/errors.ts';
import type { ClientFlags } from '../kafka/client-properties.ts';
import { withAdmin } from '../kafka/connect.ts';
import { byTopicAndPartition, requirePartitions } from '../kafka/topic-names.ts';
import { exactlyOne, itemsIn, naturalNumber, refuseStrayFlags, wrongCall } from '../kafka/usage.ts';
import { writeLines } from '../output.ts';
import { printLine } from '../terminal.ts';
import { planText, readPlan, readTopicsToMove } from './plan-file.ts';
import { type Placement, propose } from './propose.ts';
import { clearThrottles, setThrottles } from './throttles.ts';

type Action = 'generate' | 'execute' | 'verify' | 'cancel' | 'list';

export interface ReassignFlags extends ClientFlags, Partial<Record<Action, boolean>> {
  readonly topicsToMoveJsonFile?: string;
  readonly brokerList?: string;
  readonly replicationFactor?: number;
  readonly disableRackAware?: boolean;
  readonly reassignmentJsonFile?: string;
  readonly throttle?: number;
  readonly additional?: boolean;
  readonly disallowReplicationFactorChange?: boolean;
  readonly preserveThrottles?: boolean;
}

function plural(word: string, items: readonly unknown[]): string {
  return items.length === 1 ? word : `${word}s`;
}

function topicsOf(plan: readonly Placement[]): string[] {
  return [...new Set(plan.map(({ topic }) => topic))];
}

async function placementsOf(admin: Admin, topics: readonly string[]): Promise<Placement[]> {
  const described = await admin.describeTopics(topics);
  return described.flatMap(({ topic, partitions }) => partitions.map((each) => ({ topic, ...each })));
}

function named<Item extends Placement>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [partitionName(item), item]));
}

/** In the plan's order. A replica that a move under way is adding is not counted. */
async function presentPlacements(admin: Admin, plan: readonly Placement[]): Promise<Placement[]> {
  const moves = named(await admin.listPartitionReassignments(plan));
  const placements = named(await placementsOf(admin, topicsOf(plan)));
  return plan.map(partitionName).map((name) => {
    const placement = present(placements.get(name), name);
    return { ...placement, replicas: placement.replicas.filter((broker) => !moves.get(name)?.adding.includes(broker)) };
  });
}

async function requireBrokers(admin: Admin, ids: Iterable<number>): Promise<BrokerDescription[]> {
  const { brokers } = await admin.describeCluster();
  return Array.from(new Set(ids), (id) => {
    const broker = brokers.find(({ nodeId }) => nodeId === id);
    if (broker) return broker;
    const hint = `The brokers that are up: ${brokers.map(({ nodeId }) => nodeId).join(', ')}.`;
    throw new MillraceError('UNKNOWN_BROKER', { message: `No broker with the id ${id} is up.`, hint });
  });
}

async function generate(admin: Admin, flags: ReassignFlags): Promise<void> {
  const { topicsToMoveJsonFile: file, brokerList, replicationFactor, disableRackAware } = flags;
  if (!file || !brokerList) throw wrongCall('--generate needs --topics-to-move-json-file and --broker-list.');
  const topics = await readTopicsToMove(file);
  const ids = itemsIn(brokerList).map((text) => naturalNumber(text, '--broker-list'));
  const brokers = (await requireBrokers(admin, ids)).map((each) => (disableRackAware ? { nodeId: each.nodeId } : each));
  if (new Set(brokers.map((broker) => 'rack' in broker)).size > 1) {
    throw wrongCall(
      'Only some of these brokers have a rack.',
      'Give each one broker.rack, or add --disable-rack-aware.',
    );
  }
  const current = await presentPlacements(admin, await placementsOf(admin, topics));
  const needed = replicationFactor ?? current.reduce((most, { replicas }) => Math.max(most, replicas.length), 0);
  if (needed > brokers.length) {
    const hint = 'Name more brokers, or give a lower --replication-factor.';
    throw wrongCall(`${needed} replicas do not fit on ${brokers.length} ${plural('broker', brokers)}.`, hint);
  }
  await writeLines([
    ...['Current partition replica assignment', planText(current), ''],
    ...['Proposed partition reassignment configuration', planText(propose(current, brokers, replicationFactor))],
  ]);
}

async function execute(admin: Admin, plan: readonly Placement[], flags: ReassignFlags): Promise<void> {
  const others = await admin.listPartitionReassignments();
  if (others.length > 0 && !flags.additional) {
    throw new MillraceError('REASSIGNMENT_IN_PROGRESS', {
      message: 'A reassignment is under way.',
      hint: '--list shows it. Wait for it, or add --additional.',
    });
  }
  const current = await presentPlacements(admin, plan);
  const moves = plan.map(({ replicas: wanted, ...partition }, index): Reassignment => {
    const { replicas } = present(current[index], 'a partition');
    if (flags.disallowReplicationFactorChange && wanted.length !== replicas.length) {
      throw wrongCall(
        `The plan takes ${partitionName(partition)} from ${replicas.length} to ${wanted.length} replicas.`,
      );
    }
    const adding = wanted.filter((broker) => !replicas.includes(broker));
    const removing = replicas.filter((broker) => !wanted.includes(broker));
    return { ...partition, replicas: [...wanted, ...removing], adding, removing };
  });
  // A replica may stay on a broker that is down.
  await requireBrokers(
    admin,
    moves.flatMap(({ adding }) => adding),
  );
  const rollback = 'Save this to use as the --reassignment-json-file option during rollback';
  await writeLines(['Current partition replica assignment', '', planText(current), '', rollback]);
  if (flags.throttle !== undefined) {
    await setThrottles(admin, [...without(others, moves), ...moves], flags.throttle);
    printLine('warning: The throttle stays until --verify finds the reassignment done.');
    await writeLines([`The inter-broker throttle limit was set to ${flags.throttle} B/s`]);
  }
  await admin.alterPartitionReassignments(plan);
  await writeLines([`Successfully started partition ${plural('reassignment', plan)} for ${plan.map(partitionName)}`]);
}

/** The brokers' rates serve every move, so they go only when none is left. */
async function clearOnceIdle(admin: Admin, plan: readonly Placement[], flags: ReassignFlags): Promise<void> {
  if (flags.preserveThrottles || (await admin.listPartitionReassignments()).length > 0) return;
  const topics = topicsOf(plan);
  const brokers = await clearThrottles(admin, topics);
  await writeLines([
    `Clearing broker-level throttles on ${plural('broker', brokers)} ${brokers}`,
    `Clearing topic-level throttles on ${plural('topic', topics)} ${topics}`,
  ]);
}

async function verify(admin: Admin, plan: readonly Placement[], flags: ReassignFlags): Promise<void> {
  const moves = named(await admin.listPartitionReassignments(plan));
  const current = await presentPlacements(admin, plan);
  const lines = plan.map((wanted, index) => {
    const [name, replicas] = [partitionName(wanted), String(current[index]?.replicas)];
    if (moves.has(name)) return `Reassignment of partition ${name} is still in progress.`;
    if (replicas === String(wanted.replicas)) return `Reassignment of partition ${name} is completed.`;
    return `There is no active reassignment of partition ${name}, but replica set is ${replicas} rather than ${wanted.replicas}.`;
  });
  await writeLines(['Status of partition reassignment:', ...lines, '']);
  if (moves.size === 0) await clearOnceIdle(admin, plan, flags);
}

async function cancel(admin: Admin, plan: readonly Placement[], flags: ReassignFlags): Promise<void> {
  const moves = (await admin.listPartitionReassignments(plan)).sort(byTopicAndPartition);
  await admin.alterPartitionReassignments(moves.map((move) => ({ ...move, replicas: null })));
  await writeLines([
    moves.length === 0
      ? 'None of the specified partition reassignments are active.'
      : `Successfully cancelled partition ${plural('reassignment', moves)} for: ${moves.map(partitionName)}`,
  ]);
  await clearOnceIdle(admin, plan, flags);
}

async function list(admin: Admin): Promise<void> {
  const lines = (await admin.listPartitionReassignments()).sort(byTopicAndPartition).map((move) => {
    const lists = (['replicas', 'adding', 'removing'] as const).filter((key) => move[key].length > 0);
    return `${partitionName(move)}: ${lists.map((key) => `${key}: ${move[key]}.`).join(' ')}`;
  });
  await writeLines(
    lines.length > 0 ? ['Current partition reassignments:', ...lines] : ['No partition reassignments found.'],
  );
}

export async function reassignPartitions(flags: ReassignFlags): Promise<void> {
  const action = exactlyOne<Action>(flags, ['generate', 'execute', 'verify', 'cancel', 'list']);
  refuseStrayFlags(flags, action, {
    topicsToMoveJsonFile: ['generate'],
    brokerList: ['generate'],
    replicationFactor: ['generate'],
    disableRackAware: ['generate'],
    reassignmentJsonFile: ['execute', 'verify', 'cancel'],
    throttle: ['execute'],
    additional: ['execute'],
    disallowReplicationFactorChange: ['execute'],
    preserveThrottles: ['verify', 'cancel'],
  });
  if (action === 'generate' || action === 'list')
    return withAdmin(flags, (admin) => ({ generate, list })[action](admin, flags));
  if (!flags.reassignmentJsonFile) throw wrongCall(`--${action} needs --reassignment-json-file.`);
  const plan = await readPlan(flags.reassignmentJsonFile);
  await withAdmin(flags, async (admin) => {
    await requirePartitions(admin, plan);
    await { execute, verify, cancel }[action](admin, plan, flags);
  });
}
