// The examples that are pipelines. The others have their tests beside them, and the demo's is among the console's.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sharedServer } from '../connect/postgres/support.ts';
import { Program } from '../interop/support/program.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { freePort, hasPostgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';

const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));

/** A copy, without what earlier runs have left. */
function example(name: string) {
  const cwd = temporaryFolder();
  const filter = (path: string) => !['out', '.millrace'].includes(basename(path));
  cpSync(join(EXAMPLES, name), cwd, { recursive: true, filter });
  return {
    cwd,
    read: (path: string) => readFileSync(join(cwd, path), 'utf8'),
    async runOnce(env: Record<string, string> = {}) {
      const { status, stderr } = await millrace(['run', 'pipeline.yaml', '--once'], { cwd, env });
      expect(status, stderr).toBe(0);
    },
  };
}

test('shop: the report adds up to the orders', async () => {
  const { read, runOnce } = example('shop');
  await runOnce();
  const rowsOf = (path: string) =>
    read(path)
      .trim()
      .split('\n')
      .slice(1)
      .map((line) => line.split(','));
  const cents = (rows: string[][], column: number) =>
    rows.reduce((sum, row) => sum + Math.round(+row[column]! * 100), 0);
  const orders = [...rowsOf('in/orders-2026-03-02.csv'), ...rowsOf('in/orders-2026-03-03.csv')];
  expect(cents(rowsOf('out/revenue.csv'), 4)).toBe(cents(orders, 2));
  const large = orders.filter((row) => +row[2]! >= 200);
  expect(read('out/large-orders.jsonl').match(/(?<="id":)\d+/g)).toEqual(large.map(([id]) => id));
});

test('git-source: a second run takes only the new commits', async () => {
  const { cwd, read, runOnce } = example('git-source');
  const git = (...args: string[]) => execFileSync('git', args, { cwd, stdio: 'pipe' });
  const commit = (name: string) =>
    git('-c', `user.name=${name}`, '-c', 'user.email=test@example.com', 'commit', '--allow-empty', '-m', 'Work');
  git('init');
  for (const name of ['Ada', 'Bo']) commit(name);
  await runOnce();
  commit('Ada');
  await runOnce();
  expect(read('out/authors.csv')).toMatch(/^author,commits,latest\nAda,2,20\d\d-.*\nBo,1,.*\n$/);
});

describe.runIf(hasPostgres)('with Postgres', () => {
  const postgres = sharedServer();

  test('replica: the copy follows the shop, with no addresses', async () => {
    const { read, runOnce } = example('replica');
    const [shop, replica] = [await postgres.database(read('shop.sql')), await postgres.database()];
    const env = { SHOP_URL: shop.url, REPLICA_URL: replica.url };
    await runOnce(env);
    await shop.run('DELETE FROM orders WHERE id = 1; UPDATE orders SET amount = 9.99');
    await runOnce(env);
    expect(await replica.lines('customers')).toEqual(['(1,Ada,****)', '(2,Bo,****)']);
    expect(await replica.lines('orders')).toEqual(['(2,2,9.99)']);
  });

  test('outbox: kafkajs gets the events that were committed', async () => {
    const { cwd, read, runOnce } = example('outbox');
    const shop = await postgres.database(read('schema.sql'));
    await runOnce({ SHOP_URL: shop.url });
    const port = await freePort();
    const flags = ['--port', String(port), '--http-port', '0'];
    await startMillrace(['run', 'pipeline.yaml', ...flags], { cwd, env: { SHOP_URL: shop.url } }).printed(/Running/);
    await shop.run(read('place-order.sql').replace('COMMIT', 'ROLLBACK'));
    await shop.run(read('place-order.sql'));
    const consumer = new Program(
      [process.execPath, '--import', 'tsx', 'outbox/consumer.ts', `127.0.0.1:${port}`],
      EXAMPLES,
    );
    onTestFinished(() => consumer.kill());
    await consumer.printed(/OrderPlaced.*\n/);
    expect(consumer.lines()).toEqual([expect.stringMatching(/^"2" .*"type":"OrderPlaced","amount":19.90}$/)]);
  });
});
