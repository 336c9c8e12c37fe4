// The servers of one name on a cluster. They meet in a consumer group that shares out no partitions: each gives its
// URL, and the leader hands every member the whole list.
import { createHash } from 'node:crypto';
import type { Assignor, BatchConsumer } from '../../core/client/batch-api.ts';
import { describeError } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { commandTopic, type EngineOptions, serverGroup } from './service.ts';

const SESSION = { sessionTimeoutMs: 10_000, heartbeatIntervalMs: 1000, rebalanceTimeoutMs: 10_000 };
/** Longer than Apache Kafka holds back a new group's first rebalance. */
const FIRST_JOIN_MS = 4000;
const RETRY_MS = 5000;

export interface Peer {
  readonly id: string;
  readonly url: string;
}

function rollCall(self: Peer): Assignor {
  return {
    name: 'millrace-servers-1',
    cooperative: true,
    userData: () => Buffer.from(JSON.stringify(self)),
    assign(members: Parameters<Assignor['assign']>[0]): ReturnType<Assignor['assign']> {
      const userData = Buffer.from(`[${members.map((member) => member.userData).join()}]`);
      return new Map(members.map(({ memberId }) => [memberId, { partitions: [], userData }]));
    },
  };
}

export class Peers {
  readonly self: Peer;
  /** Resolves once the others are known, or it is no use waiting for them. */
  readonly known: Promise<void>;
  readonly #options: EngineOptions;
  readonly #stop: AbortController = new AbortController();
  readonly #joined: AbortController = new AbortController();
  readonly #attending: Promise<void> | undefined;
  #consumer: BatchConsumer | undefined;
  #all: readonly Peer[];

  constructor(options: EngineOptions) {
    const { instanceId, log } = options;
    const url = options.advertisedUrl?.() ?? '';
    this.#options = options;
    // A static member that returns starts no rebalance, so one with another URL has to be another member.
    this.self = { id: createHash('sha256').update(`${instanceId} ${url}`).digest('hex').slice(0, 32), url };
    this.#all = [this.self];
    if (url) this.#attending = this.#attend();
    else this.#joined.abort();
    this.known = delay(log.clock, FIRST_JOIN_MS, this.#joined.signal);
  }

  /** With this server. It is another array whenever the group has changed. */
  get all(): readonly Peer[] {
    return this.#all;
  }

  async close(): Promise<void> {
    this.#stop.abort();
    this.#joined.abort();
    this.#consumer?.wake();
    await this.#attending;
  }

  async #attend(): Promise<void> {
    const { log, name } = this.#options;
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const consumer = log.batchConsumer({
        ...SESSION,
        groupId: serverGroup(name),
        groupInstanceId: this.self.id,
        assignors: [rollCall(this.self)],
      });
      this.#consumer = consumer;
      try {
        consumer.subscribe([commandTopic(name)], { onAssigned: (_none, list) => this.#take(list) });
        while (!signal.aborted) await consumer.poll(SESSION.sessionTimeoutMs);
      } catch (error) {
        if (!signal.aborted) log.logger.warn(`The other SQL servers cannot be found for now: ${describeError(error)}`);
        this.#joined.abort();
      }
      this.#consumer = undefined;
      // Should the goodbye be lost, the session runs out.
      await consumer.close({ leaveGroup: true, timeoutMs: SESSION.heartbeatIntervalMs }).catch(() => {});
      await delay(log.clock, RETRY_MS, signal);
    }
  }

  #take(list: Buffer | null): void {
    const listed: Peer[] = list ? JSON.parse(list.toString()) : [];
    this.#all = [this.self, ...listed.filter(({ id }) => id !== this.self.id)];
    this.#joined.abort();
  }
}
