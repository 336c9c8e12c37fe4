import type { RequestListener } from 'node:http';
import type { FastifyInstance } from 'fastify';

/** One of the APIs that share the HTTP port. */
export interface HttpApi {
  /** Where the whole API is served besides its usual paths, such as `/registry`. Without one it is mounted once. */
  readonly prefix?: string;
  /** Called once, at the first request. Import the API's code here, so that an idle server never loads it. */
  open(): Promise<OpenedApi>;
}

export interface OpenedApi {
  /**
   * Called for the usual paths and again for the prefix, each time with a scope of its own for error handlers and
   * parsers. `/` is Connect's, so the others add it only when `prefixed` is true.
   */
  routes(scope: FastifyInstance, mount: { readonly prefixed: boolean }): void;
  /** By exact URL: POST routes that answer by themselves, and are called often enough to go around fastify. */
  readonly shortcuts?: ReadonlyMap<string, RequestListener>;
  /** Called once the server has dropped its connections. */
  close?(): Promise<void>;
}

/** A refusal in the form of Confluent's APIs: `error_code` refines the status. */
export class HttpError extends Error {
  readonly statusCode: number;
  readonly errorCode: number;

  /** The first three digits of `errorCode` are the status. */
  constructor(errorCode: number, message: string) {
    super(message);
    this.errorCode = errorCode;
    this.statusCode = Number(String(errorCode).slice(0, 3));
  }
}
