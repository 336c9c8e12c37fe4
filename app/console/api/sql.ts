import { z } from 'zod';
import { formatType } from '../../../core/schema/type-names.ts';
import type { Relation } from '../../../core/schema/types.ts';
import { KEYWORDS } from '../../../sql/client/keywords.ts';
import { type StatementText, splitStatements } from '../../../sql/client/text.ts';
import { FUNCTIONS } from '../../../sql/functions/library.ts';
import type { Catalog, RelationView } from '../model.ts';
import { type Call, inputOf, relationsOf } from './call.ts';

function viewOf({ name, schema: { kind, key, value, window } }: Relation): RelationView {
  const keyNames = new Set(key.columns.map((column) => column.name));
  const columns = [...key.columns, ...value.columns.filter((column) => !keyNames.has(column.name))];
  return {
    name,
    kind,
    windowed: window !== undefined,
    columns: columns.map((column) => ({
      name: column.name,
      type: formatType(column.type),
      key: keyNames.has(column.name),
    })),
  };
}

export function catalog({ observed }: Call): Catalog {
  const functions = [...FUNCTIONS, ...(observed.current()?.pipeline.functions ?? [])];
  return {
    relations: relationsOf(observed).map(viewOf),
    functions: [...new Set(functions.map(({ name }) => name))],
    keywords: KEYWORDS,
  };
}

/** POST /sql takes one statement, and the page is not to have a second opinion on where one ends. */
export function statements(call: Call): StatementText[] {
  return splitStatements(inputOf(z.object({ sql: z.string().max(1024 * 1024) }), call).sql);
}
