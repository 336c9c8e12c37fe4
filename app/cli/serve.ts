import { once } from 'node:events';
import { Worker } from '../../connect/runtime/workers/worker.ts';
import { itemsOf } from '../../core/broker/config/setting.ts';
import { UsageError } from '../../core/common/errors.ts';
import { EMBEDDED_INSTANCE_ID, openWorkspace } from '../pipeline/workspace.ts';
import { type BrokerFlags, brokerProperties } from './broker-properties.ts';
import type { ConnectFlags } from './connect-flags.ts';
import { DEFAULT_HTTP_PORT } from './http.ts';
import { listen, refuseOpenPorts } from './listeners.ts';
import { Services } from './services.ts';
import { stopSignal } from './signals.ts';
import { sqlServerAlone } from './sql/servers.ts';
import { type LogFormatFlags, setUpLogs, terminalLogger } from './terminal.ts';

export interface ServeFlags extends BrokerFlags, ConnectFlags, LogFormatFlags {
  readonly topicPrefix?: string;
}

const DEFAULT_FOLDER = '.millrace/server';

function folderOf(properties: Readonly<Record<string, string>> = {}): string {
  const [folder = DEFAULT_FOLDER, ...others] = itemsOf(properties['log.dirs'] ?? properties['log.dir'] ?? null);
  if (others.length === 0) return folder;
  throw new UsageError('INVALID_CONFIG', { message: 'log.dirs names several folders.', hint: 'A broker has one.' });
}

export async function serve(file: string | undefined, flags: ServeFlags): Promise<void> {
  const signal = stopSignal();
  const { topicPrefix = '' } = flags;
  const properties = await brokerProperties(file, flags);
  const dataDirectory = flags.data ?? folderOf(properties);
  await refuseOpenPorts(flags, properties);
  await setUpLogs(flags, true);
  const workspace = await openWorkspace({ name: 'server', dataDirectory, connection: {} }, flags, {
    logger: terminalLogger,
    properties: { ...properties, 'log.dirs': dataDirectory },
  });
  const { log, broker, directory, instanceId } = workspace;
  const pipeline = `${topicPrefix}connect`;
  const advertisedUrl = (): string | undefined => services.http?.url;
  const worker =
    instanceId === EMBEDDED_INSTANCE_ID
      ? undefined
      : new Worker({ log, pipeline, instanceId, advertisedUrl, sharesFiles: flags.sharedFiles });
  const services: Services = new Services(
    {
      ...{ log, broker, directory, instanceId, pipeline, worker, topicPrefix, steps: [] },
      current: () => undefined,
      sqlServer: (connect, peers) => sqlServerAlone(workspace, topicPrefix, connect, peers),
    },
    flags,
  );
  try {
    if (broker) await listen(broker);
    // With no broker HTTP is all there is to serve, so it cannot be done without.
    await services.listen(broker ? flags : { httpPort: DEFAULT_HTTP_PORT, ...flags });
    services.start(signal);
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    await services.close();
    await workspace.close();
  }
}
