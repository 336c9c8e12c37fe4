import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { startBroker } from '../../app/testing/index.ts';
import { Sessions } from '../../connect/connectors/postgres/sessions.ts';
import { connectorState } from '../../connect/runtime/task-context.ts';
import { openLog } from '../../core/index.ts';
import { systemClock } from '../../core/platform/clock.ts';
import { readFrom } from '../connect/kafka/support.ts';
import { connect, eventually, failureOf, LONG_TEXT, replicaOf, sharedServer } from '../connect/postgres/support.ts';
import { temporaryFolder } from '../support/temporary.ts';

const OWNER = fileURLToPath(new URL('connectors/owner-process.ts', import.meta.url));
const BOOKS = `CREATE TABLE books (id int PRIMARY KEY, title text, body text);
  INSERT INTO books VALUES (1, 'a', ${LONG_TEXT})`;
const SESSIONS = "FROM pg_stat_activity WHERE application_name LIKE 'millrace %#%'";

const postgres = sharedServer();

test('a new owner takes the slot and the locks of a frozen one, which disturbs nothing when it wakes', async () => {
  const broker = await startBroker();
  onTestFinished(broker.close);
  const { source, target, declaration, expectEqual } = await replicaOf(
    postgres,
    `${BOOKS}; CREATE TABLE notes (body text); ALTER TABLE notes REPLICA IDENTITY FULL`,
  );
  const folder = temporaryFolder({ 'pipeline.yaml': stringify({ name: 'replica', ...declaration }) });
  const startOwner = async (state: string) => {
    const args = ['--import', 'tsx', OWNER, join(folder, 'pipeline.yaml'), broker.bootstrap, join(folder, state)];
    const child = spawn(process.execPath, args);
    const owner = { child, output: '' };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (owner.output += text));
    const ended = once(child, 'exit');
    onTestFinished(async () => {
      child.kill('SIGKILL');
      await ended;
    });
    await eventually(() => expect(owner.output).toContain('Started.'));
    return owner;
  };
  const isSo = (condition: string) =>
    eventually(async () => expect(await source.value(`SELECT count(*) ${SESSIONS} AND ${condition}`)).toBe('1'));
  const first = await startOwner('first');
  await source.run("UPDATE books SET title = 'b'");
  await eventually(() => expectEqual('books'));
  await source.run("UPDATE books SET title = 'c'");
  await eventually(() => expectEqual('books'));

  // It is frozen with its row of the ledger locked, and with the socket of its stream full.
  const holder = await connect(target.url);
  await holder.run('BEGIN; SELECT FROM millrace_offsets FOR UPDATE');
  await source.run("INSERT INTO notes VALUES ('once')");
  await isSo("wait_event_type = 'Lock'");
  first.child.kill('SIGSTOP');
  await holder.run('COMMIT');
  await isSo("state = 'idle in transaction'");
  await source.run("INSERT INTO notes SELECT repeat('x', 100000) FROM generate_series(1, 300)");
  await isSo("wait_event = 'WalSenderWriteData'");

  // The table no longer has the long value of the first update, so only the topic can tell it.
  const body = await source.value('SELECT body FROM books');
  await source.run(`UPDATE books SET title = 'moved'; UPDATE books SET title = 'new', body = ${LONG_TEXT}`);
  const second = await startOwner('second');
  await eventually(() => expectEqual('books', '(SELECT count(*) FROM notes)'));
  const log = await openLog({ bootstrap: broker.bootstrap });
  onTestFinished(() => log.close());
  const versions = (await readFrom(log, 'shop.public.books', 0)).map(({ value }) => JSON.parse(String(value)));
  expect(versions.at(-2)).toEqual({ id: 1, title: 'moved', body });

  const sessions = await source.rows(`SELECT pid ${SESSIONS} ORDER BY 1`);
  first.child.kill('SIGCONT');
  await eventually(() => expect(first.output.match(/ended/g)).toHaveLength(2));
  await source.run(`UPDATE books SET body = ${LONG_TEXT}; INSERT INTO notes VALUES ('last')`);
  await eventually(() => expectEqual('books', '(SELECT count(*) FROM notes)'));
  expect(await source.rows(`SELECT pid ${SESSIONS} ORDER BY 1`)).toEqual(sessions);
  expect(second.output).toBe('Started.\n');

  // The first owner's cache of long values is stale by now.
  second.child.kill('SIGSTOP');
  await source.run("UPDATE books SET title = 'd'");
  await startOwner('first');
  await eventually(() => expectEqual('books'));
});

test('an owner that is fenced ends no session, and one that was put out opens none', async () => {
  const { url } = await postgres.database();
  const entries = new Map<string, unknown>();
  const state = connectorState(entries, (key, value) => entries.set(key, value));
  const takeOver = async (confirmOwnership: () => Promise<void>) => {
    const sessions = await Sessions.takeOver({ config: { url }, state, clock: systemClock, confirmOwnership }, 'test');
    onTestFinished(() => sessions.first.close());
    return sessions;
  };
  const first = await takeOver(async () => {});
  expect(await failureOf(takeOver(() => Promise.reject(new Error('Fenced.'))))).toContain('Fenced');
  expect(await first.first.value('SELECT 1')).toBe('1');
  await takeOver(async () => {});
  expect(await failureOf(first.connect('late', false))).toContain('is unavailable');
});

test("a pipeline of the same name on another log does not put the slot's owner out", async () => {
  const one = await replicaOf(postgres, BOOKS);
  await one.follow();
  await eventually(() => one.expectEqual('books'));
  const other = await replicaOf(postgres, '', { name: one.name, sinks: {} });
  other.shop.url = one.source.url;
  expect(await failureOf(other.once())).toContain('is in use by the Postgres process');
  await one.source.run("UPDATE books SET title = 'b'");
  await eventually(() => one.expectEqual('books'));
  expect(one.messages.join()).not.toContain('try again');
});
