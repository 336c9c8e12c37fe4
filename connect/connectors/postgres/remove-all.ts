import { KnownRows } from './known-rows.ts';
import type { RowWriter } from './row-writer.ts';

/** Removes each key that a table's topics hold, so that readers need no notion of a truncation. It can be repeated. */
export async function* removeAll(writer: RowWriter, stateDirectory: string): AsyncIterable<void> {
  for (const part of writer.parts()) {
    if (!part.direct || !part.isKeyed) {
      part.write(null, null);
      continue;
    }
    const known = new KnownRows(part, stateDirectory);
    try {
      await known.load();
      yield* known.finish();
    } finally {
      await known.close();
    }
  }
}
