import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { peerClient } from '../../../app/http/ksqldb/peer-client.ts';
import { SqlServer } from '../../../app/http/ksqldb/sql-server.ts';
import { startHttpServer } from '../../../app/http/server.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { openLogClient } from '../../../core/open-log.ts';
import { connect, type Query } from '../../../sql/client/index.ts';
import type { EngineOptions } from '../../../sql/engine/service.ts';
import { temporaryFolder } from '../../support/temporary.ts';

export const PATIENCE = { timeout: 40_000, interval: 20 };

/** A log, the engine and its HTTP port in this process. Starting another on the same folder is a restart. */
export async function startServer(
  folder: string = temporaryFolder(),
  options: Partial<EngineOptions> = {},
  { bootstrap, token }: { bootstrap?: string; token?: string } = {},
) {
  const logged: string[] = [];
  const note = (message: string) => void logged.push(message);
  const logger = { ...silentLogger, warn: note, error: note };
  const own = { data: join(folder, 'log'), properties: { 'log.sync': 'none' } };
  const log = await openLogClient({ ...(bootstrap ? { bootstrap } : own), logger });
  const sql = new SqlServer(log, 'test', () => ({
    instanceId: 'local',
    stateDirectory: join(folder, 'state'),
    onError: 'stop',
    relations: [],
    topicSettings: () => undefined,
    writersOf: () => [],
    ...(bootstrap && { advertisedUrl: () => url, askPeer: peerClient(token) }),
    ...options,
  }));
  const http = await startHttpServer({ host: '127.0.0.1', port: 0, apis: [sql], token, logger });
  const url: string = http.url;
  sql.start();
  const client = connect(url, { token });
  let closing: Promise<void> | undefined;
  let closingHttp: Promise<void> | undefined;
  const closeHttp = () => (closingHttp ??= http.close());
  const shutDown = async () => {
    await client.close();
    await closeHttp();
    await sql.close();
    await log.close();
  };
  const close = () => (closing ??= shutDown());
  onTestFinished(close);
  return {
    folder,
    log,
    logged,
    engine: () => sql.engine(),
    url,
    port: http.port,
    client,
    close,
    closeHttp,
    /** The rows as lists of values. */
    rows: async (text: string) => (await client.query(text)).map((row) => Object.values(row)),
    /** Waits until a pull query gives these rows. */
    settles: (text: string, rows: unknown[][]) =>
      expect.poll(async () => (await client.query(text)).map((row) => Object.values(row)), PATIENCE).toEqual(rows),
    post: (path: string, body: unknown, headers: Record<string, string> = {}) =>
      fetch(url + path, { method: 'POST', headers, body: typeof body === 'string' ? body : JSON.stringify(body) }),
  };
}

/** Subscribes, and collects what arrives until the test ends. */
export function watch<Row>(query: Query<Row>) {
  const seen = { rows: [] as Row[], completed: false, error: undefined as unknown };
  const subscription = query.subscribe({
    next: (row) => seen.rows.push(row),
    error: (error) => Object.assign(seen, { error }),
    complete: () => Object.assign(seen, { completed: true }),
  });
  onTestFinished(() => subscription.unsubscribe());
  return Object.assign(seen, { subscription });
}
