// Pull queries, push queries and PRINT. They last as long as their reader, and are never stored.
import { randomBytes } from 'node:crypto';
import { MillraceError, UsageError } from '../../core/common/errors.ts';
import { findNamed, unknownName } from '../analyzer/names.ts';
import { relationsRead, type SelectPlan } from '../analyzer/plan.ts';
import type { Query, StatementOf } from '../parser/syntax.ts';
import { type Batches, limited, ordered, recordsOf, rowsOf } from './batches.ts';
import { keyRanges } from './key-ranges.ts';
import { type LookUp, planLookUp } from './look-up.ts';
import { type Form, LookUpCache } from './look-up-cache.ts';
import { PRINT_COLUMNS, printedRows } from './print.ts';
import type { QuerySteps } from './query-steps.ts';
import { holdsNothing, type Rows } from './results.ts';
import { needsState, type RowMaker, resultColumns, rowMaker } from './row-maker.ts';
import type { EngineOptions } from './service.ts';
import type { Preferences } from './session.ts';
import type { TopicRecord } from './stored-record.ts';
import type { Tables } from './tables.ts';
import { extentOf, TopicReader } from './topic-reader.ts';
import { type RowSource, startTransientStep, transientPrefix } from './transient-step.ts';

const MAX_OPEN_QUERIES = 1000;
const MAX_WITH_STATE = 50;

export interface OpenQuery {
  readonly id: string;
  readonly kind: Rows['kind'];
  readonly sql: string;
  readonly topics: readonly string[];
  readonly hasState: boolean;
  /** Rows handed to the reader. */
  written: number;
  /** With a reason, the reader gets an error. A pull query always does, since its rows are not complete. */
  end(reason?: unknown): Promise<void>;
}

type Opening = Pick<OpenQuery, 'kind' | 'sql' | 'topics' | 'hasState'> & Pick<Rows, 'columns' | 'endless'>;

export class Selects {
  readonly open: Map<string, OpenQuery> = new Map();
  readonly lookUps: LookUpCache<LookUp> = new LookUpCache();
  readonly #options: EngineOptions;
  readonly #steps: QuerySteps;
  readonly #tables: Tables;

  constructor(options: EngineOptions, steps: QuerySteps, tables: Tables) {
    this.#options = options;
    this.#steps = steps;
    this.#tables = tables;
  }

  /** Undefined unless a statement of this form has been planned as a look-up. */
  lookUpAgain(form: Form): Rows | Promise<Rows> | undefined {
    const lookUp = this.lookUps.get(form.key);
    const key = lookUp?.keyOf(form);
    return lookUp && key && lookUp.find(this.#tables, key);
  }

  async select(
    query: Query,
    plan: SelectPlan,
    sql: string,
    form: Form | undefined,
    preferences: Preferences,
  ): Promise<Rows> {
    const options = this.#options;
    const { isPush, limit, source, settings } = plan;
    const skips = (preferences.onError ?? options.onError) !== 'stop';
    const hasState = needsState(plan);
    const readsStore = !hasState && !isPush && plan.role === 'table';
    const lookUp = readsStore && form && planLookUp(query, plan, form, (bare) => rowMaker(bare, options, skips));
    if (lookUp) {
      this.lookUps.set(form.key, lookUp);
      const key = lookUp.keyOf(form);
      if (key) return lookUp.find(this.#tables, key);
    }
    const opening: Opening = {
      kind: isPush ? 'push' : 'pull',
      sql,
      topics: relationsRead(plan).map(({ topic }) => topic),
      hasState,
      columns: resultColumns(plan),
      endless: isPush && limit === undefined,
    };
    const openSource = (id: string): Promise<RowSource> => {
      if (hasState) return startTransientStep(options, this.#steps, id, plan, skips ? 'skip' : 'stop');
      const maker = rowMaker(plan, options, skips);
      if (readsStore) return this.#scan(plan, maker);
      return this.#read(source.relation.topic, !isPush ? 'backlog' : settings.offsetReset, maker);
    };
    return this.#start(opening, openSource, (batches) => ordered(batches, plan));
  }

  async print(
    { topic: written, fromBeginning, interval = 1, limit }: StatementOf<'print'>,
    sql: string,
  ): Promise<Rows> {
    const topics = (await this.#options.log.admin.listTopics({ internal: true })).map((name) => ({ name }));
    const topic = findNamed(written, topics)?.name;
    if (topic === undefined) throw unknownName('topic', written, topics);
    return this.#start(
      { kind: 'print', sql, topics: [topic], hasState: false, columns: PRINT_COLUMNS, endless: limit === undefined },
      () => this.#read(topic, fromBeginning ? 'earliest' : 'latest', printedRows(interval)),
      (batches) => limited(batches, limit),
    );
  }

  async endAll(chosen: (query: OpenQuery) => boolean, reason?: unknown): Promise<void> {
    await Promise.all([...this.open.values()].filter(chosen).map((query) => query.end(reason)));
  }

  async #scan(plan: SelectPlan, maker: RowMaker): Promise<RowSource> {
    const table = await this.#tables.use(plan.source.relation, (shared) => shared.catchUp().then(() => shared));
    let closed = false;
    async function* records(): AsyncGenerator<TopicRecord[]> {
      for await (const batch of table.scan(keyRanges(plan))) {
        yield batch;
        if (closed) return;
      }
    }
    return {
      batches: rowsOf(records(), maker),
      close(): Promise<void> {
        closed = true;
        return holdsNothing();
      },
    };
  }

  async #read(topic: string, part: 'backlog' | 'earliest' | 'latest', maker: RowMaker): Promise<RowSource> {
    const { log } = this.#options;
    const { starts, ends } = await extentOf(log, topic);
    const reader = new TopicReader(log, part === 'latest' ? ends : starts);
    return {
      batches: rowsOf(recordsOf(reader, part === 'backlog' ? ends : undefined), maker),
      close: () => reader.close(),
    };
  }

  async #start(
    { columns, endless, ...facts }: Opening,
    openSource: (id: string) => Promise<RowSource>,
    shape: (batches: Batches) => Batches,
  ): Promise<Rows> {
    this.#checkRoom(facts.hasState);
    const id = `${transientPrefix(this.#options)}${randomBytes(6).toString('hex')}`;
    const opening = openSource(id);
    let closing: Promise<void> | undefined;
    let cause: unknown;
    const close = (): Promise<void> => {
      closing ??= opening.then((opened) => opened.close(), holdsNothing).finally(() => this.open.delete(id));
      return closing;
    };
    const query: OpenQuery = {
      ...facts,
      id,
      written: 0,
      end(reason?: unknown): Promise<void> {
        const message = 'The query was terminated before it had given all its rows.';
        cause ??= reason ?? (facts.kind === 'pull' ? new MillraceError('QUERY_TERMINATED', { message }) : undefined);
        return close();
      },
    };
    this.open.set(id, query);
    const source = await opening.catch(async (error: unknown) => {
      await close();
      throw error;
    });
    // The check is inside the sorting, which must not pass off part of its input for the whole.
    async function* whileOpen(): Batches {
      for await (const batch of source.batches) {
        if (closing !== undefined) break;
        yield batch;
      }
      if (cause) throw cause;
    }
    async function* counted(): Batches {
      for await (const batch of shape(whileOpen())) {
        query.written += batch.length;
        yield batch;
      }
    }
    return {
      kind: facts.kind,
      columns,
      endless,
      queryId: facts.kind === 'pull' ? undefined : id,
      batches: counted(),
      close,
    };
  }

  #checkRoom(hasState: boolean): void {
    const withState = hasState ? [...this.open.values()].filter((query) => query.hasState).length : 0;
    if (this.open.size < MAX_OPEN_QUERIES && withState < MAX_WITH_STATE) return;
    throw new UsageError('SQL_LIMIT', {
      message: `At most ${MAX_OPEN_QUERIES} queries can be open at once, and ${MAX_WITH_STATE} that join, group or filter a table.`,
      hint: 'SHOW QUERIES lists them, and TERMINATE ends one.',
    });
  }
}
