import { join } from 'node:path';
import { expect, test } from 'vitest';
import { millrace } from '../../support/command.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { useBroker } from './tools.ts';

const { run, log, fill, bootstrap } = useBroker();

test('topics creates, changes and describes, in older spellings too', async () => {
  const create = 'topics --create --topic life --partitions 1 --config retention.ms=5 --config segment.ms=7';
  expect(await run(create)).toMatchObject({ status: 0, stdout: 'Created topic life.\n' });
  expect(await run(create)).toMatchObject({ status: 1, stderr: expect.stringContaining('TOPIC_ALREADY_EXISTS') });
  await run('topics --alter --topic life --partitions 2 --config retention.ms=9 --delete-config segment.ms');
  const { stdout } = await millrace(['topics', '--broker-list', bootstrap(), '--describe', '--topic', 'li.e']);
  expect(stdout.replace(/TopicId: \S+/, 'TopicId: X').split('\n')).toEqual([
    'Topic: life\tTopicId: X\tPartitionCount: 2\tReplicationFactor: 1\tConfigs: retention.ms=9',
    '\tTopic: life\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\tElr: N/A\tLastKnownElr: N/A',
    '\tTopic: life\tPartition: 1\tLeader: 1\tReplicas: 1\tIsr: 1\tElr: N/A\tLastKnownElr: N/A',
    '',
  ]);
});

test('deleting an exact name spares the topics that it would match as a pattern', async () => {
  await log().admin.createTopics([{ topic: 'shop.eu' }, { topic: 'shop-eu' }]);
  await run('topics --delete --topic shop.eu');
  expect((await run('topics --list --topic shop.*')).stdout).toBe('shop-eu\n');
  expect(await run('topics --delete --topic shap')).toMatchObject({ status: 1, stdout: '' });
});

test.each([
  ['topics --list --zookeeper localhost:2181', '--bootstrap-server'],
  ['topics --list --create', '--create and --list cannot be given together'],
  ['topics --create --topic a --partitions many', 'whole number'],
  ['consumer-groups --delete --group a --dry-run', 'It goes with --reset-offsets'],
  ['configs --alter --topic a --add-config cleanup.policy=compact,delete', 'square brackets'],
  ['console-producer --topic a --producer-property security.protocol=SASL_SSL', 'sasl.mechanism'],
  ['console-consumer --topic a --consumer-property ssl.truststore.location=x', 'security.protocol is not'],
  ['console-consumer --topic a --formatter kafka.coordinator.group.GroupMetadataManager', 'single quotes'],
])('%s is a wrong call', async (call, message) => {
  expect(await run(call)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test('a property with no effect is named, and its value is not', async () => {
  const file = join(
    temporaryFolder({ client: 'security.protocol=PLAINTEXT\r\nssl.key.password=secret\r\n' }),
    'client',
  );
  const stderr = 'warning: The client property ssl.key.password has no effect here.\n';
  expect(await run('topics --list --command-config', file)).toMatchObject({ status: 0, stderr });
});

test('configs sets lists, deletes and describes', async () => {
  await fill('tuned', 0);
  await run('configs --alter --topic tuned --add-config cleanup.policy=[compact,delete] --delete-config retention.ms');
  expect((await run('configs --describe --entity-type topics --entity-name tuned')).stdout).toBe(
    'Dynamic configs for topic tuned are:\n  cleanup.policy=compact,delete sensitive=false synonyms=' +
      '{DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}\n',
  );
  expect(await run('configs --describe --broker 7')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no broker 7'),
  });
});

test('delete-records moves the start that get-offsets shows, unless its file names a wrong partition', async () => {
  await fill('cut', 9, 3);
  const fileOf = (...partitions: number[]) =>
    JSON.stringify({ partitions: partitions.map((partition) => ({ topic: 'cut', partition, offset: 2 })) });
  const folder = temporaryFolder({ right: fileOf(1), wrong: fileOf(0, 3), broken: '{"partitions":[{"topic":"cut"}]}' });
  const deleteBy = (name: string) => run('delete-records --offset-json-file', join(folder, name));
  expect((await deleteBy('wrong')).status).toBe(1);
  expect(await deleteBy('broken')).toMatchObject({ status: 2, stderr: expect.stringContaining('partitions.0.offset') });
  expect((await deleteBy('right')).stdout).toContain('partition: cut-1\tlow_watermark: 2\n');
  expect((await run('get-offsets --topic-partitions cut:0-2 --time -2')).stdout).toBe('cut:0:0\ncut:1:2\n');
  expect((await run('get-offsets --topic cut --time 7000')).stdout).toBe('cut:1:2\ncut:2:2\n');
});
