// The seam between client and broker. Both transports carry the same plain request and response objects.
import type { Api } from './wire/api.ts';
import type { Fields, ReadStruct, WrittenStruct } from './wire/fields.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Call<Request extends Fields, Response extends Fields> {
  readonly api: Api<Request, Response>;
  readonly version: number;
  readonly request: WrittenStruct<Request>;
}

/** The client's end of a connection. Requests are handled in the order sent. */
export interface Channel {
  /** Rejects with `DISCONNECTED` if the connection ends first, and then the request may or may not have been handled. */
  send<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<ReadStruct<Response>>;
  /** For a Produce with `acks=0`, which gets no response. Resolves once the request is on its way. */
  post<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<void>;
  readonly closed: boolean;
  close(reason: string): void;
}

export interface Transport {
  readonly bootstrap: readonly Address[];
  /** Returns at once; a failure to connect shows in the first request. */
  connect(address: Address, clientId: string): Channel;
}

export interface Identity {
  /** Such as `User:ann`. It is known once the peer has logged in. */
  readonly principal: string;
}

export interface Peer {
  /** As DescribeGroups shows it. */
  readonly host: string;
  /** The name of the listener that it came by. None in-process, where every request is trusted. */
  readonly listener?: string;
  /** None if the listener has neither TLS nor SASL. */
  readonly identity?: Identity;
  /** Where this peer is told to find the broker. */
  readonly advertised: Address;
}

/** The broker's end of a connection. */
export interface Session {
  /** Gives nothing for a request that has no response. A rejection means that the connection must close. */
  handle<Request extends Fields, Response extends Fields>(
    api: Api<Request, Response>,
    version: number,
    clientId: string,
    request: ReadStruct<Request>,
  ): Promise<WrittenStruct<Response> | undefined>;
  close(): void;
}

export interface Dispatcher {
  apiOf(key: number): Api | undefined;
  openSession(peer: Peer): Session;
}

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}
