import { type AddressInfo, connect, createServer, Socket } from 'node:net';
import type { Duplex } from 'node:stream';

export interface Listener {
  readonly port: number;
  /** Stops accepting. It resolves once the connections that were accepted have closed. */
  close(): Promise<void>;
}

/** Sockets are passed in, so that a simulation can delay, cut and repeat what they carry. */
export interface Network {
  connect(host: string, port: number): Duplex;
  /** An empty host stands for every interface. */
  listen(host: string, port: number, accept: (socket: Duplex, remoteHost: string) => void): Promise<Listener>;
}

const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 } as const;

export const systemNetwork: Network = {
  connect: (host: string, port: number): Duplex => connect({ host, port, ...SOCKET_OPTIONS }),
  listen(host: string, port: number, accept: (socket: Duplex, remoteHost: string) => void): Promise<Listener> {
    const server = createServer(SOCKET_OPTIONS, (socket: Socket) => accept(socket, socket.remoteAddress ?? ''));
    return new Promise((resolve, reject) => {
      // Once listening, an error is one failed accept, such as for want of a descriptor, and the next may work.
      server.on('error', reject);
      server.listen({ host: host || undefined, port }, () =>
        resolve({
          port: (server.address() as AddressInfo).port,
          close: (): Promise<void> => new Promise((closed) => server.close(() => closed())),
        }),
      );
    });
  },
};

/** Whether it reads into fresh memory and copies what it writes. Other streams may hand the same buffers on. */
export function copiesChunks(socket: Duplex): boolean {
  return socket instanceof Socket;
}

/** One gathered write. `onWritten` is called only if all of it was. */
export function writeChunks(socket: Duplex, chunks: readonly Buffer[], onWritten?: () => void): void {
  const last = onWritten && ((error?: Error | null): unknown => error ?? onWritten());
  socket.cork();
  for (const [index, chunk] of chunks.entries()) socket.write(chunk, index === chunks.length - 1 ? last : undefined);
  socket.uncork();
}
