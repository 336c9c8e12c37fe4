import { CLUSTER_NAME, OPERATIONS_ON, Operation, ResourceKind } from '../../protocol/messages/acls.ts';
import type { Peer } from '../../protocol/transport.ts';
import { canonicalHost } from './acls.ts';
import type { Authorizer, Caller } from './authorizer.ts';
import type { RefusalLog } from './refusal-log.ts';
import { ANONYMOUS } from './security.ts';

export type OperationName = keyof typeof Operation;
export type KindName = keyof typeof ResourceKind;

const MAX_LOGGED_CHARACTERS = 250;

/** What one connection may do. Ask `may` where a no refuses something, since it is logged, and `has` elsewhere. */
export class Access implements Caller {
  readonly host: string;
  readonly #authorizer: Authorizer;
  readonly #peer: Peer;
  readonly #denials: RefusalLog;

  constructor(authorizer: Authorizer, peer: Peer, denials: RefusalLog) {
    this.#denials = denials;
    this.#authorizer = authorizer;
    this.#peer = peer;
    this.host = canonicalHost(peer.host.replace(/^\/|%.*$/g, ''));
  }

  get principal(): string {
    return this.#peer.identity?.principal ?? ANONYMOUS;
  }

  has(operation: OperationName, kind: KindName, name: string): boolean {
    return this.#authorizer.allows(this, Operation[operation], ResourceKind[kind], name);
  }

  hasOnCluster(operation: OperationName): boolean {
    return this.has(operation, 'cluster', CLUSTER_NAME);
  }

  may(operation: OperationName, kind: KindName, name: string): boolean {
    if (this.has(operation, kind, name)) return true;
    // The name is the peer's text, and must not be able to forge a line.
    const what = kind === 'cluster' ? kind : `${kind} ${JSON.stringify(name.slice(0, MAX_LOGGED_CHARACTERS))}`;
    const message = `Denied ${operation} on the ${what} to ${this.principal} at ${this.host}.`;
    this.#denials.warn(this.principal, message, { once: true });
    return false;
  }

  mayOnCluster(operation: OperationName): boolean {
    return this.may(operation, 'cluster', CLUSTER_NAME);
  }

  writesSomeTopic(): boolean {
    return this.#authorizer.allowsSome(this, Operation.Write, ResourceKind.topic);
  }

  /** A bit for each operation that is allowed, as descriptions carry them. */
  operationsOn(kind: KindName, name: string): number {
    const allowed = OPERATIONS_ON[kind].filter((operation) => this.has(operation, kind, name));
    return allowed.reduce((bits, operation) => bits | (1 << Operation[operation]), 0);
  }
}
