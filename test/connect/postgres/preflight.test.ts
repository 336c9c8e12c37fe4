import { describe, expect, onTestFinished, test } from 'vitest';
import { Database } from '../../../connect/connectors/postgres/database.ts';
import { hasPostgres, startPostgres } from '../../support/postgres.ts';
import { eventually, failureOf, pipelineOf, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer();

const ITEMS = 'CREATE TABLE items (id int PRIMARY KEY, title text)';

describe.skipIf(!hasPostgres)('postgres-cdc preflight', () => {
  test('a table with no key is refused before anything is published, and the printed fix works', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; CREATE TABLE notes (body text); INSERT INTO notes VALUES ('a')`,
    );
    const failure = await failureOf(replica.once());
    expect(failure).toMatch(/pipeline.yaml:\d+:\d+: public.notes has no primary key/);
    expect(await replica.source.value('SELECT count(*) FROM pg_publication')).toBe('0');
    await replica.source.run("UPDATE notes SET body = 'b'");
    await replica.source.run(failure.match(/ALTER TABLE .*?;/)![0]);
    await replica.once();
    await replica.expectEqual('notes');
    expect(await replica.source.value('SELECT puballtables FROM pg_publication')).toBe('f');
  });

  test.each([
    [`${ITEMS}; ALTER TABLE items REPLICA IDENTITY NOTHING`, 'REPLICA IDENTITY DEFAULT;'],
    ['CREATE TABLE items (id int PRIMARY KEY DEFERRABLE)', 'REPLICA IDENTITY FULL;'],
    ['CREATE UNLOGGED TABLE items (id int PRIMARY KEY)', 'SET LOGGED;'],
    [
      'CREATE TABLE items (id int) PARTITION BY RANGE (id); ALTER TABLE items REPLICA IDENTITY FULL',
      'is partitioned and has no primary key',
    ],
    ['CREATE VIEW items AS SELECT 1', 'is not a table'],
    ['CREATE TABLE item (id int PRIMARY KEY)', 'Did you mean "public.item"'],
  ])('%s is refused', async (sql, expected) => {
    const source = await postgres.database(sql);
    const pipeline = await pipelineOf({
      sources: { shop: { type: 'postgres-cdc', url: source.url, tables: ['items'] } },
    });
    expect(await failureOf(pipeline.load())).toContain(expected);
  });

  test('keys come from the catalog, whatever the replica identity', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; ALTER TABLE items REPLICA IDENTITY FULL; INSERT INTO items VALUES (1, 'a');
       CREATE TABLE codes (code text NOT NULL UNIQUE, uses int); ALTER TABLE codes REPLICA IDENTITY USING INDEX codes_code_key;
       INSERT INTO codes VALUES ('x', 1)`,
    );
    await replica.once();
    await replica.source.run("UPDATE items SET title = 'b'; DELETE FROM codes");
    await replica.once();
    expect((await replica.records('shop.public.items')).map(({ key }) => key)).toEqual(['1', '1']);
    expect((await replica.records('shop.public.codes'))[1]).toEqual({ key: '"x"', value: null });
  });

  test('each missing right is reported with the statement that grants it', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; INSERT INTO items VALUES (1, 'a'); CREATE ROLE reader LOGIN; ALTER TABLE items ENABLE ROW LEVEL SECURITY`,
    );
    replica.shop.url = replica.source.url.replace('postgres@', 'reader@');
    for (const fix of [
      /ALTER ROLE .* REPLICATION;/,
      /GRANT SELECT .*;/,
      /ALTER ROLE .* BYPASSRLS;/,
      /CREATE PUBLICATION .*;/,
    ]) {
      const failure = await failureOf(replica.once());
      expect(failure).toMatch(fix);
      await replica.source.run(failure.match(fix)![0]);
    }
    await replica.once();
    await replica.expectEqual('items');
  });

  test('new tables that cannot be read stop neither a restart nor the next run', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; CREATE ROLE syncer LOGIN REPLICATION; ALTER TABLE items OWNER TO syncer`,
    );
    const { source } = replica;
    await source.run(`GRANT CREATE ON DATABASE ${await source.value('SELECT current_database()')} TO syncer`);
    Object.assign(replica.shop, { url: source.url.replace('postgres@', 'syncer@'), tables: ['*.*'] });
    const run = await replica.follow();
    await source.run(`CREATE TABLE keyless (id int); CREATE TABLE hidden (id int PRIMARY KEY);
      CREATE TABLE theirs (id int PRIMARY KEY); GRANT SELECT ON theirs TO syncer; INSERT INTO keyless VALUES (1)`);
    await run.supervisor('shop').restart();
    await source.run("INSERT INTO items VALUES (1, 'a'); UPDATE keyless SET id = 2");
    await eventually(() => replica.expectEqual('items'));
    await run.stop();
    for (const warning of [/keyless: .*REPLICA IDENTITY/, /hidden: .*GRANT SELECT/, /theirs: .*ADD TABLE/]) {
      expect(replica.messages.join('\n')).toMatch(warning);
    }

    await source.run('ALTER TABLE theirs OWNER TO syncer; INSERT INTO theirs VALUES (1); DELETE FROM items');
    await replica.once();
    await replica.expectEqual('items', 'theirs');
    replica.shop.tables = ['*.*', 'keyless'];
    expect(await failureOf(replica.load())).toContain('keyless has no primary key');
  });

  test('a table is not left out at the first start, or once it has been read', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; CREATE TABLE notes (id int); CREATE PUBLICATION whole FOR ALL TABLES`,
    );
    replica.shop.publication = 'whole';
    expect(await failureOf(replica.once())).toContain('notes has no primary key');
    await replica.source.run('ALTER TABLE notes ADD PRIMARY KEY (id)');
    await replica.once();
    await replica.source.run(
      'CREATE TABLE keyless (id int); INSERT INTO keyless VALUES (1); INSERT INTO notes VALUES (1)',
    );
    await replica.once();
    await replica.expectEqual('notes');
    await replica.source.run('ALTER TABLE notes DROP CONSTRAINT notes_pkey');
    expect(await failureOf(replica.once())).toContain('notes has no primary key');
  });

  test('a publication that leaves out changes is refused', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; CREATE PUBLICATION inserts FOR TABLE items WITH (publish = 'insert')`,
    );
    replica.shop.publication = 'inserts';
    expect(await failureOf(replica.once())).toMatch(/leaves out some changes.*ALTER PUBLICATION "inserts" SET/);
  });

  test('a server that does not record changes is refused with the setting', async () => {
    const server = await startPostgres({ wal_level: 'replica' });
    onTestFinished(() => server.remove());
    const pipeline = await pipelineOf({
      sources: { shop: { type: 'postgres-cdc', url: server.url(), tables: 'public.*' } },
    });
    expect(await failureOf(pipeline.load())).toContain('ALTER SYSTEM SET wal_level = logical;');
  });

  test.each([
    ['an unknown user', 'postgres://nobody:hunter2@127.0.0.1:PORT/postgres', 'does not exist'],
    ['an unknown database', 'postgres://postgres:hunter2@127.0.0.1:PORT/nothing', 'does not exist'],
    ['a password as a parameter', 'postgres://nobody@127.0.0.1:PORT/postgres?password=hunter2', 'does not exist'],
    ['a bare # in the password', 'postgres://nobody:hunter2#a@127.0.0.1:PORT/postgres', 'not a Postgres URL'],
    ['a bare / in the password', 'postgres://nobody:1/hunter2@127.0.0.1:PORT/postgres', 'not a Postgres URL'],
    ['another scheme', 'mysql://nobody:hunter2@127.0.0.1:PORT/postgres', 'not a Postgres URL'],
  ])('the password does not show with %s', async (_name, pattern, expected) => {
    const url = pattern.replace('PORT', String(postgres.server.port));
    for (const declaration of [
      { sources: { shop: { type: 'postgres-cdc', url, tables: 'items' } } },
      { sources: { shop: { type: 'postgres', url, tables: 'items' } } },
      { sinks: { copy: { type: 'postgres', url, from: 'topic:events' } } },
    ]) {
      const pipeline = await pipelineOf(declaration);
      await pipeline.produce('events', [{ value: '{}' }]);
      const failure = await failureOf(pipeline.once());
      expect(failure).toContain(expected);
      expect(failure + pipeline.messages.join()).not.toContain('hunter2');
    }
  });

  test('time limits that are meant for an application do not apply', async () => {
    const limits = 'query_timeout=1&statement_timeout=60000&options=-c%20idle_session_timeout%3D60000';
    const found = await Database.using(`${postgres.server.url()}?${limits}`, (database) =>
      database.rows(
        "SELECT current_setting('statement_timeout'), current_setting('idle_session_timeout'), pg_sleep(0.02)",
      ),
    );
    expect(found).toEqual([['0', '0', '']]);
  });
});
