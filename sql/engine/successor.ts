import type { CatalogRelation } from '../analyzer/catalog.ts';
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
  for (const side of ['key', 'value'] as const) {
    const [before, after] = [earlier.schema[side], later.schema[side]];
    if (before.format.name !== after.format.name || before.format.unwrapped !== after.format.unwrapped)
      throw refuse(`the ${side} format`);
    const changed = before.columns.find(({ name, type }, index) => {
      const other = after.columns[index];
      return !other || !sameInAnyCase(other.name, name) || !identicalTypes(other.type, type);
    });
    if (changed) throw refuse(`the place, name or type of the column ${changed.name}`);
  }
}
