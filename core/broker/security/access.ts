import { CLUSTER_NAME, OPERATIONS_ON, Operation, ResourceKind } from '../../protocol/messages/acls.ts';
import type { Peer } from '../../protocol/transport.ts';
import { canonicalHost } from './acls.ts';
import type { Authorizer, Caller } from './authorizer.ts';
import { ANONYMOUS } from './security.ts';

export type OperationName = keyof typeof Operation;
export type KindName = keyof typeof ResourceKind;

/** What one connection may do. */
export class Access implements Caller {
  readonly host: string;
  readonly #authorizer: Authorizer;
  readonly #peer: Peer;

  constructor(authorizer: Authorizer, peer: Peer) {
    this.#authorizer = authorizer;
    this.#peer = peer;
    this.host = canonicalHost(peer.host.replace(/^\/|%.*$/g, ''));
  }

  get principal(): string {
    return this.#peer.identity?.principal ?? ANONYMOUS;
  }

  may(operation: OperationName, kind: KindName, name: string): boolean {
    return this.#authorizer.allows(this, Operation[operation], ResourceKind[kind], name);
  }

  mayOnCluster(operation: OperationName): boolean {
    return this.may(operation, 'cluster', CLUSTER_NAME);
  }

  mayWriteSomeTopic(): boolean {
    return this.#authorizer.allowsSome(this, Operation.Write, ResourceKind.topic);
  }

  /** A bit for each operation that is allowed, as descriptions carry them. */
  operationsOn(kind: KindName, name: string): number {
    const allowed = OPERATIONS_ON[kind].filter((operation) => this.may(operation, kind, name));
    return allowed.reduce((bits, operation) => bits | (1 << Operation[operation]), 0);
  }
}
