import { describeError, MillraceError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { Serial } from '../../common/serial.ts';
import { type Clock, delay } from '../../platform/clock.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { BROKER_PREFIX, CONTROLLER_KEY, FOLDER_PREFIX, type Member, type Members } from './members.ts';
import type { Mirror } from './mirror.ts';
import type { Condition } from './shared-store.ts';

const BEATS_PER_SESSION = 6;

export interface SessionParts {
  readonly mirror: Mirror;
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** This broker's lease in etcd, the entries that hang on it, and what it sees of the others'. */
export class Session implements Members {
  readonly #parts: SessionParts;
  readonly #key: string;
  readonly #timeoutMs: number;
  readonly #turns: Serial = new Serial();
  readonly #ending: AbortController = new AbortController();
  #self: Member | undefined;
  #lease: string | undefined;
  /** The lease under which the entry was written. */
  #registeredLease: string | undefined;
  #validUntilMs: number = Number.NEGATIVE_INFINITY;
  #trouble: string | undefined;

  constructor(parts: SessionParts) {
    this.#parts = parts;
    this.#key = BROKER_PREFIX + parts.config.nodeId;
    this.#timeoutMs = parts.config.number('broker.session.timeout.ms');
  }

  get controllerId(): number {
    return (this.#parts.mirror.get(CONTROLLER_KEY)?.value as Member | undefined)?.nodeId ?? -1;
  }

  /** What a controller's writes must be guarded by, if this broker is the controller. */
  get controllerGuard(): Condition | undefined {
    const holder = this.#parts.mirror.get(CONTROLLER_KEY)?.value as Member | undefined;
    const isOwn = holder !== undefined && holder.incarnation === this.#self?.incarnation;
    return isOwn ? this.#parts.mirror.unchanged(CONTROLLER_KEY) : undefined;
  }

  get(nodeId: number): Member | undefined {
    return this.#parts.mirror.get(BROKER_PREFIX + nodeId)?.value as Member | undefined;
  }

  ready(): Member[] {
    const all = this.#parts.mirror.entriesUnder(BROKER_PREFIX).map(({ value }) => value as Member);
    return all.filter(({ status }) => status === 'ready').sort((left, right) => left.nodeId - right.nodeId);
  }

  knownIds(): number[] {
    return this.#parts.mirror.entriesUnder(FOLDER_PREFIX).map(({ key }) => Number(key.slice(FOLDER_PREFIX.length)));
  }

  isLeaseValid(): boolean {
    return this.#registeredLease === this.#lease && this.#parts.clock.monotonicMs() < this.#validUntilMs;
  }

  async catchUp(): Promise<void> {
    if (this.#trouble === undefined) await this.#parts.mirror.catchUp().catch((): void => {});
  }

  /** One attempt at making the entry say this. Once it has worked, the entry is kept up until `end`. */
  async announce(self: Member): Promise<void> {
    await this.#turns.run(async () => {
      const isFirst = this.#self === undefined;
      if (!isFirst) this.#self = self;
      await this.#renew();
      await this.#register(self);
      this.#self = self;
      if (isFirst) void this.#keepUp();
    });
    await this.#campaign();
  }

  /** Gives up the lease, so that nobody need wait for it to run out. */
  async end(): Promise<void> {
    this.#ending.abort();
    await this.#turns.idle();
    const lease = this.#lease;
    if (lease !== undefined) await this.#parts.mirror.ask((store) => store.revokeLease(lease));
  }

  stop(): void {
    this.#ending.abort();
  }

  async #keepUp(): Promise<void> {
    const { mirror, clock, logger } = this.#parts;
    const { signal } = this.#ending;
    const stopWatching = mirror.watch(CONTROLLER_KEY, () => void this.#campaign());
    for (;;) {
      await delay(clock, this.#timeoutMs / BEATS_PER_SESSION, signal);
      if (signal.aborted) return stopWatching();
      try {
        // This finds a dead connection, and a watch that has gone quiet.
        const catchingUp = mirror.catchUp();
        const renewing = this.#turns.run(async () => {
          await this.#renew();
          if (this.#self) await this.#register(this.#self);
        });
        await Promise.all([catchingUp, renewing]);
        await this.#campaign();
        if (this.#trouble !== undefined) logger.info('This broker is a full member of the cluster again.');
        this.#trouble = undefined;
      } catch (error) {
        if (this.#trouble === undefined && !signal.aborted) logger.warn(describeError(error));
        this.#trouble = describeError(error);
      }
    }
  }

  async #renew(): Promise<void> {
    const { mirror, clock, logger } = this.#parts;
    const lease = this.#lease;
    const askedAtMs = clock.monotonicMs();
    if (lease === undefined || !(await mirror.ask((store) => store.renewLease(lease)))) {
      if (lease !== undefined) logger.warn("This broker's lease in etcd ran out, so it registers again.");
      this.#lease = undefined;
      this.#validUntilMs = Number.NEGATIVE_INFINITY;
      this.#lease = await mirror.ask((store) => store.grantLease(this.#timeoutMs));
    }
    this.#validUntilMs = askedAtMs + this.#timeoutMs;
  }

  async #register(self: Member): Promise<void> {
    const { mirror } = this.#parts;
    const lease = this.#lease;
    while (!this.#ending.signal.aborted) {
      const holder = this.get(self.nodeId);
      const isOwn = holder?.incarnation === self.incarnation;
      if (isOwn && holder.status === self.status && this.#registeredLease === lease) return;
      // The folder's lock shows that its last broker has ended, so a restart need not wait for that one's lease.
      const isRestart = this.#self === undefined && holder?.directoryId === self.directoryId;
      if (holder && !isOwn && !isRestart) {
        throw new MillraceError('DUPLICATE_BROKER_REGISTRATION', {
          message: `Another broker has the id ${self.nodeId} in this cluster.`,
          hint: 'Give each broker a broker.id of its own.',
        });
      }
      const changes = [{ ...mirror.unchanged(this.#key), value: self as unknown, lease }];
      if (isRestart && this.controllerId === self.nodeId) {
        changes.push({ ...mirror.unchanged(CONTROLLER_KEY), value: undefined, lease });
      }
      // Another process may have come and gone under this id, which only the record of the folder shows.
      if (await mirror.compareAndSwap(changes, [mirror.unchanged(FOLDER_PREFIX + self.nodeId)]))
        this.#registeredLease = lease;
    }
  }

  /** A failure is left to the next beat. */
  async #campaign(): Promise<void> {
    const { mirror } = this.#parts;
    if (this.#self?.status !== 'ready' || !this.isLeaseValid() || mirror.get(CONTROLLER_KEY)) return;
    const { nodeId, incarnation } = this.#self;
    const claim = { key: CONTROLLER_KEY, expectedRevision: 0, value: { nodeId, incarnation }, lease: this.#lease };
    await mirror.compareAndSwap([claim]).catch((): void => {});
  }
}
