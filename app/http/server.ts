import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { hostname } from 'node:os';
import { RefusalLog } from '../../core/broker/security/refusal-log.ts';
import { describeError } from '../../core/common/errors.ts';
import type { Logger } from '../../core/common/logger.ts';
import { isLoopback } from '../../core/common/loopback.ts';
import { systemClock } from '../../core/platform/clock.ts';
import { formatAddress } from '../../core/protocol/transport.ts';
import type { HttpApi } from './api.ts';
import { refusalOf } from './guard.ts';
import { acceptHttp2 } from './http2.ts';
import { HTTP_LIMITS, type HttpLimits } from './limits.ts';
import type { Router } from './router.ts';
import { CHALLENGE, isFromPeer, tokenCheck } from './token.ts';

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
  readonly limits?: HttpLimits;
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
function guarded(options: HttpOptions, ownUrl: () => string, route: RequestListener): RequestListener {
  const { host, advertisedHost, token, isReady, logger } = options;
  const refusals = new RefusalLog({ clock: systemClock, logger });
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
    if (token !== undefined && isFromPeer(request, token, ownUrl())) return route(request, response);
    // A browser's first request has no token, which is no news.
    if (request.headers.authorization !== undefined) {
      const from = request.socket.remoteAddress ?? 'a closed connection';
      refusals.warn(from, `Refused an HTTP request from ${from}: its token is wrong.`);
    }
    response.setHeader('www-authenticate', CHALLENGE);
    const message = "The server's token is missing or wrong. Send it as a bearer token or as a basic password.";
    answer(response, 401, { error_code: 401, message });
  };
}

async function serverOf({ tls }: HttpOptions, limits: HttpLimits, listener: RequestListener): Promise<Server> {
  const times = {
    headersTimeout: limits.headersMs,
    requestTimeout: limits.requestMs,
    keepAliveTimeout: limits.idleMs,
    connectionsCheckingInterval: Math.ceil(limits.headersMs / 10),
  };
  if (!tls) return createServer(times, listener);
  const options = { ...times, ...tls, ALPNProtocols: ['h2', 'http/1.1'], handshakeTimeout: limits.handshakeMs };
  return (await import('node:https')).createServer(options, listener);
}

/** Opens the port at once. Fastify and the APIs take over 20 MB, so they load at the first request that needs them. */
export async function startHttpServer(options: HttpOptions): Promise<HttpServer> {
  const { host, advertisedHost, tls, apis, logger, limits = HTTP_LIMITS } = options;
  let url = '';
  let router: Promise<Router> | undefined;
  const listener = guarded(
    options,
    () => url,
    (request, response) => {
      router ??= import('./router.ts').then(({ openRouter }) => openRouter(apis, logger));
      router
        .then(({ route }) => route(request, response))
        .catch((error: unknown) => {
          if (response.headersSent) response.destroy();
          else answer(response, 500, { error_code: 500, message: describeError(error) });
        });
    },
  );
  const server = await serverOf(options, limits, listener);
  server.maxConnections = limits.connections;
  acceptHttp2(server, listener, tls !== undefined, limits);
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(options.port, host), 'listening');
  server.on('error', (error) => logger.warn(`The HTTP port could not take a connection: ${error.message}`));
  const { port, address } = server.address() as AddressInfo;
  const name = advertisedHost ?? (address === '0.0.0.0' || address === '::' ? hostname() : host);
  url = `${tls ? 'https' : 'http'}://${formatAddress({ host: name, port })}`;
  return {
    host,
    port,
    url,
    async close(): Promise<void> {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      for (const socket of sockets) socket.destroy();
      await closed;
      await (await router?.catch((): undefined => undefined))?.close();
    },
  };
}
