import { messageOf } from '../common/errors.ts';
import { disconnected } from './disconnected.ts';
import type { Address, Call, Channel, Dispatcher, Peer, Session, Transport } from './transport.ts';
import type { Fields, ReadStruct, WrittenStruct } from './wire/fields.ts';

export const IN_PROCESS_HOST = 'in-process';
const ADDRESS: Address = { host: IN_PROCESS_HOST, port: 0 };
export const IN_PROCESS_PEER: Peer = { host: IN_PROCESS_HOST, advertised: ADDRESS };

class InProcessChannel implements Channel {
  readonly #session: Session;
  readonly #clientId: string;
  readonly #waiting: Set<(error: Error) => void> = new Set();
  #failure: Error | undefined;

  constructor(session: Session, clientId: string) {
    this.#session = session;
    this.#clientId = clientId;
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  async send<Request extends Fields, Response extends Fields>(
    call: Call<Request, Response>,
  ): Promise<ReadStruct<Response>> {
    return call.api.response.at(call.version).complete((await this.#handle(call)) as WrittenStruct<Response>);
  }

  async post<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<void> {
    await this.#handle(call);
  }

  #handle<Request extends Fields, Response extends Fields>({
    api,
    version,
    request,
  }: Call<Request, Response>): Promise<WrittenStruct<Response> | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      this.#waiting.add(reject);
      this.#session.handle(api, version, this.#clientId, api.request.at(version).complete(request)).then(
        (response) => {
          this.#waiting.delete(reject);
          resolve(response);
        },
        (error: unknown) => this.close(messageOf(error)),
      );
    });
  }

  close(reason: string): void {
    if (this.#failure) return;
    this.#failure = disconnected('the embedded log', reason);
    this.#session.close();
    for (const reject of this.#waiting) reject(this.#failure);
    this.#waiting.clear();
  }
}

/** Hands requests to a broker in this process, as TCP would after decoding them. */
export function inProcessTransport(dispatcher: Dispatcher): Transport {
  return {
    bootstrap: [ADDRESS],
    connect: (_address: Address, clientId: string): Channel =>
      new InProcessChannel(dispatcher.openSession(IN_PROCESS_PEER), clientId),
  };
}
