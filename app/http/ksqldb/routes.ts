import type { RequestListener, ServerResponse } from 'node:http';
import type { FastifyInstance } from 'fastify';
import type { LogClient } from '../../../core/client/log-client.ts';
import { describeError } from '../../../core/common/errors.ts';
import type { SqlService } from '../../../sql/engine/service.ts';
import { PAGE_PATH } from '../../../sql/engine/table-pages.ts';
import { MANIFEST } from '../../manifest.ts';
import { HttpError, type OpenedApi } from '../api.ts';
import {
  closeQuery,
  type Endpoint,
  framingOf,
  ownStatement,
  query,
  queryStream,
  runStatements,
  tablePage,
} from './endpoints.ts';
import { ksqlError, statusOf, wireError } from './errors.ts';
import { insertRows } from './inserts.ts';
import { parseBody, readBody, tooLarge } from './request.ts';
import { DELIMITED, sendJson } from './respond.ts';

/** The release of ksqlDB whose API this follows. Its clients choose their requests by it. */
const KSQLDB_VERSION = '0.29.0';

export interface EngineSource {
  readonly log: LogClient;
  readonly name: string;
  /** Gives a promise only until the engine has started. */
  engine(): SqlService | Promise<SqlService>;
}

export function ksqldbRoutes(source: EngineSource): OpenedApi {
  const { log } = source;

  /** Runs a request's work, with no promise where it needs none, and answers whatever it throws. */
  function guarded(
    response: ServerResponse,
    bodyOf: (error: unknown) => unknown,
    work: (engine: SqlService) => Promise<void> | void,
  ): void {
    const fail = (error: unknown): void => {
      const status = statusOf(error);
      if (status >= 500) log.logger.error(`POST ${response.req.url} failed: ${describeError(error)}`);
      if (response.headersSent) response.destroy();
      else sendJson(response, status, bodyOf(error));
    };
    try {
      const engine = source.engine();
      (engine instanceof Promise ? engine.then(work) : work(engine))?.catch(fail);
    } catch (error) {
      fail(error);
    }
  }

  function listenerFor(endpoint: Endpoint, bodyOf: (error: unknown) => unknown = ksqlError): RequestListener {
    return (request, response) =>
      readBody(request, (bytes) =>
        guarded(response, bodyOf, (engine) => {
          if (!bytes) throw tooLarge();
          return endpoint(engine, parseBody(bytes), response);
        }),
      );
  }

  const shortcuts = new Map([
    ['/ksql', listenerFor(runStatements)],
    ['/query', listenerFor(query)],
    ['/query-stream', listenerFor(queryStream)],
    ['/close-query', listenerFor(closeQuery)],
    [PAGE_PATH, listenerFor(tablePage)],
    ['/sql', listenerFor(ownStatement, (error) => ({ error: wireError(error) }))],
  ]);

  function routes(scope: FastifyInstance): void {
    // Bodies are read here: inserts never end, and HTTP/2 clients may name neither a type nor a length.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (_request, _payload, done) => done(null));
    for (const [path, listener] of shortcuts)
      scope.post(path, (request, reply) => listener(request.raw, reply.hijack().raw));
    scope.post('/inserts-stream', (request, reply) => {
      const response = reply.hijack().raw;
      guarded(response, ksqlError, (engine) =>
        insertRows(engine, request.raw, response, framingOf(response, DELIMITED)),
      );
    });
    scope.get('/info', async () => ({
      KsqlServerInfo: {
        version: KSQLDB_VERSION,
        kafkaClusterId: (await log.admin.describeCluster()).clusterId,
        ksqlServiceId: source.name,
        serverStatus: 'RUNNING',
        millraceVersion: MANIFEST.version,
      },
    }));
    scope.get('/status', async () => {
      const receipts = await (await source.engine()).receipts();
      return { commandStatuses: Object.fromEntries(Array.from(receipts.keys(), (id) => [id, 'SUCCESS'])) };
    });
    scope.get<{ Params: { '*': string } }>('/status/*', async ({ params: { '*': commandId } }) => {
      const receipts = [...(await (await source.engine()).receipts()).values()];
      const bare = (id: string): string => id.replaceAll('`', '').toUpperCase();
      const receipt =
        receipts.find((each) => each.commandId === commandId) ??
        receipts.find((each) => bare(each.commandId) === bare(commandId));
      if (!receipt) throw new HttpError(40400, `No statement has the id ${commandId}. GET /status lists them.`);
      return { status: 'SUCCESS', message: receipt.message, queryId: receipt.queryId ?? null };
    });
    scope.get('/healthcheck', async () => {
      const isHealthy = await Promise.all([source.engine(), log.admin.describeCluster()]).then(
        () => true,
        () => false,
      );
      return { isHealthy, details: { metastore: { isHealthy }, kafka: { isHealthy }, commandRunner: { isHealthy } } };
    });
  }
  return { routes, shortcuts };
}
