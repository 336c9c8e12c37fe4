import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { peerClient } from '../../../app/http/ksqldb/peer-client.ts';
import { openEmbeddedBroker } from '../../../core/open-log.ts';
import { openStore } from '../../../core/state/store.ts';
import { connect } from '../../../sql/client/index.ts';
import { placePartitions } from '../../../sql/engine/placement.ts';
import type { EngineOptions } from '../../../sql/engine/service.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { PATIENCE, startServer, watch } from './fixture.ts';

type Server = Awaited<ReturnType<typeof startServer>>;

const TOKEN = 'shared-token';
const range = (length: number) => Array.from({ length }, (_, index) => index);

/** Servers over one broker. `asked` has the URL of each request that one made of another. */
async function startCluster(count: number) {
  const broker = await openEmbeddedBroker({ properties: { listeners: 'PLAINTEXT://127.0.0.1:0' } });
  onTestFinished(() => broker.close());
  const bootstrap = (await broker.listen()).map(({ host, port }) => `${host}:${port}`).join();
  const asked: string[] = [];
  const askPeer: EngineOptions['askPeer'] = (url, ...rest) => {
    asked.push(url);
    return peerClient(TOKEN)(url, ...rest);
  };
  let started = 0;
  const add = (options: Partial<EngineOptions> = {}, folder = temporaryFolder()) =>
    startServer(folder, { instanceId: `server-${started++}`, askPeer, ...options }, { bootstrap, token: TOKEN });
  const servers = await Promise.all(range(count).map(() => add()));
  return { servers: servers as [Server, Server, Server], add, asked };
}

/** Waits until a scan on each server asks every other. */
async function untilShared(servers: Server[], asked: string[], table: string) {
  for (const server of servers) {
    const askedByScan = async () => {
      asked.length = 0;
      await server.rows(`SELECT * FROM ${table}`);
      return new Set(asked).size;
    };
    await expect.poll(askedByScan, PATIENCE).toBe(servers.length - 1);
  }
}

async function fillItems({ client }: Server, count: number, padding = '') {
  await client.execute('CREATE TABLE items (id INT PRIMARY KEY, name STRING) WITH (PARTITIONS = 6)');
  await client.execute(`INSERT INTO items VALUES ${range(count).map((id) => `(${id}, 'item ${id}${padding}')`)}`);
}

async function storedRows({ folder }: Server) {
  const [name] = readdirSync(join(folder, 'state')).filter((each) => each.startsWith('table.'));
  const store = await openStore(join(folder, 'state', name!));
  const count = [...store.range()].length;
  await store.close();
  return count;
}

test('of conflicting statements on several servers exactly one wins, with its own topic', async () => {
  const { servers, add } = await startCluster(3);
  await Promise.all(servers.map(({ client }) => client.query('SHOW STREAMS')));
  for (const name of ['a', 'b', 'c']) {
    const outcomes = await Promise.allSettled(
      servers.map(({ client }, index) =>
        client.execute(`CREATE STREAM ${name} (column${index} INT) WITH (PARTITIONS = ${index + 1})`),
      ),
    );
    const winner = outcomes.findIndex(({ status }) => status === 'fulfilled');
    const refusals = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? outcome.reason.message : []));
    expect(refusals).toEqual([expect.stringContaining('already'), expect.stringContaining('already')]);
    for (const { rows } of servers)
      expect(await rows(`DESCRIBE ${name}`)).toEqual([[`column${winner}`, 'INTEGER', '']]);
    expect(await servers[0].rows('SHOW TOPICS')).toContainEqual([name, `${winner + 1}`, '1']);
  }
  await Promise.all(servers.map(({ client }, index) => client.execute(`CREATE STREAM own${index} (n INT)`)));
  expect(await (await add()).rows('SHOW STREAMS')).toHaveLength(6);
  expect(servers.flatMap(({ logged }) => logged)).toEqual([]);
});

test('a claim that its server never ends runs out, and that server’s statement then loses', async () => {
  const [{ client, log, rows }] = (await startCluster(1)).servers;
  await client.execute('CREATE STREAM first (n INT)');
  const store = (sequence: number, command: unknown, timestampMs?: number) =>
    log
      .producer()
      .send({ topic: 'test.sql.commands', value: JSON.stringify({ version: 1, sequence, command }), timestampMs });
  await store(2, { kind: 'claim', instanceId: 'frozen' }, Date.now() - 14_500);
  await client.execute('CREATE STREAM second AS SELECT * FROM first');
  await store(3, { kind: 'define', sql: 'CREATE STREAM late (n INT)', name: 'late', properties: {} });
  expect((await rows('SHOW STREAMS')).map(([name]) => name)).toEqual(['first', 'second']);
  expect(await client.query('SHOW QUERIES')).toMatchObject([{ id: 'CSAS_SECOND_2' }]);
});

test('a table is shared out, and a look-up goes to the one owner of its key', async () => {
  const { servers, asked } = await startCluster(3);
  await Promise.all(servers.map(({ client }) => client.query('SHOW STREAMS')));
  await fillItems(servers[0], 300, ' '.repeat(4000));
  await untilShared(servers, asked, 'items');

  for (const { rows } of servers) {
    expect((await rows('SELECT id FROM items')).flat()).toEqual(range(300));
    expect((await rows('SELECT id FROM items WHERE id BETWEEN 10 AND 12')).flat()).toEqual([10, 11, 12]);
    expect((await rows(`SELECT id FROM items WHERE id IN (${range(1200).map((id) => 299 - id)})`)).flat()).toEqual(
      range(300),
    );
    expect(await rows('SELECT id FROM items WHERE id = 300')).toEqual([]);
  }
  const owners = new Set<string>();
  for (const id of range(20)) {
    asked.length = 0;
    for (const { rows } of servers) expect(await rows(`SELECT id FROM items WHERE id = ${id}`)).toEqual([[id]]);
    expect(asked).toEqual([asked[0], asked[0]]);
    owners.add(asked[0]!);
  }
  expect(owners.size).toBe(3);

  for (const id of range(6)) {
    await servers[1].client.execute(`INSERT INTO items VALUES (${id}, 'new')`);
    expect(await servers[1].rows(`SELECT name FROM items WHERE id = ${id}`)).toEqual([['new']]);
  }
  expect(servers.flatMap(({ logged }) => logged)).toEqual([]);
});

test('a key that another program has placed by its own rule is found, and an open transaction is not', async () => {
  const { servers, asked } = await startCluster(2);
  const [{ client, log }] = servers;
  await client.execute('CREATE TABLE notes (id STRING PRIMARY KEY, n INT) WITH (PARTITIONS = 4)');
  await log
    .producer()
    .sendBatch(range(8).map((n) => ({ topic: 'notes', partition: n % 4, key: `k${n}`, value: `{"n":${n}}` })));
  await untilShared(servers, asked, 'notes');
  await log.producer({ transactionalId: 'open' }).transaction(async (transaction) => {
    await transaction.sendBatch(
      range(4).map((n) => ({ topic: 'notes', partition: n, key: `k${n}`, value: '{"n":-1}' })),
    );
    for (const { rows } of servers)
      for (const n of range(8)) expect(await rows(`SELECT n FROM notes WHERE id = 'k${n}'`)).toEqual([[n]]);
  });
});

test('a server lets go of what a newcomer takes, and takes it back in the middle of a scan', async () => {
  const { servers, add, asked } = await startCluster(1);
  const [first] = servers;
  await fillItems(first, 600, ' '.repeat(10_000));
  expect(await first.rows('SELECT id FROM items WHERE id = 1')).toEqual([[1]]);
  const second = await add();
  await untilShared([first, second], asked, 'items');
  const asksOwner = async () => {
    asked.length = 0;
    for (const id of range(12)) await first.rows(`SELECT id FROM items WHERE id = ${id}`);
    return asked.length > 0;
  };
  await expect.poll(asksOwner, PATIENCE).toBe(true);
  await first.log.producer().send({ topic: 'items', key: Buffer.of(0, 0, 0, 0), value: null });

  const third = await add({
    askPeer: async (url, ...rest) => {
      const page = await peerClient(TOKEN)(url, ...rest);
      if (url === second.url && !('loading' in (page as object))) await second.closeHttp();
      return page;
    },
  });
  const scanUntilGone = async () => {
    expect((await third.rows('SELECT id FROM items')).flat()).toEqual(range(600).slice(1));
    return third.logged.join();
  };
  await expect.poll(scanUntilGone, PATIENCE).toContain(`stands in for ${second.url}`);
  expect((await first.rows('SELECT id FROM items')).flat()).toEqual(range(600).slice(1));
  await expect.poll(() => storedRows(second), PATIENCE).toBeLessThan(400);
});

test('the rows of a partition that was let go leave the disk', async () => {
  const { servers, add, asked } = await startCluster(1);
  const [first] = servers;
  await fillItems(first, 120);
  await first.rows('SELECT id FROM items WHERE id = 1');
  const second = await add();
  await untilShared([first, second], asked, 'items');
  await expect.poll(async () => (await storedRows(first)) + (await storedRows(second)), PATIENCE).toBe(120);
});

test('the token is asked of clients, and a server that has the wrong one answers by itself', async () => {
  const { servers, add, asked } = await startCluster(2);
  await fillItems(servers[0], 30);
  await untilShared(servers, asked, 'items');
  const stranger = connect(servers[0].url);
  onTestFinished(() => stranger.close());
  await expect(stranger.query('SHOW TABLES')).rejects.toMatchObject({ code: 'UNAUTHORIZED' });
  const authorization = `Bearer ${TOKEN}`;
  expect((await servers[0].post('/sql/table-page', {})).status).toBe(401);
  expect((await servers[0].post('/sql/table-page', { version: 1, ranges: [null] }, { authorization })).status).toBe(
    400,
  );

  const outsider = await add({ askPeer: peerClient('wrong') });
  expect((await outsider.rows('SELECT id FROM items')).flat()).toEqual(range(30));
  expect(outsider.logged.join()).toContain('same --http-token');
});

test('a push query on one server sees what is inserted through another', async () => {
  const [first, second] = (await startCluster(2)).servers;
  await first.client.execute('CREATE STREAM clicks (page STRING) WITH (PARTITIONS = 3)');
  const seen = watch(second.client.query('SELECT page, COUNT(*) AS n FROM clicks GROUP BY page EMIT CHANGES'));
  await first.client.execute(`INSERT INTO clicks VALUES ('a'), ('a')`);
  await expect.poll(() => seen.rows.at(-1), PATIENCE).toEqual({ page: 'a', n: 2n });
});

test('shares are even, alike on every server, and mostly stay when a server joins', () => {
  const peers = range(5).map((index) => ({ id: `server-${index}`, url: '' }));
  const ownersAmong = (some: typeof peers) => placePartitions('topic', 60, some).map(([owner]) => owner!.id);
  const [before, after] = [ownersAmong(peers.slice(1)), ownersAmong(peers)];
  expect(ownersAmong(peers.toReversed())).toEqual(after);
  expect(peers.map(({ id }) => after.filter((owner) => owner === id).length)).toEqual([12, 12, 12, 12, 12]);
  expect(after.filter((owner, partition) => owner !== before[partition]).length).toBeLessThan(24);
});
