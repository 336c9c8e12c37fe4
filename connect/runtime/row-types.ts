// Every version of a source's row types is an entry of its progress topic, so that plain JSON stays typed.
import { isDeepStrictEqual } from 'node:util';
import { present, UsageError } from '../../core/common/errors.ts';
import type { Header } from '../../core/protocol/header.ts';
import { formatType } from '../../core/schema/type-names.ts';
import type { Relation, TopicSchema } from '../../core/schema/types.ts';
import type { ProgressLog } from '../../core/steps/progress-log.ts';
import type { SourceTable } from '../connector.ts';

/** Holds `STEP/VERSION`. Records of version 0 go without it, so that most topics never pay for a header. */
export const ROW_TYPE_HEADER: string = 'millrace.row-type';

export function rowTypeKey(topic: string, version: number): string {
  return `row-type/${topic}/${version}`;
}

export function relationOf({ name, topic, kind, columns, key, bare, origin, formats }: SourceTable): Relation {
  const keyColumns = key.map((keyName) =>
    present(
      columns.find((column) => column.name === keyName),
      `key column ${keyName} of ${name}`,
    ),
  );
  const schema: TopicSchema = {
    kind,
    key: {
      columns: keyColumns,
      format: key.length === 0 ? { name: 'NONE' } : { name: formats?.key ?? 'JSON', unwrapped: key.length === 1 },
    },
    value: { columns, format: { name: bare ? 'KAFKA' : (formats?.value ?? 'JSON') } },
  };
  return { name, topic, schema, ...(origin && { origin }) };
}

/** Without the properties that are undefined, so that it compares equal to what was read back. */
export function storedFormOf(schema: TopicSchema): unknown {
  return JSON.parse(JSON.stringify(schema));
}

/** Stores the row type unless it is known, and returns its version. */
export function registerRowType(progress: Pick<ProgressLog, 'entries' | 'put'>, { topic, schema }: Relation): number {
  const storedForm = storedFormOf(schema);
  for (let version = 0; ; version++) {
    const stored = progress.entries.get(rowTypeKey(topic, version));
    if (stored === undefined) progress.put(rowTypeKey(topic, version), storedForm);
    if (stored === undefined || isDeepStrictEqual(stored, storedForm)) return version;
  }
}

export function rowTypeHeaders(step: string, version: number): Header[] | undefined {
  return version === 0 ? undefined : [{ key: ROW_TYPE_HEADER, value: Buffer.from(`${step}/${version}`) }];
}

/** Rows under the old key would never be replaced, and a stream's topic is not compacted. */
export function refuseNewKey(progress: ProgressLog, step: string, table: SourceTable): void {
  const { topic, schema } = relationOf(table);
  const first = progress.entries.get(rowTypeKey(topic, 0)) as TopicSchema | undefined;
  if (!first || describeKey(first) === describeKey(schema)) return;
  throw new UsageError('KEY_CHANGED', {
    message: `The topic ${topic} holds ${describeKey(first)}, but the source now writes ${describeKey(schema)}.`,
    hint: `Undo the change, or run \`millrace reset\` on ${step}.`,
  });
}

function describeKey({ kind, key }: TopicSchema): string {
  const columns = key.columns.map(({ name, type }) => `${name} ${formatType(type)}`);
  const format = key.format.name === 'JSON' ? '' : ` in ${key.format.name}`;
  return `a ${kind} ${columns.length === 0 ? 'with no key' : `keyed by ${columns.join(', ')}${format}`}`;
}
