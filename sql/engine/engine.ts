// The long-running side of SQL: takes one statement at a time, and hands it to the part that runs its kind.
import { MillraceError, UsageError } from '../../core/common/errors.ts';
import type { Relation } from '../../core/schema/types.ts';
import { analyzeInsertValues } from '../analyzer/insert-values.ts';
import type { SelectPlan } from '../analyzer/plan.ts';
import { insertionTarget } from '../analyzer/query.ts';
import { bindParameters } from '../client/parameters.ts';
import { strictly } from '../definitions.ts';
import { SqlError } from '../errors.ts';
import type { Query, Statement, StatementOf } from '../parser/syntax.ts';
import type { Receipt } from './command-log.ts';
import { Commander, QUERY_ID } from './commander.ts';
import { changeConnector, describeConnector } from './connector-statements.ts';
import { describeFunction, describeRelation, explain, factsOf } from './descriptions.ts';
import { Inserts } from './inserts.ts';
import { keyRanges } from './key-ranges.ts';
import { type Scene, show, showRelations } from './listings.ts';
import { type Form, formOf } from './look-up-cache.ts';
import { QuerySteps } from './query-steps.ts';
import type { Report, Result, Session } from './results.ts';
import { needsState } from './row-maker.ts';
import { Selects } from './selects.ts';
import type { EngineOptions, InsertOutcome, QueryStatus, SqlService } from './service.ts';
import {
  changeSession,
  fillVariables,
  type Preferences,
  parseOne,
  placed,
  preferencesOf,
  storedProperties,
} from './session.ts';
import { decodeRequest, encodePage } from './table-pages.ts';
import { Tables } from './tables.ts';
import { transientPrefix, transientTopic } from './transient-step.ts';

export async function openEngine(options: EngineOptions): Promise<SqlService> {
  const engine = new Engine(options);
  try {
    await engine.start();
    return engine;
  } catch (error) {
    await engine.close();
    throw error;
  }
}

function methodOf(plan: SelectPlan): string {
  if (needsState(plan)) return 'as a step with temporary state';
  if (plan.isPush || plan.role === 'stream') return 'by reading the topic';
  const scans = keyRanges(plan).some(({ from, to }) => !from?.length && (to?.length ?? 0) <= 1);
  return scans ? 'by a scan of the whole table' : 'by key';
}

class Engine implements SqlService {
  readonly #options: EngineOptions;
  readonly #steps: QuerySteps;
  readonly #tables: Tables;
  readonly #selects: Selects;
  readonly #inserts: Inserts;
  readonly #commander: Commander;
  #closed: boolean = false;

  constructor(options: EngineOptions) {
    this.#options = options;
    this.#steps = new QuerySteps(options);
    this.#tables = new Tables(options);
    this.#selects = new Selects(options, this.#steps, this.#tables);
    this.#inserts = new Inserts(options, (topic) => this.#tables.noteWrite(topic));
    this.#commander = new Commander(options, this.#steps, () => this.#forgetOldDefinitions());
  }

  async start(): Promise<void> {
    const { logger } = this.#options.log;
    // In this order, any query that is listed is either defined, or claimed, or left over.
    const stored = await this.#steps.stored();
    await this.#commander.catchUp();
    const { isClaimed } = this.#commander.commands;
    const { queries, origins } = this.#commander.state;
    for (const id of stored) {
      if (id.startsWith(transientPrefix(this.#options)))
        await this.#steps.forget(id, [transientTopic(this.#options, id)]);
      else if (!isClaimed && QUERY_ID.test(id) && !queries.has(id) && !this.#options.stepNames?.includes(id))
        await this.#steps.forget(id);
    }
    await this.#commander.resume();
    for (const { id, mistake } of queries.values()) if (mistake) logger.error(`The query ${id} cannot run. ${mistake}`);
    for (const [name, { mistake }] of origins) {
      if (mistake && !this.#commander.state.queryNamed(name)) logger.error(`${name} cannot be used. ${mistake}`);
    }
    const count = [...queries.values()].filter(({ plan, paused }) => plan && !paused).length;
    if (count > 0) logger.info(`Resumed ${count} SQL ${count === 1 ? 'query' : 'queries'}.`);
  }

  run(statement: string, session: Session, parameters?: readonly unknown[]): Result | Promise<Result> {
    if (this.#closed) throw new MillraceError('CLOSED', { message: 'The server is stopping.' });
    const filled = fillVariables(statement, session);
    const bound = parameters && bindParameters(filled, parameters);
    const sql = bound?.sql ?? filled;
    const form = formOf(sql, session.properties.size === 0 ? '' : JSON.stringify([...session.properties]));
    return (form && this.#selects.lookUpAgain(form)) ?? this.#parseAndRun(sql, session, form, bound?.offsets);
  }

  async inserter(target: string): Promise<(rows: readonly Buffer[]) => Promise<InsertOutcome>> {
    await this.#commander.catchUp();
    const { state } = this.#commander;
    const { catalog, environment } = state.definitions;
    const quoted = /^([`"])(.+)\1$/s.exec(target)?.[2];
    const name = { text: quoted ?? target, quoted: quoted !== undefined, offset: 0 };
    const relation = strictly((mistakes) => insertionTarget(name, { catalog, environment, mistakes }));
    state.checkWritable(relation, 0);
    if (relation.schema.window) {
      throw new UsageError('SQL_INVALID', {
        message: `The keys of ${relation.name} have windows, which a row cannot give.`,
      });
    }
    const insert = await this.#inserts.json(relation);
    return async (rows) => {
      if (this.#commander.state.relations.includes(relation)) return insert(rows);
      return {
        count: 0,
        error: new UsageError('SQL_INVALID', { message: `${relation.name} was dropped or changed.` }),
      };
    };
  }

  async closeQuery(queryId: string): Promise<boolean> {
    const query = this.#selects.open.get(queryId.toLowerCase());
    await query?.end();
    return query !== undefined;
  }

  queries(): QueryStatus[] {
    return this.#commander.queries.statuses(this.#commander.state);
  }

  relations(): readonly Relation[] {
    return this.#commander.state.relations;
  }

  replay(id: string): Promise<void> {
    return this.#commander.replay(id);
  }

  async receipts(): Promise<ReadonlyMap<string, Receipt>> {
    await this.#commander.catchUp();
    return this.#commander.commands.receipts;
  }

  async tablePage(body: Readonly<Record<string, unknown>>): Promise<unknown> {
    const request = decodeRequest(body);
    const find = (): Relation | undefined =>
      this.relations().find(({ name, schema }) => name === request.table && schema.kind === 'table');
    const relation = find() ?? (await this.#commander.catchUp().then(find));
    if (!relation) throw new UsageError('SQL_UNKNOWN_NAME', { message: `There is no table ${request.table} here.` });
    return encodePage(await this.#tables.use(relation, (table) => table.answer(request)));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#selects.endAll(() => true, new MillraceError('CLOSED', { message: 'The server is stopping.' }));
    await this.#commander.close();
    await this.#inserts.close();
    await this.#tables.close();
  }

  async #forgetOldDefinitions(): Promise<void> {
    const { relations } = this.#commander.state;
    const topics = new Set(relations.map(({ topic }) => topic));
    const dropped = new MillraceError('SOURCE_DROPPED', {
      message: 'A stream or table that this query reads was dropped.',
    });
    this.#selects.lookUps.clear();
    await Promise.all([
      this.#tables.keepOnly(relations),
      this.#inserts.close(),
      this.#selects.endAll(
        (query) => query.kind !== 'print' && query.topics.some((topic) => !topics.has(topic)),
        dropped,
      ),
    ]);
  }

  async #parseAndRun(
    sql: string,
    session: Session,
    form: Form | undefined,
    parameterOffsets: readonly number[] = [],
  ): Promise<Result> {
    // A wrong property is no mistake in the statement, so it gets no caret.
    const preferences = preferencesOf(session.properties);
    try {
      const statement = parseOne(sql, preferences.settings);
      if (statement.kind === 'select') refuseBoundPosition(statement.query, parameterOffsets);
      // What any server has answered for is known here. A look-up of a known form does not wait for this.
      if (statement.kind !== 'set' && statement.kind !== 'define') await this.#commander.catchUp();
      return await this.#dispatch(statement, sql, session, preferences, form);
    } catch (error) {
      throw placed(error, sql);
    }
  }

  #dispatch(
    statement: Statement,
    sql: string,
    session: Session,
    preferences: Preferences,
    form: Form | undefined,
  ): Result | Promise<Result> {
    switch (statement.kind) {
      case 'set':
      case 'define':
        return changeSession(statement, session);
      case 'select':
        return this.#selects.select(statement.query, this.#plan(statement.query, preferences), sql, form, preferences);
      case 'print':
        return this.#selects.print(statement, sql);
      case 'insertValues':
        return this.#insert(statement, preferences);
      case 'show':
        return show(statement, this.#scene(session));
      case 'describeAll':
        return showRelations(statement.role, true, this.#scene(session));
      case 'describe':
        return this.#describe(statement, this.#scene(session));
      case 'explain':
        return this.#explain(statement, session, preferences);
      case 'pause':
      case 'resume':
        return this.#commander.control(statement);
      case 'terminate':
        return this.#terminate(statement);
      case 'createConnector':
      case 'dropConnector':
        return changeConnector(statement, this.#options);
      default:
        return this.#commander.change(statement, sql, session);
    }
  }

  #plan(query: Query, { settings }: Preferences): SelectPlan {
    const { definitions } = this.#commander.state;
    definitions.settings = settings;
    return strictly((mistakes) => definitions.select(query, mistakes));
  }

  async #insert(statement: StatementOf<'insertValues'>, { settings }: Preferences): Promise<Report> {
    const { state } = this.#commander;
    const { catalog, environment } = state.definitions;
    const { relation, rows } = strictly((mistakes) =>
      analyzeInsertValues(statement, { catalog, environment: { ...environment, settings }, mistakes }),
    );
    state.checkWritable(relation, statement.name.offset);
    await this.#inserts.values(relation, rows);
    return { kind: 'report' };
  }

  async #terminate(statement: StatementOf<'pause' | 'resume' | 'terminate'>): Promise<Report> {
    const { queryId } = statement;
    if (!queryId) await this.#selects.endAll(({ kind }) => kind !== 'pull');
    if (!queryId || !(await this.closeQuery(queryId.text))) return this.#commander.control(statement);
    const message = `The query ${queryId.text} is terminated.`;
    const commandStatus = { status: 'SUCCESS', message, queryId: null };
    const commandId = `terminate/${queryId.text}/execute`;
    return {
      kind: 'report',
      message,
      entity: { '@type': 'currentStatus', commandId, commandStatus, commandSequenceNumber: -1 },
    };
  }

  #describe({ what, name, extended }: StatementOf<'describe'>, { state, stored }: Scene): Report | Promise<Report> {
    if (what === 'connector') return describeConnector(name, this.#options);
    if (what === 'function') return describeFunction(state.definitions.functions.find(name.text, name.offset));
    return describeRelation(state.definitions.catalog.resolve(name), extended, state, stored);
  }

  #explain({ target }: StatementOf<'explain'>, session: Session, preferences: Preferences): Report {
    if ('queryId' in target) {
      const query = this.#commander.findQuery(target.queryId);
      return explain(query.plan, 'as a step', factsOf(query, this.#commander.queries.runOf(query.id)));
    }
    const { statement } = target;
    if (statement.kind === 'select') {
      const plan = this.#plan(statement.query, preferences);
      return explain(plan, methodOf(plan));
    }
    if (statement.kind !== 'createAsSelect' && statement.kind !== 'insertSelect') {
      throw new SqlError('SQL_INVALID', statement.offset, "EXPLAIN takes a query's id, or a statement with a SELECT.");
    }
    const properties = storedProperties(session, this.#options);
    const outcome = this.#commander.state.copy().plan(statement, { kind: 'define', sql: '', properties });
    return outcome.kind === 'query' ? explain(outcome.plan, 'as a step') : explain(undefined, 'not at all');
  }

  #scene(session: Session): Scene {
    const { state, queries } = this.#commander;
    const stored = Array.from(state.queries.values(), (query) => factsOf(query, queries.runOf(query.id)));
    return { options: this.#options, state, session, stored, open: [...this.#selects.open.values()] };
  }
}

/** Once it is bound, a number looks like a column's position. */
function refuseBoundPosition({ orderBy = [] }: Query, parameterOffsets: readonly number[]): void {
  for (const { expression } of orderBy) {
    if (expression.kind !== 'number' || !parameterOffsets.includes(expression.offset)) continue;
    const message = 'A parameter is a value, so it cannot choose a column for ORDER BY.';
    throw new SqlError('SQL_INVALID', expression.offset, message, "Write the column's name in the statement.");
  }
}
