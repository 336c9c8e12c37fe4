// What a later Millrace has stored is refused with a clear error, and never read as if it were version 1.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32c } from '@node-rs/crc32';
import { expect, onTestFinished, test } from 'vitest';
import { startPipeline } from '../../app/connect/index.ts';
import { startBroker } from '../../app/testing/index.ts';
import { STAMP_HEADER, stampOf } from '../../connect/runtime/cuts.ts';
import { decodeGroupRecord, offsetRecord } from '../../core/broker/groups/records.ts';
import { decodeState, encodeState } from '../../core/broker/transactions/state.ts';
import { openLog, openSchemaRegistry } from '../../core/index.ts';
import { temporaryFolder } from '../support/temporary.ts';

function newer(bytes: Buffer): Buffer {
  return Buffer.concat([Buffer.from([0, 99]), bytes.subarray(2)]);
}

function newerDocument(text: string): string {
  const [, kind, body] = /^millrace (\w+) 1 \d+\n([\s\S]*)$/.exec(text)!;
  return `millrace ${kind} 2 ${crc32c(`2${body}`)}\n${body}`;
}

test.each([
  ['identity', newerDocument],
  ['checkpoint', newerDocument],
  ['cluster-metadata.json', (text: string) => text.replace('{"version":1,', '{"version":2,')],
])('a folder with a newer %s does not open, and the file stays', async (name, change) => {
  const options = { data: temporaryFolder(), properties: { 'log.sync': 'none' } };
  await (await openLog(options)).close();
  const path = join(options.data, name);
  const changed = change(readFileSync(path, 'utf8'));
  writeFileSync(path, changed);
  await expect(openLog(options)).rejects.toThrow(/version 2/);
  expect(readFileSync(path, 'utf8')).toBe(changed);
});

test("newer keys and values of the coordinators' topics are refused", () => {
  const partition = { topic: 'plain', partition: 0 };
  const commit = { ...partition, offset: 3, leaderEpoch: -1, metadata: '', commitTimeMs: 0 };
  const offset = offsetRecord('readers', partition, commit);
  expect(decodeGroupRecord(offset)).toMatchObject({ commit: { offset: 3 } });
  expect(() => decodeGroupRecord({ ...offset, key: newer(offset.key) })).toThrow(/version 99/);
  expect(() => decodeGroupRecord({ ...offset, value: newer(offset.value!) })).toThrow(/version 99/);
  const { key } = encodeState('writer', undefined);
  expect(() => decodeState({ key: newer(key), value: null })).toThrow(/version 99/);
  expect(() => decodeState({ key, value: newer(Buffer.alloc(64)) })).toThrow(/version 99/);
});

test('a registry with a newer record gives out no id', async () => {
  const log = await openLog();
  onTestFinished(() => log.close());
  const registry = await openSchemaRegistry(log);
  await registry.serializer('first', { schema: '"int"' });
  const key = JSON.stringify({ keytype: 'SCHEMA', subject: 'second', version: 1, magic: 2 });
  await log.producer().send({ topic: '_schemas', key, value: 'of another form' });
  await expect(registry.serializer('third', { schema: '"long"' })).rejects.toThrow(/newer format/);
});

test("a newer stamp is not taken for another writer's record", () => {
  expect(stampOf([{ key: STAMP_HEADER, value: Buffer.from([1, 0, 0, 0, 0, 0, 7]) }])).toBe(7);
  expect(() => stampOf([{ key: STAMP_HEADER, value: Buffer.from([2, 7]) }])).toThrow(/version 2/);
});

test.each(['numbers', 'copy', 'out'])('a newer entry in the progress of %s stops the run', async (step) => {
  const topic = `p.progress.${step}`;
  const folder = temporaryFolder({
    'in.csv': 'n\n1\n',
    'p.yaml': `
sources: { numbers: { type: file, path: in.csv } }
sql: CREATE STREAM copy AS SELECT * FROM numbers;
sinks: { out: { type: file, path: out.csv, from: copy } }`,
  });
  const broker = await startBroker();
  onTestFinished(broker.close);
  const log = await openLog({ bootstrap: broker.bootstrap });
  await log.admin.createTopics([{ topic, partitions: 1 }]);
  await log.producer().send({ topic, key: 'position', value: '{"version":2,"value":7}' });
  await log.close();
  const { ended } = await startPipeline(join(folder, 'p.yaml'), { once: true, bootstrap: broker.bootstrap });
  await expect(ended).rejects.toThrow(/not a progress entry of version 1/);
});
