// What only a real etcd shows: TLS and logins, several members, paging and compacted history.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openBroker } from '../../core/broker/broker.ts';
import { EtcdStore } from '../../core/broker/cluster/etcd-store.ts';
import { BrokerConfig, type Properties } from '../../core/broker/config/broker-config.ts';
import { createClient } from '../../core/client/client.ts';
import { clientSettingsOf } from '../../core/client/cluster/connect.ts';
import { silentLogger } from '../../core/common/logger.ts';
import { systemClock } from '../../core/platform/clock.ts';
import { useCertificates } from '../support/certificates.ts';
import { freePort } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { Program } from './support/program.ts';

const { authority, server } = useCertificates();

async function startEtcd(count: number, scheme = 'http', ...flags: string[]) {
  const folder = temporaryFolder();
  const ports = () => Promise.all(Array.from({ length: count }, () => freePort()));
  const endpoints = (await ports()).map((port) => `${scheme}://127.0.0.1:${port}`);
  const peers = (await ports()).map((port) => `http://127.0.0.1:${port}`);
  const members = endpoints.map(
    (url, index) =>
      new Program([
        'etcd',
        ...['--name', `m${index}`, '--data-dir', join(folder, `${index}`), ...flags],
        ...['--listen-client-urls', url, '--advertise-client-urls', url],
        ...['--listen-peer-urls', peers[index]!, '--initial-advertise-peer-urls', peers[index]!],
        ...['--initial-cluster', peers.map((peer, each) => `m${each}=${peer}`).join()],
      ]),
  );
  onTestFinished(async () => void (await Promise.all(members.map((member) => member.kill()))));
  await Promise.all(members.map((member) => member.printed(/ready to serve client requests/)));
  return { endpoints, members };
}

async function startMember(properties: Properties) {
  const own = { listeners: 'PLAINTEXT://127.0.0.1:0', ...properties };
  const broker = await openBroker({ data: temporaryFolder(), properties: own });
  onTestFinished(() => broker.close());
  await broker.listen();
  const log = createClient({ ...clientSettingsOf({}), transport: broker.transport });
  onTestFinished(() => log.close());
  return { broker, log };
}

test('a broker reaches etcd with TLS, a client certificate and a password, and says why it cannot', async () => {
  const { certFile: certificate, keyFile: key } = server;
  const tls = [
    '--cert-file',
    certificate,
    '--key-file',
    key,
    '--trusted-ca-file',
    authority.certFile,
    '--client-cert-auth',
  ];
  const { endpoints } = await startEtcd(1, 'https', ...tls, '--bcrypt-cost', '4');
  const access = ['--endpoints', endpoints[0]!, '--cacert', authority.certFile, '--cert', certificate, '--key', key];
  for (const command of [
    'user add root:unused',
    'user add millrace:s3cret',
    'role add brokers',
    'role grant-permission brokers --prefix=true readwrite /millrace/',
    'user grant-role millrace brokers',
    'auth enable',
  ]) {
    await new Program(['etcdctl', ...access, ...command.split(' ')]).finish();
  }
  const properties = {
    'etcd.endpoints': endpoints[0]!,
    'etcd.username': 'millrace',
    'etcd.password': 's3cret',
    'etcd.ssl.ca.location': authority.certFile,
    'etcd.ssl.certificate.location': certificate,
    'etcd.ssl.key.location': key,
  };
  const { broker, log } = await startMember(properties);
  await log.admin.createTopics([{ topic: 'orders' }]);
  const keys = [
    'etcdctl',
    ...access,
    '--user',
    'millrace:s3cret',
    'get',
    '--prefix',
    '--keys-only',
    '/millrace/',
  ] as const;
  expect(await new Program(keys).finish()).toContain('/millrace/topics/orders');
  expect(broker.statistics().isController).toBe(true);

  const refusal = (changes: Properties) =>
    startMember({
      ...properties,
      'initial.broker.registration.timeout.ms': 0,
      'broker.session.timeout.ms': 30_000,
      ...changes,
    }).then(
      () => '',
      (error: Error) => error.message,
    );
  const wrong = await refusal({ 'etcd.password': 'wr0ng' });
  expect(wrong).toContain('authentication failed');
  expect(wrong).not.toContain('wr0ng');
  expect(await refusal({ 'etcd.prefix': '/other' })).toContain('permission denied');
  expect(await refusal({ 'etcd.ssl.key.location': `${key}.missing` })).toContain('etcd.ssl.key.location');
  expect(await refusal({ 'etcd.endpoints': 'nowhere' })).toContain('not an address');
});

test('a broker moves on to another member of etcd when its own hangs', async () => {
  const { endpoints, members } = await startEtcd(3);
  const { log } = await startMember({ 'etcd.endpoints': endpoints.join(), 'broker.id': 0 });
  process.kill(members[0]!.processId, 'SIGSTOP');
  const other = await startMember({ 'etcd.endpoints': endpoints.join(), 'broker.id': 1 });
  await expect.poll(() => other.broker.statistics().brokerCount).toBe(2);
  await other.log.admin.createTopics([{ topic: 'orders', replicaAssignment: [[0, 1]] }]);
  await expect.poll(() => log.admin.listTopics()).toContain('orders');
});

test('a listing is read in pages, and a watch from a compacted revision says that it broke', async () => {
  const { endpoints } = await startEtcd(1);
  const config = new BrokerConfig({ 'etcd.endpoints': endpoints[0]! }, silentLogger);
  const store = new EtcdStore(config, systemClock, 30_000);
  onTestFinished(() => store.close());
  const keys = Array.from({ length: 5100 }, (_, index) => `key/${String(index).padStart(4, '0')}`);
  for (let start = 0; start < keys.length; start += 100) {
    await store.transact(
      [],
      keys.slice(start, start + 100).map((key) => ({ key, value: 1 })),
    );
  }
  const { revision, entries } = await store.list('key/');
  expect(entries.map(({ key }) => key)).toEqual(keys);
  await new Program(['etcdctl', '--endpoints', endpoints[0]!, 'compact', `${revision}`]).finish();
  const told = await new Promise((resolve) => store.watch(1, { onChanges: resolve, onBroken: resolve }));
  expect(told).toMatchObject({ message: expect.stringContaining('compacted') });
});

test('a watch never passes over a deletion at the compacted revision, nor repeats a change', async () => {
  const { endpoints } = await startEtcd(1);
  const config = new BrokerConfig({ 'etcd.endpoints': endpoints[0]! }, silentLogger);
  const store = new EtcdStore(config, systemClock, 30_000);
  onTestFinished(() => store.close());
  const write = async (key: string, value: unknown) => (await store.transact([], [{ key, value }]))!;
  const firstAfter = (revision: number) =>
    new Promise((resolve) => store.watch(revision, { onChanges: ([first]) => resolve(first), onBroken: resolve }));
  const [made, deleted, later] = [await write('a', 1), await write('a', undefined), await write('b', 2)];
  expect(await firstAfter(made)).toEqual({ key: 'a', value: undefined, revision: deleted });
  await new Program(['etcdctl', '--endpoints', endpoints[0]!, 'compact', '--physical', `${deleted}`]).finish();
  expect(await firstAfter(made)).toMatchObject({ message: expect.stringContaining('compacted') });
  expect(await firstAfter(deleted)).toEqual({ key: 'b', value: 2, revision: later });
});
