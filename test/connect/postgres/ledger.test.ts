import { expect, test } from 'vitest';
import { Database } from '../../../connect/connectors/postgres/database.ts';
import { Ledger } from '../../../connect/connectors/postgres/sink/ledger.ts';
import { hasPostgres } from '../../support/postgres.ts';
import { sharedServer } from './support.ts';

const postgres = sharedServer();

test.skipIf(!hasPostgres)('sinks that start together on a new schema all get their entries', async () => {
  const target = await postgres.database();
  const sinks = Array.from({ length: 8 }, (_, index) => `sink-${index}`);
  for (const schema of ['public', 'first', 'second']) {
    const claim = (sink: string) =>
      Database.using(target.url, (database) => Ledger.claim(database, { pipeline: 'shop', sink, schema }, 'log'));
    const ledgers = await Promise.all(sinks.map(claim));
    expect(ledgers.map(({ offsets }) => offsets)).toEqual(sinks.map(() => []));
  }
});
