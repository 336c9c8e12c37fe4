import { z } from 'zod';
import { ConfigError, type RowShape, type SinkInput } from '../../../connector.ts';
import { namesKey } from '../../keys.ts';
import { checkUrl } from '../database.ts';
import { topicSuffix } from '../source-tables.ts';

/** Postgres cuts longer names short, so two could become one. */
const MAX_NAME_BYTES = 63;

const name = z.string().min(1);

export const sinkConfig = z.strictObject({
  url: name.describe('postgres://USER:PASSWORD@HOST:PORT/DATABASE'),
  table: z
    .union([name, z.record(z.string(), name)])
    .optional()
    .describe("One table for all inputs, or a table for each input's name or topic. Default: the source's"),
  schema: name.optional().describe("Default: the source's, or the first on the search path"),
  key: namesKey.optional().describe("The columns to upsert and delete by. Default: a table's own key"),
  create: z.boolean().default(true).describe('Makes tables that are missing'),
  evolve: z.boolean().default(true).describe('Adds columns that are missing, and widens those of tables that it made'),
  triggers: z
    .boolean()
    .optional()
    .describe("Runs the target's triggers and foreign key checks. Default: not for changes from postgres-cdc"),
  stripNul: z.boolean().default(false).describe('Removes the character U+0000, which Postgres cannot store'),
});

export type SinkConfig = z.output<typeof sinkConfig>;

export interface Destination {
  /** Undefined for the connection's default. */
  readonly schema: string | undefined;
  readonly table: string;
}

export function inputName({ relation, topic }: SinkInput): string {
  return relation?.name ?? topic;
}

export function destinationOf(config: SinkConfig, input: SinkInput): Destination {
  const { relation, topic } = input;
  // A row that was routed to another topic no longer goes by its table's name.
  const origin =
    relation?.origin && relation.topic.endsWith(topicSuffix(relation.origin)) ? relation.origin : undefined;
  const names = new Map(Object.entries(typeof config.table === 'object' ? config.table : {}));
  const chosen = typeof config.table === 'string' ? config.table : (names.get(inputName(input)) ?? names.get(topic));
  return { schema: config.schema ?? origin?.schema, table: chosen ?? origin?.table ?? inputName(input) };
}

export function nameFault(identifier: string): string | undefined {
  if (identifier === '' || identifier.includes('\0'))
    return `${JSON.stringify(identifier)} cannot be a name in Postgres.`;
  const isLong = Buffer.byteLength(identifier) > MAX_NAME_BYTES;
  return isLong
    ? `The name "${identifier}" is longer than the ${MAX_NAME_BYTES} bytes that Postgres keeps.`
    : undefined;
}

export function checkSinkConfig(config: SinkConfig, shapes: readonly RowShape[]): void {
  checkUrl(config.url);
  const inputs = shapes.map(({ input }) => input);
  for (const key of Object.keys(typeof config.table === 'object' ? config.table : {})) {
    if (inputs.length === 0 || inputs.some((input) => inputName(input) === key || input.topic === key)) continue;
    throw new ConfigError(
      ['table', key],
      `No input is named "${key}".`,
      `They are ${inputs.map(inputName).join(', ')}.`,
    );
  }
  const taken = new Map<string, SinkInput>();
  for (const { input, columns } of shapes) {
    const { schema, table } = destinationOf(config, input);
    for (const identifier of [schema ?? 'public', table, ...columns.map((column) => column.name)]) {
      const fault = nameFault(identifier);
      if (fault) throw new ConfigError(['from'], fault, 'Give it another name.');
    }
    const other = taken.get(JSON.stringify([schema, table]));
    if (other && config.table === undefined) {
      const message = `${inputName(other)} and ${inputName(input)} would both go to the table ${table}.`;
      throw new ConfigError(['from'], message, 'Say where each goes with table.');
    }
    taken.set(JSON.stringify([schema, table]), input);
    const lacking = config.key?.find((key) => !columns.some((each) => each.name.toLowerCase() === key.toLowerCase()));
    if (columns.length > 0 && lacking !== undefined) {
      throw new ConfigError(['key'], `${inputName(input)} has no column ${lacking}.`);
    }
  }
}
