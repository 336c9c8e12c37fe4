import { expect, test } from 'vitest';
import { serveApis } from '../../support/http.ts';

const typeOf = (format: string) => `application/vnd.kafka.${format}.v2+json`;
const INSTANCE = '/consumers/group/instances/one';

async function serveTopic(format: string) {
  const { call, log } = await serveApis();
  await log.admin.createTopics([{ topic: 'orders' }]);
  await call('POST', '/consumers/group', {
    name: 'one',
    format,
    'auto.offset.reset': 'earliest',
    'auto.commit.enable': 'false',
  });
  async function nextRecords(query = '') {
    for (;;) {
      const answer = await call('GET', `${INSTANCE}/records${query}`);
      if (answer.text !== '[]') return answer;
    }
  }
  return { call, log, nextRecords };
}

const AVRO = {
  type: 'record',
  name: 'R',
  fields: [
    { name: 'id', type: ['null', 'long'] },
    { name: 'raw', type: 'bytes' },
  ],
};

test.each([
  ['json', '{"id":9007199254740993,"amount":12345678901234567890.12}', undefined],
  ['binary', '"AP8="', undefined],
  ['avro', '{"id":{"long":9007199254740993},"raw":"ÿ"}', JSON.stringify(AVRO)],
  ['protobuf', '{"id":9007199254740993}', 'syntax = "proto3"; message R { int64 id = 1; }'],
  ['jsonschema', '{"id":9007199254740993}', '{"type":"object"}'],
])('a value in %s comes back with every digit', async (format, value, schema) => {
  const { call, nextRecords } = await serveTopic(format);
  const body = `{"value_schema":${JSON.stringify(schema ?? null)},"records":[{"value":${value}}]}`;
  expect((await call('POST', '/topics/orders', body, typeOf(format))).body.offsets).toMatchObject([
    { partition: 0, offset: 0 },
  ]);
  expect((await call('POST', `${INSTANCE}/subscription`, { topic_pattern: 'ord.*' })).status).toBe(204);
  expect((await nextRecords()).text).toBe(`[{"topic":"orders","key":null,"value":${value},"partition":0,"offset":0}]`);
});

test('hands out records within max_bytes, commits, seeks and deletes the consumer', async () => {
  const { call, log, nextRecords } = await serveTopic('json');
  await call(
    'POST',
    '/topics/orders/partitions/0',
    { records: [10, 11, 12].map((value) => ({ value })) },
    typeOf('json'),
  );
  const partition = { topic: 'orders', partition: 0 };
  await call('POST', `${INSTANCE}/assignments`, { partitions: [partition] });
  expect((await nextRecords('?max_bytes=2')).body).toMatchObject([{ value: 10 }]);
  await call('POST', `${INSTANCE}/offsets`);
  expect(await log.admin.listGroupOffsets('group')).toMatchObject([{ offset: 1 }]);
  expect((await nextRecords()).body).toMatchObject([{ value: 11 }, { value: 12 }]);
  await call('POST', `${INSTANCE}/offsets`, { offsets: [{ ...partition, offset: 1 }] });
  expect((await call('GET', `${INSTANCE}/offsets`)).body).toMatchObject({ offsets: [{ offset: 2 }] });
  await call('POST', `${INSTANCE}/positions`, { offsets: [{ ...partition, offset: 2 }] });
  expect((await nextRecords()).body).toMatchObject([{ value: 12 }]);
  expect((await call('POST', '/consumers/group', { name: 'one' })).body.error_code).toBe(40902);
  expect((await call('DELETE', INSTANCE)).status).toBe(204);
  expect((await call('GET', `${INSTANCE}/records`)).body.error_code).toBe(40403);
});

test('writes none of the records of a request that has a bad one', async () => {
  const { call } = await serveTopic('avro');
  const codeOf = async (body: unknown, format = 'avro') =>
    (await call('POST', '/topics/orders', body, typeOf(format))).body.error_code;
  expect(await codeOf({ value_schema: '"int"', records: [{ value: 1 }, { value: 1.5 }] })).toBe(42203);
  expect(await codeOf({ records: [{ value: 1 }] })).toBe(42202);
  expect(await codeOf({ value_schema: '{', records: [{ value: 1 }] })).toBe(42205);
  expect(await codeOf({ records: [{ value: 1 }, { value: 1, partition: 5 }] }, 'json')).toBe(40402);
  expect(await codeOf({ records: [{ value: 'not base64!' }] }, 'binary')).toBe(422);
  expect(await codeOf('['.repeat(100_000), 'json')).toBe(400);
  expect((await call('GET', '/topics/orders/partitions/0/offsets')).body).toEqual({
    beginning_offset: 0,
    end_offset: 0,
  });
});

test('a consumer has a subscription or assignments, and can change from one to the other', async () => {
  const { call, nextRecords } = await serveTopic('json');
  await call('POST', '/topics/orders', { records: [{ value: 1 }, { value: 2 }] }, typeOf('json'));
  const [partitions, topics] = [[{ topic: 'orders', partition: 0 }], ['orders']];
  const outcomeOf = async (path: string, body: object) => {
    const answer = await call('POST', `${INSTANCE}/${path}`, body);
    return answer.body.error_code ?? answer.status;
  };
  expect(await outcomeOf('positions/end', { partitions })).toBe(40903);
  expect(await outcomeOf('positions', { offsets: [{ ...partitions[0], offset: 0 }] })).toBe(40903);
  expect(await outcomeOf('subscription', { topics })).toBe(204);
  expect(await outcomeOf('assignments', { partitions })).toBe(40903);
  expect((await call('DELETE', `${INSTANCE}/subscription`)).status).toBe(204);
  expect(await outcomeOf('assignments', { partitions })).toBe(204);
  expect(await outcomeOf('subscription', { topics })).toBe(40903);
  expect((await nextRecords('?max_bytes=0')).body).toHaveLength(2);
  expect(await call('POST', `${INSTANCE}/offsets`)).toMatchObject({ status: 200, text: '[]' });
});

test('refuses a request whose records are too many, or too large with their defaults', async () => {
  const { call } = await serveTopic('avro');
  const codeOf = async (count: number, fields: object[]) => {
    const body = { value_schema: JSON.stringify({ ...AVRO, fields }), records: Array(count).fill({ value: {} }) };
    return (await call('POST', '/topics/orders', body, typeOf('avro'))).body.error_code;
  };
  expect(await codeOf(100_001, [])).toBe(413);
  expect(await codeOf(50_000, [{ name: 'a', type: 'string', default: 'x'.repeat(500_000) }])).toBe(413);
});

test('v3 makes, lists, writes to and deletes a topic', async () => {
  const { call, log } = await serveApis();
  const topics = `/v3/clusters/${(await log.admin.describeCluster()).clusterId}/topics`;
  expect((await call('POST', topics, { topic_name: 'orders', partitions_count: 2 })).status).toBe(201);
  expect((await call('POST', topics, { topic_name: 'orders' })).body.error_code).toBe(40002);
  expect((await call('GET', topics)).body.data).toMatchObject([{ topic_name: 'orders', partitions_count: 2 }]);
  const record = {
    partition_id: 1,
    key: { type: 'STRING', data: 'k' },
    value: { type: 'AVRO', schema: '"int"', data: 1 },
  };
  expect((await call('POST', `${topics}/orders/records`, record)).body).toMatchObject({
    partition_id: 1,
    offset: 0,
    value: { schema_id: 1, size: 6 },
  });
  expect((await call('GET', '/topics/orders')).body.partitions).toHaveLength(2);
  expect((await call('DELETE', `${topics}/orders`)).status).toBe(204);
  expect((await call('GET', '/topics/orders')).body.error_code).toBe(40401);
});

test('a record is refused, and not written as something else, for a stray field or an unreal time', async () => {
  const { call, log } = await serveTopic('json');
  const v3 = `/v3/clusters/${(await log.admin.describeCluster()).clusterId}/topics/orders/records`;
  const value = { type: 'JSON', data: 1 };
  const answers = [
    await call('POST', '/topics/orders', { records: [{ key: 'a', amount: 9.5 }] }, typeOf('json')),
    await call('POST', v3, { amount: 9.5 }),
    await call('POST', v3, { value: { type: 'JSON', value: 1 } }),
    await call('POST', v3, { value, timestamp: '2025-02-30T00:00:00Z' }),
    await call('POST', v3, { value, timestamp: '3/4/25' }),
  ];
  expect(answers.map(({ status }) => status >= 400 && status < 500)).toEqual(answers.map(() => true));
  expect(answers[0]!.body.message).toContain('"amount"');
  expect((await call('POST', v3, { value, timestamp: '2025-03-25T14:30:00+01:00' })).body).toMatchObject({
    offset: 0,
    timestamp: '2025-03-25T13:30:00.000Z',
  });
});
