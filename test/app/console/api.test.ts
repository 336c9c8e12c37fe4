import { expect, test } from 'vitest';
import { internalAmong } from '../../../app/console/api/call.ts';
import type { RecordView } from '../../../app/console/model.ts';
import { order, SHOP, startServer, until } from './server.ts';

const BIG = '{"id":9007199254740993,"price":1.10}';

test('records are found by page, offset, time and key, and lag counts only records', async () => {
  const { client, post, get } = await startServer();
  const log = await client();
  await log.admin.createTopics([{ topic: 'events', partitions: 12 }]);
  const producer = log.producer({ transactionalId: 'writer' });
  // Partition 0 is much the longest, times are out of order, and aborted records and markers lie in between.
  const sent = Array.from({ length: 900 }, (_, index) => ({
    topic: 'events',
    partition: index % 2 === 0 ? 0 : index % 12,
    key: `"key ${index % 300}"`,
    value: String(index),
    timestampMs: 1000 * index + (index % 7) * 5000,
  }));
  for (let start = 0; start < sent.length; start += 300) {
    await producer.transaction((transaction) => transaction.sendBatch(sent.slice(start, start + 300)));
    const aborted = producer.transaction(async (transaction) => {
      await transaction.sendBatch(sent.slice(0, 240).map((record) => ({ ...record, value: '"aborted"' })));
      throw new Error('Called off.');
    });
    await expect(aborted).rejects.toThrow('Called off.');
  }
  async function all(request: object) {
    const records: RecordView[] = [];
    for (let next: string | undefined, atEnd = false; !atEnd; ) {
      const { body } = await post('/topics/events/search', { ...request, next });
      expect(body.records.length).toBeLessThanOrEqual(50);
      records.push(...body.records);
      ({ next, atEnd } = body);
    }
    return records;
  }
  const valuesOf = (records: RecordView[]) => records.map(({ value }) => Number(value?.text));
  const sorted = async (request: object) => valuesOf(await all(request)).sort((left, right) => left - right);
  for (const start of ['oldest', 'newest']) {
    expect(await sorted({ start })).toEqual(sent.map((_, index) => index));
    expect(await sorted({ start, key: 'key 8' })).toEqual([8, 308, 608]);
  }
  const inOrder = await all({ start: 'oldest', partition: 0 });
  expect(valuesOf(inOrder)).toEqual(Array.from({ length: 450 }, (_, index) => 2 * index));
  expect(await all({ start: 'newest', partition: 0 })).toEqual(inOrder.toReversed());
  expect(await all({ start: 'offset', partition: 0, at: inOrder[400]!.offset })).toEqual(inOrder.slice(400));
  const later = inOrder.filter(({ timestampMs }) => timestampMs >= 800_000);
  expect(await all({ start: 'time', partition: 0, at: 800_000 })).toEqual(later);
  expect(await all({ start: 'time', at: 10 ** 12 })).toEqual([]);

  const commit = (offset: number) =>
    log.admin.alterGroupOffsets('../readers', [{ topic: 'events', partition: 0, offset }]);
  await commit(inOrder[100]!.offset);
  expect((await get('/groups')).items).toMatchObject([{ groupId: '../readers', topics: ['events'], lag: 350 }]);
  await commit(inOrder.at(-1)!.offset + 1);
  const [caughtUp] = (await get('/group?id=..%2Freaders')).partitions;
  expect([caughtUp.lag, caughtUp.endOffset - caughtUp.offset]).toEqual([0, 122]);

  const { end } = (await post('/topics/events/search')).body;
  await log.producer().send({ topic: 'events', value: '900' });
  expect(await sorted({ since: end })).toEqual([900]);
});

test('a page is in order of time however many partitions share it', async () => {
  const { client, post } = await startServer();
  const log = await client();
  await log.admin.createTopics([{ topic: 'wide', partitions: 120 }]);
  // The oldest 60 and the newest 60 are each in one partition.
  const sent = Array.from({ length: 240 }, (_, index) => {
    const partition = index < 60 ? 3 : index >= 180 ? 7 : index - 60;
    return { topic: 'wide', partition, value: String(index), timestampMs: 1000 + index };
  });
  await log.producer().sendBatch(sent);
  for (const start of ['oldest', 'newest']) {
    const values: string[] = [];
    for (let next: string | undefined, atEnd = false; !atEnd; ) {
      const { body } = await post('/topics/wide/search', { start, next });
      values.push(...body.records.map(({ value }: RecordView) => value?.text));
      ({ next, atEnd } = body);
    }
    expect(start === 'oldest' ? values : values.reverse()).toEqual(sent.map(({ value }) => value));
  }
});

test("a pipeline's own topics are told from others', whatever its prefix", () => {
  const own = [
    'team.a.shop.progress.copy',
    'team.a.shop.dlq.copy',
    'team.a.shop.changelog.sum.rows',
    'a.b.sql.commands',
  ];
  const others = ['billing.dlq.v1', 'team.a.orders', 'team.a.dlq.orders'];
  const topics = [...own, ...others];
  expect(topics.filter(internalAmong(topics))).toEqual(own);
});

test('an outside registry is listed without its login, and records are shown while it is down', async () => {
  const token = 'the-password-of-the-registry';
  const registry = await startServer({}, '--http-token', token);
  const schema = '{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}';
  await fetch(`${registry.url}/subjects/rows-value/versions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ schema }),
  });
  const outside = `schemaRegistry: { url: "${registry.url.replace('//', `//app:${token}@`)}" }\n`;
  const { get, post } = await startServer({ ...SHOP, 'pipeline.yaml': SHOP['pipeline.yaml'] + outside });
  expect(await get('/registry')).toEqual({ url: registry.url });
  expect(await get('/registry/schemas?limit=9&subjectPrefix=ro')).toMatchObject([{ subject: 'rows-value', schema }]);
  expect(await get('/registry/subjects/rows-value/versions')).toEqual([1]);
  expect(await get('/registry/subjects/rows-value/versions/latest')).toMatchObject({ schema });
  expect(await get('/registry/config/rows-value')).toEqual({ compatibilityLevel: 'BACKWARD' });
  expect(await get('/registry/subjects/missing/versions')).toMatchObject({ error_code: 404 });

  const produce = (text: string) =>
    post('/topics/checked/records', { key: { format: 'base64', text }, value: { format: 'base64', text } });
  const newest = async () => (await post('/topics/checked/search')).body.records.map(({ value }: RecordView) => value);
  await produce('AAAAAAEC');
  expect((await newest())[0]).toMatchObject({ text: '{"id":1}' });
  registry.child.kill('SIGKILL');
  await registry.ended;
  await produce('AAAAAAIC');
  expect((await newest()).slice(0, 2)).toMatchObject([
    { text: '000000000202', problem: expect.stringMatching(/schema registry has not answered/) },
    { text: '{"id":1}' },
  ]);
  expect(await post('/topics/checked/search', { key: '{"id":1}' })).toMatchObject({ status: 503 });
  expect((await get('/registry/config/rows-value')).message).toBe(
    `The schema registry at ${registry.url} cannot be reached.`,
  );
});

test('a record is produced and decoded in each format with every digit, and mistakes are refused', async () => {
  const { client, post, call, get, url, sql } = await startServer();
  const log = await client();
  await log.admin.createTopics(['plain', 'avro', 'proto', 'checked', 'shop.progress.step'].map((topic) => ({ topic })));
  const register = (topic: string, schemaType: string, schema: string) =>
    call('POST', `/subjects/${topic}-value/versions`, { schemaType, schema });
  await register('avro', 'AVRO', '{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}');
  await register('proto', 'PROTOBUF', 'syntax = "proto3"; message Row { int64 id = 1; }');
  await register('checked', 'JSON', '{"type":"object","properties":{"id":{"type":"integer"}}}');
  const produce = (topic: string, format: string, text: string, more = {}) =>
    post(`/topics/${topic}/records`, { key: { format: 'null' }, value: { format, text }, ...more });
  const newest = async (topic: string, more = {}) => (await post(`/topics/${topic}/search`, more)).body.records[0];
  const roundTrip = async (topic: string, format: string, text: string, more = {}) => {
    expect(await produce(topic, format, text)).toMatchObject({ status: 200 });
    return (await newest(topic, more)).value;
  };
  for (const [topic, format] of [
    ['avro', 'Avro, schema 1'],
    ['proto', 'Protobuf, schema 2'],
    ['checked', 'JSON Schema, schema 3'],
  ]) {
    const text = '{"id":9007199254740993}';
    expect(await roundTrip(topic!, 'schema', text)).toMatchObject({ text, format, isJson: true });
  }
  expect(await roundTrip('plain', 'json', BIG)).toMatchObject({ text: BIG, isJson: true });
  expect(await roundTrip('plain', 'text', 'größe')).toMatchObject({ text: 'größe', format: 'text', sizeBytes: 7 });
  expect(await roundTrip('plain', 'null', '')).toBeNull();
  expect(await roundTrip('plain', 'base64', '/wE=')).toMatchObject({ text: 'ff01', format: 'hex' });
  await produce('plain', 'text', 'keyed', { key: { format: 'base64', text: '/wE=' } });
  for (const key of ['0xff01', 'ff01', '0xFF01']) expect((await newest('plain', { key }))?.value.text).toBe('keyed');
  expect(await roundTrip('plain', 'base64', '/wE=', { valueFormat: 'long' })).toMatchObject({
    problem: expect.stringMatching(/8 bytes/),
  });
  expect(await roundTrip('plain', 'base64', 'AAAAAGMC')).toMatchObject({
    format: 'hex',
    problem: expect.stringMatching(/99/),
  });
  expect(await roundTrip('plain', 'base64', 'f/////////8=', { valueFormat: 'long' })).toMatchObject({
    text: '9223372036854775807',
  });
  expect(await roundTrip('plain', 'text', '€'.repeat(100_000))).toMatchObject({
    text: '€'.repeat(16_384),
    truncated: true,
    sizeBytes: 300_000,
  });
  await sql(`CREATE STREAM numbered (id BIGINT KEY, name STRING) WITH (KAFKA_TOPIC='numbered', PARTITIONS=1, KEY_FORMAT='KAFKA', VALUE_FORMAT='DELIMITED');
    INSERT INTO numbered VALUES (9007199254740993, 'Ada');`);
  expect(await newest('numbered', { key: '9007199254740993' })).toMatchObject({
    key: { format: 'KAFKA' },
    value: { text: 'Ada' },
  });

  const refusals = [
    [await produce('plain', 'json', '{"id":'), 400, /value cannot be written/],
    [await produce('avro', 'schema', '{"id":"one"}'), 400, /value cannot be written/],
    [await produce('plain', 'schema', '{}'), 400, /plain-value has no schema/],
    [await produce('plain', 'text', 'x', { partition: 1 }), 404, /no partition 1/],
    [await produce('missing', 'text', 'x'), 404, /no topic named missing/],
    [await produce('shop.progress.step', 'text', 'x'), 403, /Millrace's own/],
    [await post('/topics/plain/search', { next: 'x' }), 400, /next/],
    [await post('/dead-letters/missing/replay'), 404, /no step named missing/],
  ] as const;
  for (const [answer, status, words] of refusals)
    expect(answer).toMatchObject({ status, body: { message: expect.stringMatching(words) } });
  const listed = async (query: string) =>
    (await get(`/topics?${query}`)).items.map(({ topic }: { topic: string }) => topic);
  expect([await listed('match=PRO'), await listed('match=pro&internal=true')]).toEqual([
    ['proto'],
    ['proto', 'shop.progress.step'],
  ]);
  for (const file of ['host.js', 'page/..%2Fhost.js', 'page/missing.js'])
    expect((await fetch(`${url}/console/files/${file}`)).status).toBe(404);
});

test('dead letters are replayed in the running process, once each', async () => {
  const { append, get, post, call, sql } = await startServer(SHOP);
  const pending = async (step: string) =>
    (await get('/dead-letters')).find((queue: { step: string }) => queue.step === step)?.pending;
  const checked = async () =>
    (await post('/topics/checked/search', { start: 'oldest' })).body.records.map(
      ({ value }: RecordView) => JSON.parse(value!.text).id,
    );
  append('orders.jsonl', order(2, 200, 1) + order(3, 30, 1) + order(4, 400, 1) + order(5, '"ten"', 1));
  await until(() => pending('picky')).toBe(2);
  expect((await get('/dead-letters/picky')).letters[0]).toMatchObject({
    origin: { topic: 'orders' },
    error: expect.stringMatching(/too much/),
  });
  append('allowed', '');
  expect(await post('/dead-letters/picky/replay')).toEqual({ status: 200, body: { replayed: 2 } });
  await until(checked).toEqual([1, 3, 2, 4]);
  expect([await pending('picky'), (await post('/dead-letters/picky/replay')).body]).toEqual([0, { replayed: 0 }]);
  append('orders.jsonl', order(6, 60, 1));
  await until(checked).toEqual([1, 3, 2, 4, 6]);

  // One that fails again goes back in line, in a source and in a stored query alike.
  await sql('CREATE STREAM ratios AS SELECT id, 100 / (amount - 30) AS ratio FROM orders;');
  const query = (await get('/overview')).steps.find(({ label }: { label: string }) => label === 'ratios');
  expect(query).toMatchObject({ kind: 'query', reads: ['orders'], writes: ['ratios'] });
  for (const step of ['orders', query.name]) {
    await until(() => pending(step)).toBe(1);
    expect((await post(`/dead-letters/${step}/replay`)).body).toEqual({ replayed: 1 });
    await until(async () => (await get(`/dead-letters/${step}`)).letters[0]?.offset).toBeGreaterThan(0);
    expect(await pending(step)).toBe(1);
  }
  await call('PUT', '/connectors/orders/pause');
  expect(await post('/dead-letters/orders/replay')).toMatchObject({
    status: 409,
    body: { message: expect.stringMatching(/is paused/) },
  });
});
