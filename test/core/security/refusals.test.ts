// What an operator, and a client that is set up wrongly, are told.
import { expect, test } from 'vitest';
import { BrokerConfig } from '../../../core/broker/config/broker-config.ts';
import { RefusalLog } from '../../../core/broker/security/refusal-log.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { Metadata } from '../../../core/protocol/messages/cluster.ts';
import { Heartbeat } from '../../../core/protocol/messages/groups.ts';
import { useCertificates } from '../../support/certificates.ts';
import { ManualClock } from '../../support/manual-clock.ts';
import { ACLS, as, SASL, startSecured } from './fixture.ts';

const { authority, server } = useCertificates();

function collecting() {
  const lines: string[] = [];
  return { lines, logger: { ...silentLogger, warn: (line: string) => void lines.push(line) } };
}

test('a denial is logged once with who, what and where, and what a listing leaves out is not', async () => {
  const { client, connect, grant, warnings } = await startSecured(ACLS);
  await (await client(as('admin'))).admin.createTopics([{ topic: 'orders' }, { topic: 'payroll' }]);
  await grant('Write topic orders');
  const log = await client(as('ann'));
  await log.producer().send({ topic: 'orders', value: 'a' });
  expect(await log.admin.listTopics()).toEqual(['orders']);
  expect(warnings).toEqual([]);

  const send = connect(as('ann'));
  for (let round = 0; round < 2; round++) {
    await send(Metadata, { topics: [{ name: 'payroll' }] });
    await send(Heartbeat, { groupId: 'a\nb', generationId: 1, memberId: 'm' });
  }
  expect(warnings).toEqual([
    'Denied Describe on the topic "payroll" to User:ann at 127.0.0.1.',
    'Denied Read on the group "a\\nb" to User:ann at 127.0.0.1.',
  ]);
});

test('refusals are bounded for each peer and for all, for a minute', () => {
  const clock = new ManualClock();
  const { lines, logger } = collecting();
  const log = new RefusalLog({ clock, logger });
  for (let index = 0; index < 1000; index++) log.warn('ann', `Line ${index}.`);
  expect([lines.length, lines.at(-1)]).toEqual([20, expect.stringContaining('No more refusals of ann')]);
  for (let index = 0; index < 1000; index++) log.warn(`user ${index}`, 'A line.');
  expect([lines.length, lines.at(-1)]).toEqual([200, expect.stringContaining('No more refusals of anyone')]);
  clock.advance(60_000);
  log.warn('ann', 'Line 0.');
  expect(lines.slice(200)).toEqual(['Line 0.']);
});

test('a stranger cannot fill the log', async () => {
  const { connect, warnings } = await startSecured(SASL, { clock: new ManualClock() });
  for (let round = 0; round < 25; round++) await expect(connect()(Metadata, { topics: [] })).rejects.toThrow('ended');
  expect(warnings).toEqual(Array(20).fill(expect.stringContaining('before its login')));
});

test.each([
  ['asks for a login', SASL, {}],
  ['asks for TLS', { listeners: 'SSL://127.0.0.1:0', 'ssl.keystore.location': server.pemFile }, {}],
  ['has no TLS', { listeners: 'PLAINTEXT://127.0.0.1:0' }, { ssl: { ca: authority.cert } }],
])('a client is told, while it still tries, that the broker %s', async (words, properties, options) => {
  const { lines, logger } = collecting();
  const { client } = await startSecured(properties);
  const log = await client({ ...options, logger, retryTimeoutMs: 600_000 });
  log.admin.listTopics().catch(() => {});
  const told = () => lines.filter((line) => line.includes('each connection'));
  await expect.poll(told, { timeout: 30_000 }).toEqual([expect.stringContaining(`Probably it ${words}`)]);
});

test('a key whose lines lack their backslashes is not logged as the names of properties', () => {
  const { lines, logger } = collecting();
  const pieces = server.key.split('\n').slice(1, 3);
  new BrokerConfig(Object.fromEntries([...pieces, 'listners', 'super.Users'].map((name) => [name, ''])), logger);
  expect(lines).toEqual(
    ['backslash', 'backslash', 'listners', 'super.Users'].map((text) => expect.stringContaining(text)),
  );
  for (const piece of pieces) expect(lines.join()).not.toContain(piece);
});
