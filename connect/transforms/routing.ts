// The transforms that choose a record's topic. Every topic is declared, so that later steps know what to wait for.

import { z } from 'zod';
import { spanOf } from '../../core/common/bytes.ts';
import { BadRecordError, messageOf } from '../../core/common/errors.ts';
import { TOPIC_NAME } from '../../core/common/topic-name.ts';
import { inColumn, quoteValue } from '../../core/schema/bad-value.ts';
import { jsonRowDecoder } from '../../core/schema/row-serde.ts';
import { textFormatter, textParser } from '../../core/schema/text.ts';
import type { Column, Row } from '../../core/schema/types.ts';
import { ConfigError, type SourceTable } from '../connector.ts';
import { defineTransform, type Transform } from '../transform.ts';
import { nameKey, positionOf, textByNameKey, typeAt, unchanged, withColumns } from './columns.ts';

function moved(table: SourceTable, template: string, path: readonly string[]): SourceTable {
  const topic = template.replaceAll('{topic}', table.topic).replaceAll('{table}', table.topic.replace(/^.*\./, ''));
  if (TOPIC_NAME.test(topic)) return { ...table, topic, name: topic.replace(/\W/g, '_') };
  throw new ConfigError(
    path,
    `"${topic}" cannot be a topic.`,
    'Use letters, digits, ".", "_", "-", {topic} and {table}.',
  );
}

/** Picks a topic by the value of one column. */
class Routes {
  readonly #templates: string[];
  readonly #choices: Map<string, number> = new Map();
  readonly #otherwise: number | undefined;
  readonly #position: number;
  readonly #column: Column;
  readonly #format: ReturnType<typeof textFormatter>;

  constructor(table: SourceTable, by: string, topics: ReadonlyMap<string, string>, otherwise: string | undefined) {
    this.#templates = [...new Set([...topics.values(), ...(otherwise === undefined ? [] : [otherwise])])];
    if (this.#templates.length === 0) throw new ConfigError(['topics'], 'No topic is named.');
    this.#otherwise = otherwise === undefined ? undefined : this.#templates.indexOf(otherwise);
    this.#position = positionOf(table, by, ['by']);
    this.#column = table.columns[this.#position] as Column;
    this.#format = textFormatter(this.#column.type);
    if (table.kind === 'table' && !table.key.includes(this.#column.name)) {
      const message = `A row of the table ${table.name} could change its ${by}, and would stay behind in its old topic.`;
      throw new ConfigError(['by'], message, 'Route by a key column, or use a query with WHERE for each topic.');
    }
    for (const [written, topic] of topics) {
      const text = this.#textOf(written);
      const choice = this.#templates.indexOf(topic);
      if ((this.#choices.get(text) ?? choice) !== choice) {
        throw new ConfigError(['topics', written], `The ${by} ${text} is given two topics.`, 'Remove one.');
      }
      this.#choices.set(text, choice);
    }
  }

  /** As a row's value is formatted, so that `1.5` finds the DECIMAL 1.50. */
  #textOf(written: string): string {
    try {
      return this.#format(textParser(this.#column.type, { decimalSeparator: '.' })(written));
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error;
      throw new ConfigError(['topics', written], messageOf(inColumn(error, this.#column.name)), error.hint);
    }
  }

  tablesLike(table: SourceTable): SourceTable[] {
    return this.#templates.map((template) => moved(table, template, ['topics']));
  }

  find(row: Row): number | undefined {
    const value = row[this.#position] ?? null;
    return (value === null ? undefined : this.#choices.get(this.#format(value))) ?? this.#otherwise;
  }

  choose(row: Row): number {
    const choice = this.find(row);
    if (choice !== undefined) return choice;
    const value = row[this.#position] ?? null;
    throw new BadRecordError('NO_ROUTE', {
      message: `No topic is named for the ${this.#column.name} ${value === null ? 'NULL' : quoteValue(this.#format(value))}.`,
      hint: 'Add it to topics, or name a topic for all other values.',
    });
  }
}

export const route: Transform = defineTransform({
  summary: "Sends a table to another topic, or each row to the topic for one column's value.",
  config: z
    .strictObject({
      topic: nameKey
        .optional()
        .describe(
          'The topic of all rows that `topics` does not place. `{topic}` is the old one, `{table}` its last part.',
        ),
      by: nameKey.optional().describe('The column whose value picks from `topics`.'),
      topics: textByNameKey.optional().describe('The topic for each value.'),
    })
    .refine(({ topic, by, topics }) => (by ? topics : topic && !topics), 'give topic, or by and topics'),
  plan({ topic, by, topics }, table) {
    if (by === undefined || topics === undefined) return { tables: [moved(table, topic ?? '', ['topic'])] };
    const routes = new Routes(table, by, topics, topic);
    return {
      tables: routes.tablesLike(table),
      apply(change) {
        // No topic holds a row of that key, which a filter may have kept from coming this far.
        if (change.deleted && table.kind === 'table' && routes.find(change.row) === undefined) return undefined;
        return { ...change, table: routes.choose(change.row) };
      },
    };
  },
});

export const outbox: Transform = defineTransform({
  summary: "Turns an outbox table's rows into streams of events, and leaves out its deletions.",
  config: z.strictObject({
    topics: textByNameKey.describe('The topic for each value of `by`.'),
    topic: nameKey.optional().describe('The topic for any other value.'),
    by: nameKey.default('aggregatetype').describe('The column that picks the topic.'),
    key: nameKey.default('aggregateid').describe("The column that becomes the event's key."),
    payload: nameKey.default('payload').describe('The column that holds the event as JSON.'),
    columns: textByNameKey.optional().describe("Members of the payload, with types, that take the payload's place."),
  }),
  plan({ topics, topic, by, key, payload, columns }, table) {
    const keyName = table.columns[positionOf(table, key, ['key'])]?.name ?? key;
    const stream: SourceTable = { ...table, kind: 'stream', key: [keyName] };
    const routes = new Routes(stream, by, topics, topic);
    const payloadAt = positionOf(table, payload, ['payload']);
    const format = textFormatter((table.columns[payloadAt] as Column).type);
    const members = Array.from(columns ?? [], ([name, type]) => ({ name, type: typeAt(['columns', name], type) }));
    const decode = columns && jsonRowDecoder(members);
    const kept = unchanged(table).filter((_, position) => !decode || position !== payloadAt);
    const events = withColumns(stream, [...kept, ...members.map((column) => ({ column, value: () => undefined }))]);
    const membersOf = (row: Row): Row => {
      const json = row[payloadAt];
      // An event may have no payload.
      if (json === null || json === undefined) return members.map(() => json);
      try {
        return decode?.(spanOf(format(json))) ?? [];
      } catch (error) {
        throw inColumn(error, payload);
      }
    };
    return {
      tables: routes.tablesLike(events),
      apply({ row, deleted }) {
        if (deleted) return undefined;
        return {
          row: [...kept.map(({ value }) => value(row, false)), ...membersOf(row)],
          deleted,
          table: routes.choose(row),
        };
      },
    };
  },
});
