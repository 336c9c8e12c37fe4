import { apiVersions } from './api-versions.ts';
import * as assignments from './assignments.ts';
import * as cluster from './cluster.ts';
import { alterConfigs, describeConfigs, incrementalAlterConfigs } from './configs.ts';
import { deleteRecords } from './delete-records.ts';
import { fetch } from './fetch.ts';
import * as groups from './groups.ts';
import type { Handler } from './handler.ts';
import { listOffsets } from './list-offsets.ts';
import * as membership from './membership.ts';
import { metadata } from './metadata.ts';
import { offsetCommit, txnOffsetCommit } from './offset-commit.ts';
import { offsetDelete } from './offset-delete.ts';
import { offsetFetch } from './offset-fetch.ts';
import { offsetForLeaderEpoch } from './offset-for-leader-epoch.ts';
import { produce } from './produce.ts';
import * as security from './security.ts';
import { createPartitions, createTopics, deleteTopics } from './topics.ts';
import * as transactionTools from './transaction-tools.ts';
import * as transactions from './transactions.ts';

const SERVED: readonly Handler[] = [
  ...[produce, fetch, listOffsets, deleteRecords, offsetForLeaderEpoch],
  ...[metadata, createTopics, deleteTopics, createPartitions, describeConfigs, alterConfigs, incrementalAlterConfigs],
  ...[offsetCommit, txnOffsetCommit, offsetFetch, offsetDelete],
  ...[cluster, assignments, security, membership, groups, transactions, transactionTools].flatMap((module) =>
    Object.values(module),
  ),
];

/** By API key. */
export const HANDLERS: ReadonlyMap<number, Handler> = new Map(
  [...SERVED, apiVersions(SERVED.map(({ api }) => api))].map((each) => [each.api.key, each]),
);
