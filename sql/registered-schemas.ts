// Fetches what a statement needs from the schema registry, so that analysis itself never waits.
import { codeOf } from '../core/common/errors.ts';
import { columnsOfSchema } from '../core/schema/formats/framed-rows.ts';
import { schemaTypeOf } from '../core/schema/formats/framing.ts';
import type { IdentifiedSchema, SchemaCache } from '../core/schema/registry/cache.ts';
import type { Environment } from './analyzer/environment.ts';
import type { RegisteredSchema, Side } from './analyzer/formats.ts';
import { Mistakes } from './analyzer/mistakes.ts';
import { Properties } from './analyzer/properties.ts';
import { Definitions } from './definitions.ts';
import { located, SqlError, type SqlErrorCode } from './errors.ts';
import type { Statement } from './parser/syntax.ts';
import type { ScriptSchemas, StatementSchemas } from './plan-script.ts';

/** Throws a SqlError for a schema that gives no columns. Other mistakes are left for analysis to report. */
export async function fetchSchemas(
  statement: Statement,
  environment: Environment,
  registry: () => SchemaCache,
): Promise<Environment['schemas']> {
  if (statement.kind !== 'createSource' && statement.kind !== 'createAsSelect') return {};
  const mistakes = new Mistakes();
  const properties = new Properties(statement, environment, mistakes);
  const fetchSide = async (side: Side): Promise<RegisteredSchema | undefined> => {
    const usual = side === 'KEY' ? environment.settings.keyFormat : environment.settings.valueFormat;
    const asked = mistakes.attempt(
      () =>
        [
          properties.formatName(side),
          properties.schemaId(side),
          properties.schemaName(side),
          properties.topic(),
        ] as const,
    );
    if (!asked) return undefined;
    const [format = statement.kind === 'createSource' ? usual : undefined, id, message, topic] = asked;
    const isListed =
      statement.kind !== 'createSource' ||
      statement.columns.some(({ constraint, header }) => !header && (constraint !== undefined) === (side === 'KEY'));
    if (id === undefined && (isListed || !format || !schemaTypeOf(format))) return undefined;
    const cache = registry();
    const found =
      id === undefined ? await cache.version(`${topic}-${side.toLowerCase()}`, 'latest') : await byId(cache, id);
    if (!found || (format && found.schema.schemaType !== schemaTypeOf(format))) return undefined;
    return located('SQL_INVALID', statement.name.offset, () => ({
      ...columnsOfSchema(found.schema, side === 'KEY' ? 'ROWKEY' : 'ROWVAL', message),
      id: found.id,
    }));
  };
  return { KEY: await fetchSide('KEY'), VALUE: await fetchSide('VALUE') };
}

/** For `planScript`. With no registry, as offline, the statements that need one are marked as unread. */
export async function fetchScriptSchemas(scripts: readonly string[], cache?: SchemaCache): Promise<ScriptSchemas> {
  const unread = new Error('The registry is not to be asked.');
  const registry = (): SchemaCache => {
    if (cache) return cache;
    throw unread;
  };
  const definitions = new Definitions();
  const found = scripts.map(() => new Map<number, StatementSchemas>());
  for (const [script, text] of scripts.entries()) {
    for (const parsed of definitions.parse(text)) {
      if ('error' in parsed) continue;
      const { statement } = parsed;
      const mistakes = new Mistakes();
      if (statement.kind === 'set' || statement.kind === 'define')
        mistakes.attempt(() => definitions.apply(statement, mistakes));
      const fetched = await fetchSchemas(statement, definitions.environment, registry).then(
        (schemas): StatementSchemas => ({ schemas }),
        (error: unknown): StatementSchemas => {
          if (error === unread) return { isUnread: true };
          if (!(error instanceof SqlError)) throw error;
          const { code, offset, message, hint } = error;
          return { mistake: [code as SqlErrorCode, offset, message, hint] };
        },
      );
      found[script]?.set(statement.offset, fetched);
    }
  }
  return found;
}

async function byId(cache: SchemaCache, id: number): Promise<IdentifiedSchema | undefined> {
  await cache.learn(id);
  try {
    return { id, schema: cache.get(id) };
  } catch (error) {
    if (codeOf(error) === 'UNKNOWN_SCHEMA') return undefined;
    throw error;
  }
}
