import { randomUUID } from 'node:crypto';
import type { PartitionOffset } from '../../../../core/client/batch-api.ts';
import { BadRecordError, MillraceError, present, UsageError } from '../../../../core/common/errors.ts';
import { delay } from '../../../../core/platform/clock.ts';
import type { RowShape, SinkCommit, SinkContext, SinkRecord, SinkTask } from '../../../connector.ts';
import { slotPurpose } from '../cdc/slot.ts';
import { TypeCatalog } from '../column-types.ts';
import { type Database, sessionName } from '../database.ts';
import { isRowFault, outage, stateOf } from '../failures.ts';
import { Sessions } from '../sessions.ts';
import { Applier } from './applier.ts';
import { refuseLossyCascades } from './cascades.ts';
import { type Change, HeldRecords } from './change.ts';
import { type ChangeDecoder, changeDecoder, isKeylessTable } from './changes.ts';
import { destinationOf, type SinkConfig } from './config.ts';
import { defaultSchema, Ledger } from './ledger.ts';
import { Target, type Workbench } from './target.ts';

const HISTORY_KEY = 'history';
/** How often an open transaction that waits for more records looks whether it is what they wait for. */
const STALL_CHECK_MS = 1000;
const MAKE_WAY_MS = 5000;
/** Fewer are not worth a statement of their own before the commit. */
const AHEAD_CHANGES = 2000;

/** Writes rows and offsets in one transaction, which stays open until the source's own has ended. */
export class PostgresSinkTask implements SinkTask {
  commitDueMs: number | undefined;
  readonly #context: SinkContext<SinkConfig>;
  readonly #database: Database;
  readonly #ledger: Ledger;
  readonly #targets: Map<string, Target> = new Map();
  readonly #decoders: Map<RowShape, ChangeDecoder> = new Map();
  /** Rows of several topics can come before those they refer to. A single topic's are better refused one by one. */
  readonly #constraints: string;
  #applier!: Applier;
  #changes: Change[] = [];
  #held: HeldRecords = new HeldRecords();
  /** Holds the records that are being applied, while `#held` takes the next. */
  #spare: HeldRecords = new HeldRecords();
  /** It never rejects, but sets `#failure`. */
  #applying: Promise<void> | undefined;
  #worksAhead: boolean = true;
  #isOpen: boolean = false;
  #hasRejected: boolean = false;
  #failure: unknown;

  private constructor(context: SinkContext<SinkConfig>, database: Database, ledger: Ledger) {
    const defers = context.orderedTopics.length > 0 || context.shapes.length > 1;
    this.#context = context;
    this.#database = database;
    this.#ledger = ledger;
    this.#constraints = `SET CONSTRAINTS ALL ${defers ? 'DEFERRED' : 'IMMEDIATE'}`;
  }

  static async open(context: SinkContext<SinkConfig>): Promise<PostgresSinkTask> {
    const { config, state, pipeline, name: sink } = context;
    const { first: database } = await Sessions.takeOver(context, `sink ${sink}`);
    try {
      const history = (state.get(HISTORY_KEY) as string | undefined) ?? randomUUID();
      state.put(HISTORY_KEY, history);
      const schema = await defaultSchema(database, config.schema);
      const task = new PostgresSinkTask(
        context,
        database,
        await Ledger.claim(database, { pipeline, sink, schema }, history),
      );
      await task.#prepareTables(schema);
      return task;
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  get offsets(): readonly PartitionOffset[] {
    return this.#ledger.offsets;
  }

  write(record: SinkRecord): void {
    const { shape } = record;
    let decode = this.#decoders.get(shape);
    if (!decode) {
      const { topic } = shape.input;
      decode = changeDecoder(shape, present(this.#targets.get(topic), `table for ${topic}`));
      this.#decoders.set(shape, decode);
    }
    const hadRejected = this.#hasRejected;
    // It stays set if the record cannot be decoded.
    this.#hasRejected = true;
    this.#changes.push(decode(record, this.#held));
    this.#hasRejected = hadRejected;
  }

  /** Lets Postgres apply the changes so far while the next are decoded. */
  async workAhead(): Promise<void> {
    if (this.#worksAhead && !this.#applying && !this.#failure && this.#changes.length >= AHEAD_CHANGES) {
      this.#applying = this.#flush()
        .catch((error: unknown) => {
          this.#failure = error;
        })
        .finally(() => {
          this.#applying = undefined;
        });
    }
    // Its answers are heard only between turns of the event loop.
    if (this.#applying !== undefined) await delay(this.#context.clock, 0);
  }

  async prepare({ offsets, partial }: SinkCommit): Promise<void> {
    await this.#applying;
    // The offsets have moved past rows that were not written.
    if (this.#failure) throw this.#failure;
    try {
      if (this.#changes.length > 0) await this.#flush();
      else if (partial && this.#isOpen) await this.#makeWayForSnapshot();
      if (!partial) await this.#applier.settle();
      if (!partial && !this.#hasRejected && this.#isOpen) await this.#commit(offsets);
    } catch (error) {
      this.#failure = error;
      throw error;
    }
    this.commitDueMs = partial && this.#isOpen ? this.#context.clock.monotonicMs() + STALL_CHECK_MS : undefined;
  }

  /** Dead letters reach the log before the offsets pass them. After a crash between the two they are not repeated. */
  async committed({ offsets, partial }: SinkCommit): Promise<void> {
    if (!partial && this.#hasRejected) await this.#commit(offsets);
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  async #prepareTables(schema: string): Promise<void> {
    const { config, shapes, orderedTopics, name, logger } = this.#context;
    const database = this.#database;
    const altering = async (label: string, work: () => Promise<void>): Promise<void> => {
      // A table with checks that are still deferred cannot be altered.
      await database.run('SET CONSTRAINTS ALL IMMEDIATE').catch((error: unknown) => {
        if (!isRowFault(error)) throw error;
        throw new MillraceError('POSTGRES_REFUSED', {
          message: `Cannot alter ${label} for new columns or types while a deferred constraint is unmet. ${error.message}`,
          hint: "Start the pipeline again, which gives the table its source's present columns first, or alter it yourself.",
        });
      });
      await work();
      await database.run(this.#constraints);
    };
    const bench: Workbench = {
      config,
      database,
      types: new TypeCatalog(database),
      created: this.#ledger.created,
      altering,
    };
    const byName = new Map<string, Target>();
    await this.#begin();
    for (const shape of shapes) {
      const { input, columns } = shape;
      const destination = destinationOf(config, input);
      const table = { schema: destination.schema ?? schema, table: destination.table };
      const hasOwnKey =
        input.relation?.schema.kind === 'table' || (isKeylessTable(shape) && orderedTopics.includes(input.topic));
      const key = config.key ?? (hasOwnKey ? shape.key.map((position) => columns[position]?.name ?? '') : undefined);
      const target = byName.get(JSON.stringify(table)) ?? new Target(bench, table, key, !!input.relation?.origin);
      byName.set(JSON.stringify(table), target);
      this.#targets.set(input.topic, target);
      await target.read();
      if (columns.length > 0 || (!target.definition && !config.create)) await bindDeclared(target, shape);
    }
    await this.#commit([]);
    const isReplica = shapes.length > 0 && orderedTopics.length === shapes.length;
    const skipsTriggers = !(config.triggers ?? !isReplica) && (await this.#skipTriggers());
    if (
      skipsTriggers &&
      config.triggers === undefined &&
      [...byName.values()].some((each) => each.definition?.hasTriggers)
    ) {
      logger.info(`${name} writes as a replica, so the target's triggers and foreign key checks do not run.`);
    }
    if (!skipsTriggers) {
      const copies = orderedTopics.flatMap((topic) => this.#targets.get(topic) ?? []);
      await refuseLossyCascades(database, copies);
      // Parents and children are put in order only within a batch, so a smaller one could part them.
      const tables = [...byName.values()].flatMap(({ definition }) => definition ?? []);
      this.#worksAhead = !tables.some(({ parents }) => tables.some(({ oid }) => parents.includes(oid)));
    }
    const reject = (error: BadRecordError, change: Change): void => this.#reject(error, change);
    this.#applier = new Applier(database, { checksForeignKeys: !skipsTriggers, isReplica, reject });
  }

  /** As Postgres's own replication does: what the triggers did in the source is among the changes already. */
  async #skipTriggers(): Promise<boolean> {
    try {
      await this.#database.run('SET session_replication_role = replica');
      return true;
    } catch (error) {
      if (stateOf(error) !== '42501' || this.#context.config.triggers === false) throw error;
      return false;
    }
  }

  async #begin(): Promise<void> {
    if (!this.#isOpen) await this.#database.run(`BEGIN; SET LOCAL jit = off; ${this.#constraints}`);
    this.#isOpen = true;
  }

  async #flush(): Promise<void> {
    const changes = this.#changes;
    this.#changes = [];
    [this.#held, this.#spare] = [this.#spare, this.#held];
    await this.#begin();
    await this.#applier.apply(changes);
    this.#spare.clear();
  }

  async #commit(offsets: readonly PartitionOffset[]): Promise<void> {
    await this.#begin();
    await this.#ledger.commit(offsets);
    this.#isOpen = false;
    this.#hasRejected = false;
  }

  #reject(error: BadRecordError, change: Change): void {
    this.#hasRejected = true;
    this.#context.reject(error, change.record);
  }

  /** On a shared server, a source that starts a snapshot waits for this transaction, which waits for the source. */
  async #makeWayForSnapshot(): Promise<void> {
    const { clock, pipeline } = this.#context;
    const database = this.#database;
    const session = [sessionName(slotPurpose(pipeline))];
    const query = "SELECT 1 FROM pg_stat_activity WHERE split_part(application_name, ' #', 1) = $1";
    await database.run('SELECT pg_stat_clear_snapshot()');
    if (!(await database.value(`${query} AND pg_backend_pid() = ANY(pg_blocking_pids(pid))`, session))) return;
    await database.run('ROLLBACK');
    const endMs = clock.monotonicMs() + MAKE_WAY_MS;
    while (clock.monotonicMs() < endMs && (await database.value(query, session))) await delay(clock, 20);
    throw outage("The sink gave up its open transaction, which held up the source's snapshot.");
  }
}

/** What cannot fit at the start is a mistake in the pipeline, and not in a record. */
async function bindDeclared(target: Target, { columns, input }: RowShape): Promise<void> {
  // A source's value is the whole row in its own order, whereas the shape has the key first.
  const inOrder = input.relation?.schema.value.columns;
  const fields = inOrder?.length === columns.length ? inOrder : columns;
  try {
    await target.bind({ target, action: 'put', fields }, []);
  } catch (error) {
    throw error instanceof BadRecordError
      ? new UsageError(error.code, { message: error.message, hint: error.hint })
      : error;
  }
}
