// How far each table has been copied, and which changes to its definition call for another copy.
import type { CatalogColumn, CatalogTable } from '../catalog.ts';
import type { Text } from '../database.ts';
import { keyOf } from './preflight.ts';

export const TABLE_PREFIX: string = 'table/';

export interface TableProgress {
  readonly oid: number;
  /**
   * `waiting`: its changes are passed over, since a snapshot will hold them. `copying`: the rows up to `after` are in
   * the topic, and changes apply. `stale`: changes apply, but the topic may differ from the table. `mending`: the same,
   * and part of the difference has been written.
   */
  readonly phase: 'waiting' | 'copying' | 'stale' | 'mending' | 'live';
  readonly after?: readonly Text[] | undefined;
  /** A first copy that cannot resume by key has begun. */
  readonly begun?: boolean | undefined;
  /** The WAL's end when the table was last asked for a long value. Before it, the topic may hold another row's. */
  readonly askedLsn?: string;
  /** Each column's name, and its number and type. Those are empty for one that is generated, or gone. */
  readonly columns: readonly (readonly [string, string])[];
  /** The files of its partitions. */
  readonly leaves: readonly number[];
  readonly file?: number;
  /** The transactions that last altered its columns. */
  readonly revisions?: readonly string[];
  readonly enumValues?: CatalogTable['enumValues'];
}

/** Generated columns are not in the stream, so the snapshot leaves them out too. */
export function sentColumns(table: CatalogTable): CatalogColumn[] {
  return table.columns.filter(({ isGenerated }) => !isGenerated);
}

const signatureOf = ({ number, typeOid, modifier }: CatalogColumn): string => `${number}/${typeOid}/${modifier}`;

export function definitionOf(
  table: CatalogTable,
  earlier: TableProgress['columns'] = [],
): Omit<TableProgress, 'phase' | 'after' | 'begun'> {
  // Old rows are wrong for a column that comes back, since they have its former values, and for one no longer generated.
  const columns = new Map(earlier.map(([name]) => [name, '']));
  for (const column of table.columns) columns.set(column.name, column.isGenerated ? '' : signatureOf(column));
  return {
    oid: table.oid,
    columns: [...columns],
    leaves: table.leaves.map(({ file }) => file).sort(),
    file: table.file,
    revisions: sentColumns(table).map(({ revision }) => revision),
    enumValues: table.enumValues,
  };
}

/** What changed the table's rows without a word in the stream. */
export function silentChange(stored: TableProgress, table: CatalogTable): string | undefined {
  if (stored.oid !== table.oid) return 'it was made anew';
  const known = new Map(stored.columns);
  const changed = sentColumns(table).find((column) => {
    if (known.has(column.name)) return known.get(column.name) !== signatureOf(column);
    const isRenamed = stored.columns.some(([, signature]) => signature.startsWith(`${column.number}/`));
    // A domain can bring a default of its own.
    return isRenamed || column.isFilled || !column.isNullable || column.declared !== column.builtIn;
  });
  if (changed) return `its column ${changed.name} was added, renamed or retyped`;
  const labels = new Map(stored.enumValues);
  const renamed = table.enumValues.find(([oid, label]) => (labels.get(oid) ?? label) !== label);
  return renamed ? `an enum's value was renamed to ${renamed[1]}` : rewrite(stored, table);
}

/** USING, or a volatile default that was dropped again, leaves only new files and an altered column to show for it. */
function rewrite({ file, leaves, revisions }: TableProgress, table: CatalogTable): string | undefined {
  const keepsLeaf = leaves.length === 0 || table.leaves.some((leaf) => leaves.includes(leaf.file));
  if (!revisions || (file === table.file && keepsLeaf)) return undefined;
  const altered = sentColumns(table).find(({ revision }) => !revisions.includes(revision));
  return altered && `it was rewritten and its column ${altered.name} altered`;
}

/** Comparing keys needs the operators that sort them, and those of an extension may be off the search path. */
export function resumesByKey(table: CatalogTable): boolean {
  const key = keyOf(table);
  return key.length > 0 && table.columns.every(({ name, isStandard }) => isStandard || !key.includes(name));
}
