// What the commands so far have defined. It touches no log. A statement is tried on a copy, which takes the place of
// the original only once its command is durable.
import { describeError, UsageError } from '../../core/common/errors.ts';
import type { ErrorPolicy } from '../../core/steps/step.ts';
import type { CatalogRelation } from '../analyzer/catalog.ts';
import { sameInAnyCase } from '../analyzer/names.ts';
import { type QueryPlan, relationsRead } from '../analyzer/plan.ts';
import { Definitions, type Outcome, strictly } from '../definitions.ts';
import { SqlError } from '../errors.ts';
import { type Definition, isDefinition, type Name } from '../parser/syntax.ts';
import type { Command, DefineCommand } from './command-log.ts';
import type { EngineOptions } from './service.ts';
import { parseOne, preferencesOf } from './session.ts';

export interface StoredQuery {
  /** Never used twice, since it names the query's topics and group. */
  readonly id: string;
  /** That of the stream or table that it makes, or an INSERT's own. */
  readonly name: string;
  readonly sql: string;
  readonly paused: boolean;
  /** Counts RESUME statements, each of which has every server try a failed run again. */
  readonly resumes?: number;
  readonly onError?: ErrorPolicy | undefined;
  /** Missing if its statement no longer fits, as after a change to the pipeline. */
  readonly plan?: QueryPlan;
  readonly mistake?: string;
}

export function topicsRead({ plan }: StoredQuery): string[] {
  return plan ? relationsRead(plan).map(({ topic }) => topic) : [];
}

export class EngineState {
  readonly definitions: Definitions;
  readonly queries: Map<string, StoredQuery>;
  /** By name in upper case: the statement that made a stream or table, and why it no longer fits if it does not. */
  readonly origins: Map<string, { readonly sql: string; readonly mistake?: string }>;
  /** Ids by name, of the topics that DROP was to delete. */
  readonly deletedTopics: Map<string, string>;
  readonly #options: EngineOptions;

  constructor(options: EngineOptions, from?: EngineState) {
    this.#options = options;
    const relations = from?.definitions.catalog.relations ?? options.relations;
    this.definitions = new Definitions({ relations, functions: options.functions });
    for (const [name, type] of from?.definitions.types ?? []) this.definitions.types.set(name, type);
    for (const [name, query] of from?.definitions.queries ?? []) this.definitions.queries.set(name, query);
    this.queries = new Map(from?.queries);
    this.origins = new Map(from?.origins);
    this.deletedTopics = new Map(from?.deletedTopics);
  }

  get relations(): readonly CatalogRelation[] {
    return this.definitions.catalog.relations;
  }

  copy(): EngineState {
    return new EngineState(this.#options, this);
  }

  writersOf(topic: string): StoredQuery[] {
    return [...this.queries.values()].filter(({ plan }) => plan?.output.relation.topic === topic);
  }

  queryNamed(name: string): StoredQuery | undefined {
    return [...this.queries.values()].find((query) => sameInAnyCase(query.name, name));
  }

  /** Throws for a mistake, and may then have changed this copy. */
  plan(statement: Definition, command: DefineCommand): Outcome {
    const { settings } = preferencesOf(Object.entries(command.properties));
    if ('role' in statement && !('ifNotExists' in statement && statement.ifNotExists)) this.#checkOwn(statement.name);
    this.definitions.settings = settings;
    const outcome = strictly((mistakes) => this.definitions.apply(statement, mistakes, { schemas: command.schemas }));
    const offset = 'name' in statement ? statement.name.offset : statement.offset;
    if (outcome.kind === 'query') {
      this.checkWritable(outcome.plan.output.relation, offset);
      this.#checkNoCycle(outcome.plan, offset);
    }
    if (outcome.kind === 'insertion' || (outcome.kind === 'dropped' && outcome.deleteTopic)) {
      this.checkWritable(outcome.relation, offset);
    }
    return outcome;
  }

  /** Completes `plan`, once the command has its names. */
  record(command: DefineCommand, outcome: Outcome): void {
    const { sql, name, query } = command;
    if (name !== undefined) this.origins.set(name.toUpperCase(), { sql });
    if (outcome.kind === 'declared') this.#removeQuery(this.queryNamed(outcome.relation.name));
    if (outcome.kind !== 'query' || !query) return;
    const { onError } = preferencesOf(Object.entries(command.properties));
    const paused = this.queries.get(query.id)?.paused ?? false;
    this.queries.set(query.id, { ...query, sql, paused, onError, plan: outcome.plan });
  }

  apply(command: Command): void {
    if (command.kind === 'define') {
      this.#replay(command);
    } else if (command.kind === 'drop') {
      if (!this.#isPipelines(command.name)) this.definitions.catalog.remove(command.name);
      this.origins.delete(command.name.toUpperCase());
      this.#removeQuery(this.queryNamed(command.name));
      if (command.topic) this.deletedTopics.set(command.topic.name, command.topic.id);
    } else {
      for (const query of command.queryIds.flatMap((id) => this.queries.get(id) ?? [])) {
        if (command.state === 'terminated') this.#removeQuery(query);
        else if (command.state === 'paused') this.queries.set(query.id, { ...query, paused: true });
        else this.queries.set(query.id, { ...query, paused: false, resumes: (query.resumes ?? 0) + 1 });
      }
    }
  }

  checkWritable({ name, topic }: CatalogRelation, offset: number): void {
    const roles = ['sql', 'progress', 'changelog', 'repartition', 'dlq', 'resetting'];
    const owners = [this.#options.name, `${this.#options.topicPrefix ?? ''}connect`];
    const isInternal =
      /^(?:__|_schemas$)/.test(topic) ||
      owners.some((owner) => roles.some((role) => topic.startsWith(`${owner}.${role}.`)));
    const [step] = this.#options.writersOf(topic);
    if (!isInternal && !step) return;
    const owner = step ? `the pipeline's ${step.kind} ${step.name}` : 'Millrace';
    throw new SqlError(
      'SQL_INVALID',
      offset,
      `Only ${owner} may change the topic ${topic} of ${name}.`,
      'Use another.',
    );
  }

  #replay(command: DefineCommand): void {
    const { sql, name, query } = command;
    try {
      const statement = parseOne(sql, preferencesOf(Object.entries(command.properties)).settings);
      if (!isDefinition(statement)) throw new SqlError('SQL_INVALID', 0, 'It defines nothing.');
      if ('role' in statement) this.#checkOwn(statement.name);
      this.record(command, this.plan(statement, command));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const mistake = `Its statement no longer fits: ${describeError(error)}`;
      if (name !== undefined) this.origins.set(name.toUpperCase(), { sql, mistake });
      if (query) this.queries.set(query.id, { ...query, sql, paused: false, mistake });
    }
  }

  #removeQuery(query: StoredQuery | undefined): void {
    if (!query) return;
    this.queries.delete(query.id);
    this.definitions.queries.delete(query.name.toUpperCase());
  }

  #isPipelines(name: string): boolean {
    return this.#options.relations.some((relation) => sameInAnyCase(relation.name, name));
  }

  #checkOwn({ text, offset }: Name): void {
    if (!this.#isPipelines(text)) return;
    throw new SqlError('SQL_INVALID', offset, `${text} belongs to the pipeline.`, "Change it in the pipeline's file.");
  }

  #checkNoCycle(plan: QueryPlan, offset: number): void {
    const upstream = new Set(relationsRead(plan).map(({ topic }) => topic));
    for (const topic of upstream) for (const read of this.writersOf(topic).flatMap(topicsRead)) upstream.add(read);
    if (!upstream.has(plan.output.relation.topic)) return;
    const message = 'Through other queries, what this query writes would become its own input.';
    throw new SqlError('SQL_INVALID', offset, message, 'Write to another stream.');
  }
}
