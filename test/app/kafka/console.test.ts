import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { linesOf } from '../../../app/cli/kafka/line-reader.ts';
import { openPayloads } from '../../../app/cli/kafka/payloads.ts';
import { DESERIALIZERS } from '../../../app/kafka-deserializers.ts';
import { spanOf } from '../../../core/common/bytes.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { useBroker } from './tools.ts';

const { run, feed, start, log, fill, committed } = useBroker();

async function endOf(topic: string): Promise<number> {
  return (await log().admin.listOffsets([{ topic, partition: 0 }], 'latest'))[0]!.offset;
}

test('keys, headers and nulls make the round trip', async () => {
  await log().admin.createTopics([{ topic: 'trip', config: { 'message.timestamp.type': 'LogAppendTime' } }]);
  const reading = ['parse.key=true', 'parse.headers=true', 'key.separator=→', 'null.marker=NIL'];
  const call = `console-producer --topic trip --compression-codec zstd --property ${reading.join(' --property ')}`;
  expect(await feed('a:1,b:NIL\tclé→x→y\r\nNIL\tNIL→NIL', call)).toMatchObject({ status: 0, stdout: '', stderr: '' });
  const shown = ['timestamp', 'partition', 'offset', 'headers', 'key'].map((name) => `--property=print.${name}=true`);
  const { stdout, stderr } = await run('console-consumer --topic trip --from-beginning --max-messages 2', ...shown);
  expect(stdout.replace(/\d{13}/g, 'T')).toBe(
    'LogAppendTime:T\tPartition:0\tOffset:0\ta:1,b:null\tclé\tx→y\n' +
      'LogAppendTime:T\tPartition:0\tOffset:1\tNO_HEADERS\tnull\tnull\n',
  );
  expect(stderr).toBe('Processed a total of 2 messages\n');
});

test('a bad line stops the producer, after the lines before it', async () => {
  const outcome = await feed('a\t1\nb\t2\nc\nd\t4\n', 'console-producer --topic half --property parse.key=true');
  expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining('stdin:3: There is no key.separator') });
  expect(await endOf('half')).toBe(2);
});

test('a refused record fails the producer while its input is still open', async () => {
  await log().admin.createTopics([{ topic: 'narrow', config: { 'max.message.bytes': 100 } }]);
  const { child, ended } = start('console-producer --topic narrow --timeout 0');
  child.stdin.write(`${'x'.repeat(200)}\n`);
  expect(await ended).toMatchObject({ status: 1, stderr: expect.stringContaining('Sending line 1 failed') });
});

test('lines end at LF, CR or both, wherever chunks end, and have a limit', async () => {
  const lines: string[] = [];
  const chunks = ['\xef\xbb', '\xbfa\r', '\nb\rc\n\n\xff\n1234', '56'].map((text) => Buffer.from(text, 'latin1'));
  const reading = async () => {
    for await (const some of linesOf(Readable.from(chunks), 5)) lines.push(...some);
  };
  await expect(reading()).rejects.toMatchObject({ at: { line: 6 } });
  expect(lines).toEqual(['a', 'b', 'c', '', '\xff']);
});

test('a group goes on exactly after --max-messages', async () => {
  await fill('steps', 6, 2);
  const call = 'console-consumer --topic steps --group stepper --from-beginning --max-messages';
  const printed = (await run(call, '2')).stdout + (await run(call, '4')).stdout;
  expect(printed.trim().split('\n').sort()).toEqual(['0', '1', '2', '3', '4', '5']);
  expect(await committed('stepper')).toEqual([3, 3]);
});

test('reads one partition from an offset, and ends at a timeout', async () => {
  await fill('picked', 6, 2);
  const call = 'console-consumer --topic picked --partition 1';
  expect((await run(call, '--offset', '1', '--max-messages', '2')).stdout).toBe('3\n5\n');
  expect(await run(call, '--timeout-ms', '50')).toMatchObject({ status: 0, stdout: '' });
});

test('a consumer that starts before its topic misses nothing, and SIGINT ends both tools with 0', async () => {
  const consumer = start('console-consumer --topic later --group patient');
  await consumer.printed(/Waiting for it/);
  const producer = start('console-producer --topic later --sync');
  producer.child.stdin.write('first\n');
  await consumer.printed(/first/);
  for (const { child } of [producer, consumer]) child.kill('SIGINT');
  expect(await producer.ended).toMatchObject({ status: 0, stderr: '' });
  expect(await consumer.ended).toMatchObject({ status: 0, stdout: 'first\n' });
  expect(await committed('patient')).toEqual([1]);
});

test('a closed pipe ends the consumer quietly, and what it could not print stays uncommitted', async () => {
  await fill('piped', 1);
  const { child, ended, printed } = start('console-consumer --topic piped --group head --from-beginning');
  await printed(/^0\n/);
  child.stdout.destroy();
  await vi.waitFor(() => expect(child.stdout.closed).toBe(true));
  await log().producer().send({ topic: 'piped', value: 'unseen' });
  expect(await ended).toMatchObject({ status: 0, stderr: '' });
  expect(await committed('head')).toEqual([1]);
});

test('a record that cannot be printed stops the consumer before it, or is skipped', async () => {
  const values = ['0000000000000007', '00', 'ffffffffffffffff'].map((hex) => Buffer.from(hex, 'hex'));
  await log()
    .producer()
    .sendBatch(values.map((value) => ({ topic: 'longs', value })));
  const call = 'console-consumer --topic longs --group l --from-beginning --value-deserializer a.b.LongDeserializer';
  expect(await run(call)).toMatchObject({ status: 1, stdout: '7\n', stderr: expect.stringContaining('offset 1 of') });
  expect(await committed('l')).toEqual([1]);
  expect(await run(call, '--skip-message-on-error', '--max-messages', '2')).toMatchObject({
    status: 0,
    stdout: '-1\n',
  });
});

test.each([
  [1, '1.0'],
  [0.1, '0.1'],
  [1e7, '1.0E7'],
  [-1.5e-4, '-1.5E-4'],
])('the float %d is printed as Java prints it', (value, text) => {
  const bytes = Buffer.alloc(4);
  bytes.writeFloatBE(value);
  expect(DESERIALIZERS.FloatDeserializer!(spanOf(bytes))).toBe(text);
});

test('payloads come from a file, and keys take turns', async () => {
  const payloadFile = join(temporaryFolder({ payloads: '\ufeffa\r\n\r\nb' }), 'payloads');
  const { keyAt, valueAt } = await openPayloads({
    payloadFile,
    keyDistribution: 'range',
    recordKeyRange: 2,
    randomSeed: 0,
  });
  expect([0, 1, 2].map(keyAt)).toEqual(['0', '1', '0']);
  expect(new Set(Array.from({ length: 50 }, (_, index) => String(valueAt(index))))).toEqual(new Set(['a', 'b']));
});

test('the two perf tests count the same records', async () => {
  const sent = await run(
    'producer-perf-test --topic perf --num-records 1024 --record-size 1024 --throughput 20000 --transactional-id perf',
    ...['--producer-props', 'acks=all', 'compression.type=lz4'],
  );
  expect(sent.stdout).toMatch(/^1024 records sent, [\d.]+ records\/sec \([\d.]+ MB\/sec\), .* \d+ ms 99\.9th\.\n$/);
  expect(Number(sent.stdout.split(' ')[3])).toBeLessThan(20_100);
  const { stdout } = await run('consumer-perf-test --topic perf --messages 1024');
  const [names, values] = stdout.split('\n').map((line) => line.split(', '));
  expect(Object.fromEntries(names!.map((name, index) => [name, values![index]]))).toMatchObject({
    'start.time': expect.stringMatching(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3}$/),
    'data.consumed.in.MB': '1.0000',
    'data.consumed.in.nMsg': '1024',
  });
});
