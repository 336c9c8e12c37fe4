import type { ByteSpan } from '../../core/common/bytes.ts';
import { present } from '../../core/common/errors.ts';
import type { Header } from '../../core/protocol/header.ts';
import type { Row } from '../../core/schema/types.ts';
import {
  ConfigError,
  type SourceConnector,
  type SourceContext,
  type SourceSetup,
  type SourceTable,
  type SourceTask,
  type TableOutput,
} from '../connector.ts';
import type { Change } from '../transform.ts';
import { type ChainLink, checkTablesAreNamed, planChain } from './chain.ts';

function copiesBytes(): ConfigError {
  const hint = 'Read its topics with a query or a job.';
  return new ConfigError(['transforms'], 'This source copies records as they are, so it takes no transforms.', hint);
}

/** A query would silently read only one. Names that the source itself gave are not the transforms' fault. */
function refuseNamesakes(tables: readonly SourceTable[], described: readonly SourceTable[]): void {
  const own = new Set(described.map(({ topic }) => topic));
  const topicByName = new Map<string, string>();
  for (const { name, topic } of tables) {
    const other = topicByName.get(name.toLowerCase()) ?? topic;
    if (other !== topic && !(own.has(other) && own.has(topic))) {
      const message = `The topics ${other} and ${topic} would both go by the name ${name} in SQL.`;
      throw new ConfigError(['transforms'], message, 'Rename one.');
    }
    topicByName.set(name.toLowerCase(), topic);
  }
}

/** The source, with its rows transformed before they reach a topic. */
export function transformedSource(source: SourceConnector, links: readonly ChainLink[]): SourceConnector {
  if (links.length === 0) return source;
  let described: readonly SourceTable[] = [];
  return {
    ...source,
    async describe(setup: SourceSetup): Promise<SourceTable[]> {
      described = await source.describe(setup);
      if (described.some(({ layout }) => layout)) throw copiesBytes();
      checkTablesAreNamed(links, described);
      const tables = described.flatMap((table) => planChain(links, table).tables);
      refuseNamesakes(tables, described);
      const twin = tables.find((table, at) => tables.findIndex(({ topic }) => topic === table.topic) < at);
      if (!twin) return tables;
      const hint = 'Put {table} into the name of the topic, or merge them with INSERT INTO.';
      throw new ConfigError(['transforms'], `Two tables would share the topic ${twin.topic}.`, hint);
    },
    open: (context: SourceContext<unknown>): Promise<SourceTask> =>
      source.open({
        ...context,
        tables: described,
        output: (table) => outputOf(context, links, table),
        records: () => Promise.reject(copiesBytes()),
      }),
  };
}

async function outputOf(
  context: SourceContext<unknown>,
  links: readonly ChainLink[],
  table: SourceTable,
): Promise<TableOutput> {
  const { tables, apply } = planChain(links, table);
  const outputs: TableOutput[] = [];
  for (const each of tables) outputs.push(await context.output(each));
  const first = present(outputs[0], `output of ${table.name}`);
  if (!apply) return first;
  // A row with no key that a filter leaves out was never in the table, so there is nothing to delete.
  const lacksKey = ({ row, table: index = 0 }: Change): boolean => {
    const { columns, key } = tables[index] as SourceTable;
    return columns.some(({ name }, at) => (row[at] ?? null) === null && key.includes(name));
  };
  const pass = (change: Change, headers: readonly Header[] | undefined): void => {
    const result = apply(change);
    const output = result && (outputs[result.table ?? 0] as TableOutput);
    if (!result || !output || (result.deleted && !change.deleted && lacksKey(result))) context.passOver();
    else if (result.deleted) output.remove(result.row, headers);
    else output.write(result.row, headers);
  };
  return {
    write: (row: Row, headers?: readonly Header[]): void => pass({ row, deleted: false }, headers),
    remove: (row: Row, headers?: readonly Header[]): void => pass({ row, deleted: true }, headers),
    writeEncoded(_value: ByteSpan): void {
      throw new ConfigError(['transforms'], `${table.name} has no columns to transform.`, 'Declare them.');
    },
    writeIfCanonical: (): boolean => false,
    parts: tables.map((each, index) => ({ table: each, output: outputs[index] as TableOutput })),
  };
}
