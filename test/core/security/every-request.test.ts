// These walk the broker's own table of requests, so a request that is added later is covered with no change here.
import { expect, test } from 'vitest';
import { HANDLERS } from '../../../core/broker/apis/handlers.ts';
import { RULES } from '../../../core/broker/security/rules/rules.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { Permission } from '../../../core/protocol/messages/acls.ts';
import { ApiVersions, Metadata } from '../../../core/protocol/messages/cluster.ts';
import { JoinGroup, ListGroups } from '../../../core/protocol/messages/groups.ts';
import { OffsetCommit } from '../../../core/protocol/messages/offsets.ts';
import { SaslHandshake } from '../../../core/protocol/messages/sasl.ts';
import { CreateTopics } from '../../../core/protocol/messages/topics.ts';
import { InitProducerId, ListTransactions } from '../../../core/protocol/messages/transactions.ts';
import type { Api } from '../../../core/protocol/wire/api.ts';
import type { Shape } from '../../../core/protocol/wire/fields.ts';
import { NO_UUID } from '../../../core/protocol/wire/fields.ts';
import { ACLS, acl, as, SASL, startSecured } from './fixture.ts';

const APIS = Array.from(HANDLERS.values(), ({ api }) => api);
const CALLS = APIS.flatMap((api) =>
  Array.from({ length: api.maxVersion - api.minVersion + 1 }, (_, index) => [api, api.minVersion + index] as const),
);
const NEED_NO_RIGHT = ['ApiVersions', 'SaslHandshake', 'SaslAuthenticate', 'DescribeCluster'];
const LISTINGS = ['ListGroups', 'ListTransactions'];
const DENIALS: number[] = [
  ErrorCode.TopicAuthorizationFailed,
  ErrorCode.GroupAuthorizationFailed,
  ErrorCode.ClusterAuthorizationFailed,
  ErrorCode.TransactionalIdAuthorizationFailed,
];
const SCALARS = {
  int8: 0,
  int16: 1,
  int32: 0,
  int64: 0,
  boolean: false,
  string: 'x',
  bytes: Buffer.from('x'),
  uuid: NO_UUID,
};

/** Every list has one item, and every name is `x`. */
function sampleOf(shape: Shape): unknown {
  if (shape.kind === 'array') return [sampleOf(shape.element)];
  if (shape.kind !== 'struct') return SCALARS[shape.kind];
  return Object.fromEntries(Object.entries(shape.fields).map(([name, { rules }]) => [name, sampleOf(rules.shape)]));
}

function requestOf(api: Api, changes: object = {}) {
  return { ...(sampleOf({ kind: 'struct', fields: api.request.fields }) as object), ...changes };
}

function errorCodesIn(value: unknown): number[] {
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return [];
  return Object.entries(value).flatMap(([name, each]) => (name === 'errorCode' ? [each] : errorCodesIn(each)));
}

const isDenied = (response: unknown) => errorCodesIn(response).some((code) => DENIALS.includes(code));

async function startWithData() {
  const secured = await startSecured(ACLS);
  await secured.trusted(CreateTopics, {
    topics: [{ name: 'x', partitionCount: 1, replicationFactor: 1 }],
    timeoutMs: 5000,
  });
  await secured.trusted(OffsetCommit, {
    groupId: 'x',
    topics: [{ name: 'x', partitions: [{ partition: 0, offset: 0 }] }],
  });
  await secured.trusted(InitProducerId, { transactionalId: 'x', timeoutMs: 60_000 });
  return secured;
}

test('before a login, every request but the two that begin one closes the connection', async () => {
  const { connect } = await startSecured(SASL);
  const answered = new Set<string>();
  for (const [api, version] of CALLS) {
    await connect()(api, requestOf(api), version).then(
      () => answered.add(api.name),
      (error) => expect(error.code).toBe('DISCONNECTED'),
    );
  }
  expect(answered).toEqual(new Set([ApiVersions.name, SaslHandshake.name]));
});

test('in the middle of a login, no other request is taken', async () => {
  const { connect } = await startSecured(SASL);
  for (const api of APIS.filter(({ name }) => name !== 'SaslAuthenticate')) {
    const send = connect();
    expect((await send(SaslHandshake, { mechanism: 'PLAIN' })).errorCode).toBe(0);
    await expect(send(api, requestOf(api)), api.name).rejects.toMatchObject({ code: 'DISCONNECTED' });
  }
});

test('a user with no rights is refused every request, in every version, and is listed nothing', async () => {
  const { connect, trusted } = await startWithData();
  const send = connect(as('ann'));
  const allowed = new Set<string>();
  for (const [api, version] of CALLS.filter(([{ name }]) => name !== 'SaslHandshake')) {
    for (const replicaId of [-1, 2]) {
      const response = await send(api, requestOf(api, { replicaId }), version);
      // Before version 3 this one has no place for an error, and gives no folders.
      const isEmptied = api.name === 'DescribeLogDirs' && JSON.stringify(response.folders) === '[]';
      if (!isDenied(response) && !isEmptied) allowed.add(api.name);
    }
  }
  expect(allowed).toEqual(new Set([...NEED_NO_RIGHT, ...LISTINGS].filter((name) => name !== 'SaslHandshake')));
  const counts = async (ask: typeof send) => [
    (await ask(ListGroups, {})).groups.length,
    (await ask(ListTransactions, {})).transactions.length,
  ];
  expect([await counts(trusted), await counts(send)]).toEqual([
    [1, 1],
    [0, 0],
  ]);
});

test('a name that is not allowed is refused beside one that is, however often it is repeated', async () => {
  const { connect, grant, trusted } = await startWithData();
  await trusted(CreateTopics, {
    topics: [{ name: 'hidden', partitionCount: 1, replicationFactor: 1 }],
    timeoutMs: 5000,
  });
  await grant('All topic x', 'All group x', 'All transactionalId x');
  const send = connect(as('ann'));
  const hide = (item: unknown) =>
    typeof item === 'object'
      ? Object.fromEntries(Object.entries(item!).map(([name, value]) => [name, value === 'x' ? 'hidden' : value]))
      : 'hidden';
  const answersTo = (value: unknown): unknown[] => {
    if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return [];
    return Object.values(value).includes('hidden') ? [value] : Object.values(value).flatMap(answersTo);
  };
  const judged = new Set<string>();
  for (const [api, version] of CALLS.filter(([{ name }]) => !NEED_NO_RIGHT.includes(name))) {
    const lists = Object.entries(requestOf(api)).flatMap(([name, value]) =>
      Array.isArray(value) ? [[name, [hide(value[0]), value[0], hide(value[0]), value[0]]]] : [],
    );
    const response = await send(api, requestOf(api, { ...Object.fromEntries(lists), replicaId: -1 }), version);
    // The lists of these hold filters or members, which need no right.
    for (const answer of [...LISTINGS, 'LeaveGroup'].includes(api.name) ? [] : answersTo(response)) {
      expect(isDenied(answer), `${api.name} ${version}`).toBe(true);
      judged.add(api.name);
    }
  }
  const samples = ['Produce', 'Fetch', 'Metadata', 'DeleteTopics', 'OffsetFetch', 'DeleteGroups', 'AlterConfigs'];
  expect([...judged]).toEqual(expect.arrayContaining(samples));
  expect((await trusted(Metadata, { topics: null })).topics.map(({ name }) => name)).toContain('hidden');
});

test('every right allows every request, until a denial is added', async () => {
  const { connect, grant } = await startWithData();
  const resources = ['topic *', 'group *', 'transactionalId *', 'cluster'];
  await grant(...resources.map((resource) => `All ${resource}`));
  const send = connect(as('ann'));
  const needRights = APIS.filter(({ name }) => ![...NEED_NO_RIGHT, ...LISTINGS].includes(name));
  const denied = async () => {
    const names: string[] = [];
    for (const api of needRights)
      if (isDenied(await send(api, requestOf(api, { replicaId: -1 })))) names.push(api.name);
    return names;
  };
  expect(await denied()).toEqual([]);
  await grant(...resources.map((resource) => acl(`All ${resource}`, { permission: Permission.deny })));
  expect(await denied()).toEqual(needRights.map(({ name }) => name));
});

test('every request has a rule, and one that lost it is refused even to a super user', async () => {
  expect(APIS.filter(({ key }) => !RULES.has(key)).map(({ name }) => name)).toEqual([]);
  const { connect } = await startSecured(ACLS);
  const rules = RULES as Map<number, unknown>;
  const kept = rules.get(JoinGroup.key);
  rules.delete(JoinGroup.key);
  try {
    await expect(connect(as('admin'))(JoinGroup as Api, requestOf(JoinGroup))).rejects.toMatchObject({
      code: 'DISCONNECTED',
    });
  } finally {
    rules.set(JoinGroup.key, kept);
  }
});
