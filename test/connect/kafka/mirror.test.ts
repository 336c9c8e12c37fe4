import { mkdirSync, rmSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startBroker } from '../../../app/testing/index.ts';
import * as cluster from '../../../connect/connectors/kafka/cluster.ts';
import { matchesPattern } from '../../../connect/connectors/keys.ts';
import { type Log, openLog } from '../../../core/index.ts';
import { useCertificates } from '../../support/certificates.ts';
import { eventually, failureOf, type Keys, pipelineOf } from '../postgres/support.ts';
import { contentsOf, expectSameRest, placeGroups, readFrom, send, writeTransactions } from './support.ts';

const { authority, server } = useCertificates();

/** Another cluster over TCP with the topic `orders`, and a pipeline that mirrors it. */
async function mirrorOf(keys: Keys = {}, extra: Keys = {}, partitions = 1) {
  const broker = await startBroker();
  const other = await openLog({ bootstrap: broker.bootstrap });
  onTestFinished(async () => {
    await other.close();
    await broker.close();
  });
  await other.admin.createTopics([{ topic: 'orders', partitions }]);
  const mirror: Keys = { type: 'kafka', bootstrap: broker.bootstrap, topics: 'orders', interval: '50ms', ...keys };
  const pipeline = await pipelineOf({ sources: { mirror }, ...extra });
  const write = (...values: string[]) =>
    send(
      other,
      values.map((value) => ({ topic: 'orders', partition: 0, value })),
    );
  const expectEqual = async (topic = 'orders') =>
    expect(await contentsOf(pipeline.log, topic)).toEqual(await contentsOf(other, topic));
  const commit = (log: Log, offset: number) =>
    log.admin.alterGroupOffsets('billing', [{ topic: 'orders', partition: 0, offset }]);
  /** What the group would read next from the copy. */
  const unread = async () => {
    const [committed] = await pipeline.log.admin.listGroupOffsets('billing');
    return (await readFrom(pipeline.log, 'orders', 0, committed!.offset)).map(({ value }) => String(value)).join('');
  };
  return { ...pipeline, other, mirror, write, expectEqual, commit, unread };
}

const settingOf = async (log: Log, topic: string, name: string) =>
  (await log.admin.describeConfigs({ topic }))[name]!.value;

describe('records', () => {
  test('arrive byte for byte in their partitions, once, and only if committed', async () => {
    const { other, once, expectEqual, values } = await mirrorOf({}, {}, 3);
    await writeTransactions(other, 'orders', 3, 20);
    await once();
    await expectEqual();
    await other.producer({ transactionalId: 'open' }).transaction(async (transaction) => {
      await transaction.send({ topic: 'orders', value: 'late' });
      expect((await once()).mirror!.written).toBe(0);
    });
    expect((await once()).mirror!.written).toBe(1);
    expect(await values('orders')).toContain('late');
    await expectEqual();
  });

  test('new topics, partitions and settings follow while it runs, and a deleted topic keeps its copy', async () => {
    const { other, log, follow, expectEqual, messages, write } = await mirrorOf({ topics: '*', exclude: 'sec*t' });
    await follow();
    const config = { 'cleanup.policy': 'compact', 'delete.retention.ms': 5000 };
    await other.admin.createTopics(['users', 'secret', '_own'].map((topic) => ({ topic, partitions: 2, config })));
    await send(other, [{ topic: 'users', partition: 1, key: 'a', value: null }]);
    await eventually(() => expectEqual('users'));
    expect(await settingOf(log, 'users', 'cleanup.policy')).toBe('compact');
    await other.admin.createPartitions([{ topic: 'users', partitions: 5 }]);
    await send(other, [{ topic: 'users', partition: 4, key: 'b', value: 'x' }]);
    await other.admin.alterConfigs({ topic: 'users' }, { set: { 'delete.retention.ms': 9000 } });
    await eventually(() => expectEqual('users'));
    await eventually(async () => expect(await settingOf(log, 'users', 'delete.retention.ms')).toBe('9000'));
    await other.admin.deleteTopics(['users']);
    await eventually(() => expect(messages.join()).toMatch(/users was deleted/));
    await write('a');
    await eventually(() => expectEqual());
    expect((await log.admin.listTopics()).filter((topic) => !topic.includes('.'))).toEqual(['orders', 'users']);
  });

  test('queries and sinks read a copy to its end in one run', async () => {
    const sql = `CREATE STREAM typed (n INT) WITH (kafka_topic = 'far.orders', value_format = 'JSON');
      CREATE STREAM doubled AS SELECT n * 2 AS n FROM typed;`;
    const sinks = { out: { type: 'file', path: 'out.jsonl', from: 'mirror' } };
    const { other, write, once, values } = await mirrorOf({ prefix: 'far.' }, { sql, sinks });
    await write('{"n":1}');
    // As a source of the other cluster's own pipeline marks its rows.
    const headers = { 'millrace.row-type': 'mirror/1', 'millrace.stamp': '1' };
    await send(other, [{ topic: 'orders', value: '{"n":2}', headers }]);
    expect((await once()).out!.written).toBe(2);
    expect(await values('doubled')).toEqual(['{"n":2}', '{"n":4}']);
  });

  test('one that the copy cannot take follows onError, and groups step over it', async () => {
    const mirror = await mirrorOf({ groups: '*' });
    const records = ['a', 'b', 'c'].map((value) => ({ topic: 'orders', key: value === 'b' ? null : value, value }));
    await send(mirror.other, records);
    await mirror.other.admin.alterConfigs({ topic: 'orders' }, { set: { 'cleanup.policy': 'compact' } });
    expect(await failureOf(mirror.once())).toMatch(/offset 1: The record has no key/);
    mirror.mirror.onError = 'deadLetter';
    await mirror.commit(mirror.other, 1);
    await mirror.once();
    expect(await mirror.values('orders')).toEqual(['a', 'c']);
    expect(await mirror.values(`${mirror.name}.dlq.mirror`)).toEqual(['b']);
    expect(await mirror.unread()).toBe('c');
  });
});

describe('a topic that has changed', () => {
  test.each(['between runs', 'during a run'])('is noticed when it was made again %s', async (when) => {
    const { other, log, write, once, follow, values, mirror } = await mirrorOf({ interval: '1h' });
    await write('a');
    await once();
    const run = when === 'during a run' ? await follow() : undefined;
    await other.admin.deleteTopics(['orders']);
    await other.admin.createTopics([{ topic: 'orders', partitions: 1 }]);
    await write('x', 'y', 'z');
    expect(await failureOf(run?.ended ?? once())).toMatch(/orders was deleted and made again.*delete the copy/);
    expect(await values('orders')).toEqual(['a']);
    await log.admin.deleteTopics(['orders']);
    mirror.interval = '50ms';
    await once();
    expect(await values('orders')).toEqual(['x', 'y', 'z']);
  });

  test('is reported when it was deleted between runs', async () => {
    const { other, once, messages } = await mirrorOf({ topics: 'ord*' });
    await once();
    await other.admin.deleteTopics(['orders']);
    await once();
    expect(messages.join()).toContain('The topic orders was deleted');
  });

  test('stops the run if unread records were deleted, until that is allowed', async () => {
    const { other, write, once, values, mirror, messages } = await mirrorOf();
    await write('a');
    await once();
    await write('b', 'c', 'd');
    await other.admin.deleteRecords([{ topic: 'orders', partition: 0, offset: 3 }]);
    expect(await failureOf(once())).toMatch(/offsets 1 to 2 of orders-0 were deleted.*set onGap to skip/);
    mirror.onGap = 'skip';
    await once();
    expect(await values('orders')).toEqual(['a', 'd']);
    expect(messages.join()).toContain('offsets 1 to 2');
  });

  test('stops the run if an added partition has lost its first records', async () => {
    const { other, once } = await mirrorOf();
    await once();
    await other.admin.createPartitions([{ topic: 'orders', partitions: 2 }]);
    await send(other, [{ topic: 'orders', partition: 1, value: 'a' }]);
    await other.admin.deleteRecords([{ topic: 'orders', partition: 1, offset: 1 }]);
    expect(await failureOf(once())).toMatch(/offsets 0 to 0 of orders-1 were deleted/);
  });

  test('gives its records with no key as soon as it is no longer compacted', async () => {
    const { other, write, follow, values } = await mirrorOf({ interval: '1h', onError: 'skip' });
    await other.admin.alterConfigs({ topic: 'orders' }, { set: { 'cleanup.policy': 'compact' } });
    await follow();
    await other.admin.alterConfigs({ topic: 'orders' }, { set: { 'cleanup.policy': 'delete' } });
    await write('a');
    await eventually(async () => expect(await values('orders')).toEqual(['a']));
  });

  test('doubles nothing when a broker does not know it for a moment', async () => {
    const { log, write, follow, values, messages } = await mirrorOf({ interval: '1ms' });
    const connect = cluster.otherCluster;
    let wasHidden = false;
    const spy = vi.spyOn(cluster, 'otherCluster').mockImplementation(async (setup) => {
      const client = await connect(setup);
      if (!('state' in setup)) return client;
      const describeTopics: Log['admin']['describeTopics'] = async (...call) => {
        const copy = [{ topic: 'orders', partition: 0 }];
        const [end] = await log.admin.listOffsets(copy, 'latest', { isolationLevel: 'read_uncommitted' });
        if (wasHidden || end!.offset === 0) return client.admin.describeTopics(...call);
        wasHidden = true;
        return [];
      };
      return { ...client, admin: { ...client.admin, describeTopics } };
    });
    onTestFinished(() => spy.mockRestore());
    await follow();
    await write('a');
    await eventually(() => expect(messages.join()).toContain('orders was deleted'));
    await write('b');
    await eventually(async () => expect(await values('orders')).toContain('b'));
    expect(await values('orders')).toEqual(['a', 'b']);
  });

  test('is mirrored afresh when its copy is made again during a run', async () => {
    const { log, write, follow, expectEqual } = await mirrorOf();
    await write('a');
    await follow();
    await eventually(() => expectEqual());
    await log.admin.deleteTopics(['orders']);
    await log.admin.createTopics([{ topic: 'orders', partitions: 1 }], { ifNotExists: true });
    await eventually(() => expectEqual());
  });
});

describe('groups', () => {
  test('get exactly the records that they had left, from any offset, with the local store lost', async () => {
    const { other, log, once, directory, mirror } = await mirrorOf({ prefix: 'far.' }, {}, 2);
    for (const seed of [1, 2, 3]) {
      await writeTransactions(other, 'orders', 2, 5, seed);
      await once();
    }
    rmSync(directory, { recursive: true });
    mkdirSync(directory);
    const groups = await placeGroups(other, 'orders', 1);
    await other.admin.alterGroupOffsets('unlisted', [{ topic: 'orders', partition: 0, offset: 1 }]);
    mirror.groups = 'at-*';
    await once();
    expect(groups.length).toBeGreaterThan(40);
    await expectSameRest(other, log, groups, 'far.');
    expect(await log.admin.listGroupOffsets('unlisted')).toEqual([]);
  });

  test('follow a rewind, but not over members here or over their progress', async () => {
    const { other, log, write, once, commit, unread, messages } = await mirrorOf({ groups: 'billing' });
    const moveTo = async (offset: number) => {
      await commit(other, offset);
      await once();
      return unread();
    };
    await write('a', 'b', 'c', 'd', 'e');
    expect([await moveTo(3), await moveTo(1)]).toEqual(['de', 'bcde']);
    const member = log.consumer({ groupId: 'billing', topics: ['orders'], autoCommit: false });
    await eventually(async () => expect(await member.poll(100)).not.toEqual([]));
    expect(await moveTo(2)).toBe('bcde');
    expect(messages.join()).toContain('leaves the group billing alone');
    await member.commit([{ topic: 'orders', partition: 0, offset: 4 }]);
    await member.close();
    expect(await moveTo(2)).toBe('e');
    await commit(log, 0);
    expect(await moveTo(2)).toBe('abcde');
    expect(await moveTo(5)).toBe('');
  });

  test('are never rewound over a commit of their own', async () => {
    const { other, log, write, once, commit, unread } = await mirrorOf({ groups: 'billing' });
    const moveTo = async (offset: number) => {
      await commit(other, offset);
      await once();
      return unread();
    };
    await write('a', 'b', 'c', 'd', 'e');
    await moveTo(1);
    await commit(log, 2);
    expect([await moveTo(2), await moveTo(0), await moveTo(4), await moveTo(0)]).toEqual(['cde', 'cde', 'e', 'cde']);
  });

  test('go on following after a crash between moving a group and noting that', async () => {
    const { other, log, write, once, commit, unread } = await mirrorOf({ groups: 'billing', interval: '1h' });
    await write('a', 'b', 'c');
    await commit(other, 2);
    const alter = log.admin.alterGroupOffsets.bind(log.admin);
    vi.spyOn(log.admin, 'alterGroupOffsets').mockImplementationOnce(async (...call) => {
      await alter(...call);
      throw new Error('Crash.');
    });
    expect(await failureOf(once())).toContain('Crash');
    expect(await unread()).toBe('c');
    await commit(other, 1);
    await once();
    expect(await unread()).toBe('bc');
  });

  test('and copies keep their names under a topicPrefix', async () => {
    const { other, log, write, once, commit, unread } = await mirrorOf({ groups: '*' }, { topicPrefix: 'team.' });
    await write('a', 'b');
    await commit(other, 1);
    await once();
    await write('c');
    await once();
    expect(await unread()).toBe('bc');
    expect((await log.admin.listTopics()).filter((topic) => !/^(team\.test|__)/.test(topic))).toEqual(['orders']);
  });

  test('keep unread records that only the copy still has, and the map shrinks with the copy', async () => {
    const { other, log, write, once, commit, unread, records, name } = await mirrorOf({ groups: 'billing' });
    for (const value of 'abc') {
      await write(value);
      await once();
    }
    await other.admin.deleteRecords([{ topic: 'orders', partition: 0, offset: 3 }]);
    await commit(other, 0);
    await once();
    expect(await unread()).toBe('abc');
    await log.admin.deleteRecords([{ topic: 'orders', partition: 0, offset: 2 }]);
    await once();
    await once();
    expect(await unread()).toBe('bc');
    const map = await records(`${name}.changelog.mirror.offsets`);
    expect(map.filter(({ value }) => value === null)).toEqual([{ key: map[0]!.key, value: null }]);
  });

  test('miss nothing when another producer writes to the copy', async () => {
    const { other, log, write, follow, commit, unread, values, messages } = await mirrorOf({ groups: 'billing' });
    await follow();
    await send(log, [{ topic: 'orders', value: 'X' }]);
    await write('a', 'b');
    await eventually(async () => expect(await values('orders')).toEqual(['X', 'a', 'b']));
    await commit(other, 1);
    await eventually(async () => expect(await unread()).toBe('ab'));
    expect(messages.join()).toContain('Another producer writes to the copy orders');
  });
});

test('logs in over TLS and shows no password', async () => {
  const properties = {
    listeners: 'SASL_SSL://127.0.0.1:0',
    'ssl.keystore.location': server.pemFile,
    'sasl.jaas.config': 'ScramLoginModule required user_reader="right words";',
  };
  const { bootstrap, close } = await startBroker({ properties });
  onTestFinished(close);
  const sasl = { mechanism: 'SCRAM-SHA-256' as const, username: 'reader', password: 'right words' };
  const other = await openLog({ bootstrap, ssl: { ca: authority.cert }, sasl });
  onTestFinished(() => other.close());
  await other.admin.createTopics([{ topic: 'orders', partitions: 1 }]);
  await send(other, [{ topic: 'orders', value: 'a' }]);
  const mirror = { type: 'kafka', bootstrap, topics: 'orders', ssl: { ca: authority.certFile }, sasl };
  const pipeline = await pipelineOf({ sources: { mirror } });
  await pipeline.once();
  expect(await pipeline.values('orders')).toEqual(['a']);
  mirror.sasl = { ...sasl, password: 'wrong words' };
  const failure = await failureOf(pipeline.once());
  expect(failure).toMatch(/log ?in|authenticat/i);
  expect(failure).not.toContain('wrong words');
});

describe('mistakes', () => {
  test.each<[Keys, RegExp]>([
    [{ topics: 'order' }, /no topic "order".*Did you mean "orders"/],
    [{ transforms: [{ type: 'route', topic: 'other' }] }, /takes no transforms/],
    [{ valueFormat: 'avro' }, /no columns/],
    [{ prefix: 'p'.repeat(245) }, /over 249 characters/],
    [{ ssl: { ca: 'missing.pem' } }, /Cannot read it/],
    [{ sasl: { mechanism: 'PLAIN', username: 'a' } }, /password/],
  ])('wrong keys are refused (%#)', async (keys, message) => {
    expect(await failureOf((await mirrorOf(keys)).load())).toMatch(message);
  });

  test('a topic with records of its own is not taken for a copy', async () => {
    const { produce, once } = await mirrorOf();
    await produce('orders', [{ value: 'mine' }]);
    expect(await failureOf(once())).toMatch(/already holds records.*set a prefix/);
  });

  test('a reset mirrors everything again', async () => {
    const { write, once, reset, expectEqual, commit, other, unread } = await mirrorOf({ groups: '*' });
    for (const value of 'ab') {
      await write(value);
      await once();
    }
    await commit(other, 1);
    await reset('mirror');
    await once();
    await expectEqual();
    expect(await unread()).toBe('b');
  });
});

test('a pattern matches just what its regular expression would', () => {
  const words = (letters: string, length: number): string[] =>
    length === 0
      ? ['']
      : ['', ...[...letters].flatMap((first) => words(letters, length - 1).map((rest) => first + rest))];
  for (const pattern of words('ab*', 4)) {
    const expression = new RegExp(`^${pattern.replaceAll('*', '.*')}$`);
    const all = words('ab', 4);
    expect(all.filter((name) => matchesPattern(pattern, name))).toEqual(all.filter((name) => expression.test(name)));
  }
});
