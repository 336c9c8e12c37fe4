// What statements have defined so far. It checks and plans each one, and leaves running it to the caller.
import { parseType } from '../core/schema/type-names.ts';
import type { ColumnType } from '../core/schema/types.ts';
import { Catalog, type CatalogRelation } from './analyzer/catalog.ts';
import type { Environment } from './analyzer/environment.ts';
import { readAlike } from './analyzer/formats.ts';
import type { Surroundings } from './analyzer/from.ts';
import { analyzeInsertValues, type Insertion } from './analyzer/insert-values.ts';
import { Mistakes } from './analyzer/mistakes.ts';
import { sameInAnyCase } from './analyzer/names.ts';
import { type QueryPlan, relationsRead, type SelectPlan } from './analyzer/plan.ts';
import { analyzeInsertSelect, analyzeQuery } from './analyzer/query.ts';
import { analyzeSelect } from './analyzer/select.ts';
import { type DeclaredRelation, declareRelation, withColumns } from './analyzer/source.ts';
import type { Typed } from './analyzer/typed.ts';
import { identicalTypes, resolveType } from './analyzer/types.ts';
import { located, SqlError } from './errors.ts';
import type { SqlFunction } from './functions/declaration.ts';
import { Library } from './functions/library.ts';
import { type ParsedStatement, parseScript } from './parser/script.ts';
import type { CreateAsSelect, CreateSource, Definition, Name, Query, Role, StatementOf } from './parser/syntax.ts';
import { DEFAULT_SETTINGS, type Settings, withSetting } from './settings.ts';

/** What the caller must now do. */
export type Outcome =
  | { readonly kind: 'nothing' }
  /** `stops` names the query that made an earlier relation of this name. */
  | { readonly kind: 'declared'; readonly relation: DeclaredRelation; readonly stops: string | undefined }
  /** Its name can name a step. With `replaces`, it takes the place of the query of that name. */
  | { readonly kind: 'query'; readonly name: string; readonly plan: QueryPlan; readonly replaces: boolean }
  | ({ readonly kind: 'insertion' } & Insertion)
  | {
      readonly kind: 'dropped';
      readonly relation: CatalogRelation;
      readonly deleteTopic: boolean;
      readonly stops: string | undefined;
    };

export interface KnownNames {
  readonly relations?: Iterable<CatalogRelation>;
  /** Relations whose definition failed. Using one is no further mistake. */
  readonly broken?: Iterable<string>;
  readonly mayExist?: Catalog['mayExist'];
  /** A user's own. */
  readonly functions?: readonly SqlFunction[] | undefined;
}

const NOTHING: Outcome = { kind: 'nothing' };

/** Runs the work and throws the first of its mistakes. */
export function strictly<Result>(work: (mistakes: Mistakes) => Result): Result {
  const mistakes = new Mistakes();
  const result = mistakes.attempt(() => work(mistakes));
  if (mistakes.failed)
    throw mistakes.errors[0] ?? new SqlError('SQL_INVALID', 0, 'This uses a stream or table whose definition failed.');
  return result as Result;
}

export class Definitions {
  readonly catalog: Catalog;
  readonly functions: Library;
  /** These three are by name in upper case. */
  readonly types: Map<string, ColumnType> = new Map();
  readonly variables: Map<string, string> = new Map();
  /** The queries that keep running. A relation cannot be dropped while another's query here uses it. */
  readonly queries: Map<string, { readonly name: string; readonly plan: QueryPlan }> = new Map();
  settings: Settings = DEFAULT_SETTINGS;

  constructor({ relations = [], broken = [], functions, mayExist }: KnownNames = {}) {
    this.catalog = new Catalog(relations, broken, mayExist);
    this.functions = new Library(functions);
  }

  get upperCasesNames(): boolean {
    return this.settings.ksqldb;
  }

  get environment(): Environment {
    return { settings: this.settings, functions: this.functions, types: this.types };
  }

  /** Apply each statement before taking the next, since SET and DEFINE change how that is read. */
  parse(script: string): Generator<ParsedStatement> {
    return parseScript(script, this);
  }

  select(query: Query, mistakes: Mistakes, placeholders?: readonly Typed[]): SelectPlan {
    return analyzeSelect(query, {
      catalog: this.catalog,
      environment: { ...this.environment, placeholders },
      mistakes,
    });
  }

  /** Changes nothing if there is a mistake. `schemas` comes from `fetchSchemas`. */
  apply(statement: Definition, mistakes: Mistakes, given: Pick<Environment, 'schemas' | 'placeholders'> = {}): Outcome {
    const surroundings: Surroundings = {
      catalog: this.catalog,
      environment: { ...this.environment, ...given },
      mistakes,
    };
    switch (statement.kind) {
      case 'createSource':
      case 'createAsSelect':
        return this.#create(statement, surroundings);
      case 'insertSelect':
        return this.#insertSelect(statement, surroundings);
      case 'insertValues':
        return { kind: 'insertion', ...analyzeInsertValues(statement, surroundings) };
      case 'alter':
        return this.#alter(statement);
      case 'drop':
        return this.#drop(statement);
      case 'createType':
        return this.#createType(statement);
      case 'dropType':
        if (this.types.delete(statement.name.text.toUpperCase()) || statement.ifExists) return NOTHING;
        throw new SqlError('SQL_UNKNOWN_NAME', statement.name.offset, `Unknown type "${statement.name.text}".`);
      case 'set':
        this.settings = withSetting(this.settings, statement.setting, statement.value, statement.offset);
        return NOTHING;
      case 'define':
        if (statement.value === undefined) this.variables.delete(statement.variable.toUpperCase());
        else this.variables.set(statement.variable.toUpperCase(), statement.value);
        return NOTHING;
    }
  }

  #create(statement: CreateSource | CreateAsSelect, surroundings: Surroundings): Outcome {
    const { name, role } = statement;
    const { environment, mistakes } = surroundings;
    if (statement.ifNotExists && this.catalog.has(name)) return NOTHING;
    const earlier = statement.orReplace && this.catalog.has(name) ? this.#find(name, role) : undefined;
    if (!earlier) mistakes.attempt(() => this.catalog.checkFree(name));
    if (statement.orReplace && (earlier?.readOnly || (statement.kind === 'createSource' && statement.readOnly))) {
      throw new SqlError(
        'SQL_INVALID',
        name.offset,
        `A SOURCE ${role} is read-only, so it cannot be replaced.`,
        'DROP it and CREATE it again.',
      );
    }
    const plan = statement.kind === 'createAsSelect' ? analyzeQuery(statement, surroundings) : undefined;
    const relation = plan?.output.relation ?? declareRelation(statement as CreateSource, environment, mistakes);
    if (plan) this.#checkOnlyWriter(relation, name);
    if (earlier) this.#checkSuccessor(earlier, relation, name);
    const stops = this.#forgetQueryOf(name.text);
    this.catalog.add(relation);
    if (!plan) return { kind: 'declared', relation: relation as DeclaredRelation, stops };
    const queryName = stops ?? name.text;
    this.queries.set(name.text.toUpperCase(), { name: queryName, plan });
    return { kind: 'query', name: queryName, plan, replaces: stops !== undefined };
  }

  /** Named after what it reads and writes, so that adding another INSERT does not rename this one. */
  #insertSelect(statement: StatementOf<'insertSelect'>, surroundings: Surroundings): Outcome {
    const plan = analyzeInsertSelect(statement, surroundings);
    const [id, other] = statement.properties;
    const unknown = id?.name.text.toUpperCase() === 'QUERY_ID' ? other : id;
    if (unknown)
      throw new SqlError('SQL_UNKNOWN_NAME', unknown.name.offset, 'INSERT takes only the property QUERY_ID.');
    const read = relationsRead(plan).map((relation) => relation.name);
    const name =
      id?.value ?? `${plan.output.relation.name}-from-${read.join('-')}`.replace(/[^\w-]/g, '_').slice(0, 150);
    const offset = id?.valueOffset ?? statement.name.offset;
    if (!/^[\w-]{1,150}$/.test(name))
      throw new SqlError(
        'SQL_INVALID',
        offset,
        `"${name}" cannot name a query.`,
        'Use ASCII letters, digits, _ and -.',
      );
    if (this.queries.has(name.toUpperCase()) || this.catalog.has({ text: name, quoted: false, offset })) {
      throw new SqlError(
        'SQL_DUPLICATE_NAME',
        offset,
        `There is already a query "${name}".`,
        "Name this one: INSERT INTO … WITH (QUERY_ID='name') SELECT.",
      );
    }
    surroundings.mistakes.stopIfFailed();
    this.queries.set(name.toUpperCase(), { name, plan });
    return { kind: 'query', name, plan, replaces: false };
  }

  #alter(statement: StatementOf<'alter'>): Outcome {
    const { name, role } = statement;
    const relation = this.#find(name, role);
    if (relation.readOnly || this.queries.has(relation.name.toUpperCase())) {
      throw new SqlError(
        'SQL_INVALID',
        name.offset,
        `${relation.name} is ${relation.readOnly ? 'read-only' : 'made by a query'}, so it cannot be altered.`,
        'Define it anew.',
      );
    }
    this.catalog.add(withColumns(relation, statement, this.environment));
    return NOTHING;
  }

  #drop({ name, role, ifExists, deleteTopic }: StatementOf<'drop'>): Outcome {
    if (ifExists && !this.catalog.has(name)) return NOTHING;
    const relation = this.#find(name, role);
    const refuse = (message: string, hint: string): SqlError => new SqlError('SQL_INVALID', name.offset, message, hint);
    const users = this.#usersOf(relation);
    if (users.length > 0)
      throw refuse(`${relation.name} is used by ${users.join(', ')}.`, 'Drop or terminate those first.');
    const sharer = this.catalog.relations.find((other) => other !== relation && other.topic === relation.topic);
    if (deleteTopic && (relation.readOnly || sharer)) {
      throw refuse(
        `The topic ${relation.topic} ${sharer ? `also holds ${sharer.name}` : 'is read-only here'}.`,
        'Remove DELETE TOPIC.',
      );
    }
    this.catalog.remove(relation.name);
    return { kind: 'dropped', relation, deleteTopic, stops: this.#forgetQueryOf(relation.name) };
  }

  #createType({ name, type, ifNotExists }: StatementOf<'createType'>): Outcome {
    const key = name.text.toUpperCase();
    if (ifNotExists && this.types.has(key)) return NOTHING;
    const isBuiltIn =
      new Mistakes().attempt(() => located('SQL_TYPE', 0, () => parseType(key))) ||
      ['ARRAY', 'MAP', 'STRUCT'].includes(key);
    if (isBuiltIn || this.types.has(key))
      throw new SqlError(
        'SQL_DUPLICATE_NAME',
        name.offset,
        `There is already a type "${name.text}".`,
        'Choose another name.',
      );
    this.types.set(key, resolveType(type, this.types));
    return NOTHING;
  }

  #find(name: Name, role: Role): CatalogRelation {
    const relation = this.catalog.resolve(name);
    if (relation.schema.kind === role) return relation;
    throw new SqlError('SQL_INVALID', name.offset, `${relation.name} is a ${relation.schema.kind}, not a ${role}.`);
  }

  /** Gives the name of the query that made the relation. */
  #forgetQueryOf(relationName: string): string | undefined {
    const query = this.queries.get(relationName.toUpperCase());
    this.queries.delete(relationName.toUpperCase());
    return query?.name;
  }

  #usersOf(relation: CatalogRelation): string[] {
    return [...this.queries.values()].flatMap(({ name, plan }) => {
      const uses = [plan.output.relation, ...relationsRead(plan)].some((other) =>
        sameInAnyCase(other.name, relation.name),
      );
      return uses && !sameInAnyCase(name, relation.name) ? name : [];
    });
  }

  /** Streams can share a topic. A table's rows would be overwritten or deleted by another query's. */
  #checkOnlyWriter({ topic, schema }: CatalogRelation, { text, offset }: Name): void {
    for (const [key, { name, plan }] of this.queries) {
      const other = plan.output.relation;
      if (key === text.toUpperCase() || other.topic !== topic || ![schema.kind, other.schema.kind].includes('table'))
        continue;
      const message = `The query ${name} writes the topic ${topic}, and a table's topic can have only one query.`;
      throw new SqlError('SQL_INVALID', offset, message, 'Set another KAFKA_TOPIC.');
    }
  }

  /** Queries that already use the relation go on with its old columns, which must stay as they are. */
  #checkSuccessor(earlier: CatalogRelation, later: CatalogRelation, name: Name): void {
    const users = this.#usersOf(earlier);
    const keeps = (side: 'key' | 'value'): boolean => {
      const [before, after] = [earlier.schema[side], later.schema[side]];
      const fits = before.columns.every((column, index) => {
        const other = after.columns[index];
        return other && sameInAnyCase(other.name, column.name) && identicalTypes(other.type, column.type);
      });
      const canGrow = side === 'value' && after.format.name !== 'DELIMITED';
      return (
        fits && readAlike(before.format, after.format) && (canGrow || before.columns.length === after.columns.length)
      );
    };
    if (users.length === 0 || (earlier.topic === later.topic && keeps('key') && keeps('value'))) return;
    const message = `${earlier.name} is used by ${users.join(', ')}, so it can only gain columns at its end.`;
    throw new SqlError(
      'SQL_INVALID',
      name.offset,
      message,
      'Keep its topic, formats and columns, or drop those first.',
    );
  }
}
