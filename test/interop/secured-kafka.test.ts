// Millrace's client and tools, against an Apache Kafka that has a listener for each way of logging in.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { LogOptions } from '../../core/client/api.ts';
import { openLogClient } from '../../core/open-log.ts';
import { systemNetwork } from '../../core/platform/network.ts';
import { as } from '../core/security/fixture.ts';
import { STORE_PASSWORD, useCertificates } from '../support/certificates.ts';
import { MILLRACE, millrace } from '../support/command.ts';
import { freePort } from '../support/postgres.ts';
import { type Broker, startKafka } from './support/brokers.ts';
import { Program } from './support/program.ts';

const { authority, server, issue, keystoreOf, fileOf } = useCertificates();
const { cert, key } = issue('/CN=ann', authority);
const ssl = { ca: authority.cert };
const MODULES = 'org.apache.kafka.common.security';
const [plain, secure, sasl, controller] = (await Promise.all(Array.from({ length: 4 }, freePort))).map(
  (port) => `127.0.0.1:${port}`,
) as [string, string, string, string];
let kafka: Broker;

/** Unsigned, as Kafka takes them when it is given no identity provider. */
function tokenFor(lifetimeSeconds: number): string {
  const now = Math.floor(Date.now() / 1000);
  const parts = [{ alg: 'none' }, { sub: 'ann', iat: now - 600, exp: now + lifetimeSeconds }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;
}

async function client(options: Parameters<typeof openLogClient>[0]) {
  const log = await openLogClient(options);
  onTestFinished(() => log.close());
  return log;
}

const run = (call: string) =>
  new Program([process.execPath, MILLRACE, ...call.split(' '), '--bootstrap-server', plain]).finish();

beforeAll(async () => {
  kafka = await startKafka({
    properties: {
      listeners: `PLAINTEXT://${plain},SSL://${secure},SASL_SSL://${sasl},CONTROLLER://${controller}`,
      'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT',
      'controller.quorum.voters': `1@${controller}`,
      'ssl.keystore.type': 'PKCS12',
      'ssl.keystore.location': keystoreOf(server, authority),
      'ssl.keystore.password': STORE_PASSWORD,
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': authority.certFile,
      'listener.name.ssl.ssl.client.auth': 'required',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      'listener.name.sasl_ssl.plain.sasl.jaas.config': `${MODULES}.plain.PlainLoginModule required user_ann="ann-secret";`,
      'listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config': `${MODULES}.scram.ScramLoginModule required;`,
      'listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config': `${MODULES}.scram.ScramLoginModule required;`,
      'listener.name.sasl_ssl.oauthbearer.sasl.jaas.config': `${MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="kafka";`,
      'listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms': 5000,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
    },
  });
  for (const call of [
    'configs --alter --entity-type users --entity-name ann --add-config SCRAM-SHA-256=[password=ann-secret]',
    'configs --alter --entity-type users --entity-name ann --add-config SCRAM-SHA-512=[iterations=8192,password=ann-secret]',
    'acls --add --allow-principal User:ann --allow-principal User:CN=ann --topic ann- --resource-pattern-type prefixed',
  ]) {
    await run(call);
  }
}, 300_000);
afterAll(() => kafka.remove());

test('our commands show the users and ACLs that they made', async () => {
  await expect
    .poll(() => run('acls --list --principal User:ann'))
    .toContain('(principal=User:ann, host=*, operation=ALL, permissionType=ALLOW)');
  expect(await run('configs --describe --entity-type users')).toContain('SCRAM-SHA-512=iterations=8192');
});

test.each<[string, LogOptions]>([
  ['certificate', { bootstrap: secure, ssl: { ...ssl, cert, key } }],
  ['plain', { bootstrap: sasl, ssl, ...as('ann', 'PLAIN') }],
  ['scram-256', { bootstrap: sasl, ssl, ...as('ann', 'SCRAM-SHA-256') }],
  ['scram-512', { bootstrap: sasl, ssl, ...as('ann', 'SCRAM-SHA-512') }],
  [
    'token',
    { bootstrap: sasl, ssl, sasl: { mechanism: 'OAUTHBEARER', token: tokenFor(3600), extensions: { team: 'shop' } } },
  ],
])('the client writes and reads by %s, within its rights', async (name, options) => {
  const log = await client(options);
  const topic = `ann-${name}`;
  await log.producer().send({ topic, value: name });
  expect(
    String(
      (
        await log
          .consumer({ topics: [topic] })
          [Symbol.asyncIterator]()
          .next()
      ).value.value,
    ),
  ).toBe(name);
  await expect(log.producer().send({ topic: 'payroll', value: name })).rejects.toMatchObject({
    code: 'TOPIC_AUTHORIZATION_FAILED',
  });
});

test.each<[string, string, LogOptions]>([
  ['no certificate', 'TLS_FAILED', { bootstrap: secure, ssl }],
  ['an unknown authority', 'TLS_FAILED', { bootstrap: sasl, ssl: true, ...as('ann') }],
  ['no TLS', 'TLS_FAILED', { bootstrap: secure }],
  ['a wrong PLAIN password', 'SASL_AUTHENTICATION_FAILED', { bootstrap: sasl, ssl, ...as('ann', 'PLAIN', 'guess') }],
  [
    'a wrong SCRAM password',
    'SASL_AUTHENTICATION_FAILED',
    { bootstrap: sasl, ssl, ...as('ann', 'SCRAM-SHA-256', 'guess') },
  ],
  [
    'an expired token',
    'SASL_AUTHENTICATION_FAILED',
    { bootstrap: sasl, ssl, sasl: { mechanism: 'OAUTHBEARER', token: tokenFor(-300) } },
  ],
])('%s fails with %s', async (_, code, options) => {
  await expect((await client(options)).admin.listTopics()).rejects.toMatchObject({ code });
});

test('a connection outlives its session, with a new token', async () => {
  let [tokens, connections] = [0, 0];
  const network = {
    ...systemNetwork,
    connect(host: string, port: number) {
      connections++;
      return systemNetwork.connect(host, port);
    },
  };
  const log = await client({
    bootstrap: sasl,
    ssl,
    network,
    sasl: { mechanism: 'OAUTHBEARER', token: async () => tokenFor(3600 + tokens++) },
  });
  await expect.poll(() => log.admin.listTopics().then(() => tokens)).toBeGreaterThanOrEqual(3);
  expect(connections).toBe(1);
});

test('a tool gets its token from an endpoint, and says so if that refuses', async () => {
  const endpoint = createServer((request, response) => {
    const isKnown = request.headers.authorization === `Basic ${btoa('shop:shop-secret')}`;
    response
      .writeHead(isKnown ? 200 : 401)
      .end(JSON.stringify(isKnown ? { access_token: tokenFor(3600), expires_in: 3600 } : {}));
  });
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void endpoint.close());
  const create = (secret: string) => {
    const lines = [
      'security.protocol=SASL_SSL',
      `ssl.truststore.location=${authority.certFile}`,
      'sasl.mechanism=OAUTHBEARER',
      `sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:${(endpoint.address() as AddressInfo).port}/token`,
      `sasl.jaas.config=OAuthBearerLoginModule required clientId="shop" clientSecret="${secret}";`,
    ];
    return millrace([
      'topics',
      '--create',
      '--topic',
      'ann-made',
      '--bootstrap-server',
      sasl,
      '--command-config',
      fileOf(lines.join('\n')),
    ]);
  };
  expect(await create('guess')).toMatchObject({ status: 1, stderr: expect.stringContaining('status 401') });
  expect(await create('shop-secret')).toMatchObject({ status: 0, stdout: expect.stringContaining('ann-made') });
});
