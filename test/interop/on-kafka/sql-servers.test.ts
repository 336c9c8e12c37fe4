// Several `millrace serve` processes over Apache Kafka, while they are killed, frozen and added.
import { expect, onTestFinished, test } from 'vitest';
import { openLogClient } from '../../../core/open-log.ts';
import { connect } from '../../../sql/client/index.ts';
import { startMillrace } from '../../support/command.ts';
import { temporaryFolder } from '../../support/temporary.ts';

const TOKEN = 'a-token-that-is-long-enough';
const PATIENCE = { timeout: 120_000, interval: 100 };
const PREFIX = 'servers-';
const CUSTOMERS = 24;

test('statements, totals and pull queries stay exact while servers are killed, frozen and added', async () => {
  const bootstrap = process.env.MILLRACE_TEST_KAFKA!;
  const log = await openLogClient({ bootstrap });
  onTestFinished(() => log.close());

  async function serve() {
    const flags = ['--bootstrap-server', bootstrap, '--http-port', '0', '--http-token', TOKEN];
    const server = startMillrace(['serve', '--topic-prefix', PREFIX, ...flags], { cwd: temporaryFolder() });
    const client = connect(`http://127.0.0.1:${(await server.printed(/HTTP on [\d.]+:(\d+)/))[1]}`, { token: TOKEN });
    onTestFinished(() => client.close());
    return { ...server, client };
  }
  type Server = Awaited<ReturnType<typeof serve>>;

  const customers = Array.from({ length: CUSTOMERS }, (_, index) => index);
  let rounds = 0n;
  async function sellAndCheck(...servers: Server[]) {
    await servers[0]!.client.execute(`INSERT INTO orders VALUES ${customers.map((id) => `(${id + 7}, ${id})`)}`);
    const expected = customers.map((customer) => ({ customer, n: rounds + 1n }));
    rounds++;
    for (const { client } of servers) {
      await expect.poll(() => client.query('SELECT * FROM totals'), PATIENCE).toEqual(expected);
      for (const row of expected)
        expect(await client.query('SELECT * FROM totals WHERE customer = ?', [row.customer])).toEqual([row]);
    }
  }
  const untilMembers = (groupId: string, count: number) =>
    expect
      .poll(async () => (await log.admin.describeGroups([groupId]))[0], PATIENCE)
      .toMatchObject({ state: 'Stable', members: { length: count } });
  const untilShared = async (count: number) => {
    await untilMembers(`${PREFIX}_millrace.sql.servers`, count);
    await untilMembers(`${PREFIX}_millrace.CTAS_TOTALS_1`, count);
  };

  const [first, second, third] = await Promise.all([serve(), serve(), serve()]);
  await first.client.execute(
    `CREATE STREAM orders (id INT KEY, customer INT) WITH (KAFKA_TOPIC = '${PREFIX}orders', PARTITIONS = 6)`,
  );
  const create = 'CREATE TABLE totals AS SELECT customer, COUNT(*) AS n FROM orders GROUP BY customer';
  const outcomes = await Promise.allSettled([second, third].map(({ client }) => client.execute(create)));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  await untilShared(3);
  await sellAndCheck(first, second, third);

  first.child.kill('SIGKILL');
  await sellAndCheck(second, third);

  second.child.kill('SIGSTOP');
  await sellAndCheck(third);
  await third.client.execute('CREATE STREAM copy AS SELECT * FROM orders');
  const fourth = await serve();
  second.child.kill('SIGCONT');
  await untilShared(3);
  await sellAndCheck(fourth, second, third);

  await second.client.execute(
    'CREATE OR REPLACE TABLE totals AS SELECT customer, COUNT(*) + 0 AS n FROM orders GROUP BY customer',
  );
  third.child.kill('SIGTERM');
  expect(await third.ended).toMatchObject({ status: 0 });
  await sellAndCheck(second, fourth);
  await expect.poll(() => second.client.query('SELECT * FROM copy'), PATIENCE).toHaveLength(5 * CUSTOMERS);

  await fourth.client.execute('DROP TABLE totals DELETE TOPIC');
  await expect(second.client.query('SELECT * FROM totals')).rejects.toMatchObject({ code: 'SQL_UNKNOWN_NAME' });
  const leftovers = async () => [
    ...(await log.admin.listTopics()),
    ...(await log.admin.listGroups()).map(({ groupId }) => groupId),
  ];
  await expect
    .poll(async () => (await leftovers()).filter((name) => name.startsWith(PREFIX) && /totals/i.test(name)), PATIENCE)
    .toEqual([]);
}, 400_000);
