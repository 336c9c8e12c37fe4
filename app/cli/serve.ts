import { once } from 'node:events';
import { itemsOf } from '../../core/broker/config/setting.ts';
import { UsageError } from '../../core/common/errors.ts';
import { type OpenedLog, openLogClient } from '../../core/open-log.ts';
import { operationsOf } from '../console/host.ts';
import { logApis } from '../http/apis.ts';
import { connectService } from '../http/connect/host.ts';
import type { HttpServer } from '../http/server.ts';
import { type ConnectFlags, surroundingsOf } from './connect-flags.ts';
import { DEFAULT_HTTP_PORT, listenForHttp } from './http.ts';
import { type ListenerFlags, listen, listenerProperties } from './listeners.ts';
import { parsePairs, readProperties } from './properties.ts';
import { stopSignal } from './signals.ts';
import { sqlServerAlone } from './sql/servers.ts';
import { type LogFormatFlags, setUpLogs, terminalLogger } from './terminal.ts';

export interface ServeFlags extends ListenerFlags, ConnectFlags, LogFormatFlags {
  readonly data?: string;
  readonly bootstrapServer?: string;
  readonly override?: readonly string[];
}

const DEFAULT_FOLDER = '.millrace/server';

async function openServedLog(file: string | undefined, flags: ServeFlags): Promise<{ log: OpenedLog; data: string }> {
  if (flags.bootstrapServer !== undefined) {
    if (file === undefined && flags.override === undefined) {
      const log = await openLogClient({ bootstrap: flags.bootstrapServer, logger: terminalLogger });
      return { log, data: flags.data ?? DEFAULT_FOLDER };
    }
    throw new UsageError('INVALID_CONFIG', {
      message: 'Broker properties cannot be given with --bootstrap-server, which starts no broker.',
      hint: 'Leave out the properties file and --override.',
    });
  }
  const given = { ...(file === undefined ? {} : await readProperties(file)), ...parsePairs(flags.override) };
  const folders = flags.data === undefined ? itemsOf(given['log.dirs'] ?? given['log.dir'] ?? null) : [flags.data];
  if (folders.length > 1) {
    throw new UsageError('INVALID_CONFIG', { message: 'log.dirs names several folders.', hint: 'A broker has one.' });
  }
  const data = folders[0] ?? DEFAULT_FOLDER;
  const properties = listenerProperties(flags, { ...given, 'log.dirs': data });
  return { log: await openLogClient({ data, properties, logger: terminalLogger }), data };
}

export async function serve(file: string | undefined, flags: ServeFlags): Promise<void> {
  const signal = stopSignal();
  await setUpLogs(flags, true);
  const { log, data } = await openServedLog(file, flags);
  const instanceId = log.broker ? 'local' : 'served';
  const connect = connectService({
    ...surroundingsOf(flags),
    log,
    pipeline: 'connect',
    instanceId,
    dataDirectory: data,
    steps: [],
  });
  const sql = sqlServerAlone(log, data, connect);
  const operations = operationsOf({ log, broker: log.broker, directory: data, connect, sql, current: () => undefined });
  let http: HttpServer | undefined;
  try {
    if (log.broker) await listen(log.broker);
    // With no broker HTTP is all there is to serve, so it cannot be done without.
    const httpFlags = log.broker ? flags : { httpPort: DEFAULT_HTTP_PORT, ...flags };
    http = await listenForHttp(httpFlags, [connect.api, sql, ...logApis(log), ...operations.apis]);
    connect.start();
    sql.start();
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    await http?.close();
    await operations.close();
    await sql.close();
    await connect.close();
    await log.close();
  }
}
