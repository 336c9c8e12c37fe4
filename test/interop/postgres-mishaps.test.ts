import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { openLog } from '../../core/index.ts';
import { readFrom } from '../connect/kafka/support.ts';
import { connect, eventually, failureOf, type Keys, replicaOf, sharedServer } from '../connect/postgres/support.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { startOwnServer } from './connectors/own-server.ts';

const ITEMS = 'CREATE TABLE items (id int PRIMARY KEY, title text)';
const ROWS = 100_000;

const postgres = sharedServer();

/** Kills a run each time that more of its topic is committed, then lets one finish, and gives the topic's keys. */
async function keysAfterKills(name: string, shop: Keys, prepare: () => Promise<void>) {
  const folder = temporaryFolder({ 'pipeline.yaml': stringify({ name, sources: { shop } }) });
  const data = join(folder, 'data');
  const args = ['run', join(folder, 'pipeline.yaml'), '--once', '--data', data];
  const keys = async () => {
    const log = await openLog({ data });
    const records = await readFrom(log, 'shop.public.items', 0);
    await log.close();
    return records.map(({ key }) => Number(String(key)));
  };
  const topicBytes = () =>
    readdirSync(data, { recursive: true, encoding: 'utf8' })
      .filter((path) => /shop\.public\.items.*\.log$/.test(path))
      .reduce((sum, path) => sum + statSync(join(data, path)).size, 0);
  expect(await millrace(args)).toMatchObject({ status: 0 });
  await prepare();
  const counts = [0];
  for (let kill = 0; kill < 2; kill++) {
    const before = topicBytes();
    const run = startMillrace(args);
    // A run commits at least every 8 MiB.
    await eventually(() => expect(topicBytes()).toBeGreaterThan(before + 12 * 1024 ** 2));
    run.child.kill('SIGKILL');
    await run.ended;
    counts.push((await keys()).length);
    expect(counts.at(-1)).toBeGreaterThan(counts.at(-2)!);
    expect(counts.at(-1)).toBeLessThan(ROWS);
  }
  expect(await millrace(args)).toMatchObject({ status: 0 });
  return keys();
}

const isCount = (keys: number[], length: number) => keys.length === length && keys.every((key, index) => key === index);

test('SIGKILL inside a COPY that began first and commits last loses and doubles no row', async () => {
  const source = await postgres.database(`${ITEMS}; ALTER TABLE items ALTER title SET DEFAULT repeat('x', 800)`);
  const keys = await keysAfterKills('copied', { type: 'postgres-cdc', url: source.url, tables: 'items' }, async () => {
    const early = await connect(source.url);
    await early.run(`BEGIN; COPY items (id) FROM PROGRAM 'seq 1 ${ROWS}'`);
    await source.run('INSERT INTO items VALUES (0)');
    await early.run('COMMIT');
  });
  expect(isCount(keys, ROWS + 1)).toBe(true);
});

test('SIGKILL among polled rows with one timestamp loses and doubles no row', async () => {
  const source = await postgres.database(`${ITEMS}; ALTER TABLE items ADD changed timestamptz NOT NULL`);
  const shop = { type: 'postgres', url: source.url, tables: 'items', updatedAt: 'changed' };
  const keys = await keysAfterKills('polled', shop, () =>
    source.run(`INSERT INTO items SELECT generate_series(0, ${ROWS}), repeat('x', 800), '2024-01-01 12:00:00.123456Z'`),
  );
  expect(isCount(keys, ROWS + 1)).toBe(true);
});

test('a slot that an open transaction holds back is reported with its bytes', async () => {
  const replica = await replicaOf(postgres, ITEMS);
  replica.shop.walWarningBytes = 5_000_000;
  await replica.once();
  expect(replica.messages.join()).not.toContain('bytes of WAL');
  const old = await connect(replica.source.url);
  await old.run('BEGIN; INSERT INTO items VALUES (1)');
  await replica.follow();
  await replica.target.run('CREATE TABLE noise AS SELECT generate_series(1, 150000)');
  const warning = new RegExp(`The slot ${replica.slot} keeps (\\d+) bytes of WAL`);
  await eventually(() => expect(Number(warning.exec(replica.messages.join())?.[1])).toBeGreaterThan(5_000_000));
});

/** The run stops, and once a snapshot is allowed it finds the row that was deleted in the gap. */
async function expectGap(replica: Awaited<ReturnType<typeof replicaOf>>, reason: string) {
  expect(await failureOf(replica.once())).toMatch(new RegExp(`${reason}.*set snapshot to whenNeeded`));
  expect(await replica.target.lines('items')).toEqual(['(1,a)', '(2,b)']);
  replica.shop.snapshot = 'whenNeeded';
  await replica.once();
  expect(await replica.target.lines('items')).toEqual(['(2,b)']);
}

test('a slot that Postgres has invalidated stops the run until a new snapshot is allowed', async () => {
  const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a'), (2, 'b')`);
  const { source } = replica;
  await replica.once();
  await source.run('DELETE FROM items WHERE id = 1');
  const configure = async (command: string) => {
    await source.run(`ALTER SYSTEM ${command}`);
    await source.run('SELECT pg_reload_conf()');
  };
  await configure("SET max_slot_wal_keep_size = '1MB'");
  await eventually(async () => {
    await source.run("SELECT pg_logical_emit_message(false, 'test', ''), pg_switch_wal(); CHECKPOINT");
    expect(await source.value(`SELECT wal_status FROM pg_replication_slots WHERE slot_name = '${replica.slot}'`)).toBe(
      'lost',
    );
  });
  await configure('RESET max_slot_wal_keep_size');
  await expectGap(replica, 'Postgres has removed WAL that its slot needed');
});

test('a promoted standby without the slot stops the run until a new snapshot is allowed', async () => {
  const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a'), (2, 'b')`);
  await replica.once();
  const server = await startOwnServer(`pg_basebackup -d ${postgres.server.url()} -D data -R -c fast --no-sync`);
  const standby = await connect(server.url(new URL(replica.source.url).pathname.slice(1)));
  await replica.source.run('DELETE FROM items WHERE id = 1');
  await eventually(async () => expect(await standby.lines('items')).toEqual(['(2,b)']));
  await standby.run('SELECT pg_promote()');
  replica.shop.url = standby.url;
  await expectGap(replica, 'its slot is gone');
  await standby.run("INSERT INTO items VALUES (3, 'c')");
  await replica.once();
  expect(await replica.target.lines('items')).toEqual(['(2,b)', '(3,c)']);
});

test('a target whose disk is really full is waited out, with no dead letter', async () => {
  const server = await startOwnServer('initdb -D data -U postgres -A trust --no-sync');
  const target = await connect(server.url());
  await target.run(`CREATE TABLESPACE small LOCATION '${join(server.folder, 'small')}'`);
  await target.run(`SET default_tablespace = small; ${ITEMS}; CREATE TABLE filler (words text)`);
  const filling = target.run("INSERT INTO filler SELECT repeat('x', 1000) FROM generate_series(1, 10000)");
  await expect(filling).rejects.toThrow('No space left on device');
  const rows = "INSERT INTO items SELECT generate_series(1, 1000), repeat('x', 500)";
  const replica = await replicaOf(postgres, `${ITEMS}; ${rows}`, { onError: 'deadLetter' });
  replica.copy.url = target.url;
  await replica.follow();
  await eventually(() => expect(replica.messages.join()).toMatch(/copy will try again: .*No space left on device/));
  await target.run('DROP TABLE filler');
  await eventually(async () => expect(await target.lines('items')).toEqual(await replica.source.lines('items')));
  expect(await replica.records(`${replica.name}.dlq.copy`)).toEqual([]);
});

/** A zone whose clocks go back an hour, to UTC, at that moment. */
function zoneChangingAt(timeMs: number) {
  const dayOf = (date: Date) => Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear(), 0)) / 86_400_000);
  const summerTime = new Date(timeMs + 3_600_000);
  const start = new Date(timeMs - 100 * 86_400_000);
  return `WIN0SUM,${dayOf(start)}/0,${dayOf(summerTime)}/${summerTime.toISOString().slice(11, 19)}`;
}

test('a zoneless cursor loses no row when clocks go back', async () => {
  for (let leadMs = 3000; ; leadMs *= 2) {
    const replica = await replicaOf(postgres, 'CREATE TABLE items (id int PRIMARY KEY, changed timestamp NOT NULL)');
    const { source } = replica;
    Object.assign(replica.shop, { type: 'postgres', updatedAt: 'changed' });
    const setZone = (zone: string) =>
      source.run(
        `ALTER DATABASE ${new URL(source.url).pathname.slice(1)} SET TimeZone = '${zone}'; SET TimeZone = '${zone}'`,
      );
    const isWinter = async () => (await source.value('SELECT extract(timezone FROM now())')) === '0';
    const read = async () => {
      await replica.once();
      return (await replica.records('shop.public.items')).map(({ key }) => Number(key));
    };
    await setZone(zoneChangingAt(Date.now() + leadMs));
    await source.run("INSERT INTO items VALUES (1, now() - interval '2 hours'), (2, now())");
    const inSummer = await read();
    // A slow machine gets more time before the change.
    if (await isWinter()) continue;
    expect(inSummer).toEqual([1]);
    await eventually(async () => expect(await isWinter()).toBe(true), 100_000);
    await source.run('INSERT INTO items VALUES (3, now())');
    expect(await source.rows('SELECT id FROM items ORDER BY changed')).toEqual([['1'], ['3'], ['2']]);
    expect(await read()).toEqual([1, 3]);
    // In place of waiting for the repeated hour to end.
    await setZone('Etc/GMT-1');
    expect(await read()).toEqual([1, 3, 2]);
    return;
  }
});
