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

interface Resource {
  readonly resourceType: number;
  readonly resourceName: string;
}

function mayCreate(access: Access, name: string): boolean {
  return access.mayOnCluster('Create') || access.may('Create', 'topic', name);
}

/** A refusal is the same whether the topic exists or not. */
async function describeAsked(request: RequestOf<typeof Metadata>, context: MetadataContext): Promise<MetadataAnswer> {
  const { access, broker, handle } = context;
  const [visible, denied] = split(request.topics ?? [], ({ name, topicId }) => {
    const resolved = name || broker.topics.withId(topicId)?.name;
    return resolved === undefined || access.may('Describe', 'topic', resolved);
  });
  const creates = request.allowAutoCreation && broker.config.flag('auto.create.topics.enable');
  // The two kinds are asked for apart, so that a topic that is deleted meanwhile cannot be made again without the right.
  const [creatable, others] = split(visible, ({ name }) => creates && !!name && mayCreate(access, name));
  const created = creatable.length > 0 ? (await handle({ ...request, topics: creatable })).topics : [];
  const response = await handle({ ...request, topics: others, allowAutoCreation: false });
  // In version 0, asking for none gives all.
  const found = (others.length > 0 ? response.topics : []).map((topic) =>
    creates && topic.errorCode === ErrorCode.UnknownTopicOrPartition ? { ...topic, ...TOPIC_DENIED } : topic,
  );
  const refusals = denied.map((asked) => ({ ...asked, ...TOPIC_DENIED, partitions: [] }));
  return { ...response, topics: [...created, ...found, ...refusals] };
}

async function describeAll(request: RequestOf<typeof Metadata>, context: MetadataContext): Promise<MetadataAnswer> {
  const response = await context.handle(request);
  const topics = response.topics.filter(({ name }) => context.access.may('Describe', 'topic', name ?? ''));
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
      access.may('DescribeConfigs', 'topic', topic.name) ? topic : { ...topic, configs: [] },
    );
    return { ...response, topics: [...made, ...denied.map(({ name }) => ({ name, ...TOPIC_DENIED }))] };
  }),

  rule(DeleteTopics, async (request, { access, broker, handle }) => {
    const [names, deniedNames] = split(request.names, (name) => access.may('Delete', 'topic', name));
    const [topics, denied] = split(request.topics, ({ name, topicId }) => {
      // With both a name and an id, each must be allowed. An unknown id is left for the handler to refuse.
      const named = [name, broker.topics.withId(topicId)?.name].filter((each) => typeof each === 'string');
      return named.every((each) => access.may('Delete', 'topic', each));
    });
    const response = await handle({ ...request, names, topics });
    const refusals = [...denied, ...deniedNames.map((name) => ({ name }))].map((asked) => ({
      ...asked,
      ...TOPIC_DENIED,
    }));
    return { ...response, topics: [...response.topics, ...refusals] };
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
