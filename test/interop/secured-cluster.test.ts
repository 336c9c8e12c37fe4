// Two `serve` processes on a real etcd, with every lock on.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openLogClient } from '../../core/open-log.ts';
import { as } from '../core/security/fixture.ts';
import { useCertificates } from '../support/certificates.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { freePort } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { startForTest } from './support/clients.ts';

const { authority, server, fileOf } = useCertificates();
const env = { MILLRACE_HTTP_TOKEN: 'http-secret', NODE_EXTRA_CA_CERTS: authority.certFile };

async function startEtcd() {
  const [url, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  await startForTest([
    'etcd',
    ...['--data-dir', join(temporaryFolder(), 'etcd'), '--listen-client-urls', url, '--advertise-client-urls', url],
    ...['--listen-peer-urls', peer, '--initial-advertise-peer-urls', peer, '--initial-cluster', `default=${peer}`],
  ]).printed(/ready to serve client requests/);
  return url;
}

async function serve(id: number, etcd: string) {
  const properties = `broker.id=${id}
etcd.endpoints=${etcd}
broker.session.timeout.ms=60000
listeners=SASL_SSL://127.0.0.1:0
ssl.keystore.location=${server.pemFile}
ssl.truststore.location=${authority.certFile}
sasl.jaas.config=ScramLoginModule required username=admin password=admin-secret user_admin=admin-secret user_ann=ann-secret;
authorizer.class.name=StandardAuthorizer
super.users=User:admin`;
  const http = ['--http-port', '0', '--http-cert', server.certFile, '--http-key', server.keyFile];
  const running = startMillrace(['serve', fileOf(properties), '--data', temporaryFolder(), ...http], { env });
  const [[, bootstrap], [, address]] = [
    await running.printed(/Listening on (\S+)/),
    await running.printed(/HTTPS on ([\d.:]+)/),
  ];
  const sql = (text: string) => millrace(['sql', '--url', `https://${address}`, '-e', text], { env });
  return { ...running, bootstrap: bootstrap!, sql };
}

test('the servers of a secured cluster use each other for SQL, refuse a user with no rights, and log no secret', async () => {
  const etcd = await startEtcd();
  const [one, two] = await Promise.all([serve(1, etcd), serve(2, etcd)]);
  const values = Array.from({ length: 12 }, (_, id) => `(${id}, 'item-${id}')`);
  expect(
    await one.sql(`CREATE TABLE items (id INT PRIMARY KEY, name STRING) WITH (PARTITIONS = 4, REPLICAS = 2);
      INSERT INTO items VALUES ${values.join()};`),
  ).toMatchObject({ status: 0 });
  for (const { sql } of [two, one, two]) {
    const { stdout, stderr } = await sql('SELECT name FROM items;');
    expect(stdout.match(/item-\d+/g), stderr).toHaveLength(values.length);
  }

  const log = await openLogClient({ bootstrap: two.bootstrap, ssl: { ca: authority.cert }, ...as('ann') });
  onTestFinished(() => log.close());
  expect(await log.admin.listTopics()).toEqual([]);
  await expect(log.admin.deleteTopics(['items'])).rejects.toMatchObject({ code: 'TOPIC_AUTHORIZATION_FAILED' });

  let output = '';
  for (const { child, ended } of [one, two]) {
    child.kill('SIGTERM');
    const { stdout, stderr } = await ended;
    output += stdout + stderr;
  }
  expect(output.match(/Denied.*|Refused an HTTP.*/g)).toEqual([
    'Denied Delete on the topic "items" to User:ann at 127.0.0.1.',
  ]);
  expect(output).not.toContain('-secret');
}, 300_000);
