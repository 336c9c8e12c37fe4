import { defineApi } from '../wire/api.ts';
import { int8, listOf, type ReadStruct, string } from '../wire/fields.ts';
import { errorCode, errorMessage, throttleTimeMs } from './common.ts';

/** In a filter, any type, pattern, operation or permission. */
export const ANY = 1;
export const WILDCARD = '*';
export const CLUSTER_NAME = 'kafka-cluster';

export const ResourceKind = {
  topic: 2,
  group: 3,
  cluster: 4,
  transactionalId: 5,
  delegationToken: 6,
  user: 7,
} as const;
/** `match` is for filters: every pattern that applies to the name. */
export const PatternType = { match: 2, literal: 3, prefixed: 4 } as const;
export const Permission = { deny: 2, allow: 3 } as const;
export const Operation = {
  All: 2,
  Read: 3,
  Write: 4,
  Create: 5,
  Delete: 6,
  Alter: 7,
  Describe: 8,
  ClusterAction: 9,
  DescribeConfigs: 10,
  AlterConfigs: 11,
  IdempotentWrite: 12,
  CreateTokens: 13,
  DescribeTokens: 14,
} as const;

/** Those that mean something for each kind, besides `All`. */
export const OPERATIONS_ON: Readonly<Record<keyof typeof ResourceKind, readonly (keyof typeof Operation)[]>> = {
  topic: ['Read', 'Write', 'Create', 'Delete', 'Alter', 'Describe', 'DescribeConfigs', 'AlterConfigs'],
  group: ['Read', 'Delete', 'Describe', 'DescribeConfigs', 'AlterConfigs'],
  cluster: ['Create', 'Alter', 'Describe', 'ClusterAction', 'DescribeConfigs', 'AlterConfigs', 'IdempotentWrite'],
  transactionalId: ['Write', 'Describe'],
  delegationToken: ['Describe'],
  user: ['CreateTokens', 'DescribeTokens'],
};

const pattern = { resourceType: int8, resourceName: string, patternType: int8 };
const entry = { principal: string, host: string, operation: int8, permission: int8 };
const filter = {
  resourceType: int8,
  resourceName: string.nullable(),
  patternType: int8,
  principal: string.nullable(),
  host: string.nullable(),
  operation: int8,
  permission: int8,
};

export type AclPattern = ReadStruct<typeof pattern>;
export type Acl = AclPattern & ReadStruct<typeof entry>;
export type AclFilter = ReadStruct<typeof filter>;

export const DescribeAcls = defineApi('DescribeAcls', { key: 29, versions: [1, 3], flexibleSince: 2 }, filter, {
  throttleTimeMs,
  errorCode,
  errorMessage,
  resources: listOf({ ...pattern, acls: listOf(entry) }).or([]),
});

export const CreateAcls = defineApi(
  'CreateAcls',
  { key: 30, versions: [1, 3], flexibleSince: 2 },
  { acls: listOf({ ...pattern, ...entry }) },
  { throttleTimeMs, results: listOf({ errorCode, errorMessage }) },
);

export const DeleteAcls = defineApi(
  'DeleteAcls',
  { key: 31, versions: [1, 3], flexibleSince: 2 },
  { filters: listOf(filter) },
  {
    throttleTimeMs,
    results: listOf({
      errorCode,
      errorMessage,
      acls: listOf({ errorCode, errorMessage, ...pattern, ...entry }).or([]),
    }),
  },
);
