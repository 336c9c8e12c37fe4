// A table as pull queries see it, with its partitions shared out among the servers.
//
// A copy of a partition only follows its topic, so two copies do no harm and ownership needs no fence. A server that
// is asked for a partition loads it if it has to, and never asks further. So no request can go round in a circle, and
// servers that disagree about the owner during a rebalance still give right answers.
import { partitionOfKey } from '../../core/client/producer/key-hash.ts';
import { ByteWriter } from '../../core/common/bytes.ts';
import { BadRecordError, describeError, MillraceError, present } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { learnerOf } from '../../core/schema/formats/framing.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { Row, Serde } from '../../core/schema/types.ts';
import type { KeyRange } from '../../core/state/store.ts';
import type { MaterializedTable } from './materialized-table.ts';
import type { Peer, Peers } from './peers.ts';
import { placePartitions } from './placement.ts';
import type { EngineOptions } from './service.ts';
import { decodeRecord, type TopicRecord } from './stored-record.ts';
import {
  decodePage,
  encodeRequest,
  MAX_PAGE_RANGES,
  mergePages,
  type NamedPageRequest,
  PAGE_PATH,
  type Page,
  type PageRequest,
  rangesFrom,
} from './table-pages.ts';

/** A server that is loading says so this often, which tells it from one that is frozen. */
const LOADING_ANSWER_MS = 1000;
const ANSWER_TIMEOUT_MS = 5000;
/** How long a server that has failed is passed over. */
const SHUN_MS = 10_000;
/** How long another's partition is kept after it was last asked for. */
const STAND_IN_MS = 30_000;

export class SharedTable {
  readonly local: MaterializedTable;
  readonly #options: EngineOptions;
  readonly #peers: Peers;
  readonly #keySerde: Serde<Row> | undefined;
  readonly #shunnedUntilMs: Map<string, number> = new Map();
  readonly #keptUntilMs: Map<number, number> = new Map();
  #placed: { readonly peers: readonly Peer[]; readonly owners: Peer[][]; readonly own: number[] } | undefined;
  /** Counts this server's writes to the topic. The next two say how many of them `#ends` and the store are past. */
  #writes: number = 1;
  #endsAt: number = 0;
  #wholeAt: number = 0;
  #ends: readonly number[] = [];

  constructor(options: EngineOptions, peers: Peers, local: MaterializedTable) {
    this.local = local;
    this.#options = options;
    this.#peers = peers;
    const serde = rowSerde(local.relation.schema.key);
    // The bytes of a registry's format hold the writer's schema id, which a reader cannot know.
    this.#keySerde = learnerOf(serde, serde) ? undefined : serde;
  }

  /** Whether `local` has every partition, and can answer a look-up with no waiting. */
  get isAtHand(): boolean {
    return this.#wholeAt === this.#writes && !this.local.ended;
  }

  /** Makes the next look-up wait, so that a client reads what it has just inserted. */
  noteWrite(): void {
    this.#writes++;
  }

  /** Later reads have all that was committed before the call. */
  async catchUp(): Promise<void> {
    const writes = this.#writes;
    await this.#peers.known;
    const ends = await this.local.ends();
    this.#ends = ends.map((end, partition) => Math.max(end, this.#ends[partition] ?? 0));
    this.#endsAt = Math.max(this.#endsAt, writes);
  }

  /** `stored` is the key as the store has it. */
  async find(key: Row, stored: Buffer): Promise<TopicRecord | undefined> {
    if (this.#endsAt !== this.#writes) await this.catchUp();
    const ranges = [{ from: stored, to: Buffer.concat([stored, Buffer.of(0)]) }];
    const [all, likely] = [[...this.#ends.keys()], this.#likelyPartition(key)];
    // Another program may spell a key differently, or place it by a rule of its own.
    for (const partitions of [all.filter((each) => each === likely), all.filter((each) => each !== likely)]) {
      const [entry] = (await this.#gather(partitions, ranges)).entries;
      if (entry) return decodeRecord(this.local.relation.topic, entry.value);
    }
    return undefined;
  }

  /** In key order. Rows and owners may change between batches, but no key comes twice. Call `catchUp` first. */
  async *scan(ranges: readonly KeyRange[]): AsyncGenerator<TopicRecord[]> {
    for (let rest = ranges; rest.length > 0; ) {
      const { entries, next } = await this.#gather([...this.#ends.keys()], rest.slice(0, MAX_PAGE_RANGES));
      yield entries.map(({ value }) => decodeRecord(this.local.relation.topic, value));
      rest = next ? rangesFrom(rest, next) : rest.slice(MAX_PAGE_RANGES);
      // A scan that finds nothing to send must still let other requests in.
      if (rest.length > 0) await delay(this.#options.log.clock, 0);
    }
  }

  /** For another server. Undefined if the partitions are still being loaded. */
  async answer(request: NamedPageRequest): Promise<Page | undefined> {
    await this.local.opened;
    // This closes the table if it is the one that is out of date.
    if (request.source !== this.local.source) await this.local.ends();
    if (request.source !== this.local.source || request.partitions.some((each) => each >= this.local.partitionCount)) {
      const message = `The servers differ on the topic or the key of ${request.table}.`;
      throw new MillraceError('TABLE_CLOSED', { message });
    }
    return this.#read(request, this.#options.log.clock.monotonicMs() + LOADING_ANSWER_MS);
  }

  /** Lets go of the partitions that are neither this server's nor asked for. */
  shed(): void {
    if (this.local.partitionCount === 0) return;
    const nowMs = this.#options.log.clock.monotonicMs();
    const { own } = this.#placement();
    const spare = this.local.held.filter((each) => !own.includes(each) && (this.#keptUntilMs.get(each) ?? 0) < nowMs);
    if (spare.length === 0) return;
    this.#wholeAt = 0;
    this.local.release(spare);
  }

  #placement(): { readonly owners: Peer[][]; readonly own: number[] } {
    const { all: peers, self } = this.#peers;
    if (this.#placed?.peers !== peers) {
      const owners = placePartitions(this.local.relation.topic, this.local.partitionCount, peers);
      this.#placed = { peers, owners, own: [...owners.keys()].filter((each) => owners[each]?.[0] === self) };
    }
    return this.#placed;
  }

  #likelyPartition(key: Row): number | undefined {
    if (!this.#keySerde) return undefined;
    const writer = new ByteWriter(64);
    try {
      this.#keySerde.encode(key, writer);
    } catch (error) {
      if (error instanceof BadRecordError) return undefined;
      throw error;
    }
    return partitionOfKey(writer, this.local.partitionCount);
  }

  async #gather(partitions: readonly number[], ranges: readonly KeyRange[]): Promise<Page> {
    const nowMs = this.#options.log.clock.monotonicMs();
    const { owners } = this.#placement();
    const shares = new Map<Peer, number[]>();
    for (const partition of partitions) {
      const ready = owners[partition]?.find(({ id }) => (this.#shunnedUntilMs.get(id) ?? 0) <= nowMs);
      const owner = ready ?? this.#peers.self;
      if (!shares.get(owner)?.push(partition)) shares.set(owner, [partition]);
    }
    const pages = Array.from(shares, async ([owner, share]) => {
      const request = { partitions: share, ends: this.#ends, ranges };
      const page = owner === this.#peers.self ? await this.#readOwn(request) : await this.#ask(owner, request);
      return page ?? this.#gather(share, ranges);
    });
    return mergePages(await Promise.all(pages));
  }

  /** Undefined if the owner is loading, or has failed and is now passed over. */
  async #ask(owner: Peer, request: PageRequest): Promise<Page | undefined> {
    const { log, askPeer } = this.#options;
    const { relation, source } = this.local;
    this.local.checkOpen();
    const timeout = new AbortController();
    const timer = log.clock.setTimer(ANSWER_TIMEOUT_MS, () => timeout.abort());
    try {
      const body = encodeRequest({ ...request, table: relation.name, source });
      return decodePage(await present(askPeer, 'a way to other servers')(owner.url, PAGE_PATH, body, timeout.signal));
    } catch (error) {
      const nowMs = log.clock.monotonicMs();
      const reason = timeout.signal.aborted ? `No answer in ${ANSWER_TIMEOUT_MS} ms.` : describeError(error);
      if ((this.#shunnedUntilMs.get(owner.id) ?? 0) <= nowMs)
        log.logger.warn(`Another server stands in for ${owner.url} in pull queries of ${relation.name}: ${reason}`);
      this.#shunnedUntilMs.set(owner.id, nowMs + SHUN_MS);
      return undefined;
    } finally {
      timer.cancel();
    }
  }

  /** A server that owns every partition brings them all up to date, so that the next look-ups need no promise. */
  async #readOwn(request: PageRequest): Promise<Page | undefined> {
    const [{ own }, endsAt] = [this.#placement(), this.#endsAt];
    if (own.length === this.local.partitionCount) {
      await this.#read({ ...request, partitions: own, ranges: [] });
      if (this.local.has(own, request.ends)) this.#wholeAt = Math.max(this.#wholeAt, endsAt);
    }
    return this.#read(request);
  }

  async #read({ partitions, ends, ranges }: PageRequest, deadlineMs?: number): Promise<Page | undefined> {
    const { clock } = this.#options.log;
    for (;;) {
      const [{ own }, nowMs] = [this.#placement(), clock.monotonicMs()];
      for (const each of partitions) if (!own.includes(each)) this.#keptUntilMs.set(each, nowMs + STAND_IN_MS);
      if (this.local.has(partitions, ends)) return this.local.page(partitions, ranges);
      if (deadlineMs !== undefined && nowMs >= deadlineMs) return undefined;
      await this.local.hold([...own, ...partitions]);
      if (!this.local.has(partitions, ends)) await this.local.progress(LOADING_ANSWER_MS);
    }
  }
}
