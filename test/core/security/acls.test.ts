import { expect, test } from 'vitest';
import { BrokerConfig, type Properties } from '../../../core/broker/config/broker-config.ts';
import { FileMetadata } from '../../../core/broker/metadata/file-metadata.ts';
import { Access, type OperationName } from '../../../core/broker/security/access.ts';
import { keyOf } from '../../../core/broker/security/acls.ts';
import { RefusalLog } from '../../../core/broker/security/refusal-log.ts';
import { openSecurity } from '../../../core/broker/security/security.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { systemDisk } from '../../../core/platform/disk.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import {
  type Acl,
  ANY,
  CreateAcls,
  DeleteAcls,
  DescribeAcls,
  PatternType,
  Permission,
} from '../../../core/protocol/messages/acls.ts';
import { Metadata } from '../../../core/protocol/messages/cluster.ts';
import { OffsetCommit, OffsetFetch } from '../../../core/protocol/messages/offsets.ts';
import { Fetch, Produce } from '../../../core/protocol/messages/records.ts';
import { CreateTopics, DeleteTopics } from '../../../core/protocol/messages/topics.ts';
import { ManualClock } from '../../support/manual-clock.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { batchOf } from '../broker/records.ts';
import { ACLS, acl, as, startSecured } from './fixture.ts';

const DENY = { permission: Permission.deny };
const DENIED = ErrorCode.TopicAuthorizationFailed;
const EVERYTHING = { resourceType: ANY, patternType: ANY, operation: ANY, permission: ANY };
const OPEN = { 'allow.everyone.if.no.acl.found': true };

async function authorizerOn(metadata: FileMetadata, properties: Properties = {}) {
  const config = new BrokerConfig({ ...ACLS, ...properties }, silentLogger);
  const authorizer = (await openSecurity({ config, metadata, logger: silentLogger })).authorizer!;
  const accessOf = (principal = 'User:ann', host = '/::ffff:10.0.0.1') =>
    new Access(
      authorizer,
      { host, identity: { principal }, advertised: { host: '', port: 0 } },
      new RefusalLog({ clock: new ManualClock(), logger: silentLogger }),
    );
  return { authorizer, accessOf };
}

async function startWithTopics() {
  const secured = await startSecured(ACLS);
  const topics = ['mine', 'theirs'].map((name) => ({ name, partitionCount: 1, replicationFactor: 1 }));
  const made = await secured.trusted(CreateTopics, { topics, timeoutMs: 5000 });
  return { ...secured, theirId: made.topics[1]!.topicId, send: secured.connect(as('ann')) };
}

const codesOf = (topics: readonly { name: string; partitions: readonly { errorCode: number }[] }[]) =>
  Object.fromEntries(topics.map(({ name, partitions }) => [name, partitions[0]?.errorCode]));

test.each<[string, Acl[], OperationName, boolean, Properties?]>([
  ['nothing is allowed by default', [], 'Read', false],
  ['a literal name', [acl('Read topic orders')], 'Read', true],
  ['a literal name is no prefix', [acl('Read topic order')], 'Read', false],
  ['a prefix', [acl('Read topic o…'), acl('Read topic orders-…')], 'Read', true],
  ['a prefix that is the whole name', [acl('Read topic orders…')], 'Read', true],
  ['a star as a prefix is no wildcard', [acl('Read topic *…')], 'Read', false],
  ['every topic', [acl('All topic *')], 'Write', true],
  ['a group of the same name', [acl('Read group orders')], 'Read', false],
  ['another operation', [acl('Write topic orders')], 'Read', false],
  ['another user', [acl('Read topic orders', { principal: 'User:Ann' })], 'Read', false],
  ['every user', [acl('Read topic orders', { principal: 'User:*' })], 'Read', true],
  ['this host', [acl('Read topic orders', { host: '10.0.0.1' })], 'Read', true],
  ['this host as Java spells it', [acl('Read topic orders', { host: '0:0:0:0:0:ffff:a00:1' })], 'Read', true],
  ['another host', [acl('Read topic orders', { host: '10.0.0.2' })], 'Read', false],
  ['a wider denial wins', [acl('Read topic orders'), acl('All topic ord…', DENY)], 'Read', false],
  ['writing implies describing', [acl('Write topic orders')], 'Describe', true],
  ['a denial implies nothing', [acl('Write topic orders'), acl('Read topic orders', DENY)], 'Describe', true],
  ['altering settings implies reading them', [acl('AlterConfigs topic orders')], 'DescribeConfigs', true],
  ['what no ACL names can be open', [acl('Read topic other')], 'Read', true, OPEN],
  ["anyone's ACL closes it", [acl('Read topic *', { principal: 'User:bob' })], 'Read', false, OPEN],
  ['a super user cannot be denied', [acl('All topic *', DENY)], 'Read', true, { 'super.users': 'User:x;User:ann' }],
])('%s', async (_, acls, operation, expected, properties) => {
  const { authorizer, accessOf } = await authorizerOn(new FileMetadata(systemDisk, temporaryFolder()), properties);
  for (const each of acls) await authorizer.add(keyOf(each), [each]);
  expect(accessOf().may(operation, 'topic', 'orders')).toBe(expected);
});

test("brokers that share metadata lose none of each other's ACLs, and close up when they cannot read one", async () => {
  const metadata = new FileMetadata(systemDisk, temporaryFolder());
  const brokers = [await authorizerOn(metadata), await authorizerOn(metadata)];
  const acls = ['a', 'b', 'c', 'd'].map((name) => acl('Read topic orders', { principal: `User:${name}` }));
  await Promise.all(acls.map((each, index) => brokers[index % 2]!.authorizer.add(keyOf(each), [each])));
  const verdicts = () =>
    brokers.flatMap(({ accessOf }) => acls.map(({ principal }) => accessOf(principal).may('Read', 'topic', 'orders')));
  expect(verdicts()).toEqual(Array(8).fill(true));
  await metadata.compareAndSwap([{ key: 'security/acls/new', expectedRevision: 0, value: { version: 2 } }]);
  expect(verdicts()).toEqual(Array(8).fill(false));
  await expect(authorizerOn(metadata)).rejects.toMatchObject({ code: 'METADATA_UNREADABLE' });
});

test('ACLs are checked, kept through a restart, found by filter and removed', async () => {
  const data = temporaryFolder();
  const first = await startSecured(ACLS, { data });
  const good = [
    'Read topic orders',
    'Read topic orders',
    'Write topic ord…',
    'Read topic *',
    'Read topic other',
    'Read group orders',
  ].map((text) => acl(text));
  const flaws = [
    { host: 'example.com' },
    { principal: 'ann' },
    { operation: ANY },
    { patternType: PatternType.match },
    { resourceName: '' },
  ];
  const { results } = await first.trusted(CreateAcls, {
    acls: [...good, ...flaws.map((flaw) => acl('Read topic orders', flaw))],
  });
  expect(results.map(({ errorCode }) => errorCode)).toEqual([
    ...good.map(() => 0),
    ...flaws.map(() => ErrorCode.InvalidRequest),
  ]);
  await first.broker.close();
  const { trusted } = await startSecured(ACLS, { data });
  const names = async (filter: object) =>
    (await trusted(DescribeAcls, { ...EVERYTHING, ...filter })).resources
      .flatMap(({ resourceName, acls }) => acls.map(() => resourceName))
      .sort();
  const matching = { resourceType: 2, resourceName: 'orders', patternType: PatternType.match };
  expect(await names(matching)).toEqual(['*', 'ord', 'orders']);
  expect(await names({ resourceName: 'orders' })).toEqual(['orders', 'orders']);
  expect(
    (await trusted(DeleteAcls, { filters: [{ ...EVERYTHING, ...matching, operation: 3 }] })).results[0]!.acls,
  ).toHaveLength(2);
  expect(await names({})).toEqual(['ord', 'orders', 'other']);
});

test('one request is served for the topics that are allowed, and leaves the others untouched', async () => {
  const { send, grant, trusted, channel } = await startWithTopics();
  await grant('Write topic mine', 'Read topic mine');
  const writes = () =>
    ['theirs', 'mine'].map((name) => ({ name, partitions: [{ partition: 0, records: batchOf(['a']) }] }));
  expect(codesOf((await send(Produce, { acks: -1, timeoutMs: 5000, topics: writes() })).topics)).toEqual({
    mine: 0,
    theirs: DENIED,
  });
  const unanswered = channel(as('ann'));
  await unanswered.post({
    api: Produce,
    version: 9,
    request: { acks: 0, timeoutMs: 5000, topics: writes().slice(0, 1) },
  });
  await expect.poll(() => unanswered.closed).toBe(true);

  const topics = ['theirs', 'mine'].map((name) => ({
    name,
    partitions: [{ partition: 0, offset: 0, maxBytes: 1000 }],
  }));
  const fetch = { maxWaitMs: 0, minBytes: 0, maxBytes: 1000, isolationLevel: 0, topics };
  expect(codesOf((await send(Fetch, fetch)).topics)).toEqual({ mine: 0, theirs: DENIED });
  expect(codesOf((await send(Fetch, { ...fetch, replicaId: 2 })).topics)).toEqual({ mine: DENIED, theirs: DENIED });
  expect((await trusted(Fetch, fetch)).topics.map(({ partitions }) => partitions[0]!.highWatermark)).toEqual([0, 1]);
});

test('metadata hides topics, by name and by id, and creates one only with the right', async () => {
  const { send, grant, trusted, theirId } = await startWithTopics();
  await grant('Describe topic mine', 'Write topic new-…', 'Create topic new-allowed');
  const ask = async (...names: string[]) => {
    const { topics } = await send(Metadata, { topics: names.map((name) => ({ name })), includeTopicOperations: true });
    return Object.fromEntries(
      topics.map(({ name, errorCode, authorizedOperations }) => [name, errorCode || authorizedOperations]),
    );
  };
  expect((await send(Metadata, { topics: [] }, 0)).topics.map(({ name }) => name)).toEqual(['mine']);
  expect((await send(Metadata, { topics: [{ name: 'theirs' }] }, 0)).topics).toMatchObject([
    { errorCode: DENIED, partitions: [] },
  ]);
  expect(await ask('mine', 'theirs', 'missing', 'new-denied')).toEqual({
    mine: 1 << 8,
    theirs: DENIED,
    missing: DENIED,
    'new-denied': DENIED,
  });
  await ask('new-allowed');
  expect((await send(Metadata, { topics: [{ topicId: theirId }] })).topics).toMatchObject([
    { name: null, errorCode: DENIED },
  ]);
  expect((await send(DeleteTopics, { topics: [{ topicId: theirId }], timeoutMs: 5000 })).topics).toMatchObject([
    { name: null, errorCode: DENIED },
  ]);
  const all = (await trusted(Metadata, {})).topics.flatMap(({ name, internal }) => (internal ? [] : [name]));
  expect(all.sort()).toEqual(['mine', 'new-allowed', 'theirs']);
});

test("a group's offsets show only for topics that may be described", async () => {
  const { send, grant, trusted } = await startWithTopics();
  await grant('Read group audit', 'Read topic mine');
  const commit = (offset: number) => ({
    groupId: 'audit',
    topics: ['mine', 'theirs'].map((name) => ({ name, partitions: [{ partition: 0, offset }] })),
  });
  await trusted(OffsetCommit, commit(1));
  expect(codesOf((await send(OffsetCommit, commit(2))).topics)).toEqual({ mine: 0, theirs: DENIED });
  const all = { groupId: 'audit', topics: null };
  expect(codesOf((await send(OffsetFetch, all, 7)).topics)).toEqual({ mine: 0 });
  expect(codesOf((await send(OffsetFetch, { groups: [all] })).groups[0]!.topics)).toEqual({ mine: 0 });
  const named = await send(OffsetFetch, {
    groups: [{ groupId: 'audit', topics: [{ name: 'theirs', partitions: [0] }] }],
  });
  expect(named.groups[0]!.topics[0]!.partitions).toMatchObject([{ errorCode: DENIED, offset: -1 }]);
  expect((await trusted(OffsetFetch, all, 7)).topics.map(({ partitions }) => partitions[0]!.offset)).toEqual([2, 1]);
});

test('a client needs each right in turn, and is told at once which it lacks', async () => {
  const { client, grant } = await startWithTopics();
  const attempt = async () => {
    const log = await client(as('ann'));
    await log.producer({ transactionalId: 'billing' }).transaction((tx) => tx.send({ topic: 'mine', value: 'a' }));
    for await (const { value } of log.consumer({ groupId: 'audit', topics: ['mine'] })) return String(value);
  };
  await grant('Read topic mine');
  for (const [code, right] of [
    ['TRANSACTIONAL_ID', 'Write transactionalId billing'],
    ['TOPIC', 'Write topic mine'],
    ['GROUP', 'Read group audit'],
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: `${code}_AUTHORIZATION_FAILED` });
    await grant(right!);
  }
  expect(await attempt()).toBe('a');
  expect(await (await client(as('ann'))).producer().send({ topic: 'mine', value: 'b' })).toMatchObject({
    partition: 0,
  });
});

test('a consumer that loses its right to the group stops reading', async () => {
  const { client, grant } = await startWithTopics();
  await grant('Read topic mine', 'Read group audit');
  const log = await client(as('ann'));
  const consumer = log.consumer({ groupId: 'audit', topics: ['mine'], heartbeatIntervalMs: 20 });
  while (consumer.position({ topic: 'mine', partition: 0 }) === undefined) await consumer.poll(20);
  await grant(acl('Read group audit', DENY));
  await expect(consumer.poll(3000)).rejects.toMatchObject({ code: 'GROUP_AUTHORIZATION_FAILED' });
});
