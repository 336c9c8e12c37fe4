// HTTP/2 on the port of HTTP/1. ksqlDB's clients speak it with no TLS and no upgrade, and then only a connection's first
// bytes tell the two apart. With TLS, the handshake does.
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import type { Http2Server } from 'node:http2';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { HttpLimits } from './limits.ts';

/** How the preface of HTTP/2 starts. No method of HTTP/1 does. */
const PREFACE = 'PRI ';

async function openHttp2(listener: RequestListener, { streams, idleMs }: HttpLimits): Promise<Http2Server> {
  const { createServer } = await import('node:http2');
  const server = createServer({ settings: { maxConcurrentStreams: streams } }, (request, response) => {
    // The guard reads `host`, and must judge the name by which the client really called.
    request.headers.host = request.authority;
    listener(request as unknown as IncomingMessage, response as unknown as ServerResponse);
  });
  // This lets open streams, such as a quiet push query, go on.
  return server.on('session', (session) => session.setTimeout(idleMs, () => session.close()));
}

function detectVersion(socket: Socket, timeoutMs: number, take: (isHttp2: boolean) => void): void {
  const drop = (): void => void socket.destroy();
  let seen: Buffer = Buffer.alloc(0);
  const look = (chunk: Buffer): void => {
    seen = seen.length === 0 ? chunk : Buffer.concat([seen, chunk]);
    const start = seen.toString('latin1', 0, PREFACE.length);
    if (start !== PREFACE && PREFACE.startsWith(start)) return;
    socket.off('data', look).off('timeout', drop).off('end', drop).setTimeout(0).pause().unshift(seen);
    take(start === PREFACE);
  };
  socket.on('end', drop).on('data', look).setTimeout(timeoutMs, drop);
}

export function acceptHttp2(server: Server, listener: RequestListener, isSecure: boolean, limits: HttpLimits): void {
  const event = isSecure ? 'secureConnection' : 'connection';
  const http1Listeners = server.listeners(event);
  let http2: Promise<Http2Server> | undefined;

  server.removeAllListeners(event).on(event, (socket: Socket) => {
    const drop = (): void => void socket.destroy();
    const take = (isHttp2: boolean): void => {
      if (isHttp2) {
        // A session notices that its peer has gone only once the socket closes.
        socket.allowHalfOpen = false;
        // A session that ends waits for its peer to close too, which would let the peer keep its place for ever.
        socket.once('finish', () => {
          const timer = setTimeout(drop, limits.headersMs).unref();
          socket.once('close', () => clearTimeout(timer));
        });
        http2 ??= openHttp2(listener, limits);
        http2.then((opened) => socket.destroyed || opened.emit('connection', socket)).catch(drop);
        return;
      }
      socket.off('error', drop);
      for (const accept of http1Listeners) accept.call(server, socket);
      socket.resume();
    };
    socket.on('error', drop);
    if (isSecure) take((socket as TLSSocket).alpnProtocol === 'h2');
    else detectVersion(socket, limits.headersMs, take);
  });
}
