import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { BrokerConfig } from '../../../core/broker/config/broker-config.ts';
import { BROKER_SETTINGS } from '../../../core/broker/config/broker-settings.ts';
import { LOGIN_TIMEOUT_MS } from '../../../core/broker/network/login.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { openLogClient } from '../../../core/open-log.ts';
import { systemRandom } from '../../../core/platform/random.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { ApiVersions, Metadata } from '../../../core/protocol/messages/cluster.ts';
import { DescribeConfigs, ResourceType } from '../../../core/protocol/messages/configs.ts';
import {
  AlterUserScramCredentials,
  DescribeUserScramCredentials,
  SaslAuthenticate,
  SaslHandshake,
} from '../../../core/protocol/messages/sasl.ts';
import { logIn } from '../../../core/protocol/security/client-mechanisms.ts';
import { jaasOptionsOf } from '../../../core/protocol/security/properties.ts';
import { SCRAM, type ScramMechanism, saltPassword } from '../../../core/protocol/security/scram.ts';
import { encodeFrame, writeRequestHeader } from '../../../core/protocol/wire/frames.ts';
import { ManualClock } from '../../support/manual-clock.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { as, SASL, startSecured } from './fixture.ts';

const MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'] as const;
const REFUSED = { code: 'SASL_AUTHENTICATION_FAILED' };
const DISCONNECTED = { code: 'DISCONNECTED' };
const NO_TOPICS = { topics: [] };

async function upsertion(name: string, mechanism: ScramMechanism, password: string, iterations = 4096) {
  const salting = { salt: Buffer.from('salt'), iterations };
  return {
    name,
    mechanism: SCRAM[mechanism].code,
    ...salting,
    saltedPassword: await saltPassword(mechanism, password, salting),
  };
}

test.each(MECHANISMS)(
  '%s lets a user in, and refuses a wrong password and a stranger alike, with one try',
  async (mechanism) => {
    const { client, warnings } = await startSecured(SASL);
    const log = await client(as('ann', mechanism));
    await log.producer().send({ topic: 'orders', value: 'a'.repeat(200_000) });
    expect(await log.admin.listTopics()).toEqual(['orders']);
    const refusals = [];
    for (const name of ['ann', 'bob']) {
      const error = await (await client(as(name, mechanism, 'guess'))).admin.listTopics().catch((thrown) => thrown);
      expect(error).toMatchObject(REFUSED);
      refusals.push(error.message.replace(name, 'NAME'));
    }
    expect(refusals[0]).toBe(refusals[1]);
    await expect.poll(() => warnings.length).toBe(2);
    expect([...refusals, ...warnings].join()).not.toContain('guess');
  },
);

test('producers and consumers also fail at once on a wrong password', async () => {
  const log = await (await startSecured(SASL)).client(as('ann', 'PLAIN', 'guess'));
  await expect(log.producer().send({ topic: 'orders', value: 'a' })).rejects.toMatchObject(REFUSED);
  const transaction = log
    .producer({ transactionalId: 'a' })
    .transaction((tx) => tx.send({ topic: 'orders', value: 'a' }));
  await expect(transaction).rejects.toMatchObject(REFUSED);
  for (const groupId of ['audit', undefined]) {
    await expect(
      log
        .consumer({ groupId, topics: ['orders'] })
        [Symbol.asyncIterator]()
        .next(),
    ).rejects.toMatchObject(REFUSED);
  }
});

test('the client says which mechanisms there are, and when no login is asked for', async () => {
  const { client, addresses } = await startSecured({
    ...SASL,
    listeners: `${SASL.listeners},PLAINTEXT://127.0.0.1:0`,
    'sasl.enabled.mechanisms': 'SCRAM-SHA-512',
  });
  await expect((await client(as('ann', 'PLAIN'))).admin.listTopics()).rejects.toMatchObject({
    hint: 'Use one of SCRAM-SHA-512.',
  });
  await expect((await client(as('ann'), addresses[1])).admin.listTopics()).rejects.toThrow('asks for no SASL login');
  await expect((await client({ retryTimeoutMs: 1 })).admin.listTopics()).rejects.toThrow('asks for a login');
});

test('stored users are added, described, kept through a restart and removed', async () => {
  const data = temporaryFolder();
  const name = 'bö,b=2C';
  const first = await startSecured(SASL, { data });
  await first.trusted(AlterUserScramCredentials, {
    upsertions: [await upsertion(name, 'SCRAM-SHA-512', 'pä ss', 5000)],
  });
  await first.broker.close();
  const { trusted, connect } = await startSecured(SASL, { data });
  expect((await trusted(DescribeUserScramCredentials, {})).users).toMatchObject([
    { name, credentials: [{ mechanism: 2, iterations: 5000 }] },
  ]);
  const outcomes = () =>
    Promise.all(
      MECHANISMS.map((each) =>
        connect(as(name, each, 'pä ss'))(Metadata, NO_TOPICS).then(
          () => true,
          () => false,
        ),
      ),
    );
  expect(await outcomes()).toEqual([true, false, true]);
  await trusted(AlterUserScramCredentials, { deletions: [{ name, mechanism: 2 }] });
  expect(await outcomes()).toEqual([false, false, false]);
  expect((await trusted(DescribeUserScramCredentials, {})).users).toEqual([]);
});

test("a user's changes are refused together if one is not acceptable", async () => {
  const { trusted } = await startSecured(SASL);
  const good = await upsertion('a', 'SCRAM-SHA-256', 'p');
  const { users } = await trusted(AlterUserScramCredentials, {
    deletions: [{ name: 'a', mechanism: 2 }],
    upsertions: [
      good,
      { ...good, name: 'b', iterations: 1 },
      { ...good, name: '' },
      { ...good, name: 'c', mechanism: 9 },
      { ...good, name: 'd', mechanism: 2 },
      { ...good, name: 'e' },
      { ...good, name: 'e' },
    ],
  });
  const {
    ResourceNotFound,
    UnacceptableCredential: Unacceptable,
    UnsupportedSaslMechanism,
    DuplicateResource,
  } = ErrorCode;
  expect(users.map(({ errorCode }) => errorCode)).toEqual([
    ResourceNotFound,
    Unacceptable,
    Unacceptable,
    UnsupportedSaslMechanism,
    Unacceptable,
    DuplicateResource,
  ]);
  expect((await trusted(DescribeUserScramCredentials, {})).users).toEqual([]);
});

test("a stranger's salt looks like a user's, and stays the same through a restart", async () => {
  const data = temporaryFolder();
  const challenges = async () => {
    const { connect, broker } = await startSecured(SASL, { data });
    const found = [];
    for (const name of ['ann', 'bob', 'eve']) {
      const send = connect();
      await send(SaslHandshake, { mechanism: 'SCRAM-SHA-256' });
      const { token } = await send(SaslAuthenticate, { token: Buffer.from(`n,,n=${name},r=abc`) });
      const [, salt, iterations] = /s=(.+),i=(.+)/.exec(token.toString())!;
      found.push(`${Buffer.from(salt!, 'base64')} ${iterations}`);
    }
    await broker.close();
    return found;
  };
  const before = await challenges();
  expect(new Set(before).size).toBe(3);
  for (const each of before) expect(each).toMatch(/^[a-z\d]{20,26} 4096$/);
  expect(await challenges()).toEqual(before);
});

test.each([
  ['PLAIN', ''],
  ['PLAIN', '\0ann\0'],
  ['PLAIN', 'admin\0ann\0ann-secret'],
  ['PLAIN', '\0ann\0ann-secret\0'],
  ['SCRAM-SHA-256', 'n,a=admin,n=ann,r=abc'],
  ['SCRAM-SHA-256', 'p=tls-unique,,n=ann,r=abc'],
])('%s refuses the token %j, and closes the connection', async (mechanism, token) => {
  const send = (await startSecured(SASL)).connect();
  await send(SaslHandshake, { mechanism });
  expect((await send(SaslAuthenticate, { token: Buffer.from(token) })).errorCode).toBe(
    ErrorCode.SaslAuthenticationFailed,
  );
  await expect(send(SaslHandshake, { mechanism })).rejects.toMatchObject(DISCONNECTED);
});

test("a proof is good for one connection only, and the client checks the broker's signature", async () => {
  const { connect } = await startSecured(SASL);
  const [first, second] = [connect(), connect()];
  const codes: number[] = [];
  for (const send of [first, second]) await send(SaslHandshake, { mechanism: 'SCRAM-SHA-256' });
  const exchange = async (text: string) => {
    const token = Buffer.from(text);
    codes.push((await second(SaslAuthenticate, { token })).errorCode);
    return (await first(SaslAuthenticate, { token })).token.toString().replace(/^v=.*/, `v=${'A'.repeat(43)}=`);
  };
  await expect(logIn(as('ann').sasl, exchange, systemRandom)).rejects.toThrow('does not know the password');
  expect(codes).toEqual([0, ErrorCode.SaslAuthenticationFailed]);
});

test.each(MECHANISMS)('after version 0 of the handshake, %s travels in bare frames', async (mechanism) => {
  const { address } = await startSecured(SASL);
  const socket = connectTcp(address.port, address.host);
  onTestFinished(() => void socket.destroy());
  let arrived = Buffer.alloc(0);
  socket.on('data', (chunk) => (arrived = Buffer.concat([arrived, chunk])));
  const exchange = async (...chunks: Buffer[]) => {
    arrived = Buffer.alloc(0);
    socket.write(Buffer.concat(chunks));
    while (arrived.length < 4 || arrived.length < 4 + arrived.readInt32BE()) await once(socket, 'data');
    return arrived.subarray(4);
  };
  const request = (api: typeof SaslHandshake | typeof Metadata, body: object) =>
    encodeFrame((writer) => {
      writeRequestHeader(writer, api, { version: 0, correlationId: 7, clientId: '' });
      api.request.at(0).write(writer, body as never);
    });
  await exchange(...request(SaslHandshake, { mechanism }));
  const bare = async (text: string) => String(await exchange(Buffer.of(0, 0, 0, text.length), Buffer.from(text)));
  await logIn(as('ann', mechanism).sasl, bare, systemRandom);
  expect((await exchange(...request(Metadata, NO_TOPICS))).readInt32BE()).toBe(7);
});

test('a stranger gets little room and little time', async () => {
  const clock = new ManualClock();
  const { connect, channel, warnings } = await startSecured(SASL, { clock });
  const large = connect();
  await large(SaslHandshake, { mechanism: 'PLAIN' });
  await expect(large(SaslAuthenticate, { token: Buffer.alloc(70_000) })).rejects.toMatchObject(DISCONNECTED);
  const [idle, user] = [channel(), connect(as('ann'))];
  await idle.send({ api: ApiVersions, version: 0, request: {} });
  await user(Metadata, NO_TOPICS);
  clock.advance(LOGIN_TIMEOUT_MS);
  await expect.poll(() => idle.closed).toBe(true);
  expect((await user(Metadata, NO_TOPICS)).brokers).toHaveLength(1);
  expect(warnings).toEqual([expect.stringContaining('before its login'), expect.stringContaining('in time')]);
});

test('the client logs in again before its session ends, and a removed user is then refused', async () => {
  const clock = new ManualClock();
  const { client, connect, trusted, warnings } = await startSecured(
    { ...SASL, 'connections.max.reauth.ms': 1000 },
    { clock },
  );
  await trusted(AlterUserScramCredentials, { upsertions: [await upsertion('bob', 'SCRAM-SHA-256', 'bob-secret')] });
  const log = await client({ ...as('bob'), clock });
  for (let round = 0; round < 3; round++) {
    await Promise.all([log.admin.listTopics(), log.admin.listTopics()]);
    clock.advance(900);
  }
  expect(warnings).toEqual([]);

  const forgetful = connect(as('ann'));
  await forgetful(Metadata, NO_TOPICS);
  clock.advance(1000);
  await expect(forgetful(Metadata, NO_TOPICS)).rejects.toMatchObject(DISCONNECTED);

  await trusted(AlterUserScramCredentials, { deletions: [{ name: 'bob', mechanism: 1 }] });
  const ticking = setInterval(() => clock.advance(5), 5);
  onTestFinished(() => clearInterval(ticking));
  await expect(log.admin.listTopics()).rejects.toMatchObject(REFUSED);
});

test('a connection cannot become another user', async () => {
  const send = (await startSecured(SASL)).connect(as('ann'));
  await send(SaslHandshake, { mechanism: 'PLAIN' });
  expect((await send(SaslAuthenticate, { token: Buffer.from('\0admin\0admin-secret') })).errorCode).toBe(
    ErrorCode.SaslAuthenticationFailed,
  );
});

test("a listener's own users cannot log in on another, and no password is ever described", async () => {
  const properties = {
    ...SASL,
    listeners: 'INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0',
    'listener.security.protocol.map': 'INSIDE:SASL_PLAINTEXT,OUTSIDE:SASL_PLAINTEXT',
    'listener.name.inside.plain.sasl.jaas.config': 'PlainLoginModule required user_peer="peer-secret";',
    ...Object.fromEntries(
      [...BROKER_SETTINGS.keys()]
        .filter((name) => /(password|\.key|\.chain|\.certificates)$/.test(name))
        .map((name) => [name, 'a-secret']),
    ),
  };
  const { client, addresses, trusted } = await startSecured(properties);
  expect(await (await client(as('peer', 'PLAIN'))).admin.listTopics()).toEqual([]);
  await expect((await client(as('peer', 'PLAIN'), addresses[1])).admin.listTopics()).rejects.toMatchObject(REFUSED);
  const described = await trusted(DescribeConfigs, {
    resources: [{ resourceType: ResourceType.broker, resourceName: '1' }],
    includeSynonyms: true,
  });
  expect(properties).toMatchObject({ 'etcd.password': 'a-secret', 'ssl.keystore.password': 'a-secret' });
  expect(JSON.stringify(described)).toContain('sasl.jaas.config');
  expect(JSON.stringify(described)).not.toContain('-secret');
  expect(() => new BrokerConfig({ 'authorizer.class.name': 'com.example.Mine' }, silentLogger)).toThrow(
    'StandardAuthorizer',
  );
});

test('a JAAS entry is read with its quotes, and a wrong one is not shown', () => {
  expect([...jaasOptionsOf(String.raw`a.B required x="1;\" =" y = '2' z=3 ;`)]).toEqual([
    ['x', '1;" ='],
    ['y', '2'],
    ['z', '3'],
  ]);
  for (const text of [
    'password="secret";',
    'a.B required password="secret',
    'a.B required x=1; a.C required y="secret";',
  ]) {
    expect(() => jaasOptionsOf(text)).toThrow(
      expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.not.stringContaining('secret') }),
    );
  }
});

test.each([
  [{ ssl: { ca: './ca.pem' } }, 'not PEM'],
  [{ ssl: { rejectUnauthorized: false } }, 'no option'],
  [{ ssl: 'yes' }, 'true, false or an object'],
  [{ sasl: { mechanism: 'GSSAPI' } }, 'sasl.mechanism'],
  [{ sasl: { mechanism: 'PLAIN', username: 'ann' } }, 'sasl.password'],
  [{ sasl: { mechanism: 'OAUTHBEARER' } }, 'sasl.token'],
  [{ bootstrap: 'SASL_SSL://127.0.0.1:1' }, 'ssl is not set'],
  [{ bootstrap: undefined, ssl: true }, 'need bootstrap'],
])('the options %j are refused', async (options, words) => {
  await expect(openLogClient({ bootstrap: '127.0.0.1:1', ...(options as object) })).rejects.toThrow(words);
});
