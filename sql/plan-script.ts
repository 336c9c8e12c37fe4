import type { Relation } from '../core/schema/types.ts';
import type { Step, StepContext } from '../core/steps/step.ts';
import type { Environment } from './analyzer/environment.ts';
import type { Insertion } from './analyzer/insert-values.ts';
import { Abandoned, Mistakes } from './analyzer/mistakes.ts';
import { type QueryPlan, relationsRead } from './analyzer/plan.ts';
import type { DeclaredRelation } from './analyzer/source.ts';
import { Definitions, type KnownNames } from './definitions.ts';
import { notSupported, SqlError } from './errors.ts';
import { isDefinition, type Statement, type StatementOf } from './parser/syntax.ts';
import type { ScriptRow } from './script-values.ts';

export type { DeclaredRelation } from './analyzer/source.ts';

/** `script` is a position in the list of scripts, and `offset` one in that script's text. */
export interface ScriptPlace {
  readonly script: number;
  readonly offset: number;
}

export interface PlannedQuery extends ScriptPlace {
  /** The name of the stream or table that it makes, which can also name a step. */
  readonly name: string;
  /** Topics. */
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  create(context: StepContext): Promise<Step>;
}

export interface ScriptMistake extends ScriptPlace {
  readonly error: SqlError;
}

export interface ScriptPlan {
  /** Those that were given, then those that the scripts define. */
  readonly relations: readonly Relation[];
  /** Made by CREATE STREAM or CREATE TABLE without AS. */
  readonly declared: readonly DeclaredRelation[];
  readonly queries: readonly PlannedQuery[];
  readonly mistakes: readonly ScriptMistake[];
  /** Those that were given, then those whose statement has a mistake or reads a broken relation. */
  readonly broken: readonly string[];
  /** Those of the broken ones that only lack their columns, since the registry was not asked. */
  readonly unread: readonly string[];
}

/** What the registry holds for a statement. It is plain data, so that other threads can plan the script alike. */
export interface StatementSchemas {
  readonly schemas?: Environment['schemas'];
  readonly mistake?: ConstructorParameters<typeof SqlError>;
  readonly isUnread?: boolean;
}

/** By script, and then by the statement's offset. */
export type ScriptSchemas = readonly ReadonlyMap<number, StatementSchemas>[];

interface ScriptValues extends ScriptPlace {
  readonly rows: ScriptRow[];
}

function scriptRows({ columns, rows: written }: StatementOf<'insertValues'>, { rows }: Insertion): ScriptRow[] {
  const names = columns?.map(({ text }) => text.toUpperCase());
  return rows.map((row, index) => ({
    ...row,
    syntax: JSON.stringify([names, written[index]], (key, part) =>
      /offset$/i.test(key) ? undefined : typeof part === 'bigint' ? String(part) : part,
    ),
  }));
}

function plannedValues(relation: DeclaredRelation, { rows, ...place }: ScriptValues): PlannedQuery {
  return {
    ...place,
    name: `${relation.name.replace(/[^\w-]/g, '_')}-values`,
    reads: [],
    writes: [],
    create: async (context) => new (await import('./script-values.ts')).ValuesStep(context, relation, rows),
  };
}

/** Checks the scripts in order and plans their queries. It touches no log, and reports mistakes without throwing. */
export function planScript(scripts: readonly string[], known: KnownNames, schemas?: ScriptSchemas): ScriptPlan {
  const definitions = new Definitions(known);
  const { catalog } = definitions;
  const declared = new Map<string, DeclaredRelation>();
  const queries = new Map<string, PlannedQuery>();
  const values = new Map<DeclaredRelation, ScriptValues>();
  const unread: string[] = [];
  const found: ScriptMistake[] = [];

  // A script says what is to run in the end, and it is read again at every start.
  const define = (statement: Statement, script: number, mistakes: Mistakes): void => {
    const hint = 'It would happen again at every start. Run it once, with `millrace sql`.';
    if (!isDefinition(statement)) {
      if (statement.kind !== 'select') throw notSupported(statement.offset, 'This statement in a script', hint);
      throw notSupported(
        statement.offset,
        'A SELECT on its own in a script',
        'Put CREATE STREAM name AS or CREATE TABLE name AS before it.',
      );
    }
    if (statement.kind === 'drop' && statement.deleteTopic)
      throw notSupported(statement.offset, 'DELETE TOPIC in a script', hint);
    const fetched = schemas?.[script]?.get(statement.offset);
    if (fetched?.mistake) throw new SqlError(...fetched.mistake);
    if (fetched?.isUnread && 'name' in statement) {
      unread.push(statement.name.text);
      throw new Abandoned();
    }
    const outcome = definitions.apply(statement, mistakes, { schemas: fetched?.schemas });
    if (outcome.kind === 'insertion' && statement.kind === 'insertValues') {
      const { offset } = statement.name;
      const target = declared.get(outcome.relation.name.toUpperCase());
      if (!target) {
        const message = `Only the step that makes ${outcome.relation.name} may write to it.`;
        throw new SqlError('SQL_INVALID', offset, message, 'Insert into a stream or table that the script declares.');
      }
      const earlier = values.get(target);
      const rows = [...(earlier?.rows ?? []), ...scriptRows(statement, outcome)];
      values.set(target, { script, offset, ...earlier, rows });
      // After ALTER, the rows have columns that the declaration lacks.
      if (outcome.relation.schema !== target.schema) {
        throw notSupported(offset, 'INSERT … VALUES after ALTER in a script', 'Add the column to the declaration.');
      }
    }
    if ('stops' in outcome && outcome.stops) queries.delete(outcome.stops);
    if (outcome.kind === 'declared') declared.set(outcome.relation.name.toUpperCase(), outcome.relation);
    if (outcome.kind === 'dropped') declared.delete(outcome.relation.name.toUpperCase());
    if (outcome.kind !== 'query' || !('name' in statement)) return;
    queries.set(outcome.name, { ...plannedQuery(outcome.name, outcome.plan), script, offset: statement.name.offset });
  };

  for (const [script, text] of scripts.entries()) {
    for (const parsed of definitions.parse(text)) {
      const mistakes = new Mistakes();
      if ('error' in parsed) mistakes.add(parsed.error);
      else mistakes.attempt(() => define(parsed.statement, script, mistakes));
      const name = 'error' in parsed ? parsed.name : 'orReplace' in parsed.statement && parsed.statement.name;
      if (name && mistakes.failed) catalog.markBroken(name);
      found.push(...mistakes.errors.map((error) => ({ script, offset: error.offset, error })));
    }
  }
  const { relations, broken } = catalog;
  // These come first, so that the queries find the rows when they start.
  const inserts = [...declared.values()].flatMap((relation) => {
    const inserted = values.get(relation);
    return inserted ? plannedValues(relation, inserted) : [];
  });
  return {
    relations,
    declared: [...declared.values()],
    queries: [...inserts, ...queries.values()],
    mistakes: found,
    broken,
    unread,
  };
}

/** Failures past this many in one run are not logged, so that they cannot flood the log. */
const LOGGED_FAILURES = 100;

export function plannedQuery(
  name: string,
  plan: QueryPlan,
  givesEveryChange: boolean = false,
): Omit<PlannedQuery, keyof ScriptPlace> {
  return {
    name,
    reads: [...new Set(relationsRead(plan).map(({ topic }) => topic))],
    writes: [plan.output.relation.topic],
    async create(context: StepContext): Promise<Step> {
      // Checking a script does not need the runtime.
      const [{ lowerQuery }, { createGraphStep }] = await Promise.all([
        import('./planner/lower.ts'),
        import('../streams/runtime/graph-step.ts'),
      ]);
      let failures = 0;
      const graph = lowerQuery(plan, {
        ...(givesEveryChange && { mergesUpdates: false }),
        onFailure({ code, message }): void {
          if (failures++ < LOGGED_FAILURES) context.log.logger.warn(`${message} It gives NULL.`, { step: name, code });
        },
      });
      const skips = plan.settings.ksqldb && context.onError === 'stop';
      return createGraphStep(skips ? { ...context, onError: 'skip' } : context, graph);
    },
  };
}
