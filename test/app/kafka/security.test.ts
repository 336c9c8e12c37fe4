import { expect, test } from 'vitest';
import { PropertySet } from '../../../app/cli/kafka/property-set.ts';
import { securityOptions } from '../../../app/cli/kafka/security-properties.ts';
import { ACLS, acl, as, startSecured } from '../../core/security/fixture.ts';
import { useCertificates } from '../../support/certificates.ts';
import { millrace } from '../../support/command.ts';
import { temporaryFolder } from '../../support/temporary.ts';

const { authority, server, fileOf } = useCertificates();

async function start() {
  const secured = await startSecured({
    ...ACLS,
    listeners: 'SASL_SSL://127.0.0.1:0',
    'ssl.keystore.location': server.pemFile,
  });
  const flagsOf = (name: string, password = `${name}-secret`) => {
    const lines = [
      'security.protocol=SASL_SSL',
      `ssl.truststore.location=${authority.certFile.replaceAll('\\', '/')}`,
      'sasl.mechanism=SCRAM-SHA-512',
      `sasl.jaas.config=ScramLoginModule required \\\n  username="${name}" password="${password}";`,
    ];
    return ['--bootstrap-server', `127.0.0.1:${secured.address.port}`, '--command-config', fileOf(lines.join('\n'))];
  };
  return {
    ...secured,
    flagsOf,
    run: (call: string, name = 'admin') => millrace([...call.split(' '), ...flagsOf(name)]),
  };
}

test('an administrator makes a user, grants rights, and takes both away', async () => {
  const { run, client } = await start();
  const user = 'configs --entity-type users --entity-name bob';
  expect(
    await run(
      `${user} --alter --add-config SCRAM-SHA-256=[iterations=8192,password=a,b],SCRAM-SHA-512=[password=bob-secret]`,
    ),
  ).toMatchObject({ stdout: 'Completed updating config for user bob.\n', stderr: '' });
  await run('acls --add --allow-principal User:bob --producer --topic bob- --resource-pattern-type prefixed');
  const log = await client({ ...as('bob', 'SCRAM-SHA-256', 'a,b'), ssl: { ca: authority.cert } });
  await log.producer().send({ topic: 'bob-orders', value: 'a' });
  expect(await run('acls --list', 'bob')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('CLUSTER_AUTHORIZATION_FAILED'),
  });

  await run(
    'acls --remove --force --allow-principal User:bob --operation write --operation CREATE --topic bob-x --resource-pattern-type match',
  );
  expect((await run('acls --list')).stdout).toBe(
    'Current ACLs for resource `ResourcePattern(resourceType=TOPIC, name=bob-, patternType=PREFIXED)`:\n' +
      '\t(principal=User:bob, host=*, operation=DESCRIBE, permissionType=ALLOW)\n\n',
  );
  await expect(log.producer().send({ topic: 'bob-orders', value: 'b' })).rejects.toThrow('AUTHORIZATION_FAILED');
  await run(`${user} --alter --delete-config SCRAM-SHA-512`);
  expect((await run(`${user} --describe`)).stdout).toBe(
    "SCRAM credential configs for user-principal 'bob' are SCRAM-SHA-256=iterations=8192\n",
  );
  expect(await run('topics --list', 'bob')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Check the username and password'),
  });
});

test('a pipeline runs with the rights that the manual names', async () => {
  const { grant, flagsOf } = await start();
  await grant(
    ...['topic shop.…', 'group shop.…', 'transactionalId shop.…', 'topic orders', 'topic totals'].map((resource) =>
      acl(`All ${resource}`),
    ),
  );
  const cwd = temporaryFolder({
    'in.csv': 'id\n1\n1\n',
    'shop.yaml': `name: shop
sources:
  orders: { type: file, path: in.csv, columns: { id: INT } }
sql: CREATE TABLE totals AS SELECT id, COUNT(*) AS n FROM orders GROUP BY id;
sinks:
  report: { type: file, path: out.csv, from: totals, as: table }
`,
  });
  expect(await millrace(['run', 'shop.yaml', '--once', ...flagsOf('ann')], { cwd })).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/report +sink +[12] /),
  });
});

test.each([
  ['acls --add --topic a', 'No principal'],
  ['acls --remove --force --topic a --operation Read', 'No principal'],
  ['acls --add --group a --allow-principal User:a --operation Write', 'no operation Write'],
  ['acls --remove --topic a', '--force'],
  [
    'configs --alter --entity-type users --entity-name a --add-config SCRAM-SHA-256=[pasword=hunter2]',
    'cannot be read',
  ],
])('%s is refused before it connects', async (call, words) => {
  const { status, stderr } = await millrace(call.split(' '));
  expect([status, stderr.includes(words), stderr.includes('hunter2')], stderr).toEqual([2, true, false]);
});

test('a key whose lines lack their backslashes is not printed', async () => {
  const config = fileOf(server.key);
  const { stderr } = await millrace(['acls', '--list', '--command-config', config, '--bootstrap-server', 'nowhere']);
  expect(stderr).toContain('backslash');
  expect(stderr).not.toContain(server.key.split('\n')[1]);
});

test('a property for TLS is not passed over when no protocol is named', () => {
  expect(() => securityOptions(new PropertySet('client', { 'ssl.truststore.location': 'ca.pem' }))).toThrow(
    'security.protocol',
  );
});
