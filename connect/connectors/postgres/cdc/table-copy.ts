// Reads one table in a snapshot. Both functions pause after each batch of rows, when their progress can be stored.
import { ownRows } from '../catalog.ts';
import { comparable } from '../column-types.ts';
import { copyOut } from '../copy-rows.ts';
import { type Database, quoteName, quoteText } from '../database.ts';
import { KnownRows } from '../known-rows.ts';
import type { Capture, CapturedTable } from './captured-table.ts';
import { keyOf } from './preflight.ts';
import { resumesByKey, sentColumns } from './table-progress.ts';
import type { TableVersion } from './table-version.ts';

function selectAll({ definition }: CapturedTable): string {
  const names = sentColumns(definition).map(({ name }) => quoteName(name));
  return `SELECT ${names.join(', ')} FROM ${ownRows(definition)}`;
}

/** A copy by key may be left at any pause. It goes on in a later snapshot, once the stream has reached that. */
export function copiesByKey({ definition, progress }: CapturedTable): boolean {
  return progress.phase === 'copying' || (progress.phase === 'waiting' && !progress.begun && resumesByKey(definition));
}

export async function* copyTable(capture: Capture, table: CapturedTable, database: Database): AsyncIterable<void> {
  await table.closeLastRows();
  const version = await table.version(sentColumns(table.definition));
  yield* copiesByKey(table) ? copyByKey(table, version, database) : copyWhole(capture, table, version, database);
  table.progress = { ...table.progress, phase: 'live', after: undefined, begun: undefined };
}

async function* copyByKey(table: CapturedTable, version: TableVersion, database: Database): AsyncIterable<void> {
  const key = keyOf(table.definition).map(quoteName).join(', ');
  const operands = version.keyColumns.map((column) => comparable(column)).join(', ');
  const { after } = table.progress;
  const rest = after ? `WHERE (${operands}) > (${after.map((text) => quoteText(text ?? '')).join(', ')})` : '';
  // A sort would read the whole rest of the table before its first row, each time the copy goes on.
  await database.run('SET LOCAL enable_sort = off; SET LOCAL jit = off');
  for await (const rows of copyOut(database, `${selectAll(table)} ${rest} ORDER BY ${key}`)) {
    let lastStart = -1;
    try {
      while (rows.next()) {
        version.copy(rows);
        lastStart = rows.start;
        table.copiedRows++;
      }
    } finally {
      const last = lastStart < 0 ? undefined : rows.texts(lastStart);
      const reached = version.keyPositions.map((position) => last?.[position] ?? null);
      if (last) table.progress = { ...table.progress, phase: 'copying', after: reached };
    }
    yield;
  }
}

async function* copyWhole(
  { context }: Capture,
  table: CapturedTable,
  version: TableVersion,
  database: Database,
): AsyncIterable<void> {
  const { phase, begun } = table.progress;
  const isFirst = phase === 'waiting';
  const isEmpty = isFirst && !begun;
  // With no key, the order of removals across partitions is not known when reading back, so only a first copy compares.
  const compares = !isEmpty && version.isReadable && (isFirst || version.writer.isKeyed);
  const known = compares ? new KnownRows(version.writer, context.stateDirectory) : undefined;
  table.progress = isFirst ? { ...table.progress, begun: true } : { ...table.progress, phase: 'mending' };
  try {
    if (known) await known.load();
    else if (!isEmpty) yield* version.clear(context.stateDirectory);
    for await (const rows of copyOut(database, selectAll(table))) {
      for (; rows.next(); table.copiedRows++) {
        if (known) known.offer(rows.texts());
        else version.copy(rows);
      }
      await known?.spill();
      yield;
    }
    if (known) yield* known.finish();
  } finally {
    await known?.close();
  }
}
