// Others' clients and tools, against a Millrace that asks for TLS, a login and rights.
import kafkajs from 'kafkajs';
import { expect, onTestFinished, test } from 'vitest';
import { ACLS, startSecured } from '../core/security/fixture.ts';
import { STORE_PASSWORD, useCertificates } from '../support/certificates.ts';
import { MILLRACE, millrace } from '../support/command.ts';
import { startForTest } from './support/clients.ts';
import { java } from './support/peers.ts';

const { authority, server, issue, keystoreOf, fileOf } = useCertificates();
const ann = issue('/CN=ann', authority);

async function start() {
  const secured = await startSecured({
    ...ACLS,
    listeners: 'SASL_SSL://127.0.0.1:0,SSL://127.0.0.1:0',
    'ssl.keystore.location': server.pemFile,
    'ssl.truststore.location': authority.certFile,
    'listener.name.ssl.ssl.client.auth': 'required',
    'ssl.principal.mapping.rules': 'RULE:^CN=(.*)$/$1/',
    'connections.max.reauth.ms': 3_600_000,
  });
  const [bootstrap, byCertificate] = secured.addresses.map(({ port }) => `127.0.0.1:${port}`) as [string, string];
  return { ...secured, bootstrap, byCertificate };
}

function javaFlags(bootstrap: string, ...lines: string[]): string[] {
  const trust = ['ssl.truststore.type=PEM', `ssl.truststore.location=${authority.certFile}`];
  return ['--bootstrap-server', bootstrap, '--command-config', fileOf([...trust, ...lines].join('\n'))];
}

function scram(name: string, mechanism = 'SCRAM-SHA-512'): string[] {
  const module = 'org.apache.kafka.common.security.scram.ScramLoginModule';
  return [
    'security.protocol=SASL_SSL',
    `sasl.mechanism=${mechanism}`,
    `sasl.jaas.config=${module} required username="${name}" password="${name}-secret";`,
  ];
}

function tool(name: string, call: string, flags: string[], input?: string): Promise<string> {
  return startForTest(java(`org.apache.kafka.tools.${name}`, [...call.split(' '), ...flags])).finish(input);
}

test('kcat writes with each mechanism, reads in a group by certificate, and is refused what it may not do', async () => {
  const { bootstrap, byCertificate, grant } = await start();
  await grant('All topic orders', 'Read group audit');
  const kcat = (broker: string, settings: string[], call: string) =>
    startForTest([
      'kcat',
      '-b',
      broker,
      ...[`ssl.ca.location=${authority.certFile}`, ...settings].flatMap((each) => ['-X', each]),
      ...call.split(' '),
    ]);
  const login = (mechanism: string, password = 'ann-secret') => [
    'security.protocol=SASL_SSL',
    `sasl.mechanism=${mechanism}`,
    'sasl.username=ann',
    `sasl.password=${password}`,
  ];
  const mechanisms = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'];
  for (const mechanism of mechanisms) await kcat(bootstrap, login(mechanism), '-P -t orders').finish(`${mechanism}\n`);
  const certificate = [
    'security.protocol=SSL',
    `ssl.certificate.location=${ann.certFile}`,
    `ssl.key.location=${ann.keyFile}`,
    'auto.offset.reset=earliest',
  ];
  expect(await kcat(byCertificate, certificate, '-c 3 -G audit orders').finish()).toBe(`${mechanisms.join('\n')}\n`);
  await kcat(bootstrap, login('SCRAM-SHA-256', 'guess'), '-L').printed(/the password is wrong/);
  await kcat(bootstrap, login('SCRAM-SHA-256'), '-L -t payroll').printed(/Topic authorization failed/);
});

test('kafkajs writes a transaction and reads it in a group, with TLS and SCRAM', async () => {
  const { bootstrap, grant } = await start();
  await grant('All topic orders', 'Read group audit', 'Write transactionalId billing');
  const clientWith = (password: string) =>
    new kafkajs.Kafka({
      brokers: [bootstrap],
      ssl: { ca: authority.cert, servername: 'localhost' },
      sasl: { mechanism: 'scram-sha-256', username: 'ann', password },
      logLevel: kafkajs.logLevel.NOTHING,
    });
  const kafka = clientWith('ann-secret');
  const producer = kafka.producer({
    transactionalId: 'billing',
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  });
  const consumer = kafka.consumer({ groupId: 'audit', maxWaitTimeInMs: 100 });
  onTestFinished(async () => void (await Promise.all([producer.disconnect(), consumer.disconnect()])));
  await Promise.all([producer.connect(), consumer.connect()]);
  const transaction = await producer.transaction();
  await transaction.send({ topic: 'orders', messages: [{ value: 'a' }] });
  await transaction.commit();
  const read: string[] = [];
  await expect(consumer.subscribe({ topic: 'payroll' })).rejects.toThrow(/authoriz/i);
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void read.push(String(message.value)) });
  await expect.poll(() => read).toEqual(['a']);
  await expect(
    clientWith('guess')
      .admin({ retry: { retries: 0 } })
      .connect(),
  ).rejects.toThrow(/password is wrong/);
});

test("Kafka's tools make a user and its ACLs, with which the Java client writes and reads", async () => {
  const { bootstrap, byCertificate, grant } = await start();
  const admin = javaFlags(bootstrap, ...scram('admin'));
  await tool(
    'ConfigCommand',
    '--alter --entity-type users --entity-name bob --add-config SCRAM-SHA-256=[password=bob-secret]',
    admin,
  );
  const linesOf = (output: string) =>
    output
      .split('\n')
      .map((line) => line.trim())
      .sort();
  const adding = '--add --allow-principal User:bob --producer --consumer --topic orders --group audit';
  const added = await tool('AclCommand', adding, admin);
  const listed = await tool('AclCommand', '--list', admin);
  expect(listed).toContain('(principal=User:bob, host=*, operation=WRITE, permissionType=ALLOW)');
  expect(linesOf((await millrace(['acls', '--list', ...admin])).stdout)).toEqual(linesOf(listed));
  expect(linesOf((await millrace(['acls', ...adding.split(' '), ...admin])).stdout)).toEqual(linesOf(added));

  await tool('ConsoleProducer', '--topic orders', javaFlags(bootstrap, ...scram('bob', 'SCRAM-SHA-256')), 'a\nb\n');
  await tool('AclCommand', '--remove --force --topic orders', admin);
  expect((await millrace(['acls', '--list', '--topic', 'orders', ...admin])).stdout).toBe('');
  await grant('Read topic orders', 'Read group audit');
  const keystore = [
    'security.protocol=SSL',
    'ssl.keystore.type=PKCS12',
    `ssl.keystore.location=${keystoreOf(ann, authority)}`,
    `ssl.keystore.password=${STORE_PASSWORD}`,
  ];
  const reading = '--topic orders --group audit --from-beginning --max-messages 2';
  expect(await tool('consumer.ConsoleConsumer', reading, javaFlags(byCertificate, ...keystore))).toMatch(/^a\nb\n/m);
}, 300_000);

test('on a terminal, acls --remove removes only after a yes, and fails if it gets no answer', async () => {
  const { bootstrap, grant } = await start();
  await grant('Read topic kept', 'Read topic gone', 'Read topic unanswered');
  const admin = javaFlags(bootstrap, ...scram('admin'));
  const call = [
    process.execPath,
    MILLRACE,
    'acls',
    '--remove',
    '--topic',
    'kept',
    '--topic',
    'gone',
    '--topic',
    'unanswered',
    ...admin,
  ];
  const terminal = startForTest(['script', '-qec', call.map((word) => `'${word}'`).join(' '), '/dev/null']);
  for (const [topic, answer] of [
    ['kept', 'n'],
    ['gone', 'y'],
    ['unanswered', '\x04'],
  ] as const) {
    await terminal.printed(new RegExp(`name=${topic},.*\\(y/n\\)`));
    terminal.tell(answer);
  }
  expect([await terminal.ended, terminal.stdout]).toEqual([1, expect.stringContaining('No answer was given')]);
  const { stdout } = await millrace(['acls', '--list', ...admin]);
  expect(stdout.match(/(?<=name=)\w+/g)).toEqual(['kept', 'unanswered']);
});
