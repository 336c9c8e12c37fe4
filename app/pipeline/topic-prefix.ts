// `topicPrefix` goes before the topics of sources and queries. A topic that KAFKA_TOPIC or a job names is taken as written.
import type { SourceConnector, SourceTable } from '../../connect/connector.ts';
import type { FileLocation } from '../../core/common/errors.ts';
import type { Draft } from './draft.ts';
import type { Script } from './load-sql.ts';

/** The connector goes on seeing its own names. A mirrored topic keeps its name, which is the point of a mirror. */
export function prefixedSource(source: SourceConnector, prefix: string): SourceConnector {
  if (prefix === '') return source;
  const outer = (table: SourceTable): SourceTable => (table.layout ? table : { ...table, topic: prefix + table.topic });
  const inner = (table: SourceTable): SourceTable =>
    table.layout ? table : { ...table, topic: table.topic.slice(prefix.length) };
  return {
    ...source,
    describe: async (setup) => (await source.describe(setup)).map(outer),
    open: (context) =>
      source.open({
        ...context,
        tables: context.tables.map(inner),
        output: (table) => context.output(outer(table)),
        // An internal topic is named after the pipeline, whose name has the prefix already.
        records: (table, options) => context.records(options?.internal ? table : outer(table), options),
      }),
  };
}

/** The prefix holds only the characters of a topic's name, so it needs no quoting. */
export function prefixScript(prefix: string, at: FileLocation): Script {
  return { text: `SET 'ksql.output.topic.name.prefix' = '${prefix}';`, locate: (): FileLocation => at };
}

/** A step that has missed the prefix would wait on an empty topic for ever. */
export function checkPrefixIsRead(draft: Draft): void {
  const written = new Set(draft.steps.flatMap(({ writes }) => writes));
  for (const { name, reads, at } of draft.steps) {
    for (const topic of reads.filter((each) => !written.has(each) && written.has(draft.topicPrefix + each))) {
      const message = `${name} reads the topic ${topic}, and this pipeline writes ${draft.topicPrefix}${topic}.`;
      draft.report('MISSING_PREFIX', at, message, 'Write the name with its prefix.');
    }
  }
}

/** Under `topics`, a name may be written without the prefix. */
export function withPrefix({ steps, topicPrefix }: Draft, topic: string): string {
  const isWritten = (name: string): boolean => steps.some(({ writes }) => writes.includes(name));
  return !isWritten(topic) && isWritten(topicPrefix + topic) ? topicPrefix + topic : topic;
}
