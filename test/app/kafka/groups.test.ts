import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readResetFile } from '../../../app/cli/kafka/reset-file.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { cellsOf, useBroker } from './tools.ts';

const { run, log, fill, committed } = useBroker();

test('shows lag and members, and resets a group only once it is empty', async () => {
  await fill('lagging', 10);
  const consumer = log().consumer({ groupId: 'slow', topics: ['lagging'], autoCommit: false });
  await consumer.poll(30_000);
  await consumer.commit([{ topic: 'lagging', partition: 0, offset: 3 }]);
  const { memberId } = consumer.groupMetadata();
  expect(cellsOf((await run('consumer-groups --new-consumer --describe --group slow')).stdout)).toEqual([
    'GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID'.split(' '),
    ['slow', 'lagging', '0', '3', '10', '7', memberId, '/127.0.0.1', 'millrace'],
  ]);
  expect((await run('consumer-groups --describe --group slow --members --verbose')).stdout).toContain(' lagging:0 ');
  expect((await run('consumer-groups --reset-offsets --group slow --all-topics --to-latest --execute')).status).toBe(1);
  await consumer.close();
  const deletion = await run('consumer-groups --delete --group nobody --group slow');
  expect(deletion).toMatchObject({ status: 1, stdout: expect.stringContaining("('slow') was successful") });
});

test('resets offsets within the log, and only with --execute', async () => {
  await fill('moved', 10, 2);
  const reset = (flags: string, ...more: string[]) =>
    run(`consumer-groups --reset-offsets --group g ${flags}`, ...more);
  await reset('--topic moved --to-datetime 1970-01-01T01:00:04.500+01:00 --execute');
  expect(await committed('g')).toEqual([3, 2]);
  const plan = await reset('--all-topics --shift-by -3 --export');
  expect(plan.stdout).toBe('moved,0,0\nmoved,1,0\n');
  await reset('--topic moved:1 --by-duration PT1H --execute');
  expect(await committed('g')).toEqual([3, 5]);
  await reset('--execute --from-file', join(temporaryFolder({ plan: plan.stdout }), 'plan'));
  expect(await committed('g')).toEqual([0, 0]);
});

test('reads a file of resets as a spreadsheet saves it, and names a line that it cannot read', async () => {
  const folder = temporaryFolder({
    saved: '\ufeffGROUP,TOPIC,PARTITION,NEW-OFFSET\r\n"a,b";"orders"; 0 ;5;\r\n,,,\r\n',
    bad: 'orders,0,5\norders,1,"1,000"\n',
  });
  const offsets = await readResetFile(join(folder, 'saved'));
  expect(offsets).toEqual([{ groupId: 'a,b', topic: 'orders', partition: 0, offset: 5 }]);
  await expect(readResetFile(join(folder, 'bad'))).rejects.toMatchObject({ at: { line: 2 } });
});

test("prints __consumer_offsets by the formatter's new name and by its old one", async () => {
  await fill('noted', 0);
  await log().admin.alterGroupOffsets('noter', [{ topic: 'noted', partition: 0, offset: 8 }]);
  const expected = {
    'org.apache.kafka.tools.consumer.OffsetsMessageFormatter':
      '{"key":{"type":1,"data":{"group":"noter","topic":"noted","partition":0}},"value":{"version":4,"data":{"offset":8,',
    'kafka.coordinator.group.GroupMetadataManager$OffsetsMessageFormatter':
      '[noter,noted,0]::OffsetAndMetadata(offset=8, leaderEpoch=Optional.empty, metadata=, commitTimestamp=',
  };
  const internal = (await log().admin.describeTopics(['__consumer_offsets']))[0]!;
  const partitions = internal.partitions.map(({ partition }) => ({ topic: internal.topic, partition }));
  const count = (await log().admin.listOffsets(partitions, 'latest')).reduce((total, { offset }) => total + offset, 0);
  for (const [name, text] of Object.entries(expected)) {
    const call = `console-consumer --topic __consumer_offsets --from-beginning --max-messages ${count} --formatter`;
    expect((await run(call, name)).stdout).toContain(text);
  }
});
