import { CLUSTER_NAME, CreateAcls, DeleteAcls, DescribeAcls } from '../../../protocol/messages/acls.ts';
import {
  AlterPartitionReassignments,
  ApiVersions,
  CoordinatorType,
  DescribeCluster,
  DescribeLogDirs,
  ElectLeaders,
  FindCoordinator,
  ListPartitionReassignments,
} from '../../../protocol/messages/cluster.ts';
import {
  AlterUserScramCredentials,
  DescribeUserScramCredentials,
  SaslAuthenticate,
  SaslHandshake,
} from '../../../protocol/messages/sasl.ts';
import {
  CLUSTER_DENIED,
  GROUP_DENIED,
  onCluster,
  onlyIf,
  type Rule,
  refuseTopics,
  rule,
  split,
  TRANSACTION_DENIED,
} from './rule.ts';

const NOWHERE = { nodeId: -1, host: '', port: -1 } as const;

export const CLUSTER_RULES: readonly Rule[] = [
  // These four need no right, as in Kafka.
  rule(ApiVersions, (request, { handle }) => handle(request)),
  rule(SaslHandshake, (request, { handle }) => handle(request)),
  rule(SaslAuthenticate, (request, { handle }) => handle(request)),
  rule(DescribeCluster, async (request, { access, handle }) => ({
    ...(await handle(request)),
    ...(request.includeOperations && { authorizedOperations: access.operationsOn('cluster', CLUSTER_NAME) }),
  })),

  rule(FindCoordinator, async (request, { access, version, handle }) => {
    const isGroup = request.keyType === CoordinatorType.group;
    const isAllowed = (key: string): boolean => access.may('Describe', isGroup ? 'group' : 'transactionalId', key);
    const refusal = { ...NOWHERE, ...(isGroup ? GROUP_DENIED : TRANSACTION_DENIED) };
    if (version < 4) return isAllowed(request.key) ? handle(request) : refusal;
    const [keys, denied] = split(request.keys, isAllowed);
    const response = keys.length > 0 ? await handle({ ...request, keys }) : undefined;
    return { coordinators: [...(response?.coordinators ?? []), ...denied.map((key) => ({ key, ...refusal }))] };
  }),

  onlyIf(DescribeLogDirs, onCluster('Describe'), () => ({ ...CLUSTER_DENIED, folders: [] })),
  onlyIf(ListPartitionReassignments, onCluster('Describe'), () => ({ ...CLUSTER_DENIED, topics: [] })),
  onlyIf(AlterPartitionReassignments, onCluster('Alter'), () => ({ ...CLUSTER_DENIED, topics: [] })),
  onlyIf(ElectLeaders, onCluster('Alter'), ({ topics }) => ({
    ...CLUSTER_DENIED,
    topics: refuseTopics(topics ?? [], CLUSTER_DENIED),
  })),

  onlyIf(DescribeAcls, onCluster('Describe'), () => CLUSTER_DENIED),
  onlyIf(CreateAcls, onCluster('Alter'), ({ acls }) => ({ results: acls.map(() => CLUSTER_DENIED) })),
  onlyIf(DeleteAcls, onCluster('Alter'), ({ filters }) => ({ results: filters.map(() => CLUSTER_DENIED) })),

  onlyIf(DescribeUserScramCredentials, onCluster('Describe'), () => CLUSTER_DENIED),
  onlyIf(AlterUserScramCredentials, onCluster('Alter'), ({ deletions, upsertions }) => {
    const names = new Set([...deletions, ...upsertions].map(({ name }) => name));
    return { users: Array.from(names, (name) => ({ name, ...CLUSTER_DENIED })) };
  }),
];
