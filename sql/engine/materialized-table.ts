// The current rows of some of a table's partitions in a local store, in the order of their keys. It follows the table's topic and not a
// query's state, so it shows only what is committed, and works for any table whoever writes it.
import type { PartitionOffset, RecordCursor } from '../../core/client/batch-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { ByteWriter, copyOf } from '../../core/common/bytes.ts';
import { BadRecordError, MillraceError, present } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { orderedSerde } from '../../core/schema/ordered-serde.ts';
import type { SchemaCache } from '../../core/schema/registry/cache.ts';
import type { Relation, Row, Serde } from '../../core/schema/types.ts';
import { type WholeRow, wholeRow } from '../../core/schema/whole-row.ts';
import { type KeyRange, openStore, type Store, type StoreChange, type StoreEntry } from '../../core/state/store.ts';
import { partitionsOf } from '../../core/steps/topics.ts';
import { decodeRecord, encodeRecord, offsetOf, partitionOf, type TopicRecord } from './stored-record.ts';
import { type Checkpoint, canResume, describeSource } from './table-checkpoint.ts';
import type { Page } from './table-pages.ts';
import { extentOf, TopicReader } from './topic-reader.ts';

const SCAN_BYTES = 256 * 1024;
const TOPIC_CHECK_MS = 5000;
const LOGGED_BAD_KEYS = 10;

export class MaterializedTable {
  readonly relation: Relation;
  /** Resolves once `source` and `partitionCount` are known. */
  readonly opened: Promise<void>;
  source: string = '';
  partitionCount: number = 0;
  readonly #log: LogClient;
  readonly #schemas: () => SchemaCache;
  readonly #rows: WholeRow;
  readonly #keys: Serde<Row>;
  readonly #stop: AbortController = new AbortController();
  readonly #working: Promise<void>;
  #store: Store | undefined;
  #reader: TopicReader | undefined;
  /** The partitions to hold, each with the end that it had when it was first asked for. Short of that it is not read. */
  #wanted: ReadonlyMap<number, number> = new Map();
  #offsets: (number | null)[] = [];
  #sweeping: boolean = false;
  /** By partition: the store has no row from below this offset. */
  #expiredBelow: readonly number[] = [];
  #currentAtMs: number = 0;
  #waiting: Set<() => void> = new Set();
  #badKeys: number = 0;

  /** `after` ends once an earlier table in the same folder has closed. */
  constructor(
    log: LogClient,
    schemas: () => SchemaCache,
    relation: Relation,
    directory: string,
    after: Promise<void> | undefined,
  ) {
    this.#log = log;
    this.#schemas = schemas;
    this.relation = relation;
    this.#rows = wholeRow(relation.schema);
    this.#keys = orderedSerde(this.#rows.columns.slice(0, this.#rows.keyColumnCount).map(({ type }) => type));
    this.opened = this.#open(directory, after);
    this.#working = this.#work();
  }

  /** It has failed or was closed, and the next query needs a new one. */
  get ended(): boolean {
    return this.#stop.signal.aborted;
  }

  get held(): number[] {
    return [...this.#wanted.keys()];
  }

  checkOpen(): void {
    this.#stop.signal.throwIfAborted();
  }

  /** Where the committed records end, by partition. A topic that was made again, or has grown, closes the table. */
  async ends(): Promise<number[]> {
    await this.opened;
    if ((await describeSource(this.#log, this.relation)).source !== this.source) void this.close();
    this.checkOpen();
    const partitions = partitionsOf(new Map([[this.relation.topic, this.partitionCount]]));
    const ends = await this.#log.admin.listOffsets(partitions, 'latest');
    return ends.map(({ offset }) => offset);
  }

  /** Whether these partitions are loaded, and have reached their `ends`. */
  has(partitions: readonly number[], ends: readonly number[]): boolean {
    this.checkOpen();
    return partitions.every((partition) => {
      const floor = this.#wanted.get(partition);
      return floor !== undefined && (this.#offsets[partition] ?? -1) >= Math.max(floor, ends[partition] ?? 0);
    });
  }

  /** Starts to load those that are not held yet. */
  async hold(partitions: readonly number[]): Promise<void> {
    const missing = (): number[] => partitions.filter((partition) => !this.#wanted.has(partition));
    if (missing().length === 0) return;
    const ends = await this.ends();
    const added = missing().map((partition) => [partition, ends[partition] ?? 0] as const);
    if (added.length > 0) this.#want(new Map([...this.#wanted, ...added]));
  }

  release(partitions: readonly number[]): void {
    this.#want(new Map([...this.#wanted].filter(([partition]) => !partitions.includes(partition))));
  }

  /** Resolves when anything has changed, or after the time. */
  progress(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const resume = (): void => {
        timer.cancel();
        this.#waiting.delete(resume);
        resolve();
      };
      const timer = this.#log.clock.setTimer(timeoutMs, resume);
      this.#waiting.add(resume);
    });
  }

  get(key: Buffer): TopicRecord | undefined {
    const stored = this.#openStore().get(key);
    return stored && decodeRecord(this.relation.topic, stored);
  }

  page(partitions: readonly number[], ranges: readonly KeyRange[]): Page {
    const asked = new Set(partitions);
    return this.#page(ranges, (stored) => asked.has(partitionOf(stored)));
  }

  close(): Promise<void> {
    const message = `The table ${this.relation.name} was changed or closed while it was being read.`;
    this.#stop.abort(new MillraceError('TABLE_CLOSED', { message, hint: 'Run the query again.' }));
    this.#resume();
    return this.#working;
  }

  #openStore(): Store {
    this.checkOpen();
    return present(this.#store, `the store of ${this.relation.name}`);
  }

  #page(ranges: readonly KeyRange[], takes: (stored: Buffer) => boolean): Page {
    const entries: StoreEntry[] = [];
    let sizeBytes = 0;
    for (const range of ranges) {
      for (const { key, value } of this.#openStore().range(range)) {
        if (sizeBytes >= SCAN_BYTES) return { entries, next: Buffer.from(key) };
        if (takes(value)) entries.push({ key: Buffer.from(key), value });
        sizeBytes += value.length;
      }
    }
    return { entries, next: undefined };
  }

  #want(wanted: ReadonlyMap<number, number>): void {
    this.#wanted = wanted;
    // A failure to close is reported by `#follow`, which waits for the same promise.
    this.#reader?.close().catch(() => {});
    this.#resume();
  }

  async #open(directory: string, after: Promise<void> | undefined): Promise<void> {
    const [log, { topic }] = [this.#log, this.relation];
    await after;
    const { source, partitionCount } = await describeSource(log, this.relation);
    const extent = await extentOf(log, topic);
    const store = await openStore(directory);
    this.#store = store;
    const stored: Checkpoint | undefined = store.checkpoint ? JSON.parse(store.checkpoint) : undefined;
    const resumed = stored?.source === source && (await canResume(log, topic, stored, extent)) ? stored : undefined;
    if (!resumed) await store.clear();
    this.#offsets = extent.ends.map(({ partition }) => resumed?.offsets[partition] ?? null);
    const held = extent.ends.filter(({ partition }) => this.#offsets[partition] !== null);
    this.#wanted = new Map(held.map(({ partition, offset }) => [partition, offset]));
    this.#sweeping = resumed?.sweeping ?? false;
    this.#currentAtMs = resumed?.currentAtMs ?? log.clock.nowMs();
    this.source = source;
    this.partitionCount = partitionCount;
  }

  async #work(): Promise<void> {
    const fail = (error: unknown): void => {
      this.#stop.abort(error);
      this.#resume();
    };
    await this.opened.catch(fail);
    if (!this.ended) await Promise.all([this.#follow().catch(fail), this.#watch().catch(fail)]);
    await this.#store?.close().catch(fail);
  }

  async #watch(): Promise<void> {
    const { clock } = this.#log;
    try {
      for (await delay(clock, TOPIC_CHECK_MS, this.#stop.signal); !this.ended; ) {
        const askedAtMs = clock.nowMs();
        const ends = await this.ends();
        if (this.relation.schema.window && this.#hasExpired(await this.#starts())) this.#want(new Map(this.#wanted));
        await delay(clock, TOPIC_CHECK_MS, this.#stop.signal);
        if (this.has(this.held, ends)) this.#currentAtMs = askedAtMs;
      }
    } catch (error) {
      this.#stop.abort(error);
      throw error;
    } finally {
      await this.#reader?.close();
    }
  }

  async #starts(): Promise<readonly PartitionOffset[]> {
    return (await extentOf(this.#log, this.relation.topic)).starts;
  }

  /** Windows are never deleted one by one. They go when retention takes them from the topic. */
  #hasExpired(starts: readonly PartitionOffset[]): boolean {
    const moved = starts.some(({ partition, offset }) => offset > (this.#expiredBelow[partition] ?? 0));
    return moved && this.relation.schema.window !== undefined;
  }

  /** Each round lasts until other partitions are wanted, or rows expire. */
  async #follow(): Promise<void> {
    while (!this.ended) {
      const earliest = await this.#starts();
      // Read with no wait before the sweep, which must not empty a partition that has been wanted again meanwhile.
      const wanted = this.#wanted;
      await this.#sweep(wanted, earliest);
      const starts = earliest
        .filter(({ partition }) => wanted.has(partition))
        .map((start) => ({ ...start, offset: this.#offsets[start.partition] ?? start.offset }));
      for (const { partition, offset } of starts) this.#offsets[partition] = offset;
      this.#resume();
      while (wanted === this.#wanted && !this.ended) {
        if (starts.length === 0) await this.progress(TOPIC_CHECK_MS);
        else await this.#read(new TopicReader(this.#log, starts));
      }
    }
  }

  /** Removes expired rows, and those of partitions that were let go. None is loaded again before this has ended. */
  async #sweep(wanted: ReadonlyMap<number, number>, starts: readonly PartitionOffset[]): Promise<void> {
    if (this.#hasExpired(starts)) {
      this.#expiredBelow = starts.map(({ offset }) => offset);
      this.#sweeping = true;
    }
    const isStale = (stored: Buffer): boolean =>
      this.#offsets[partitionOf(stored)] === null || offsetOf(stored) < (this.#expiredBelow[partitionOf(stored)] ?? 0);
    this.#sweeping ||= this.#offsets.some((offset, partition) => offset !== null && !wanted.has(partition));
    this.#offsets = this.#offsets.map((offset, partition) => (wanted.has(partition) ? offset : null));
    for (let from: Buffer | undefined; this.#sweeping; await delay(this.#log.clock, 0)) {
      const { entries, next } = this.#page([{ from }], isStale);
      from = next;
      this.#sweeping = next !== undefined;
      await this.#write(
        entries.map(({ key }) => ({ key, value: null })),
        this.#offsets,
      );
    }
  }

  async #read(reader: TopicReader): Promise<void> {
    this.#reader = reader;
    for await (const cursors of reader.fetches()) {
      if (this.ended) break;
      const changes = new Map<string, StoreChange>();
      const offsets = [...this.#offsets];
      for (const cursor of cursors) {
        await this.#take(cursor, changes);
        offsets[cursor.partition] = cursor.nextOffset;
      }
      await this.#write(
        [...changes.keys()].sort().map((key) => changes.get(key) as StoreChange),
        offsets,
      );
    }
    await reader.close();
  }

  async #write(changes: readonly StoreChange[], offsets: (number | null)[]): Promise<void> {
    const { source } = this;
    const checkpoint: Checkpoint = { source, offsets, sweeping: this.#sweeping, currentAtMs: this.#currentAtMs };
    await this.#openStore().write(changes, JSON.stringify(checkpoint));
    this.#offsets = offsets;
    this.#resume();
  }

  async #take(cursor: RecordCursor, changes: Map<string, StoreChange>): Promise<void> {
    const writer = new ByteWriter();
    while (cursor.next()) {
      const { key, value } = cursor;
      const learning = this.#rows.learn?.(this.#schemas(), key, null);
      if (learning) await learning;
      try {
        if (!key && this.#rows.keyColumnCount > 0) throw new BadRecordError('NULL_KEY', { message: 'It has no key.' });
        this.#keys.encode(key ? this.#rows.decode(key, null) : [], writer.reset());
      } catch (error) {
        if (!(error instanceof BadRecordError)) throw error;
        const place = `offset ${cursor.offset} of ${cursor.topic}-${cursor.partition}`;
        const warning = `Pull queries of ${this.relation.name} leave out ${place}: ${error.message}`;
        if (this.#badKeys++ < LOGGED_BAD_KEYS) this.#log.logger.warn(warning);
        continue;
      }
      const stored = copyOf(writer);
      changes.set(stored.toString('latin1'), { key: stored, value: value && encodeRecord(cursor, value) });
    }
  }

  #resume(): void {
    for (const resume of this.#waiting) resume();
  }
}
