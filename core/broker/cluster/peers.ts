import type { Clock } from '../../platform/clock.ts';
import { disconnected } from '../../protocol/disconnected.ts';
import type { Call, Channel, Transport } from '../../protocol/transport.ts';
import type { Fields, ReadStruct } from '../../protocol/wire/fields.ts';
import type { Members } from './members.ts';

/** A connection is answered in order, and these wait for one another, so each has its own. */
export type Lane = 'fetch' | 'markers' | 'transactions';

export interface PeersParts {
  readonly transport: Transport;
  readonly listener: string;
  readonly members: Members;
  readonly nodeId: number;
  readonly clock: Clock;
}

interface Link {
  readonly nodeId: number;
  readonly incarnation: string;
  readonly channel: Channel;
}

/** This broker's connections to the others. */
export class Peers {
  readonly #parts: PeersParts;
  readonly #links: Map<string, Link> = new Map();
  #isClosed: boolean = false;
  #heardAtMs: number = Number.NEGATIVE_INFINITY;
  #hasFailedSince: boolean = false;

  constructor(parts: PeersParts) {
    this.#parts = parts;
  }

  /** One attempt. Rejects with `DISCONNECTED` unless the answer comes in time. */
  async send<Request extends Fields, Response extends Fields>(
    nodeId: number,
    lane: Lane,
    call: Call<Request, Response>,
    timeoutMs: number,
  ): Promise<ReadStruct<Response>> {
    const channel = this.#channel(nodeId, lane);
    const giveUp = (): void => channel.close(`${call.api.name} went unanswered for ${timeoutMs} ms`);
    const timer = this.#parts.clock.setTimer(timeoutMs, giveUp);
    try {
      const response = await channel.send(call);
      this.noteContact();
      return response;
    } catch (error) {
      this.#hasFailedSince = true;
      throw error;
    } finally {
      timer.cancel();
    }
  }

  noteContact(): void {
    this.#heardAtMs = this.#parts.clock.monotonicMs();
    this.#hasFailedSince = false;
  }

  /** Whether no broker has been heard from for this long, though one was asked or is awaited. */
  areSilent(forMs: number, isAwaited: boolean): boolean {
    return (isAwaited || this.#hasFailedSince) && this.#parts.clock.monotonicMs() - this.#heardAtMs > forMs;
  }

  interrupt(nodeId: number, lane: Lane): void {
    this.#links.get(`${lane}/${nodeId}`)?.channel.close('it is no longer needed');
  }

  /** Ends the waits for brokers that have left, or started again. */
  dropDeparted(): void {
    for (const [name, { nodeId, incarnation, channel }] of this.#links) {
      if (!this.#isClosed && this.#parts.members.get(nodeId)?.incarnation === incarnation) continue;
      this.#links.delete(name);
      channel.close('it has left the cluster');
    }
  }

  close(): void {
    this.#isClosed = true;
    this.dropDeparted();
  }

  #channel(nodeId: number, lane: Lane): Channel {
    const { transport, listener, members } = this.#parts;
    const known = this.#links.get(`${lane}/${nodeId}`)?.channel;
    if (known && !known.closed) return known;
    const member = this.#isClosed ? undefined : members.get(nodeId);
    const address = member?.endpoints[listener];
    if (!member || !address) {
      throw disconnected(`broker ${nodeId}`, member ? `it has no listener ${listener}` : 'it is not in the cluster');
    }
    const channel = transport.connect(address, `broker-${this.#parts.nodeId}-${lane}`);
    this.#links.set(`${lane}/${nodeId}`, { nodeId, incarnation: member.incarnation, channel });
    return channel;
  }
}
