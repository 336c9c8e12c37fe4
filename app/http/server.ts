import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { hostname } from 'node:os';
import { describeError } from '../../core/common/errors.ts';
import type { Logger } from '../../core/common/logger.ts';
import { isLoopback } from '../../core/common/loopback.ts';
import { formatAddress } from '../../core/protocol/transport.ts';
import type { HttpApi } from './api.ts';
import { refusalOf } from './guard.ts';
import { acceptHttp2 } from './http2.ts';
import type { Router } from './router.ts';
import { CHALLENGE, tokenCheck } from './token.ts';

const MAX_CONNECTIONS = 10_000;
const HANDSHAKE_TIMEOUT_MS = 30_000;
/** Longer than clients keep an idle connection, so that a request never meets one that is closing. */
const IDLE_TIMEOUT_MS = 72_000;
const HEALTH = /^\/health(\/ready)?\/?(\?|$)/;

export interface HttpOptions {
  readonly host: string;
  /** 0 takes a free one. */
  readonly port: number;
  /** The name by which others call the server. */
  readonly advertisedHost?: string | undefined;
  /** Asked of every request but those for health. */
  readonly token?: string | undefined;
  /** In PEM. */
  readonly tls?: { readonly cert: string; readonly key: string } | undefined;
  readonly isReady?: (() => boolean) | undefined;
  readonly apis: readonly HttpApi[];
  readonly logger: Logger;
}

export interface HttpServer {
  readonly host: string;
  readonly port: number;
  /** Where other instances reach this server. It has no slash at its end. */
  readonly url: string;
  close(): Promise<void>;
}

function answer(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** Every request of either HTTP version passes here first, so a route cannot be left unguarded. */
function guarded({ host, advertisedHost, token, isReady }: HttpOptions, route: RequestListener): RequestListener {
  const hostNames = isLoopback(host) ? (advertisedHost ? [advertisedHost.toLowerCase()] : []) : undefined;
  const hasToken = token === undefined ? undefined : tokenCheck(token);
  return (request, response) => {
    response.setHeader('x-content-type-options', 'nosniff');
    const refusal = refusalOf(request, hostNames);
    if (refusal) return answer(response, 403, { error_code: 403, message: refusal });
    const health = HEALTH.exec(request.url ?? '');
    if (health?.[1] && isReady?.() === false) return answer(response, 503, { status: 'not ready' });
    if (health) return answer(response, 200, { status: 'ok' });
    if (!hasToken || hasToken(request.headers.authorization)) return route(request, response);
    response.setHeader('www-authenticate', CHALLENGE);
    const message = "The server's token is missing or wrong. Send it as a bearer token or as a basic password.";
    answer(response, 401, { error_code: 401, message });
  };
}

async function serverOf({ tls }: HttpOptions, listener: RequestListener): Promise<Server> {
  if (!tls) return createServer(listener);
  const options = { ...tls, ALPNProtocols: ['h2', 'http/1.1'], handshakeTimeout: HANDSHAKE_TIMEOUT_MS };
  return (await import('node:https')).createServer(options, listener);
}

/** Opens the port at once. Fastify and the APIs take over 20 MB, so they load at the first request that needs them. */
export async function startHttpServer(options: HttpOptions): Promise<HttpServer> {
  const { host, advertisedHost, tls, apis, logger } = options;
  let router: Promise<Router> | undefined;
  const listener = guarded(options, (request, response) => {
    router ??= import('./router.ts').then(({ openRouter }) => openRouter(apis, logger));
    router
      .then(({ route }) => route(request, response))
      .catch((error: unknown) => {
        if (response.headersSent) response.destroy();
        else answer(response, 500, { error_code: 500, message: describeError(error) });
      });
  });
  const server = await serverOf(options, listener);
  server.keepAliveTimeout = IDLE_TIMEOUT_MS;
  server.maxConnections = MAX_CONNECTIONS;
  acceptHttp2(server, listener, tls !== undefined);
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(options.port, host), 'listening');
  server.on('error', (error) => logger.warn(`The HTTP port could not take a connection: ${error.message}`));
  const { port, address } = server.address() as AddressInfo;
  const name = advertisedHost ?? (address === '0.0.0.0' || address === '::' ? hostname() : host);
  return {
    host,
    port,
    url: `${tls ? 'https' : 'http'}://${formatAddress({ host: name, port })}`,
    async close(): Promise<void> {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      for (const socket of sockets) socket.destroy();
      await closed;
      await (await router?.catch((): undefined => undefined))?.close();
    },
  };
}
