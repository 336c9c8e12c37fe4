import { once } from 'node:events';
import { itemsOf } from '../../core/broker/config/setting.ts';
import { UsageError } from '../../core/common/errors.ts';
import { connectorWorkerOf } from '../pipeline/connector-worker.ts';
import { openWorkspace } from '../pipeline/workspace.ts';
import { type BrokerFlags, brokerProperties } from './broker-properties.ts';
import type { ConnectFlags } from './connect-flags.ts';
import { DEFAULT_HTTP_PORT } from './http.ts';
import { listen, refuseOpenPorts } from './listeners.ts';
import { placeByFlags } from './log-flags.ts';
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
  await setUpLogs(flags, true);
  const place = await placeByFlags({ name: 'server', dataDirectory: DEFAULT_FOLDER, connection: {} }, flags);
  const properties = await brokerProperties(file, flags, place.connection);
  const dataDirectory = flags.data ?? folderOf(properties);
  await refuseOpenPorts(flags, properties);
  const workspace = await openWorkspace({ ...place, dataDirectory }, terminalLogger, {
    ...properties,
    'log.dirs': dataDirectory,
  });
  const { log, broker, directory, instanceId } = workspace;
  const pipeline = `${topicPrefix}connect`;
  const advertisedUrl = (): string | undefined => services.http?.url;
  const worker = connectorWorkerOf(workspace, { pipeline, advertisedUrl, sharesFiles: flags.sharedFiles });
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
