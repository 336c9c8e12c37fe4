import { expect, test } from 'vitest';
import { systemClock } from '../../../core/platform/clock.ts';
import { inProcessTransport } from '../../../core/protocol/in-process-transport.ts';
import { CreateAcls, DeleteAcls } from '../../../core/protocol/messages/acls.ts';
import { Metadata } from '../../../core/protocol/messages/cluster.ts';
import { AlterUserScramCredentials } from '../../../core/protocol/messages/sasl.ts';
import { CreateTopics, DeleteTopics } from '../../../core/protocol/messages/topics.ts';
import { saltPassword } from '../../../core/protocol/security/scram.ts';
import { useCertificates } from '../../support/certificates.ts';
import { MemoryEtcd } from '../../support/memory-etcd.ts';
import { TestCluster } from '../broker/cluster/fixture.ts';
import { ETCD } from '../broker/cluster/links.ts';
import { ACLS, acl, as, sender, startSecured } from './fixture.ts';

const { authority, server } = useCertificates();

test('brokers replicate a transaction over TLS and SCRAM, and all know a user and its rights', async () => {
  const sharedStore = new MemoryEtcd(systemClock);
  const brokers = [];
  for (const id of [1, 2, 3]) {
    const properties = {
      ...ACLS,
      'broker.id': id,
      listeners: 'SASL_SSL://127.0.0.1:0',
      'ssl.keystore.location': server.pemFile,
      'ssl.truststore.location': authority.certFile,
      'sasl.mechanism.inter.broker.protocol': 'SCRAM-SHA-512',
      'sasl.jaas.config': 'ScramLoginModule required username=admin password=admin-secret user_admin=admin-secret;',
    };
    brokers.push(await startSecured(properties, { sharedStore }));
  }
  const [one, two, three] = brokers as [(typeof brokers)[0], (typeof brokers)[0], (typeof brokers)[0]];
  const salting = { salt: Buffer.from('salt'), iterations: 4096 };
  const saltedPassword = await saltPassword('SCRAM-SHA-256', 'ann-secret', salting);
  await one.trusted(AlterUserScramCredentials, {
    upsertions: [{ name: 'ann', mechanism: 1, ...salting, saltedPassword }],
  });
  await two.grant('Write topic orders', 'Read topic orders', 'Read group audit', 'Write transactionalId billing');
  const configs = [{ name: 'min.insync.replicas', value: '3' }];
  await three.trusted(CreateTopics, {
    topics: [{ name: 'orders', partitionCount: 3, replicationFactor: 3, configs }],
    timeoutMs: 30_000,
  });

  const log = await three.client({ ...as('ann'), ssl: { ca: authority.cert } });
  await log.producer({ transactionalId: 'billing' }).transaction(async (tx) => {
    for (const partition of [0, 1, 2]) await tx.send({ topic: 'orders', partition, value: String(partition) });
  });
  const read: string[] = [];
  for await (const { value } of log.consumer({ groupId: 'audit', topics: ['orders'] }))
    if (read.push(String(value)) === 3) break;
  expect(read.sort()).toEqual(['0', '1', '2']);
  await expect(log.admin.deleteTopics(['orders'])).rejects.toMatchObject({ code: 'TOPIC_AUTHORIZATION_FAILED' });
});

test.each([Metadata, DeleteTopics])(
  '$name by id is refused by a broker that has yet to hear of the topic',
  async (api) => {
    const [cluster, one, two] = await TestCluster.start(
      {},
      { 'authorizer.class.name': 'StandardAuthorizer', 'super.users': 'User:ANONYMOUS' },
    );
    cluster.links.cut(two.host, ETCD);
    const topics = [
      { name: 'payroll', partitionCount: -1, replicationFactor: -1, assignments: [{ partition: 0, replicas: [1] }] },
    ];
    const { topicId } = (await one.send(CreateTopics, { topics, timeoutMs: 1000 })).topics[0]!;
    expect(two.parts.topics.withId(topicId)).toBeUndefined();
    const { dispatcher } = two.broker;
    const asAnn = inProcessTransport({
      apiOf: (key) => dispatcher.apiOf(key),
      openSession: (peer) =>
        dispatcher.openSession({ ...peer, listener: 'PLAINTEXT', identity: { principal: 'User:ann' } }),
    });
    const answer = sender(asAnn.connect({ host: two.host, port: 0 }, 'ann'))(api as typeof DeleteTopics, {
      topics: [{ topicId }],
      timeoutMs: 1000,
    });
    cluster.links.mend();
    expect((await cluster.settle(answer)).topics).toMatchObject([{ name: null, errorCode: 29 }]);
    expect(one.parts.topics.get('payroll')).toBeDefined();
  },
);

test('an ACL is removed through a broker that has yet to hear of it', async () => {
  const [cluster, one, two] = await TestCluster.start(
    {},
    { 'authorizer.class.name': 'StandardAuthorizer', 'super.users': 'User:ANONYMOUS' },
  );
  const acls = [acl('Read topic orders')];
  cluster.links.cut(two.host, ETCD);
  await one.send(CreateAcls, { acls });
  const removal = two.send(DeleteAcls, { filters: acls });
  cluster.links.mend();
  expect((await removal).results).toMatchObject([{ acls }]);
});
