import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, present } from '../../../../core/common/errors.ts';
import { delay } from '../../../../core/platform/clock.ts';
import type { PollResult, SourceContext, SourceTask } from '../../../connector.ts';
import { listTables, readTables } from '../catalog.ts';
import { TypeCatalog } from '../column-types.ts';
import { type Database, labelOf } from '../database.ts';
import { outage, stateOf } from '../failures.ts';
import { Sessions } from '../sessions.ts';
import { topicSuffix } from '../source-tables.ts';
import type { Capture } from './captured-table.ts';
import { ChangeReader } from './change-reader.ts';
import { ChangeStream } from './change-stream.ts';
import { type CdcConfig, type ReplicationNames, replicationNames } from './config.ts';
import { formatLsn, parseLsn } from './pgoutput.ts';
import { gapError, gapReason, markServer, POSITION_KEY, type ServerState, type StoredPosition } from './position.ts';
import { readPublication } from './publication.ts';
import { Reporter } from './reporter.ts';
import { readSlot, refuseBusySlot, refuseForeignSlot, SlotMaker } from './slot.ts';
import { copiesByKey, copyTable } from './table-copy.ts';
import { TableSet } from './table-set.ts';

/** The longest that a poll waits, so that the run can be stopped. */
const WAIT_MS = 50;
/** A position that has only moved past other tables' changes is stored this often. */
const IDLE_POSITION_MS = 1000;
const REFRESH_MS = 10_000;
/** A table that is added later is copied for this long at a time, and the stream goes on in between. */
const SLICE_MS = 1000;
const NAME_BLOCKERS_AFTER_MS = 2000;
/** No such column, table or schema. */
const GONE_STATE = /^(?:42703|42P01|3F000)$/;

type Work<Result = void> = AsyncGenerator<PollResult, Result>;

/** Streams a slot's changes, and holds the stream at a snapshot's position whenever a table has to be copied. */
export class CdcTask implements SourceTask {
  readonly #context: SourceContext<CdcConfig>;
  readonly #sessions: Sessions;
  readonly #control: Database;
  readonly #names: ReplicationNames;
  readonly #slots: SlotMaker;
  readonly #work: Work = this.#run();
  #capture!: Capture;
  #server!: ServerState;
  #reporter!: Reporter;
  #tables: TableSet | undefined;
  #stream: ChangeStream | undefined;
  #reader: ChangeReader | undefined;
  /** As it was last put into the state. Undefined until there is a slot to go on from. */
  #position: StoredPosition | undefined;
  #publication: number = 0;
  #loaded: boolean = false;
  #storedCommitLsn: bigint = 0n;
  #storedMs: number = 0;
  #refreshedMs: number = 0;
  #patienceMs: number = SLICE_MS;

  private constructor(context: SourceContext<CdcConfig>, sessions: Sessions) {
    this.#context = context;
    this.#sessions = sessions;
    this.#control = sessions.first;
    this.#names = replicationNames(context.config, context.pipeline, context.name);
    this.#slots = new SlotMaker(sessions, context.pipeline);
  }

  static async open(context: SourceContext<CdcConfig>): Promise<CdcTask> {
    const task = new CdcTask(context, await Sessions.takeOver(context, `source ${context.name}`));
    try {
      await task.#prepare();
      return task;
    } catch (error) {
      await task.close();
      throw error;
    }
  }

  get isPartial(): boolean {
    const isInTransaction = this.#reader?.isInTransaction ?? this.#position?.within !== undefined;
    const isMending = this.#tables?.all.some((table) => table.progress.phase === 'mending' && table.progress.oid !== 0);
    return isInTransaction || !this.#loaded || isMending === true;
  }

  async poll(): Promise<PollResult> {
    await this.#reporter.measureIfDue();
    try {
      return present((await this.#work.next()).value as PollResult | undefined, 'running source');
    } catch (error) {
      // A migration can come between the catalog's reading and a snapshot's locks. Opening the task reads it again.
      const isGone = GONE_STATE.test(stateOf(error) ?? '');
      throw isGone ? outage(`The tables that ${this.#context.name} reads have changed: ${messageOf(error)}`) : error;
    }
  }

  checkpoint(): void {
    const { state, clock, follows } = this.#context;
    const reader = this.#reader;
    // Even before the first poll, since a snapshot can be asked of a source that is not running.
    const storedTables = this.#tables?.all.filter((table) => table.checkpoint()) ?? [];
    if (storedTables.length > 0 || this.#tables?.uncopied.length) this.#reporter.showSnapshots(this.#tables?.all ?? []);
    if (!reader || !this.#position) return;
    const position = { ...this.#position, lsn: formatLsn(reader.lsn), within: reader.within, loaded: this.#loaded };
    const changed =
      storedTables.length > 0 || !isDeepStrictEqual({ ...position, lsn: '' }, { ...this.#position, lsn: '' });
    const isDue = !follows || clock.monotonicMs() - this.#storedMs >= IDLE_POSITION_MS;
    const hasMoved = position.lsn !== this.#position.lsn && (isDue || reader.lastCommitLsn !== this.#storedCommitLsn);
    if (!changed && !hasMoved && state.get(POSITION_KEY) === this.#position) return;
    state.put(POSITION_KEY, position);
    this.#position = position;
    this.#storedMs = clock.monotonicMs();
    this.#storedCommitLsn = reader.lastCommitLsn;
  }

  async committed(): Promise<void> {
    if (this.#position) this.#stream?.confirm(parseLsn(this.#position.lsn));
  }

  snapshot(tables: readonly string[]): void {
    present(this.#tables, 'tables').copyAgain(tables);
  }

  async wait(signal: AbortSignal): Promise<void> {
    await this.#stream?.arrival(IDLE_POSITION_MS, signal);
  }

  async close(): Promise<void> {
    await this.#slots.close(this.#control);
    await this.#work.return();
    await this.#stream?.close();
    await this.#control.close();
    for (const table of this.#tables?.all ?? []) await table.closeLastRows();
  }

  /** The publication comes before the slot, which could not decode changes from before it. */
  async #prepare(): Promise<void> {
    const context = this.#context;
    const control = this.#control;
    const { slot: slotName, publication } = this.#names;
    const stored = context.state.get(POSITION_KEY) as StoredPosition | undefined;
    const slot = await readSlot(control, slotName);
    this.#server = await markServer(control);
    const existing = await readPublication(control, publication);
    const gap = stored && gapReason(stored, this.#server, slot, existing);
    if (stored && gap && context.config.snapshot !== 'whenNeeded') throw gapError(stored, gap);
    refuseForeignSlot(slotName, slot);
    refuseBusySlot(slotName, slot);

    const types = new TypeCatalog(control);
    const topics = new Set(context.tables.map(({ topic }) => topic));
    const listed = (await listTables(control)).filter((table) => topics.has(context.name + topicSuffix(table)));
    this.#capture = { context, control, types, history: stored?.history ?? randomUUID() };
    this.#reporter = new Reporter(this.#capture, slotName);
    this.#tables = new TableSet(this.#capture, this.#names, await readTables(control, types, listed));
    if (gap) for (const table of this.#tables.all) table.copyAgain(gap);
    // With no snapshot, a slot that was made beforehand says where to start.
    const takesOver = !stored && context.config.snapshot === 'never' && existing && !slot?.isLost;
    if (stored && !gap) this.#position = stored;
    else if (slot && !takesOver) await control.run('SELECT pg_drop_replication_slot($1)', [slotName]);
    await this.#refresh();
    if (takesOver && slot?.confirmed) this.#position = this.#startAt(parseLsn(slot.confirmed));
    this.#loaded = this.#position?.loaded ?? false;
    this.#reporter.showSnapshots(this.#tables.all);
  }

  #startAt(lsn: bigint): StoredPosition {
    const { identity } = this.#server;
    return {
      identity,
      history: this.#capture.history,
      publication: this.#publication,
      lsn: formatLsn(lsn),
      loaded: false,
    };
  }

  async *#run(): Work {
    const { clock, follows } = this.#context;
    const tables = present(this.#tables, 'tables');
    this.#position ??= this.#startAt(yield* this.#await(this.#slots.create(this.#names.slot), false));
    const stream = await ChangeStream.open(this.#sessions, this.#names, parseLsn(this.#position.lsn), clock);
    this.#stream = stream;
    const reader = new ChangeReader(stream, tables, this.#position);
    this.#reader = reader;
    let hasCaughtUp = false;
    for (;;) {
      if (!reader.isInTransaction) {
        if (reader.sawNewColumns || clock.monotonicMs() - this.#refreshedMs >= REFRESH_MS) await this.#refresh();
        reader.sawNewColumns = false;
        if (tables.uncopied.length > 0) {
          // A migration can wait for the snapshot's locks while a look-up waits behind it. Postgres cannot see that deadlock.
          await this.#control.run("SET lock_timeout = '1s'");
          yield* this.#backfill(reader, tables);
          await this.#control.run('RESET lock_timeout');
          continue;
        }
        this.#loaded = true;
        const isBehind: boolean =
          reader.lsn < this.#server.lsn || (follows && hasCaughtUp && stream.peek() !== undefined);
        hasCaughtUp ||= !isBehind;
        yield isBehind ? this.#progress() : 'caughtUp';
      } else {
        yield 'partial';
      }
      yield* this.#read(reader, hasCaughtUp);
    }
  }

  #progress(): PollResult {
    return this.isPartial ? 'partial' : 'more';
  }

  async *#read(reader: ChangeReader, hasWaited: boolean, limit?: bigint): Work {
    const stream = present(this.#stream, 'stream');
    if (!stream.peek() && (!hasWaited || reader.isInTransaction)) {
      stream.sendStatus(true);
      await stream.arrival(WAIT_MS);
      // An answer that says nothing new must not be asked for again at once.
      const next = stream.peek();
      if (next?.tag === 'keepalive' && next.lsn <= reader.lsn) await delay(this.#context.clock, 5);
    }
    for await (const _ of reader.turn(limit)) yield 'partial';
  }

  async *#backfill(reader: ChangeReader, tables: TableSet): Work {
    const { clock, follows, logger } = this.#context;
    const uncopied = tables.uncopied;
    const opening = this.#slots.snapshot(uncopied.map(({ definition }) => definition));
    const { database, lsn } = yield* this.#await(opening, this.#loaded);
    if (reader.lastCommitLsn >= lsn) {
      // The stream went past the snapshot while that was awaited, so next time it is held for longer.
      this.#patienceMs *= 2;
      return await this.#slots.release(database);
    }
    this.#patienceMs = SLICE_MS;
    while (reader.lsn < lsn || reader.isInTransaction) {
      yield* this.#read(reader, false, lsn);
      yield this.#progress();
    }
    await tables.redefineIn(database, uncopied);
    const endMs = follows && this.#loaded ? clock.monotonicMs() + SLICE_MS : Number.POSITIVE_INFINITY;
    for (const table of uncopied) {
      if (table.progress.phase === 'waiting') logger.debug(`Copying ${labelOf(table.definition)}.`);
      for await (const _ of copyTable(this.#capture, table, database)) {
        yield this.#progress();
        // A server that shuts down waits for the stream, so a broken one must be noticed here too.
        this.#stream?.peek();
        if (clock.monotonicMs() >= endMs && copiesByKey(table)) return await this.#slots.release(database);
      }
    }
    await this.#slots.release(database);
  }

  /** Waits for a slot while letting the run commit and stop. With `streams`, a long wait does not hold changes up. */
  async *#await<Result>(work: Promise<Result>, streams: boolean): Work<Result> {
    const { clock } = this.#context;
    const settled = new AbortController();
    const settle = (): void => settled.abort();
    work.then(settle, settle);
    const startMs = clock.monotonicMs();
    let hasNamed = false;
    while (!settled.signal.aborted) {
      const waitedMs = clock.monotonicMs() - startMs;
      if (streams && this.#reader && waitedMs > this.#patienceMs) yield* this.#read(this.#reader, false);
      else await delay(clock, WAIT_MS, settled.signal);
      if (!hasNamed && waitedMs > NAME_BLOCKERS_AFTER_MS) hasNamed = await this.#nameBlockers();
      yield this.#progress();
    }
    return await work;
  }

  async #nameBlockers(): Promise<boolean> {
    const blockers = await this.#slots.blockers(this.#control);
    if (blockers === null) return false;
    this.#context.logger.warn(`${this.#context.name} waits for an open transaction to end: ${blockers}.`);
    return true;
  }

  async #refresh(): Promise<void> {
    const { clock } = this.#context;
    if (this.#position) {
      const publication = await readPublication(this.#control, this.#names.publication);
      if (publication?.oid !== this.#position.publication)
        throw gapError(this.#position, 'its publication was dropped');
    }
    this.#publication = await present(this.#tables, 'tables').refresh();
    this.#refreshedMs = clock.monotonicMs();
  }
}
