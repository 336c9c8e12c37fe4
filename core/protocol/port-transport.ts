// Carries requests from a worker thread to the broker in the main one. They cross as bytes, because a cloned
// Buffer would take the whole pool that it is cut from along.
import type { MessagePort } from 'node:worker_threads';
import { messageOf, present } from '../common/errors.ts';
import { disconnected } from './disconnected.ts';
import { IN_PROCESS_PEER } from './in-process-transport.ts';
import type { Call, Channel, Dispatcher, Session, Transport } from './transport.ts';
import type { Fields, ReadStruct } from './wire/fields.ts';
import { WireReader } from './wire/wire-reader.ts';
import { WireWriter } from './wire/wire-writer.ts';

interface Closed {
  readonly channel: number;
  readonly reason: string;
}

interface Reply {
  readonly channel: number;
  readonly call: number;
  readonly body: ArrayBuffer;
}

interface Request extends Reply {
  readonly key: number;
  readonly version: number;
  readonly clientId: string;
}

function encoded(write: (writer: WireWriter) => void): ArrayBuffer {
  const writer = new WireWriter();
  write(writer);
  const chunks = writer.finish();
  const bytes = Buffer.allocUnsafeSlow(chunks.reduce((total, { length }) => total + length, 0));
  chunks.reduce((offset, chunk) => offset + chunk.copy(bytes, offset), 0);
  return bytes.buffer;
}

class PortChannel implements Channel {
  readonly #port: MessagePort;
  readonly #channel: number;
  readonly #clientId: string;
  readonly #onClosed: () => void;
  readonly #waiting: Map<number, { resolve(body: ArrayBuffer): void; reject(error: Error): void }> = new Map();
  #lastCall: number = 0;
  #failure: Error | undefined;

  constructor(port: MessagePort, channel: number, clientId: string, onClosed: () => void) {
    this.#port = port;
    this.#channel = channel;
    this.#clientId = clientId;
    this.#onClosed = onClosed;
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  async send<Sent extends Fields, Answer extends Fields>(call: Call<Sent, Answer>): Promise<ReadStruct<Answer>> {
    return call.api.response.at(call.version).read(new WireReader(Buffer.from(await this.#ask(call))));
  }

  async post<Sent extends Fields, Answer extends Fields>(call: Call<Sent, Answer>): Promise<void> {
    await this.#ask(call);
  }

  #ask<Sent extends Fields, Answer extends Fields>({
    api,
    version,
    request,
  }: Call<Sent, Answer>): Promise<ArrayBuffer> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      const body = encoded((writer) => api.request.at(version).write(writer, request));
      const call = ++this.#lastCall;
      this.#waiting.set(call, { resolve, reject });
      const message: Request = { channel: this.#channel, call, key: api.key, version, clientId: this.#clientId, body };
      this.#port.postMessage(message, [body]);
    });
  }

  receive({ call, body }: Reply): void {
    this.#waiting.get(call)?.resolve(body);
    this.#waiting.delete(call);
  }

  close(reason: string): void {
    if (this.#failure) return;
    this.#failure = disconnected('the embedded log', reason);
    this.#onClosed();
    this.#port.postMessage({ channel: this.#channel, reason } satisfies Closed);
    for (const { reject } of this.#waiting.values()) reject(this.#failure);
    this.#waiting.clear();
  }
}

export function portTransport(port: MessagePort): Transport {
  const channels = new Map<number, PortChannel>();
  let lastChannel = 0;
  port.on('message', (message: Reply | Closed) => {
    if ('reason' in message) channels.get(message.channel)?.close(message.reason);
    else channels.get(message.channel)?.receive(message);
  });
  return {
    bootstrap: [IN_PROCESS_PEER.advertised],
    connect(_address, clientId): Channel {
      const id = ++lastChannel;
      const channel = new PortChannel(port, id, clientId, () => channels.delete(id));
      channels.set(id, channel);
      return channel;
    },
  };
}

/** Answers the `portTransport` at the port's other end, until that closes. */
export function servePort(port: MessagePort, dispatcher: Dispatcher): void {
  const sessions = new Map<number, Session>();
  const answer = async (session: Session, { channel, call, key, version, clientId, body }: Request): Promise<void> => {
    const api = present(dispatcher.apiOf(key), `API ${key}`);
    const request = api.request.at(version).read(new WireReader(Buffer.from(body)));
    const response = await session.handle(api, version, clientId, request);
    const reply = encoded((writer) => response && api.response.at(version).write(writer, response));
    port.postMessage({ channel, call, body: reply } satisfies Reply, [reply]);
  };
  const failed = new WeakSet<Session>();
  port.on('message', (message: Request | Closed) => {
    const { channel } = message;
    if ('reason' in message) {
      sessions.get(channel)?.close();
      sessions.delete(channel);
      return;
    }
    const session = sessions.get(channel) ?? dispatcher.openSession(IN_PROCESS_PEER);
    sessions.set(channel, session);
    // As on a socket, nothing behind a failed request is handled.
    if (failed.has(session)) return;
    answer(session, message).catch((error: unknown) => {
      failed.add(session);
      port.postMessage({ channel, reason: messageOf(error) } satisfies Closed);
    });
  });
  port.on('close', () => {
    for (const session of sessions.values()) session.close();
  });
}
