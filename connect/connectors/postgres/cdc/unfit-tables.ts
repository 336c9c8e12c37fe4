// An application's CREATE TABLE must not stop a source whose pattern happens to match the table.
import { UsageError } from '../../../../core/common/errors.ts';
import { type CatalogTable, matcher } from '../catalog.ts';
import type { Database } from '../database.ts';
import { refuseSharedNames, sourceTableOf } from '../source-tables.ts';
import type { CdcConfig } from './config.ts';
import { checkReadable, checkTables } from './preflight.ts';
import { checkPublishable, readPublication } from './publication.ts';

/**
 * The tables that fail a check and can be left out, each with its refusal. They are those that only a pattern takes,
 * and that an existing publication does not name. Before there is one, the user is at hand to mend a table.
 */
export async function unfitTables(
  database: Database,
  { name, config }: { readonly name: string; readonly config: CdcConfig },
  publication: string,
  tables: readonly CatalogTable[],
): Promise<Map<CatalogTable, Error>> {
  const unfit = new Map<CatalogTable, Error>();
  const existing = await readPublication(database, publication);
  if (!existing) return unfit;
  const exact = config.tables.filter((pattern) => !pattern.includes('*')).map(matcher);
  const named = new Set(existing.named);
  const isOptional = (table: CatalogTable): boolean => !named.has(table.oid) && !exact.some((is) => is(table));
  const taken = tables.filter((table) => !isOptional(table));
  // By halves, since a publication of all tables names none, and there may be thousands.
  const admit = async (added: readonly CatalogTable[]): Promise<void> => {
    const [first] = added;
    if (!first) return;
    try {
      const all = [...taken, ...added];
      checkTables(all);
      refuseSharedNames(all.map((table) => sourceTableOf(name, table, [], [])));
      await checkReadable(database, added);
      await checkPublishable(database, publication, existing, added);
      taken.push(...added);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      if (added.length === 1) return void unfit.set(first, error);
      await admit(added.slice(0, added.length >> 1));
      await admit(added.slice(added.length >> 1));
    }
  };
  await admit(tables.filter(isOptional));
  return unfit;
}
