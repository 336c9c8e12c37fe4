import type { Duplex } from 'node:stream';
import { MillraceError, messageOf } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock } from '../../platform/clock.ts';
import { release } from '../../platform/memory.ts';
import { copiesChunks, writeChunks } from '../../platform/network.ts';
import { ApiVersions } from '../../protocol/messages/cluster.ts';
import { Fetch, ListOffsets, Produce } from '../../protocol/messages/records.ts';
import type { Dispatcher, Peer, Session } from '../../protocol/transport.ts';
import { encodeFrame, FrameSplitter, readClientId, responseHeaderHasTags } from '../../protocol/wire/frames.ts';
import { malformedMessage, WireReader } from '../../protocol/wire/wire-reader.ts';
import { API_VERSIONS_REFUSAL } from '../apis/api-versions.ts';
import { MAX_PARTITIONS } from '../metadata/topic-rules.ts';
import type { RefusalLog } from '../security/refusal-log.ts';
import type { Login } from './login.ts';

/** Produce requests overlap up to these limits, so that they share syncs. Any other request goes alone. */
const MAX_OVERLAPPING_REQUESTS = 256;
const MAX_OVERLAPPING_BYTES: number = 16 * 2 ** 20;
/** A connection that cannot start its next request reads on this far, which lets it notice that the peer has gone. */
const READ_AHEAD_BYTES: number = 256 * 1024;
/** Enough to name every partition that a broker can hold, each with its topic. */
const MAX_REQUEST_ELEMENTS: number = 2 * MAX_PARTITIONS;

export interface ConnectionHost {
  readonly dispatcher: Dispatcher;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly closures: RefusalLog;
  readonly maxRequestBytes: number;
  readonly outbox: { unsentBytes: number };
  /** Told whenever the bytes that a connection holds of requests not yet started have changed. */
  onBuffered(deltaBytes: number): void;
  onClosed(connection: BrokerConnection): void;
}

interface Exchange {
  readonly sizeBytes: number;
  readonly overlaps: boolean;
  /** Nothing else holds the memory of the reply, so it is freed once it is written. */
  readonly ownsReply?: boolean;
  /** Empty for a request that has no response. */
  reply?: readonly Buffer[];
}

/** Decodes a socket's requests, and writes their replies in the same order. */
export class BrokerConnection {
  lastActiveMs: number;
  /** When the request that is still arriving began to, if the connection is waiting for nothing else. */
  incompleteSinceMs: number | undefined;
  bufferedBytes: number = 0;
  /** None if the listener has neither TLS nor SASL. */
  readonly login: Login | undefined;
  readonly #socket: Duplex;
  readonly #peer: Peer;
  readonly #host: ConnectionHost;
  readonly #session: Session;
  readonly #exchanges: Exchange[] = [];
  #frames: FrameSplitter | undefined;
  #overlappingBytes: number = 0;
  #unsentBytes: number = 0;

  constructor(socket: Duplex, peer: Peer, host: ConnectionHost, login?: Login) {
    this.login = login;
    this.#socket = socket;
    this.#peer = peer;
    this.#host = host;
    this.#session = host.dispatcher.openSession(peer);
    this.#frames = new FrameSplitter(host.maxRequestBytes, copiesChunks(socket));
    this.lastActiveMs = host.clock.monotonicMs();
    socket.on('data', (chunk: Buffer) => {
      this.lastActiveMs = host.clock.monotonicMs();
      this.#frames?.push(chunk);
      this.#pump();
    });
    socket.on('drain', () => this.#pump());
    socket.on('error', () => socket.destroy());
    socket.on('close', () => {
      this.#session.close();
      // Whole requests that have arrived still count: a producer with acks=0 hangs up as soon as it has sent.
      this.#pump();
    });
  }

  get isBusy(): boolean {
    return this.#exchanges.length > 0;
  }

  /** Drops what has not started. A reason is logged. */
  close(reason?: string): void {
    if (!this.#frames) return;
    if (reason) this.#host.closures.warn(this.#peer.host, `Closed a connection from ${this.#peer.host}: ${reason}`);
    this.#frames = undefined;
    this.#socket.destroy();
    this.#account();
    this.#host.onClosed(this);
  }

  #fail(error: unknown): void {
    const isRefusal = error instanceof MillraceError;
    // Any other is the broker's own fault, so no number of refusals may crowd it out.
    if (!isRefusal && this.#frames)
      this.#host.logger.warn(`Closed a connection from ${this.#peer.host}: ${messageOf(error)}`);
    this.close(isRefusal ? error.message : undefined);
  }

  #account(): void {
    // Only in these states is an event sure to follow once the bytes have left.
    const { destroyed, writableNeedDrain, writableEnded, writableLength } = this.#socket;
    const unsentBytes = !destroyed && (writableNeedDrain || writableEnded) ? writableLength : 0;
    this.#host.outbox.unsentBytes += unsentBytes - this.#unsentBytes;
    this.#unsentBytes = unsentBytes;
    const deltaBytes = (this.#frames?.bufferedBytes ?? 0) - this.bufferedBytes;
    this.bufferedBytes += deltaBytes;
    if (deltaBytes !== 0) this.#host.onBuffered(deltaBytes);
  }

  #canStart(): boolean {
    return (
      !this.#socket.writableNeedDrain &&
      (this.#exchanges.at(-1)?.overlaps ?? true) &&
      this.#exchanges.length < MAX_OVERLAPPING_REQUESTS &&
      this.#overlappingBytes < MAX_OVERLAPPING_BYTES
    );
  }

  #pump(): void {
    try {
      this.login?.checkBuffered(this.#frames?.bufferedBytes ?? 0);
      while (this.#canStart()) {
        const frame = this.#frames?.next();
        if (!frame) break;
        this.incompleteSinceMs = undefined;
        if (this.login?.awaitsBareToken) this.#startToken(frame, this.login);
        else this.#start(frame);
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#account();
    const canStart = this.#canStart();
    this.incompleteSinceMs =
      canStart && this.#frames?.isInsideFrame ? (this.incompleteSinceMs ?? this.#host.clock.monotonicMs()) : undefined;
    if (this.#socket.destroyed && canStart) this.close();
    else if (canStart || this.bufferedBytes < READ_AHEAD_BYTES) this.#socket.resume();
    else this.#socket.pause();
  }

  #start(frame: Buffer): void {
    const reader = new WireReader(frame, MAX_REQUEST_ELEMENTS);
    const [key, version, correlationId] = [reader.int16(), reader.int16(), reader.int32()];
    // These change nothing and can cost much, and the peer has gone.
    if (!this.#socket.writable && (key === Fetch.key || key === ListOffsets.key)) return;
    const api = this.#host.dispatcher.apiOf(key);
    const ownsReply = key === Fetch.key && copiesChunks(this.#socket);
    const exchange: Exchange = { sizeBytes: frame.length, overlaps: key === Produce.key, ownsReply };
    // An append keeps no view of its batch: journal and followers read the segment. Other requests leave views behind.
    const ownsFrame = key === Produce.key && this.#frames?.isFrameCopied;
    let reply: Promise<readonly Buffer[]>;
    if (key === ApiVersions.key && version > ApiVersions.maxVersion) {
      reply = Promise.resolve(
        encodeFrame((writer) => {
          writer.int32(correlationId);
          ApiVersions.response.at(0).write(writer, API_VERSIONS_REFUSAL);
        }),
      );
    } else if (!api || version < api.minVersion || version > api.maxVersion) {
      throw malformedMessage(`version ${version} of ${api?.name ?? `the API ${key}`} is not served`);
    } else {
      const login = this.login && !this.login.admit(api) ? this.login : undefined;
      const clientId = readClientId(reader, api, version);
      const request = api.request.at(version).read(reader);
      const answer = login?.answer(api, version, request) ?? this.#session.handle(api, version, clientId, request);
      reply = answer.then((response) => {
        if (ownsFrame) release(frame);
        if (!response) return [];
        return encodeFrame((writer) => {
          writer.int32(correlationId);
          if (responseHeaderHasTags(api, version)) writer.int8(0);
          api.response.at(version).write(writer, response);
        });
      });
    }
    this.#await(exchange, reply);
  }

  #startToken(frame: Buffer, login: Login): void {
    const framed = (token: Buffer | undefined): Buffer[] => {
      // A bare token has no way to say that the login failed.
      if (!token) return [];
      const size = Buffer.alloc(4);
      size.writeInt32BE(token.length);
      return [size, token];
    };
    this.#await({ sizeBytes: frame.length, overlaps: false }, login.take(frame).then(framed));
  }

  #await(exchange: Exchange, reply: Promise<readonly Buffer[]>): void {
    this.#exchanges.push(exchange);
    this.#overlappingBytes += exchange.sizeBytes;
    reply.then(
      (chunks) => this.#finish(exchange, chunks),
      (error: unknown) => this.#fail(error),
    );
  }

  #finish(exchange: Exchange, reply: readonly Buffer[]): void {
    exchange.reply = reply;
    // Replies that one sync frees leave in one write.
    this.#socket.cork();
    process.nextTick(() => this.#socket.uncork());
    for (let first = this.#exchanges[0]; first?.reply; first = this.#exchanges[0]) {
      this.#exchanges.shift();
      this.#overlappingBytes -= first.sizeBytes;
      const { reply: chunks, ownsReply } = first;
      if (this.#socket.writable)
        writeChunks(this.#socket, chunks, ownsReply ? () => chunks.forEach(release) : undefined);
    }
    this.lastActiveMs = this.#host.clock.monotonicMs();
    const failure = this.login?.failure;
    if (failure !== undefined && !this.isBusy) this.#socket.end(() => this.close(failure));
    else this.#pump();
  }
}
