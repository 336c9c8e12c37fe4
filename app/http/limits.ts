export interface HttpLimits {
  readonly connections: number;
  /** Of one connection in HTTP/2. */
  readonly streams: number;
  readonly handshakeMs: number;
  /** For a connection's first bytes, and for a request's headers in HTTP/1. */
  readonly headersMs: number;
  /** For a whole request to arrive in HTTP/1. */
  readonly requestMs: number;
  readonly idleMs: number;
}

export const HTTP_LIMITS: HttpLimits = {
  connections: 10_000,
  streams: 1000,
  handshakeMs: 30_000,
  headersMs: 60_000,
  requestMs: 300_000,
  // Longer than clients keep an idle connection, so that a request never meets one that is closing.
  idleMs: 72_000,
};
