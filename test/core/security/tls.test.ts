import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { BrokerConfig, type Properties } from '../../../core/broker/config/broker-config.ts';
import { interBrokerListenerOf, peerTransport } from '../../../core/broker/network/peers.ts';
import { nameMapperOf } from '../../../core/broker/security/principals.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { systemClock } from '../../../core/platform/clock.ts';
import { systemNetwork } from '../../../core/platform/network.ts';
import { systemRandom } from '../../../core/platform/random.ts';
import { Metadata } from '../../../core/protocol/messages/cluster.ts';
import { DescribeUserScramCredentials } from '../../../core/protocol/messages/sasl.ts';
import { type Certificate, STORE_PASSWORD, useCertificates } from '../../support/certificates.ts';
import { ACLS, as, SASL, sender, startSecured } from './fixture.ts';

const { authority, server, issue, keystoreOf, fileOf } = useCertificates();
const ann = issue('/O=Shop, Inc/CN=Ann', authority);
const otherAuthority = issue('/CN=Another authority');
const outsider = issue('/O=Shop, Inc/CN=Ann', otherAuthority);
const ca = authority.cert;
const TLS = { listeners: 'SSL://127.0.0.1:0', 'ssl.keystore.location': server.pemFile };
const MUTUAL = { ...TLS, 'ssl.client.auth': 'required', 'ssl.truststore.location': authority.certFile };
const showing = ({ cert, key }: Certificate) => ({ ssl: { ca, cert, key } });
const failed = (words: string) => ({ code: 'TLS_FAILED', message: expect.stringContaining(words) });

test.each<[string, Properties]>([
  ['a PEM file', TLS],
  [
    'PKCS12',
    { ...TLS, 'ssl.keystore.location': keystoreOf(server, authority), 'ssl.keystore.password': STORE_PASSWORD },
  ],
  [
    'PEM on one line, with TLS 1.2',
    {
      listeners: TLS.listeners,
      'ssl.enabled.protocols': 'TLSv1.2',
      'ssl.keystore.key': server.key.replaceAll('\n', ' '),
      'listener.name.ssl.ssl.keystore.certificate.chain': server.cert.replaceAll('\n', ''),
    },
  ],
])('records pass both ways with a keystore of %s', async (_, properties) => {
  const log = await (await startSecured(properties)).client({ ssl: { ca } });
  const values = Array.from({ length: 20 }, (_, index) => String(index).padEnd(300_000, '.'));
  await log.producer().sendBatch(values.map((value) => ({ topic: 'orders', value })));
  const read: string[] = [];
  for await (const { value } of log.consumer({ topics: ['orders'] }))
    if (read.push(String(value)) === values.length) break;
  expect(read.join() === values.join()).toBe(true);
});

test('the client refuses a broker of another authority or name, at once', async () => {
  const elsewhere = issue('/CN=broker', authority, { names: 'DNS:log.example.com' });
  const { client } = await startSecured({ ...TLS, 'ssl.keystore.location': elsewhere.pemFile });
  for (const ssl of [true, { ca: otherAuthority.cert }, { ca: otherAuthority.cert, verifyHostname: false }, { ca }]) {
    await expect((await client({ ssl })).admin.listTopics()).rejects.toMatchObject(failed('is not trusted'));
  }
  expect(await (await client({ ssl: { ca, verifyHostname: false } })).admin.listTopics()).toEqual([]);
});

test.each(['TLSv1.2', 'TLSv1.3'])(
  'with %s, a missing, foreign or ill-issued client certificate is refused at once',
  async (version) => {
    const { client } = await startSecured({ ...MUTUAL, 'ssl.enabled.protocols': version });
    const byAnn = issue('/CN=admin', ann);
    for (const options of [{ ssl: { ca } }, showing(outsider), showing({ ...byAnn, cert: byAnn.cert + ann.cert })]) {
      await expect((await client(options)).admin.listTopics()).rejects.toMatchObject({ code: 'TLS_FAILED' });
    }
    const branch = issue('/CN=Branch', authority, { isAuthority: true });
    const clerk = issue('/CN=clerk', branch);
    const pfx = readFileSync(keystoreOf(ann, authority));
    for (const options of [
      showing({ ...clerk, cert: clerk.cert + branch.cert }),
      { ssl: { ca, pfx, passphrase: STORE_PASSWORD } },
    ]) {
      expect(await (await client(options)).admin.listTopics()).toEqual([]);
    }
  },
);

test('a refused certificate gets no answer to any other request, and no login', async () => {
  const { connect } = await startSecured({ ...SASL, ...MUTUAL, listeners: 'SASL_SSL://127.0.0.1:0' });
  await expect(connect(showing(outsider))(Metadata, { topics: [] })).rejects.toMatchObject({ code: 'DISCONNECTED' });
  await expect(connect({ ...showing(outsider), ...as('ann') })(Metadata, { topics: [] })).rejects.toMatchObject(
    failed('did not accept'),
  );
  await expect(connect(showing(ann))(Metadata, { topics: [] })).rejects.toMatchObject({ code: 'DISCONNECTED' });
});

test("the authority in the broker's own keystore does not vouch for clients", async () => {
  const keystore = { 'ssl.keystore.location': keystoreOf(server, authority), 'ssl.keystore.password': STORE_PASSWORD };
  const { client } = await startSecured({ ...MUTUAL, ...keystore, 'ssl.truststore.location': otherAuthority.certFile });
  expect(await (await client(showing(outsider))).admin.listTopics()).toEqual([]);
  await expect((await client(showing(ann))).admin.listTopics()).rejects.toMatchObject(failed('did not accept'));
});

test.each([
  ['DEFAULT', String.raw`User:CN=Ann,O=Shop\, Inc`],
  ['RULE:^CN=Bob$/bob/, RULE:^CN=([^,]*),.*$/$1@shop/L, DEFAULT', 'User:ann@shop'],
])('the rules %s give the principal %s, and a client with no certificate is anonymous', async (rules, principal) => {
  const { connect } = await startSecured({
    ...ACLS,
    ...MUTUAL,
    'ssl.client.auth': 'requested',
    'ssl.principal.mapping.rules': rules,
    'super.users': `User:other; ${principal}`,
  });
  expect((await connect(showing(ann))(DescribeUserScramCredentials, {})).errorCode).toBe(0);
  expect((await connect({ ssl: { ca } })(DescribeUserScramCredentials, {})).errorCode).toBe(31);
});

test('a rule fits only a whole subject, and a wrong rule is refused', () => {
  expect(nameMapperOf('RULE:CN=(ann)/$1/U')('CN=ann')).toBe('ANN');
  expect(nameMapperOf('RULE:CN=(ann)/$1/U')('CN=anna')).toBeUndefined();
  for (const text of ['', 'RULE:a/b', 'RULE:(/b/', 'DEFAULT,other'])
    expect(() => nameMapperOf(text)).toThrow('cannot be read');
});

test.each<[Properties, string]>([
  [{ listeners: TLS.listeners }, 'no certificate'],
  [{ ...TLS, 'ssl.keystore.location': `${server.pemFile}.missing` }, 'no such file'],
  [{ ...TLS, 'ssl.keystore.location': fileOf(Buffer.from('feedfeed00000002', 'hex')) }, 'JKS'],
  [{ ...TLS, 'ssl.keystore.location': server.certFile }, 'no private key'],
  [{ ...TLS, 'ssl.keystore.location': fileOf(ann.key + server.cert) }, 'cannot be used'],
  [
    { ...TLS, 'ssl.keystore.location': keystoreOf(server, authority), 'ssl.keystore.password': 'wrong' },
    'cannot be used',
  ],
  [{ ...TLS, 'ssl.client.auth': 'required' }, 'no truststore'],
  [{ ...MUTUAL, 'ssl.truststore.location': keystoreOf(server, authority) }, 'no certificate in PEM'],
])('a mistake in the stores stops the broker (%#)', async (properties, words) => {
  await expect(startSecured(properties)).rejects.toThrow(words);
});

test.each<[string, Properties]>([
  [
    'a certificate',
    {
      ...MUTUAL,
      listeners: 'PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0',
      'security.inter.broker.protocol': 'SSL',
      'super.users': 'User:CN=broker',
    },
  ],
  [
    'a password',
    {
      ...MUTUAL,
      listeners: 'PLAINTEXT://127.0.0.1:0,SASL_SSL://127.0.0.1:0',
      'inter.broker.listener.name': 'SASL_SSL',
      'sasl.mechanism.inter.broker.protocol': 'SCRAM-SHA-512',
      'sasl.jaas.config': 'Module required username=admin password=p user_admin=p;',
    },
  ],
])('one broker is known to another by %s', async (_, own) => {
  const properties = { ...ACLS, ...own };
  const { addresses } = await startSecured(properties);
  const config = new BrokerConfig(properties, silentLogger);
  const address = addresses.find(({ name }) => name === interBrokerListenerOf(config))!;
  const send = sender(
    peerTransport(config, systemNetwork, { clock: systemClock, random: systemRandom }).connect(address, 'peer'),
  );
  expect((await send(DescribeUserScramCredentials, {})).errorCode).toBe(0);
});
