import { groupBy } from '../../client/partitions.ts';
import { describeError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { type Clock, delay } from '../../platform/clock.ts';
import { Fetch, Isolation } from '../../protocol/messages/records.ts';
import type { RequestInput } from '../../protocol/wire/api.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { FetchAnswer, Following } from './following.ts';

const MAX_RESPONSE_BYTES: number = 16 * 2 ** 20;
const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 500;
/** A few failures are usual while brokers learn of a change. This many take several seconds. */
const FAILURES_BEFORE_WARNING = 20;

/** What throttled partitions were ahead of their rate at some time. It is in bytes, since the rate can change. */
export interface Throttle {
  aheadBytes: number;
  atMs: number;
}

export interface FetcherParts {
  readonly cluster: Cluster;
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Shared by all of a broker's fetchers. */
  readonly throttle: Throttle;
}

function pauseMs(failures: number): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
}

/** Copies all the partitions that one other broker leads, with one fetch at a time. */
export class Fetcher {
  readonly #parts: FetcherParts;
  readonly #leader: number;
  /** Those that were last served go to the end, so that none starves. */
  readonly #followed: Set<Following> = new Set();
  /** Aborts when the present wait should end because there is more to fetch. */
  #round: AbortController | undefined;
  #failures: number = 0;

  constructor(parts: FetcherParts, leader: number) {
    this.#parts = parts;
    this.#leader = leader;
  }

  add(following: Following): void {
    this.#followed.add(following);
    if (this.#round) this.#round.abort();
    else void this.#run();
  }

  remove(following: Following): void {
    following.hasEnded = true;
    this.#followed.delete(following);
    if (this.#followed.size === 0) this.#round?.abort();
  }

  async #run(): Promise<void> {
    const { clock, logger } = this.#parts;
    // Partitions come in bursts, and one fetch should ask for them all.
    this.#round = new AbortController();
    await delay(clock, 0);
    while (this.#followed.size > 0) {
      this.#round = new AbortController();
      const { signal } = this.#round;
      try {
        await this.#fetch(signal);
        this.#failures = 0;
      } catch (error) {
        if (signal.aborted) continue;
        if (++this.#failures === FAILURES_BEFORE_WARNING) {
          logger.warn(`Cannot copy from broker ${this.#leader}: ${describeError(error)}`);
        }
        await delay(clock, pauseMs(this.#failures), signal);
      }
    }
    this.#round = undefined;
  }

  async #fetch(signal: AbortSignal): Promise<void> {
    const { cluster, config, clock } = this.#parts;
    const nowMs = clock.monotonicMs();
    const asked: Following[] = [];
    let waitMs = config.number('replica.fetch.wait.max.ms');
    for (const each of this.#followed) {
      // The offset of a fetch promises the leader what is durable here, and an earlier leader's work may be unfinished.
      const isBusy = each.log.isTruncating || each.log.syncedOffset < each.log.logEndOffset;
      const throttledMs = each.isThrottled ? (1000 * this.#aheadBytes(nowMs)) / this.#throttledRate : 0;
      const dueMs = Math.max(each.pausedUntilMs, nowMs + throttledMs);
      if (each.log.failure) continue;
      if (isBusy || dueMs > nowMs) waitMs = Math.min(waitMs, Math.max(Math.ceil(dueMs - nowMs), FIRST_PAUSE_MS));
      else asked.push(each);
    }
    if (asked.length === 0) return delay(clock, waitMs, signal);
    const call = { api: Fetch, version: Fetch.maxVersion, request: this.#requestFor(asked, waitMs) };
    const interrupt = (): void => cluster.peers.interrupt(this.#leader, 'fetch');
    signal.addEventListener('abort', interrupt);
    const { topics, errorCode } = await cluster.peers
      .send(this.#leader, 'fetch', call, waitMs + config.number('replica.lag.time.max.ms'))
      .finally(() => signal.removeEventListener('abort', interrupt));
    if (errorCode !== 0) throw new Error(`it refuses the fetch with the error code ${errorCode}.`);
    const answers = new Map(
      topics.flatMap(({ name, partitions }) => partitions.map((each) => [`${name}-${each.partition}`, each])),
    );
    await Promise.all(asked.map((each) => this.#apply(each, answers.get(`${each.log.topic}-${each.log.index}`))));
  }

  #requestFor(asked: readonly Following[], maxWaitMs: number): RequestInput<typeof Fetch> {
    const { cluster, config } = this.#parts;
    const maxBytes = config.number('replica.fetch.max.bytes');
    const topics = Array.from(
      groupBy(asked, ({ log }) => log.topicId),
      ([topicId, group]) => ({
        name: group[0]?.log.topic ?? '',
        topicId,
        partitions: group.map(({ log, epoch, isThrottled }) => ({
          partition: log.index,
          currentLeaderEpoch: epoch,
          offset: log.logEndOffset,
          lastFetchedEpoch: log.lastBatchEpoch,
          logStartOffset: log.logStartOffset,
          maxBytes: isThrottled ? Math.min(maxBytes, this.#throttledRate) : maxBytes,
        })),
      }),
    );
    return {
      replicaId: config.nodeId,
      incarnation: cluster.incarnation,
      maxWaitMs,
      minBytes: 1,
      maxBytes: MAX_RESPONSE_BYTES,
      isolationLevel: Isolation.read_uncommitted,
      topics,
    };
  }

  /** In bytes a second. */
  get #throttledRate(): number {
    return Math.max(Number(this.#parts.config.resolveBroker('follower.replication.throttled.rate').value), 1);
  }

  #aheadBytes(nowMs: number): number {
    const { aheadBytes, atMs } = this.#parts.throttle;
    return Math.max(aheadBytes - ((nowMs - atMs) * this.#throttledRate) / 1000, 0);
  }

  async #apply(following: Following, answer: FetchAnswer | undefined): Promise<void> {
    const { clock, logger, throttle } = this.#parts;
    if (following.hasEnded || !answer) return;
    const sizeBytes = answer.records?.length ?? 0;
    if (sizeBytes > 0 && this.#followed.delete(following)) this.#followed.add(following);
    if (sizeBytes > 0 && following.isThrottled) {
      const nowMs = clock.monotonicMs();
      throttle.aheadBytes = this.#aheadBytes(nowMs) + sizeBytes;
      throttle.atMs = nowMs;
    }
    try {
      await following.apply(answer);
      following.failures = 0;
    } catch (error) {
      following.pausedUntilMs = clock.monotonicMs() + pauseMs(following.failures++);
      if (following.failures !== FAILURES_BEFORE_WARNING) return;
      logger.warn(`Cannot copy ${following.log.topic}-${following.log.index}: ${describeError(error)}`);
    }
  }
}
