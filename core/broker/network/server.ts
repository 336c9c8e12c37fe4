import type { Duplex } from 'node:stream';
import { codeOf, MillraceError, messageOf } from '../../common/errors.ts';
import type { Timer } from '../../platform/clock.ts';
import type { Listener, Network } from '../../platform/network.ts';
import { type Address, formatAddress } from '../../protocol/transport.ts';
import type { BrokerDispatcher } from '../dispatcher.ts';
import { RefusalLog } from '../security/refusal-log.ts';
import { BrokerConnection, type ConnectionHost } from './connection.ts';
import { type Endpoint, endpointsOf } from './endpoints.ts';
import type { Entrance } from './entrance.ts';

/** Clients give up on a request after as long. */
const MAX_ARRIVAL_MS = 30_000;
const SWEEP_INTERVAL_MS = 5000;

export interface ListeningAddress extends Address, Pick<Endpoint, 'protocol' | 'authenticates'> {
  /** The listener's name. */
  readonly name: string;
  readonly advertised: Address;
}

/** The listeners, and the limits that all their connections share. */
export class BrokerServer {
  readonly #dispatcher: BrokerDispatcher;
  readonly #network: Network;
  readonly #host: ConnectionHost;
  readonly #listeners: Listener[] = [];
  readonly #connections: Set<BrokerConnection> = new Set();
  readonly #maxBufferedBytes: number;
  #bufferedBytes: number = 0;
  #sweeper: Timer | undefined;

  constructor(dispatcher: BrokerDispatcher, network: Network) {
    const { clock, logger, config, outbox } = dispatcher.broker;
    const maxRequestBytes = config.number('socket.request.max.bytes');
    const queuedBytes = config.number('queued.max.request.bytes');
    this.#dispatcher = dispatcher;
    this.#network = network;
    this.#maxBufferedBytes = queuedBytes < 0 ? Number.POSITIVE_INFINITY : Math.max(queuedBytes, maxRequestBytes);
    this.#host = {
      dispatcher,
      clock,
      logger,
      closures: new RefusalLog({ clock, logger }),
      maxRequestBytes,
      outbox,
      onBuffered: (deltaBytes): void => this.#onBuffered(deltaBytes),
      onClosed: (connection): void => void this.#connections.delete(connection),
    };
  }

  async listen(): Promise<ListeningAddress[]> {
    const addresses: ListeningAddress[] = [];
    const entrances = new Map<Endpoint, Entrance>();
    // A mistake in any listener's settings shows before the first port opens.
    for (const endpoint of endpointsOf(this.#dispatcher.broker.config))
      entrances.set(endpoint, await this.#entranceOf(endpoint));
    for (const [endpoint, enter] of entrances) addresses.push(await this.#listenOn(endpoint, enter));
    this.#sweep();
    return addresses;
  }

  async close(): Promise<void> {
    this.#sweeper?.cancel();
    const closing = this.#listeners.splice(0).map((listener) => listener.close());
    for (const connection of [...this.#connections]) connection.close();
    await Promise.all(closing);
  }

  async #entranceOf(endpoint: Endpoint): Promise<Entrance> {
    if (endpoint.protocol === 'PLAINTEXT') return (socket) => ({ socket });
    return (await import('./entrance.ts')).openEntrance(endpoint, this.#dispatcher.broker);
  }

  async #listenOn(endpoint: Endpoint, enter: Entrance): Promise<ListeningAddress> {
    const { name, host, port, advertised: configured } = endpoint;
    let advertised = configured;
    const accept = (accepted: Duplex, remoteHost: string): void => {
      if (this.#connections.size >= this.#dispatcher.broker.config.number('max.connections')) {
        accepted.destroy();
        return;
      }
      const { socket, login } = enter(accepted);
      const peer = { host: `/${remoteHost}`, listener: name, advertised, identity: login };
      this.#connections.add(new BrokerConnection(socket, peer, this.#host, login));
    };
    try {
      const listener = await this.#network.listen(host, port, accept);
      this.#listeners.push(listener);
      advertised = { host: configured.host, port: configured.port || listener.port };
      return { ...endpoint, host: host || '0.0.0.0', port: listener.port, advertised };
    } catch (cause) {
      const reason = codeOf(cause) === 'EADDRINUSE' ? 'another program has that port' : messageOf(cause);
      throw new MillraceError('CANNOT_LISTEN', {
        message: `Cannot listen on ${formatAddress({ host, port })}: ${reason}.`,
        hint: 'Choose another with --host and --port, or with the property listeners. Port 0 takes any that is free.',
        cause,
      });
    }
  }

  #onBuffered(deltaBytes: number): void {
    this.#bufferedBytes += deltaBytes;
    if (deltaBytes < 0 || this.#bufferedBytes <= this.#maxBufferedBytes) return;
    [...this.#connections]
      .reduce((largest, each) => (each.bufferedBytes > largest.bufferedBytes ? each : largest))
      .close('requests that are still arriving exceed queued.max.request.bytes, and its was the largest.');
  }

  #sweep(): void {
    const { clock, config } = this.#dispatcher.broker;
    const nowMs = clock.monotonicMs();
    const maxIdleMs = config.number('connections.max.idle.ms');
    for (const connection of [...this.#connections]) {
      if (connection.login?.isOverdue) {
        connection.close('it did not log in in time.');
      } else if (nowMs - (connection.incompleteSinceMs ?? nowMs) >= MAX_ARRIVAL_MS) {
        connection.close(`a request took over ${MAX_ARRIVAL_MS} ms to arrive.`);
      } else if (!connection.isBusy && nowMs - connection.lastActiveMs >= maxIdleMs) {
        connection.close();
      }
    }
    this.#sweeper = clock.setTimer(Math.min(SWEEP_INTERVAL_MS, maxIdleMs), () => this.#sweep(), { background: true });
  }
}
