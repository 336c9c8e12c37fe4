// The statements that change definitions. They take turns, across servers too, and each is stored before it takes effect.
import { codeOf, describeError, MillraceError, messageOf, present, UsageError } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import { Serial } from '../../core/common/serial.ts';
import { delay } from '../../core/platform/clock.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import type { Step } from '../../core/steps/step.ts';
import { ensureTopics } from '../../core/steps/topics.ts';
import type { CatalogRelation } from '../analyzer/catalog.ts';
import { sameInAnyCase } from '../analyzer/names.ts';
import type { Outcome } from '../definitions.ts';
import { SqlError } from '../errors.ts';
import type { Name, StatementOf } from '../parser/syntax.ts';
import { fetchSchemas } from '../registered-schemas.ts';
import { CommandLog, type DefineCommand, type QueryState, type Receipt } from './command-log.ts';
import { PersistentQueries } from './persistent-queries.ts';
import type { QuerySteps } from './query-steps.ts';
import type { Report, Session } from './results.ts';
import type { EngineOptions } from './service.ts';
import { preferencesOf, storedProperties } from './session.ts';
import { EngineState, type StoredQuery } from './state.ts';
import { checkSuccessor } from './successor.ts';

export type Change = StatementOf<
  'createSource' | 'createAsSelect' | 'insertSelect' | 'alter' | 'drop' | 'createType' | 'dropType'
>;

export const QUERY_ID: RegExp = /^(?:C[ST]AS_.+|INSERTQUERY)_\d+$/;

const CONFLICT_TIMEOUT_MS = 60_000;
const FOLLOW_RETRY_MS = 5000;

const STATES: Readonly<Record<string, QueryState>> = { pause: 'paused', resume: 'running', terminate: 'terminated' };

function newQueryId(statement: Change, sequence: number): string {
  if (statement.kind !== 'createAsSelect') return `INSERTQUERY_${sequence}`;
  return `${statement.role === 'table' ? 'CTAS' : 'CSAS'}_${statement.name.text.toUpperCase().slice(0, 80)}_${sequence}`;
}

function receiptOf(statement: Change, message: string, queryId?: string): Receipt {
  const type = 'role' in statement ? statement.role : statement.kind === 'insertSelect' ? 'stream' : 'type';
  const action = statement.kind.startsWith('drop') ? 'drop' : statement.kind === 'alter' ? 'alter' : 'create';
  return { commandId: `${type}/\`${statement.name.text}\`/${action}`, message, queryId };
}

function definedMessage(statement: Change, replaces: boolean, queryId: string | undefined): string {
  const { kind, name } = statement;
  const verb = kind === 'alter' ? 'Altered' : kind === 'dropType' ? 'Dropped' : replaces ? 'Replaced' : 'Created';
  const subject = kind === 'insertSelect' ? 'a query into' : 'role' in statement ? `the ${statement.role}` : 'the type';
  return `${verb} ${subject} ${name.text}${queryId ? `, with the query id ${queryId}` : ''}.`;
}

export class Commander {
  readonly queries: PersistentQueries;
  readonly #options: EngineOptions;
  readonly #commands: CommandLog;
  readonly #turns: Serial = new Serial();
  readonly #stop: AbortController = new AbortController();
  #following: Promise<void> | undefined;
  #state: EngineState;

  /** `onChange` is called as soon as `state` is another. */
  constructor(options: EngineOptions, steps: QuerySteps, onChange: () => Promise<void>) {
    this.#options = options;
    this.#commands = new CommandLog(options, (commands) => {
      const next = this.#state.copy();
      for (const command of commands) next.apply(command);
      this.#state = next;
      if (this.#following !== undefined) this.#matchInTurn();
      return onChange();
    });
    this.#state = new EngineState(options);
    this.queries = new PersistentQueries(options, steps, () => this.catchUp().then(() => this.#state));
  }

  get state(): EngineState {
    return this.#state;
  }

  get commands(): Pick<CommandLog, 'receipts' | 'isClaimed'> {
    return this.#commands;
  }

  /** Takes in the commands that any server has stored. Until `resume`, it runs nothing. */
  catchUp(): Promise<void> {
    return this.#commands.catchUp();
  }

  /** Runs the queries, and from now on keeps them in step with the commands. */
  async resume(): Promise<void> {
    this.#following = this.#follow();
    await this.#turns.run(() => this.queries.match(this.#state));
    await this.#finishDeletions();
  }

  change(statement: Change, sql: string, session: Session): Promise<Report> {
    return this.#inTurn(async (sequence) => {
      const { name } = statement;
      const mistake = 'role' in statement && this.#state.origins.get(name.text.toUpperCase())?.mistake;
      if (mistake && statement.kind === 'drop') return this.#drop(sequence, statement, undefined);
      if (mistake)
        throw new SqlError('SQL_INVALID', name.offset, `${name.text} is broken. ${mistake}`, 'DROP it first.');
      const next = this.#state.copy();
      const properties = storedProperties(session, this.#options);
      next.definitions.settings = preferencesOf(Object.entries(properties)).settings;
      const schemas = await fetchSchemas(statement, next.definitions.environment, () => schemasOf(this.#options));
      const command: DefineCommand = {
        kind: 'define',
        sql,
        properties,
        schemas,
      };
      const outcome = next.plan(statement, command);
      if (statement.kind === 'drop' && outcome.kind === 'dropped')
        return this.#drop(sequence, statement, outcome.relation);
      const changesType = next.definitions.types.size !== this.#state.definitions.types.size;
      if (outcome.kind === 'nothing' && statement.kind !== 'alter' && !changesType) {
        const message = `${name.text} ${statement.kind.startsWith('drop') ? 'does not exist' : 'exists already'}, so nothing was changed.`;
        return receiptOf(statement, message);
      }
      return this.#define(sequence, statement, command, outcome, next);
    });
  }

  control(statement: StatementOf<'pause' | 'resume' | 'terminate'>): Promise<Report> {
    return this.#inTurn(async (sequence) => {
      const { kind, queryId } = statement;
      const queryIds = queryId ? [this.findQuery(queryId).id] : [...this.#state.queries.keys()];
      const state = present(STATES[kind], `the state after ${kind}`);
      const receipt = {
        commandId: `${kind}/${queryId ? queryIds[0] : 'ALL'}/execute`,
        message: `${queryId ? `The query ${queryIds[0]} is` : 'All queries are'} ${state}.`,
      };
      if (queryIds.length > 0) await this.#commands.append(sequence, { kind: 'queries', queryIds, state }, receipt);
      return receipt;
    });
  }

  /** Starts a query again on this server, and has it first take its pending dead letters. */
  replay(id: string): Promise<void> {
    return this.#turns.run(async () => {
      const query = this.findQuery({ text: id, quoted: false, offset: 0 });
      if (query.paused || !query.plan) {
        throw new UsageError('SQL_INVALID', { message: `The query ${id} is not running.`, hint: 'RESUME it first.' });
      }
      await this.queries.replay(query.id, this.#state);
    });
  }

  /** By its id, or by the name of what it makes. */
  findQuery({ text, offset }: Name): StoredQuery {
    const { queries } = this.#state;
    const query = queries.get(text.toUpperCase()) ?? this.#state.queryNamed(text);
    if (query) return query;
    const hint = suggestName(text, queries.keys()) ?? 'No query has been defined.';
    throw new SqlError('SQL_UNKNOWN_NAME', offset, `Unknown query "${text}".`, hint);
  }

  async close(): Promise<void> {
    this.#stop.abort(new MillraceError('CLOSED', { message: 'The server is stopping.' }));
    await this.#following;
    await this.#turns.run(() => this.queries.close());
  }

  async #follow(): Promise<void> {
    const { clock, logger } = this.#options.log;
    const { signal } = this.#stop;
    for (let reported = ''; !signal.aborted; await delay(clock, FOLLOW_RETRY_MS, signal)) {
      await this.#commands.follow(signal).catch((error: unknown) => {
        const reason = describeError(error);
        if (reason !== reported && !signal.aborted) logger.error(`New SQL definitions cannot be read: ${reason}`);
        reported = reason;
      });
    }
  }

  #matchInTurn(): void {
    this.#turns
      .run(() => (this.#stop.signal.aborted ? undefined : this.queries.match(this.#state)))
      .catch((error: unknown) =>
        this.#options.log.logger.error(`A query could not be started: ${describeError(error)}`),
      );
  }

  /**
   * Work that has lost its place in the order is done again, and so checked against what has won. Whether it succeeds
   * or not, the queries that are defined run afterwards.
   */
  #inTurn(work: (sequence: number) => Promise<Receipt>): Promise<Report> {
    const { clock } = this.#options.log;
    const { signal } = this.#stop;
    return this.#turns.run(async () => {
      for (const deadlineMs = clock.monotonicMs() + CONFLICT_TIMEOUT_MS; ; ) {
        signal.throwIfAborted();
        await this.#commands.untilUnclaimed(signal);
        try {
          return this.#report(await work(this.#commands.sequence));
        } catch (error) {
          if (codeOf(error) !== 'SQL_CONFLICT' || clock.monotonicMs() > deadlineMs) throw error;
        } finally {
          await this.queries.match(this.#state);
        }
      }
    });
  }

  async #define(
    sequence: number,
    statement: Change,
    draft: DefineCommand,
    outcome: Outcome,
    next: EngineState,
  ): Promise<Receipt> {
    const { name } = statement;
    const creates = statement.kind === 'createSource' || statement.kind === 'createAsSelect';
    const replaced = outcome.kind === 'query' && outcome.replaces ? this.#state.queryNamed(outcome.name) : undefined;
    const query =
      outcome.kind === 'query'
        ? { id: replaced?.id ?? newQueryId(statement, this.#commands.statements), name: outcome.name }
        : undefined;
    const command: DefineCommand = { ...draft, name: creates ? name.text : undefined, query };
    next.record(command, outcome);
    const earlier = creates && this.#state.relations.find((relation) => sameInAnyCase(relation.name, name.text));
    if (earlier && outcome.kind === 'query') {
      // A new query would start from the beginning, and write its rows a second time.
      if (!replaced) {
        const message = `No query makes ${earlier.name} now, so there is none to replace.`;
        throw new SqlError('SQL_INVALID', name.offset, message, 'DROP it and CREATE it again.');
      }
      checkSuccessor(earlier, outcome.plan.output.relation, name);
    }
    const receipt = receiptOf(statement, definedMessage(statement, Boolean(earlier), query?.id), query?.id);
    await this.#commands.append(sequence, { kind: 'claim', instanceId: this.#options.instanceId });
    let step: Step | undefined;
    try {
      await this.#finishDeletions();
      if (outcome.kind === 'declared') {
        const { topic, schema, partitions, config } = outcome.relation;
        await ensureTopics(this.#options, [{ topic, role: schema.kind, partitions, config }]);
      }
      step = query && (await this.#prepare(present(next.queries.get(query.id), 'the new query'), next));
      await this.#commands.append(sequence + 1, command, receipt);
    } catch (error) {
      await step?.close().catch(() => {});
      // A claim that cannot be released runs out.
      await this.#commands.append(sequence + 1, { kind: 'release' }).catch(() => {});
      throw error;
    }
    // A later command may have changed the query already.
    if (this.#commands.sequence > sequence + 2) await step?.close();
    else await this.queries.match(this.#state, query && step && { id: query.id, step });
    return receipt;
  }

  async #prepare(query: StoredQuery, next: EngineState): Promise<Step> {
    try {
      return await this.queries.prepare(query, next);
    } catch (cause) {
      if (codeOf(cause) !== 'INCOMPATIBLE_STATE') throw cause;
      const hint = 'The old query goes on. To start afresh, DROP it with DELETE TOPIC and CREATE it again.';
      throw new UsageError('INCOMPATIBLE_STATE', { message: messageOf(cause), hint, cause });
    }
  }

  async #drop(sequence: number, statement: StatementOf<'drop'>, relation?: CatalogRelation): Promise<Receipt> {
    const topics = statement.deleteTopic && relation ? [relation.topic] : [];
    const [described] =
      topics.length > 0 ? await this.#options.log.admin.describeTopics(topics, { ifExists: true }) : [];
    const topic = described && { name: described.topic, id: described.topicId };
    const name = relation?.name ?? statement.name.text;
    const message = `Dropped the ${statement.role} ${name}${topic ? ` and its topic ${topic.name}` : '; its topic stays'}.`;
    const receipt = receiptOf(statement, message);
    await this.#commands.append(sequence, { kind: 'drop', name, topic }, receipt);
    await this.queries.match(this.#state);
    if (topic) await this.#deleteTopics([[topic.name, topic.id]]);
    return receipt;
  }

  /** Those that a crash cut short, or that another server has not come to. */
  #finishDeletions(): Promise<void> {
    // Kafka before 2.8 gives every topic the id zero, which could not tell a later topic of the same name apart.
    return this.#deleteTopics([...this.#state.deletedTopics].filter(([, id]) => !/^A*$/.test(id)));
  }

  async #deleteTopics(topics: readonly (readonly [name: string, id: string])[]): Promise<void> {
    const { admin } = this.#options.log;
    const ids = new Map(topics);
    for (const { topic } of this.#state.relations) ids.delete(topic);
    const found = ids.size > 0 ? await admin.describeTopics([...ids.keys()], { ifExists: true }) : [];
    const doomed = found.filter(({ topic, topicId }) => ids.get(topic) === topicId).map(({ topic }) => topic);
    if (doomed.length > 0) await admin.deleteTopics(doomed, { ifExists: true });
  }

  #report({ commandId, message, queryId }: Receipt): Report {
    const commandStatus = { status: 'SUCCESS', message, queryId: queryId ?? null };
    const commandSequenceNumber = this.#commands.statements - 1;
    return {
      kind: 'report',
      message,
      entity: { '@type': 'currentStatus', commandId, commandStatus, commandSequenceNumber },
    };
  }
}
