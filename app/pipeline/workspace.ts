import { join, resolve } from 'node:path';
import type { Broker } from '../../core/broker/broker.ts';
import type { ConfigValues } from '../../core/client/admin-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import type { Logger } from '../../core/common/logger.ts';
import { openLogClient } from '../../core/open-log.ts';
import { groupIdOf } from '../../core/steps/names.ts';
import { LONE_INSTANCE_ID, LONE_SESSION_TIMEOUT_MS, type RunMode, type StepContext } from '../../core/steps/step.ts';
import { claimInstance } from './instance.ts';
import type { Connection, Pipeline, PlannedStep } from './pipeline.ts';

/** The log and the locked folder in which a pipeline runs. */
export interface Workspace {
  readonly log: LogClient;
  /** Only for the embedded log. */
  readonly broker?: Broker | undefined;
  readonly connection: Connection;
  readonly directory: string;
  readonly instanceId: string;
  close(): Promise<void>;
}

/** Where a pipeline or a server keeps its folder, and which log it uses. */
export type Place = Pick<Pipeline, 'name' | 'dataDirectory' | 'connection'>;

/** `properties` are for an embedded broker. */
export async function openWorkspace(place: Place, logger: Logger, properties?: ConfigValues): Promise<Workspace> {
  const directory = resolve(place.dataDirectory);
  const connection = { clientId: `millrace-${place.name}`, ...place.connection };
  if (connection.bootstrap === undefined) {
    const log = await openLogClient({ ...connection, data: directory, properties, logger });
    const { broker } = log;
    const instanceId = broker?.isClustered ? `broker-${broker.nodeId}` : LONE_INSTANCE_ID;
    return { log, broker, connection, directory, instanceId, close: log.close };
  }
  const log = await openLogClient({ ...connection, logger });
  const { instanceId, release } = await claimInstance(directory).catch(async (error: unknown) => {
    await log.close();
    throw error;
  });
  return { log, connection, directory, instanceId, close: (): Promise<void> => log.close().finally(release) };
}

export function contextOf(pipeline: Pipeline, workspace: Workspace, step: PlannedStep, mode: RunMode): StepContext {
  const { name, kind, onError } = step;
  return {
    log: workspace.log,
    schemaRegistry: pipeline.schemaRegistry,
    pipeline: pipeline.name,
    name,
    kind,
    mode,
    onError,
    mask: pipeline.mask,
    stateDirectory: join(workspace.directory, 'state', pipeline.name, name),
    instanceId: workspace.instanceId,
    sessionTimeoutMs: pipeline.sessionTimeoutMs ?? (workspace.broker && LONE_SESSION_TIMEOUT_MS),
    standbyReplicas: pipeline.standbyReplicas,
    topicSettings: (topic) => pipeline.topics.get(topic),
    writersOf: (topic) => pipeline.steps.filter(({ writes }) => writes.includes(topic)),
  };
}

/** The folder's lock proves that this instance's earlier threads are dead, so no group need wait out their sessions. */
export async function dismissEarlierSelves({ name, steps }: Pipeline, { log, instanceId }: Workspace): Promise<void> {
  const graphs = steps.filter(({ kind }) => kind === 'query' || kind === 'job');
  for (const { groupId, members } of await log.admin.describeGroups(graphs.map((step) => groupIdOf(name, step.name)))) {
    const dead = members.filter(({ groupInstanceId }) => groupInstanceId?.startsWith(`${instanceId}-`));
    if (dead.length > 0)
      await log.admin.removeGroupMembers(
        groupId,
        dead.map(({ memberId }) => memberId),
      );
  }
}
