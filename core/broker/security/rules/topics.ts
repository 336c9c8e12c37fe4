import { ErrorCode } from '../../../protocol/error-codes.ts';
import { CLUSTER_NAME } from '../../../protocol/messages/acls.ts';
import { Metadata } from '../../../protocol/messages/cluster.ts';
import {
  AlterConfigs,
  DescribeConfigs,
  IncrementalAlterConfigs,
  ResourceType,
} from '../../../protocol/messages/configs.ts';
import { CreatePartitions, CreateTopics, DeleteTopics } from '../../../protocol/messages/topics.ts';
import type { RequestOf, ResponseInput } from '../../../protocol/wire/api.ts';
import type { Access, OperationName } from '../access.ts';
import { CLUSTER_DENIED, type Rule, type RuleContext, rule, split, TOPIC_DENIED } from './rule.ts';

type MetadataContext = RuleContext<(typeof Metadata)['request']['fields'], (typeof Metadata)['response']['fields']>;
type MetadataAnswer = ResponseInput<typeof Metadata>;

interface NameOrId {
  readonly name: string | null;
  readonly topicId: string;
}

interface Resource {
  readonly resourceType: number;
  readonly resourceName: string;
}

function mayCreate(access: Access, name: string, ask: 'may' | 'has' = 'may'): boolean {
  return access.hasOnCluster('Create') || access[ask]('Create', 'topic', name);
}

/**
 * Gives the topics that are allowed, and the refusals. An unknown id goes no further: the handler might have heard of it
 * by then, and act on a topic that nobody has judged.
 */
async function judgeTopics(
  operation: OperationName,
  asked: readonly NameOrId[],
  { access, broker }: Pick<MetadataContext, 'access' | 'broker'>,
): Promise<[NameOrId[], (NameOrId & { errorCode: number })[]]> {
  const nameOf = ({ name, topicId }: NameOrId): string | undefined => name ?? broker.topics.withId(topicId)?.name;
  if (asked.some((topic) => nameOf(topic) === undefined)) await broker.members.catchUp();
  const [known, unknown] = split(asked, (topic) => nameOf(topic) !== undefined);
  const [allowed, denied] = split(known, (topic) => access.may(operation, 'topic', nameOf(topic) ?? ''));
  const refusals = [
    ...denied.map((topic) => ({ ...topic, ...TOPIC_DENIED })),
    ...unknown.map((topic) => ({ ...topic, errorCode: ErrorCode.UnknownTopicId })),
  ];
  return [allowed, refusals];
}

/** A refusal is the same whether the topic exists or not. */
async function describeAsked(request: RequestOf<typeof Metadata>, context: MetadataContext): Promise<MetadataAnswer> {
  const { access, broker, handle } = context;
  const asked = (request.topics ?? []).map((topic) => ({ ...topic, name: topic.name || null }));
  const [visible, refused] = await judgeTopics('Describe', asked, context);
  const creates = request.allowAutoCreation && broker.config.flag('auto.create.topics.enable');
  // The two kinds are asked for apart, so that a topic that is deleted meanwhile cannot be made again without the right.
  const [creatable, others] = split(
    visible,
    ({ name }) => creates && !!name && mayCreate(access, name, broker.topics.get(name) ? 'has' : 'may'),
  );
  const created = creatable.length > 0 ? (await handle({ ...request, topics: creatable })).topics : [];
  const response = await handle({ ...request, topics: others, allowAutoCreation: false });
  // In version 0, asking for none gives all.
  const found = (others.length > 0 ? response.topics : []).map((topic) =>
    creates && topic.errorCode === ErrorCode.UnknownTopicOrPartition ? { ...topic, ...TOPIC_DENIED } : topic,
  );
  const refusals = refused.map((topic) => ({ ...topic, partitions: [] }));
  return { ...response, topics: [...created, ...found, ...refusals] };
}

async function describeAll(request: RequestOf<typeof Metadata>, context: MetadataContext): Promise<MetadataAnswer> {
  const response = await context.handle(request);
  const topics = response.topics.filter(({ name }) => context.access.has('Describe', 'topic', name ?? ''));
  return { ...response, topics };
}

async function forAllowedResources<
  Request extends { readonly resources: readonly Resource[] },
  Response extends { readonly resources: readonly Resource[] },
>(
  operation: OperationName,
  request: Request,
  { access, handle }: { readonly access: Access; handle(request: Request): Promise<Response> },
): Promise<Response> {
  const [resources, denied] = split(request.resources, ({ resourceType, resourceName }) =>
    resourceType === ResourceType.topic ? access.may(operation, 'topic', resourceName) : access.mayOnCluster(operation),
  );
  const response = await handle({ ...request, resources });
  const refusals = denied.map(({ resourceType, resourceName }) => ({
    resourceType,
    resourceName,
    ...(resourceType === ResourceType.topic ? TOPIC_DENIED : CLUSTER_DENIED),
  }));
  return { ...response, resources: [...response.resources, ...refusals] };
}

export const TOPIC_RULES: readonly Rule[] = [
  rule(Metadata, async (request, context) => {
    const { access, version } = context;
    const asksForAll = request.topics === null || (version === 0 && request.topics.length === 0);
    const response = await (asksForAll ? describeAll : describeAsked)(request, context);
    const topics = response.topics.map((topic) =>
      request.includeTopicOperations && topic.name && !topic.errorCode
        ? { ...topic, authorizedOperations: access.operationsOn('topic', topic.name) }
        : topic,
    );
    if (!request.includeClusterOperations) return { ...response, topics };
    return { ...response, topics, authorizedOperations: access.operationsOn('cluster', CLUSTER_NAME) };
  }),

  rule(CreateTopics, async (request, { access, handle }) => {
    const [topics, denied] = split(request.topics, ({ name }) => mayCreate(access, name));
    const response = await handle({ ...request, topics });
    const made = response.topics.map((topic) =>
      access.has('DescribeConfigs', 'topic', topic.name) ? topic : { ...topic, configs: [] },
    );
    return { ...response, topics: [...made, ...denied.map(({ name }) => ({ name, ...TOPIC_DENIED }))] };
  }),

  rule(DeleteTopics, async (request, context) => {
    const [names, denied] = split(request.names, (name) => context.access.may('Delete', 'topic', name));
    const [topics, refused] = await judgeTopics('Delete', request.topics, context);
    const response = await context.handle({ ...request, names, topics });
    return {
      ...response,
      topics: [...response.topics, ...refused, ...denied.map((name) => ({ name, ...TOPIC_DENIED }))],
    };
  }),

  rule(CreatePartitions, async (request, { access, handle }) => {
    const [topics, denied] = split(request.topics, ({ name }) => access.may('Alter', 'topic', name));
    const response = await handle({ ...request, topics });
    return { ...response, topics: [...response.topics, ...denied.map(({ name }) => ({ name, ...TOPIC_DENIED }))] };
  }),

  rule(DescribeConfigs, (request, context) => forAllowedResources('DescribeConfigs', request, context)),
  rule(AlterConfigs, (request, context) => forAllowedResources('AlterConfigs', request, context)),
  rule(IncrementalAlterConfigs, (request, context) => forAllowedResources('AlterConfigs', request, context)),
];
