// Topic metadata, in the forms of v2 and of v3.

import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Admin, PartitionDescription, TopicDescription } from '../../../core/client/admin-api.ts';
import { TOPIC_NAME } from '../../../core/common/topic-name.ts';
import { HttpError } from '../api.ts';
import { naturalOf, objectOf, objectsOf, textOf } from './formats.ts';

export interface TopicRoute {
  Params: { readonly topic: string; readonly partition?: string; readonly cluster?: string };
}

export async function describeTopic(admin: Admin, topic: string, missingCode: number): Promise<TopicDescription> {
  const [found] = TOPIC_NAME.test(topic) ? await admin.describeTopics([topic], { ifExists: true }) : [];
  if (!found) throw new HttpError(missingCode, `Topic ${topic} not found.`);
  return found;
}

export function partitionOf({ topic, partitions }: TopicDescription, name: unknown): PartitionDescription {
  const found = partitions.find(({ partition }) => String(partition) === String(name));
  if (!found) throw new HttpError(40402, `Partition ${name} of ${topic} not found.`);
  return found;
}

export async function checkCluster(admin: Admin, id: string | undefined): Promise<string> {
  const { clusterId } = await admin.describeCluster();
  if (clusterId === id) return clusterId;
  throw new HttpError(404, `Cluster ${id} not found. GET /v3/clusters gives the id.`);
}

function partitionV2({ partition, leader, replicas, inSyncReplicas }: PartitionDescription): object {
  const replicaOf = (broker: number): object => ({
    broker,
    leader: broker === leader,
    in_sync: inSyncReplicas.includes(broker),
  });
  return { partition, leader, replicas: replicas.map(replicaOf) };
}

export function addTopicRoutesV2(scope: FastifyInstance, admin: Admin): void {
  const topicOf = ({ params }: FastifyRequest<TopicRoute>): Promise<TopicDescription> =>
    describeTopic(admin, params.topic, 40401);
  scope.get('/brokers', async () => ({ brokers: (await admin.describeCluster()).brokers.map(({ nodeId }) => nodeId) }));
  scope.get('/topics', () => admin.listTopics());
  scope.get<TopicRoute>('/topics/:topic', async (request) => {
    const { topic, partitions } = await topicOf(request);
    const configs = Object.entries(await admin.describeConfigs({ topic })).map(([name, { value }]) => [name, value]);
    return { name: topic, configs: Object.fromEntries(configs), partitions: partitions.map(partitionV2) };
  });
  scope.get<TopicRoute>('/topics/:topic/partitions', async (request) =>
    (await topicOf(request)).partitions.map(partitionV2),
  );
  scope.get<TopicRoute>('/topics/:topic/partitions/:partition', async (request) =>
    partitionV2(partitionOf(await topicOf(request), request.params.partition)),
  );
  scope.get<TopicRoute>('/topics/:topic/partitions/:partition/offsets', async (request) => {
    const { partition } = partitionOf(await topicOf(request), request.params.partition);
    const asked = [{ topic: request.params.topic, partition }];
    const [first] = await admin.listOffsets(asked, 'earliest');
    const [end] = await admin.listOffsets(asked, 'latest', { isolationLevel: 'read_uncommitted' });
    return { beginning_offset: first?.offset, end_offset: end?.offset };
  });
}

export function addTopicRoutesV3(scope: FastifyInstance, admin: Admin): void {
  const urlOf = (request: FastifyRequest, path: string): string =>
    `http://${request.host}${scope.prefix}/v3/clusters${path}`;
  const listOf = (request: FastifyRequest, kind: string, path: string, data: object[]): object => ({
    kind,
    metadata: { self: urlOf(request, path), next: null },
    data,
  });
  async function clusterV3(request: FastifyRequest): Promise<object> {
    const { clusterId } = await admin.describeCluster();
    const metadata = { self: urlOf(request, `/${clusterId}`), resource_name: `crn:///kafka=${clusterId}` };
    return { kind: 'KafkaCluster', metadata, cluster_id: clusterId, topics: { related: `${metadata.self}/topics` } };
  }
  const topicV3 = (
    request: FastifyRequest,
    cluster: string,
    { topic, internal, partitions }: TopicDescription,
  ): object => ({
    kind: 'KafkaTopic',
    metadata: {
      self: urlOf(request, `/${cluster}/topics/${topic}`),
      resource_name: `crn:///kafka=${cluster}/topic=${topic}`,
    },
    cluster_id: cluster,
    topic_name: topic,
    is_internal: internal,
    replication_factor: partitions[0]?.replicas.length ?? 0,
    partitions_count: partitions.length,
  });
  const clusterOf = ({ params }: FastifyRequest<TopicRoute>): Promise<string> => checkCluster(admin, params.cluster);
  const described = async (request: FastifyRequest<TopicRoute>, topic: string): Promise<object> =>
    topicV3(request, await clusterOf(request), await describeTopic(admin, topic, 40403));
  const countOf = (value: unknown, name: string): number | undefined =>
    (value ?? null) === null ? undefined : naturalOf(value, name);

  scope.get('/v3/clusters', async (request) => listOf(request, 'KafkaClusterList', '', [await clusterV3(request)]));
  scope.get<TopicRoute>('/v3/clusters/:cluster', (request) => clusterOf(request).then(() => clusterV3(request)));
  scope.get<TopicRoute>('/v3/clusters/:cluster/topics', async (request) => {
    const [cluster, names] = [await clusterOf(request), await admin.listTopics()];
    const topics = names.length === 0 ? [] : await admin.describeTopics(names, { ifExists: true });
    return listOf(
      request,
      'KafkaTopicList',
      `/${cluster}/topics`,
      topics.map((each) => topicV3(request, cluster, each)),
    );
  });
  scope.post<TopicRoute>('/v3/clusters/:cluster/topics', async (request, reply) => {
    const cluster = await clusterOf(request);
    const body = objectOf(request.body, 'The body');
    const topic = textOf(body.topic_name, 'topic_name');
    const settings = objectsOf(body.configs ?? [], 'configs').map(({ name, value }) => [
      textOf(name, 'name'),
      String(value),
    ]);
    const partitions = countOf(body.partitions_count, 'partitions_count');
    const replicationFactor = countOf(body.replication_factor, 'replication_factor');
    const validateOnly = body.validate_only === true;
    await admin.createTopics([{ topic, partitions, replicationFactor, config: Object.fromEntries(settings) }], {
      validateOnly,
    });
    if (validateOnly) return topicV3(request, cluster, { topic, topicId: '', internal: false, partitions: [] });
    return reply.code(201).send(await described(request, topic));
  });
  scope.get<TopicRoute>('/v3/clusters/:cluster/topics/:topic', (request) => described(request, request.params.topic));
  scope.patch<TopicRoute>('/v3/clusters/:cluster/topics/:topic', async (request) => {
    const { topic } = request.params;
    await described(request, topic);
    await admin.createPartitions([
      { topic, partitions: naturalOf(objectOf(request.body, 'The body').partitions_count, 'partitions_count') },
    ]);
    return described(request, topic);
  });
  scope.delete<TopicRoute>('/v3/clusters/:cluster/topics/:topic', async (request, reply) => {
    await described(request, request.params.topic);
    await admin.deleteTopics([request.params.topic]);
    return reply.code(204).send();
  });
}
