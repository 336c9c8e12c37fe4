import type { LogClient } from '../../core/client/log-client.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import { internalTopic } from '../../core/steps/names.ts';
import type { StepContext, TopicSettings } from '../../core/steps/step.ts';
import { ensureTopics, type TopicRequest } from '../../core/steps/topics.ts';
import type { Graph } from '../graph.ts';
import { TOMBSTONE_RETENTION_MS } from '../stores/checkpoint.ts';
import {
  type InternalTopicLayout,
  LAYOUT_KEY,
  LAYOUT_VERSION,
  type Layout,
  newColumnsOf,
  originsOf,
  refuseConflict,
} from './layout.ts';
import type { Outline } from './outline.ts';
import { nodesOf, type StagePlan, storeOf } from './plan.ts';
import { planStages } from './planner.ts';
import { hasReadAnything } from './task-entry.ts';

export interface PreparedGraph extends Outline {
  readonly layout: Layout;
}

type InternalTopic = TopicRequest & InternalTopicLayout;

function sourcesOf(graph: Graph): TopicRequest[] {
  return graph.nodes.flatMap((node): TopicRequest[] =>
    node.kind === 'source' ? [{ topic: node.topic, role: node.store ? 'table' : 'stream' }] : [],
  );
}

/** Makes the inputs that are missing, since the plan depends on their partitions. */
export async function planGraph(context: StepContext, graph: Graph): Promise<StagePlan[]> {
  return planStages(graph.nodes, {
    partitionCounts: await ensureTopics(context, sourcesOf(graph)),
    repartitionTopic: (repartition) => internalTopic(context.pipeline, context.name, repartition, 'repartition'),
  });
}

/**
 * Refuses the graph if the stored state does not fit, and makes its topics. `admitted` resolves once no other
 * instance can be running another plan.
 */
export async function prepareGraph(
  context: StepContext,
  graph: Graph,
  outline: Outline,
  entries: ReadonlyMap<string, unknown>,
  admitted: () => Promise<void>,
): Promise<PreparedGraph> {
  const { log } = context;
  const { stages } = outline;
  const sources = sourcesOf(graph);
  const internal = stages.flatMap((stage) => internalTopicsOf(context, stage));
  const sinks = graph.nodes.filter((node) => node.kind === 'sink');
  const formats = sinks.flatMap(({ topic, options }) => (options.format ? [[topic, options.format]] : []));
  const columns = sinks.flatMap(({ topic, options }) => (options.columns ? [[topic, options.columns]] : []));
  const places = sinks.flatMap(({ topic, options }) => (options.places?.length ? [[topic, options.places]] : []));
  const describe = async (): Promise<Layout> => ({
    version: LAYOUT_VERSION,
    inputs: sources.map(({ topic }) => topic).sort(),
    internal: Object.fromEntries(
      internal.map(({ topic, label, signature, partitions }) => [topic, { label, signature, partitions }]),
    ),
    origins: originsOf(graph.nodes),
    ...(formats.length > 0 && { formats: Object.fromEntries(formats) }),
    ...(columns.length > 0 && { columns: Object.fromEntries(columns) }),
    ...(places.length > 0 && { places: Object.fromEntries(places) }),
    topicIds: await topicIdsOf(log, [...sources, ...internal]),
  });
  const stored = entries.get(LAYOUT_KEY) as Layout | undefined;
  if (stored && hasReadAnything(entries)) checkEdit(context, graph, stored, await describe());
  else await dropMisfits(context, internal, Object.keys(stored?.internal ?? {}), admitted);
  // The plan sets the partition counts of internal topics, since they must match those of the tasks.
  const topicSettings = (topic: string): TopicSettings => ({ config: context.topicSettings(topic)?.config });
  await ensureTopics({ log, topicSettings }, internal);
  await ensureTopics(context, stages.flatMap(sinksOf));
  for (const node of sinks) {
    await node.options.key.schemas?.register(schemasOf(context), `${node.topic}-key`);
    await node.options.value.schemas?.register(schemasOf(context), `${node.topic}-value`);
  }
  return { ...outline, layout: await describe() };
}

function checkEdit({ log, name }: StepContext, graph: Graph, stored: Layout, wanted: Layout): void {
  // Even with no state, what was made from a table holds rows that only that table could delete.
  const keepsInputs = sourcesOf(graph).some(({ role }) => role === 'table');
  refuseConflict(name, stored, wanted, keepsInputs);
  const added = newColumnsOf(stored, wanted);
  if (added.length === 0) return;
  const hint = `To compute them again, run \`millrace reset FILE ${name}\`.`;
  log.logger.warn(`The earlier rows of ${name} lack ${added.join(' and ')} until they change. ${hint}`, { step: name });
}

/** Until the step has read anything its internal topics are empty, so any edit is allowed. */
async function dropMisfits(
  { log }: StepContext,
  wanted: readonly InternalTopic[],
  earlier: readonly string[],
  admitted: () => Promise<void>,
): Promise<void> {
  const counts = new Map(wanted.map(({ topic, partitions }) => [topic, partitions]));
  const names = [...new Set([...counts.keys(), ...earlier])];
  const existing = names.length === 0 ? [] : await log.admin.describeTopics(names, { ifExists: true });
  const misfits = existing.filter(({ topic, partitions }) => counts.get(topic) !== partitions.length);
  if (misfits.length === 0) return;
  await admitted();
  // An instance that starts at the same moment may have replaced them by now.
  const still = (await log.admin.describeTopics(names, { ifExists: true })).map(({ topicId }) => topicId);
  const unchanged = misfits.filter(({ topicId }) => still.includes(topicId)).map(({ topic }) => topic);
  await log.admin.deleteTopics(unchanged, { ifExists: true });
}

function internalTopicsOf({ pipeline, name: step }: StepContext, stage: StagePlan): InternalTopic[] {
  const partitions = stage.taskCount;
  const topics: InternalTopic[] = [];
  for (const { name, signature } of nodesOf(stage).flatMap((node) => storeOf(node) ?? [])) {
    const topic = internalTopic(pipeline, step, name, 'changelog');
    const config = { 'delete.retention.ms': String(TOMBSTONE_RETENTION_MS) };
    topics.push({ topic, role: 'changelog', partitions, config, label: `store "${name}"`, signature });
  }
  for (const { topic, repartition } of stage.inputs) {
    if (!repartition) continue;
    const { name, signature } = repartition;
    topics.push({ topic, role: 'repartition', partitions, label: `repartition "${name}"`, signature });
  }
  return topics;
}

function sinksOf(stage: StagePlan): TopicRequest[] {
  return nodesOf(stage).flatMap(({ operation }) => {
    if (operation.kind !== 'sink') return [];
    const { topic, role, options } = operation;
    return { topic, role, partitions: options.partitions ?? stage.taskCount, config: options.config };
  });
}

async function topicIdsOf(log: LogClient, requests: readonly TopicRequest[]): Promise<Record<string, string>> {
  const names = requests.map(({ topic }) => topic);
  const described = await log.admin.describeTopics(names, { ifExists: true });
  return Object.fromEntries(described.map(({ topic, topicId }) => [topic, topicId]));
}
