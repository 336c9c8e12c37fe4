import { isDeepStrictEqual } from 'node:util';
import { MillraceError, UsageError } from '../../../../core/common/errors.ts';
import { delay } from '../../../../core/platform/clock.ts';
import type { PollResult, SourceContext, SourceTask } from '../../../connector.ts';
import { TypeCatalog } from '../column-types.ts';
import { copyRows } from '../copy-rows.ts';
import { Database, type Text } from '../database.ts';
import { outage, stateOf } from '../failures.ts';
import { type Identity, readIdentity } from '../identity.ts';
import { KnownRows } from '../known-rows.ts';
import { RowWriter } from '../row-writer.ts';
import type { PollingConfig } from './config.ts';
import { openTransactions } from './open-transactions.ts';
import { findCeiling, isCoarse, isZoneless, type Stretch, selectRows } from './queries.ts';
import { findReadings, type PolledColumn, type Reading, readColumns } from './readings.ts';

const IDENTITY_KEY = 'identity';
const WAIT_MS = 50;
const NAME_BLOCKERS_AFTER_MS = 2000;
/** By then a time that was rounded up to the second has passed. */
const ROUNDING_MS = 2000;

interface Cursor {
  readonly columns: readonly string[];
  readonly after?: readonly Text[] | undefined;
  /** After a whole reload with no key: how many rows the topic must hold. */
  readonly rows?: number | undefined;
}

interface Polled {
  readonly reading: Reading;
  readonly writer: RowWriter;
  readonly stateKey: string;
  cursor: Cursor;
}

type Work = AsyncGenerator<PollResult, void>;

/** Reads up to a ceiling, and only once every transaction has ended that could still commit a row below it. */
export class PollingTask implements SourceTask {
  readonly #context: SourceContext<PollingConfig>;
  readonly #database: Database;
  readonly #types: TypeCatalog;
  readonly #polled: Polled[] = [];
  readonly #work: Work = this.#run();

  private constructor(context: SourceContext<PollingConfig>, database: Database) {
    this.#context = context;
    this.#database = database;
    this.#types = new TypeCatalog(database);
  }

  static async open(context: SourceContext<PollingConfig>): Promise<PollingTask> {
    const database = await Database.connect(context.config.url, `source ${context.name}`);
    const task = new PollingTask(context, database);
    try {
      await database.run('SET default_transaction_read_only = on');
      await task.#checkIdentity();
      for (const reading of await findReadings(database, context)) await task.#add(reading);
      return task;
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  async poll(): Promise<PollResult> {
    try {
      return (await this.#work.next()).value ?? 'caughtUp';
    } catch (error) {
      throw stateOf(error) === '42703' ? this.#changedColumns() : error;
    }
  }

  checkpoint(): void {
    const { state } = this.#context;
    for (const { stateKey, cursor } of this.#polled) {
      if (!isDeepStrictEqual(state.get(stateKey), cursor)) state.put(stateKey, cursor);
    }
  }

  wait(signal: AbortSignal): Promise<void> {
    return delay(this.#context.clock, this.#context.config.interval, signal);
  }

  async close(): Promise<void> {
    await this.#database.close();
    await this.#work.return();
  }

  async #checkIdentity(): Promise<void> {
    const { state, name, config } = this.#context;
    // A reload compares with the topic, so it is right for any database.
    if (!config.incrementing && !config.updatedAt) return;
    const identity = await readIdentity(this.#database);
    const stored = state.get(IDENTITY_KEY) as Identity | undefined;
    if (!stored) state.put(IDENTITY_KEY, identity);
    else if (!isDeepStrictEqual(stored, identity)) {
      const message = 'url names another database than the one that the cursors are of.';
      throw new UsageError('SOURCE_CHANGED', { message, hint: `Put it back, or run \`millrace reset\` on ${name}.` });
    }
  }

  async #add(reading: Reading): Promise<void> {
    const { state, name, logger } = this.#context;
    const { label, table, updatedAt } = reading;
    const stateKey = `cursor/${table.topic}`;
    const columns = reading.cursor.map((column) => column.name);
    const cursor = (state.get(stateKey) as Cursor | undefined) ?? { columns };
    if (!isDeepStrictEqual(cursor.columns, columns)) {
      const message = `${label} was read by (${cursor.columns.join(', ')}), and would now be by (${columns.join(', ')}).`;
      throw new UsageError('CURSOR_CHANGED', {
        message,
        hint: `Undo the change, or run \`millrace reset\` on ${name}.`,
      });
    }
    const writer = await RowWriter.open(this.#context, table);
    if (columns.length === 0 && !writer.direct) {
      const message = `A reload finds what has changed by reading ${table.topic}, which transforms or its format rule out.`;
      throw new UsageError('CANNOT_COMPARE', {
        message,
        hint: 'Set incrementing or updatedAt, or transform in the sink.',
      });
    }
    for (const column of reading.cursor.filter(({ isNullable }) => isNullable)) {
      logger.warn(`${label} allows NULL in ${column.name}. Such rows are never read.`);
    }
    if (updatedAt && isZoneless(updatedAt)) {
      logger.warn(`${updatedAt.name} has no time zone, and is taken to be in ${this.#database.timeZone} (${label}).`);
    }
    if (columns.length > 0 && !state.get(stateKey))
      logger.info(`${label} is polled by a cursor, which cannot see deletes.`);
    this.#polled.push({ reading, writer, stateKey, cursor });
  }

  async *#run(): Work {
    const { clock, follows } = this.#context;
    if (!follows && this.#polled.some(({ reading }) => isCoarse(reading.updatedAt))) await delay(clock, ROUNDING_MS);
    for (;;) {
      const due: [Polled, Stretch][] = [];
      for (const polled of this.#polled) {
        if (polled.reading.cursor.length === 0) yield* this.#reload(polled);
        else {
          const stretch = await this.#newStretch(polled);
          if (stretch) due.push([polled, stretch]);
        }
      }
      if (due.length > 0) yield* this.#outwait();
      for (const [polled, stretch] of due) yield* this.#read(polled, stretch);
      yield 'caughtUp';
    }
  }

  async #newStretch({ reading, cursor: { after } }: Polled): Promise<Stretch | undefined> {
    const ceiling = await findCeiling(this.#database, reading);
    if (ceiling === null) return undefined;
    const first = await this.#database.rows(await selectRows(reading, { after, ceiling }, 1));
    return first.length > 0 ? { after, ceiling } : undefined;
  }

  async *#outwait(): Work {
    const { clock, logger, name, config } = this.#context;
    let warnAtMs = clock.monotonicMs() + NAME_BLOCKERS_AFTER_MS;
    for await (const open of openTransactions(this.#database, config.updatedAt !== undefined)) {
      if (clock.monotonicMs() >= warnAtMs) {
        logger.warn(`${name} waits for an open transaction to end: ${open.join(', ')}.`);
        warnAtMs = Number.POSITIVE_INFINITY;
      }
      await delay(clock, WAIT_MS);
      yield 'more';
    }
  }

  /** Opening the task again reads the columns again. */
  #changedColumns(): Error {
    return outage(`The columns that ${this.#context.name} reads have changed.`);
  }

  /** COPY does not tell its types, and text of one type that is spelt as another would be garbled. */
  async *#copy(reading: Reading, stretch?: Stretch): AsyncIterable<Text[][]> {
    const database = this.#database;
    const query = await selectRows(reading, stretch);
    const spell = (columns: readonly PolledColumn[]): string[][] => columns.map(({ name, builtIn }) => [name, builtIn]);
    await database.run('BEGIN');
    const columns = await readColumns(database, this.#types, reading.from);
    if (!isDeepStrictEqual(spell(columns), spell(reading.columns))) throw this.#changedColumns();
    yield* copyRows(database, query);
    await database.run('COMMIT');
  }

  async *#read(polled: Polled, stretch: Stretch): Work {
    const { reading, writer } = polled;
    const positions = reading.cursor.map((column) => reading.columns.indexOf(column));
    for await (const rows of this.#copy(reading, stretch)) {
      let last: Text[] | undefined;
      try {
        for (const row of rows) {
          writer.put(row);
          last = row;
        }
      } finally {
        if (last) polled.cursor = { ...polled.cursor, after: positions.map((position) => last?.[position] ?? null) };
      }
      yield 'more';
    }
  }

  async *#reload(polled: Polled): Work {
    const { reading, writer } = polled;
    const { columns, rows: expected = 0 } = polled.cursor;
    const known = new KnownRows(writer, this.#context.stateDirectory);
    try {
      await known.load();
      if (!writer.isKeyed && known.keylessRows < expected) {
        throw new MillraceError('ROWS_EXPIRED', {
          message: `Rows have expired from ${reading.table.topic}, so a reload would write them a second time.`,
          hint: `Set key, or the topic's retention.ms to -1. Then run \`millrace reset\` on ${this.#context.name}.`,
        });
      }
      let count = 0;
      for await (const rows of this.#copy(reading)) {
        for (const row of rows) known.offer(row);
        count += rows.length;
        await known.spill();
        yield 'partial';
      }
      if (!writer.isKeyed) polled.cursor = { columns, rows: Math.min(count, expected) };
      for await (const _ of known.finish()) yield 'partial';
      if (!writer.isKeyed) polled.cursor = { columns, rows: count };
    } finally {
      await known.close();
    }
  }
}
