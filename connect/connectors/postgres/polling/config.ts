import { z } from 'zod';
import { durationKey, namesKey } from '../../keys.ts';

const name = z.string().min(1);

export const pollingConfig = z.strictObject({
  url: name.describe('postgres://USER:PASSWORD@HOST:PORT/DATABASE'),
  tables: namesKey.optional().describe('SCHEMA.TABLE, where * is any text'),
  exclude: namesKey.default([]).describe('Tables to leave out'),
  query: name.optional().describe('A SELECT to read in place of tables'),
  incrementing: name.optional().describe('A column that is higher in each new row'),
  updatedAt: name.optional().describe("A column that each write sets to the database's time"),
  key: namesKey.optional().describe("The columns that identify a row. Default: a table's primary key"),
  interval: durationKey('5s').describe('The pause between polls'),
});

export type PollingConfig = z.output<typeof pollingConfig>;
