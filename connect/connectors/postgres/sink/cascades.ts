// A changed key reaches the target as a delete and an insert, so it sets off ON DELETE where the source did not.
import { UsageError } from '../../../../core/common/errors.ts';
import type { Database } from '../database.ts';
import type { Target } from './target.ts';

/**
 * Children that refer to the primary key changed with it in the source, so they are written again. Children that refer
 * to other columns are not, and neither are the children of deleted children. A child that is altered in the columns that
 * identify it, which with no key are all, is not found by its own removal. $2 has each table's key by its oid.
 */
const LOSSY_CASCADES = `
  WITH acting AS (
    SELECT conname, conrelid, conkey, confrelid, confkey, confdeltype,
      coalesce(pg_partition_root(conrelid), conrelid)::oid AS child,
      coalesce(pg_partition_root(confrelid), confrelid)::oid AS parent
    FROM pg_constraint WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND conparentid = 0)
  SELECT string_agg(format('%I of %s', conname, conrelid::regclass), ', ' ORDER BY conname) FROM acting link
  WHERE ARRAY[parent, child] <@ $1::oid[] AND (
    NOT EXISTS (SELECT FROM pg_constraint own
      WHERE own.conrelid = link.confrelid AND own.contype = 'p' AND own.conkey <@ link.confkey)
    OR confdeltype = 'c' AND EXISTS (SELECT FROM acting next WHERE next.parent = link.child)
    OR confdeltype <> 'c' AND ($2::jsonb -> child::text = '[]' OR $2::jsonb -> child::text ?| ARRAY(
      SELECT attname::text FROM pg_attribute WHERE attrelid = link.conrelid AND attnum = ANY(link.conkey))))`;

/** The topics do not tell a changed key from a delete, so this cannot wait until one comes. */
export async function refuseLossyCascades(database: Database, targets: readonly Target[]): Promise<void> {
  const keys = Object.fromEntries(
    targets.flatMap(({ definition, keyColumnNames }) => (definition ? [[definition.oid, keyColumnNames]] : [])),
  );
  const names = await database.value(LOSSY_CASCADES, [Object.keys(keys), JSON.stringify(keys)]);
  if (names === null) return;
  throw new UsageError('LOSSY_CASCADE', {
    message: `A changed key arrives as a delete, so ON DELETE could remove or alter rows that the source keeps: ${names}.`,
    hint:
      "Make each of these foreign keys ON DELETE NO ACTION DEFERRABLE in the target, since the source's own cascades " +
      "arrive as changes. Or leave triggers unset and run GRANT SET ON PARAMETER session_replication_role TO the url's user.",
  });
}
