import type { Duplex } from 'node:stream';
import { messageOf, UsageError } from '../common/errors.ts';
import { type Logger, silentLogger } from '../common/logger.ts';
import { copiesChunks, type Network, writeChunks } from '../platform/network.ts';
import { disconnected } from './disconnected.ts';
import { ErrorCode } from './error-codes.ts';
import { ApiVersions } from './messages/cluster.ts';
import { handshakeFailure, tlsFailed } from './security/tls-failure.ts';
import { type Address, type Call, type Channel, formatAddress, type Transport } from './transport.ts';
import type { Fields, ReadStruct } from './wire/fields.ts';
import { encodeFrame, FrameSplitter, responseHeaderHasTags, writeRequestHeader } from './wire/frames.ts';
import { malformedMessage, WireReader } from './wire/wire-reader.ts';

const MAX_RESPONSE_BYTES: number = 256 * 2 ** 20;
/** How an alert of TLS starts. As the size of a response it is over the limit. */
const TLS_ALERT = '1503';
/** A broker that is just stopping also closes a connection early, but not so many in a row. */
const EARLY_ENDS_BEFORE_WARNING = 3;

/** Told the likely mistake when a connection ends early, and nothing once one has got further. */
type OnStart = (mistake: string | undefined) => void;

interface Awaited {
  readonly correlationId: number;
  receive(reader: WireReader, frame: Buffer): void;
  reject(error: Error): void;
}

class TcpChannel implements Channel {
  readonly #socket: Duplex;
  readonly #name: string;
  readonly #clientId: string;
  readonly #frames: FrameSplitter;
  readonly #awaited: Awaited[] = [];
  readonly #onStart: OnStart;
  #isSecured: boolean = false;
  #correlationId: number = 0;
  #answers: number = 0;
  #failure: Error | undefined;

  constructor(socket: Duplex, name: string, clientId: string, onStart: OnStart) {
    this.#onStart = onStart;
    this.#socket = socket;
    this.#frames = new FrameSplitter(MAX_RESPONSE_BYTES, copiesChunks(socket));
    this.#name = name;
    this.#clientId = clientId;
    socket.on('data', (chunk: Buffer) => this.#receive(chunk));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const failure = this.#answers === 0 ? handshakeFailure(socket, error, name) : undefined;
      if (failure) this.#fail(failure);
      else if (error.code === 'ECONNRESET' || error.code === 'EPIPE') this.#closedByBroker();
      else this.close(error.message || String(error.code));
    });
    socket.on('close', () => this.#closedByBroker());
    socket.once('secureConnect', () => {
      this.#isSecured = true;
    });
  }

  /** A broker meets the wrong security protocol by closing, so only how far the connection got tells the cause. */
  #likelyMistake(): string | undefined {
    if (this.#awaited.length === 0 || this.#answers > 1) return undefined;
    // ApiVersions is answered before a login.
    if (this.#answers === 1) return 'asks for a login, and this client has none';
    if (!('encrypted' in this.#socket)) return 'asks for TLS, and this client has none';
    return this.#isSecured ? 'asks for a client certificate that it trusts' : 'has no TLS, and this client has';
  }

  #closedByBroker(): void {
    if (this.#failure) return;
    const mistake = this.#likelyMistake();
    if (mistake) this.#onStart(mistake);
    this.close(mistake ? `the broker closed it at once. Probably it ${mistake}` : 'the broker closed it');
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  send<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<ReadStruct<Response>> {
    const { api, version } = call;
    return new Promise((resolve, reject) => {
      writeChunks(this.#socket, this.#encode(call));
      const receive = (reader: WireReader, frame: Buffer): void => {
        if (responseHeaderHasTags(api, version)) reader.tags();
        // A broker that finds ApiVersions too new says so in version 0.
        const isRefusal = api.key === ApiVersions.key && frame.readInt16BE(4) === ErrorCode.UnsupportedVersion;
        resolve(api.response.at(isRefusal ? 0 : version).read(reader));
      };
      this.#awaited.push({ correlationId: this.#correlationId, receive, reject });
    });
  }

  post<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#socket.write(Buffer.concat(this.#encode(call)), (error) =>
        error ? reject(disconnected(this.#name, error.message)) : resolve(),
      );
    });
  }

  #encode<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Buffer[] {
    if (this.#failure) throw this.#failure;
    const { api, version, request } = call;
    this.#correlationId = (this.#correlationId + 1) & 0x7fffffff;
    return encodeFrame((writer) => {
      writeRequestHeader(writer, api, { version, correlationId: this.#correlationId, clientId: this.#clientId });
      api.request.at(version).write(writer, request);
    });
  }

  #receive(chunk: Buffer): void {
    if (this.#answers === 0 && !this.#frames.isInsideFrame && chunk.toString('hex', 0, 2) === TLS_ALERT) {
      this.#fail(tlsFailed(`${this.#name} speaks TLS, and this client does not.`, 'Set ssl, or security.protocol.'));
      return;
    }
    try {
      this.#frames.push(chunk);
      for (let frame = this.#frames.next(); frame; frame = this.#frames.next()) {
        const reader = new WireReader(frame);
        const awaited = this.#awaited[0];
        if (!awaited || reader.int32() !== awaited.correlationId) throw malformedMessage('it answers no request');
        awaited.receive(reader, frame);
        this.#awaited.shift();
        if (++this.#answers === 2) this.#onStart(undefined);
      }
    } catch (error) {
      this.close(messageOf(error).replace(/\.$/, ''));
    }
  }

  close(reason: string): void {
    if (!this.#failure) this.#fail(disconnected(this.#name, reason));
  }

  #fail(failure: Error): void {
    if (this.#failure) return;
    this.#failure = failure;
    this.#socket.destroy();
    for (const awaited of this.#awaited.splice(0)) awaited.reject(this.#failure);
  }
}

/** Reads `host:port` addresses, in a list or separated by commas, with or without a protocol such as `SSL://`. */
export function parseBootstrap(bootstrap: string | readonly string[]): Address[] {
  const entries = [bootstrap].flat().flatMap((list) => list.split(','));
  const given = entries.map((entry) => entry.trim()).filter(Boolean);
  return (given.length > 0 ? given : ['']).map((entry) => {
    const match = /^(?:(?:SASL_)?(?:PLAINTEXT|SSL):\/\/)?(?:\[([^\]]+)\]|([^\s:/]+)):(\d{1,5})$/i.exec(entry);
    if (match && Number(match[3]) <= 65_535) return { host: match[1] ?? match[2] ?? '', port: Number(match[3]) };
    throw new UsageError('INVALID_BOOTSTRAP', {
      message: `"${entry}" is not the address of a broker.`,
      hint: 'Write host:port, such as localhost:9092, with commas between several.',
    });
  });
}

export function tcpTransport(
  network: Pick<Network, 'connect'>,
  bootstrap: readonly Address[],
  logger: Logger = silentLogger,
): Transport {
  const earlyEnds = new Map<string, number>();
  const note = (name: string, mistake: string | undefined): void => {
    if (mistake === undefined) return void earlyEnds.delete(name);
    earlyEnds.set(name, (earlyEnds.get(name) ?? 0) + 1);
    if (earlyEnds.get(name) !== EARLY_ENDS_BEFORE_WARNING) return;
    logger.warn(
      `${name} closes each connection at once. Probably it ${mistake}. Check ssl and sasl, or security.protocol.`,
    );
  };
  return {
    bootstrap,
    connect(address: Address, clientId: string): Channel {
      const name = formatAddress(address);
      return new TcpChannel(network.connect(address.host, address.port), name, clientId, (mistake) =>
        note(name, mistake),
      );
    },
  };
}
