// The SQL server as `millrace serve` and `millrace run` set it up.
import { join } from 'node:path';
import type { ConnectService } from '../../http/connect/host.ts';
import { type EngineSetting, SqlServer } from '../../http/ksqldb/sql-server.ts';
import type { Pipeline } from '../../pipeline/pipeline.ts';
import type { Workspace } from '../../pipeline/workspace.ts';
import { connectorsOf } from './connectors.ts';

/** Stored queries are found by it, so it never changes. */
const SERVER_NAME = '_millrace';

/** How this instance and the others reach each other. */
export type Peers = Pick<EngineSetting, 'advertisedUrl' | 'askPeer'>;

export function sqlServerAlone(
  { log, directory, instanceId }: Workspace,
  topicPrefix: string,
  connect: ConnectService,
  peers: Peers,
): SqlServer {
  const name = topicPrefix + SERVER_NAME;
  return new SqlServer(log, name, () => ({
    ...{ ...peers, instanceId, topicPrefix },
    stateDirectory: join(directory, 'state', name),
    onError: 'stop',
    relations: [],
    topicSettings: () => undefined,
    writersOf: () => [],
    connectors: connectorsOf(connect),
  }));
}

export function sqlServerBeside(
  pipeline: Pipeline,
  workspace: Workspace,
  connect: ConnectService,
  peers: Peers,
): SqlServer {
  const { topicPrefix, sessionTimeoutMs, standbyReplicas } = pipeline;
  return new SqlServer(workspace.log, pipeline.name, () => ({
    ...{ ...peers, instanceId: workspace.instanceId, topicPrefix, sessionTimeoutMs, standbyReplicas },
    // No step has a dot in its name.
    stateDirectory: join(workspace.directory, 'state', pipeline.name, '.sql'),
    onError: pipeline.onError,
    relations: pipeline.relations,
    functions: pipeline.functions,
    stepNames: pipeline.steps.map(({ name }) => name),
    schemaRegistry: pipeline.schemaRegistry,
    topicSettings: (topic) => pipeline.topics.get(topic),
    writersOf: (topic) => pipeline.steps.filter(({ writes }) => writes.includes(topic)),
    connectors: connectorsOf(connect),
  }));
}
