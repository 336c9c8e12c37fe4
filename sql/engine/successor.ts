import type { CatalogRelation } from '../analyzer/catalog.ts';
import { readAlike } from '../analyzer/formats.ts';
import { sameInAnyCase } from '../analyzer/names.ts';
import { identicalTypes } from '../analyzer/types.ts';
import { SqlError } from '../errors.ts';
import type { Name } from '../parser/syntax.ts';

/** The topic keeps the records that were written so far, and they must stay readable. */
export function checkSuccessor(earlier: CatalogRelation, later: CatalogRelation, { offset }: Name): void {
  const refuse = (what: string): SqlError =>
    new SqlError(
      'SQL_INVALID',
      offset,
      `OR REPLACE cannot change ${what} of ${earlier.name}.`,
      'DROP it and CREATE it again.',
    );
  if (earlier.topic !== later.topic) throw refuse('the topic');
  if (earlier.schema.key.columns.length !== later.schema.key.columns.length) throw refuse('the key');
  if (earlier.schema.window?.kind !== later.schema.window?.kind) throw refuse('the window');
  for (const side of ['key', 'value'] as const) {
    const [before, after] = [earlier.schema[side], later.schema[side]];
    if (!readAlike(before.format, after.format)) throw refuse(`the ${side} format`);
    if (after.format.name === 'DELIMITED' && before.columns.length !== after.columns.length)
      throw refuse('the number of DELIMITED columns');
    const changed = before.columns.find(({ name, type }, index) => {
      const other = after.columns[index];
      return !other || !sameInAnyCase(other.name, name) || !identicalTypes(other.type, type);
    });
    if (changed) throw refuse(`the place, name or type of the column ${changed.name}`);
  }
}
