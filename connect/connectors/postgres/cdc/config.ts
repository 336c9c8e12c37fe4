import { createHash } from 'node:crypto';
import { z } from 'zod';
import { durationKey, namesKey } from '../../keys.ts';

const MAX_NAME_LENGTH = 63;

const objectName = z.string().regex(/^[a-z0-9_]{1,63}$/, 'it takes up to 63 lower-case letters, digits and "_"');

export const cdcConfig = z.strictObject({
  url: z.string().min(1).describe('postgres://USER:PASSWORD@HOST:PORT/DATABASE'),
  tables: namesKey.describe('SCHEMA.TABLE, where * is any text'),
  exclude: namesKey.default([]).describe('Tables to leave out'),
  snapshot: z
    .enum(['initial', 'never', 'whenNeeded'])
    .default('initial')
    .describe('whenNeeded also takes a new snapshot after changes were lost with the slot'),
  envelope: z.enum(['row', 'debezium']).default('row').describe("The row itself, or Debezium's before and after"),
  truncates: z.enum(['apply', 'ignore']).default('apply').describe('Whether TRUNCATE removes rows from the topic'),
  newTablesInterval: durationKey()
    .optional()
    .describe('How often to look for new tables that match. Default: only at the start'),
  walWarningBytes: z
    .int()
    .positive()
    .default(1024 ** 3)
    .describe('Warn when the slot keeps more WAL than this'),
  slot: objectName.optional().describe('Default: millrace_PIPELINE_SOURCE'),
  publication: objectName.optional().describe('Default: millrace_PIPELINE_SOURCE'),
});

export type CdcConfig = z.output<typeof cdcConfig>;

export interface ReplicationNames {
  readonly slot: string;
  readonly publication: string;
}

export function replicationNames(config: CdcConfig, pipeline: string, source: string): ReplicationNames {
  const whole = `millrace_${pipeline}_${source}`.toLowerCase().replaceAll('-', '_');
  const digest = createHash('sha256').update(whole).digest('hex').slice(0, 8);
  const name = whole.length <= MAX_NAME_LENGTH ? whole : `${whole.slice(0, MAX_NAME_LENGTH - 9)}_${digest}`;
  return { slot: config.slot ?? name, publication: config.publication ?? name };
}
