import { existsSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import type { SourceConnector } from '../../connect/connector.ts';
import { identityOf } from '../../connect/connectors/file/file-system.ts';
import { fileSource } from '../../connect/connectors/file/source.ts';
import { alterOffsets, readOffsets } from '../../connect/runtime/offsets.ts';
import { stepContext } from '../support/step-context.ts';
import { eventually, failureOf, follow, type Keys, runOnce, workshop } from './workshop.ts';

const DELETE = { path: 'in/*.log', onFinished: 'delete', finishedAfter: '0s' };
const ARCHIVE = { ...DELETE, path: 'in/**/*.log', onFinished: 'archive', archive: 'done' };

/** Fails at the first commit that finishes a file: just before it, just after it, or once the file is gone. */
function crashing(moment: 'uncommitted' | 'committed' | 'moved'): SourceConnector {
  const open: SourceConnector['open'] = async (context) => {
    const task = await (fileSource as SourceConnector).open(context);
    const crashIf = (now: typeof moment) => {
      if (now === moment && JSON.stringify(context.state.entries()).includes('"finished":true'))
        throw new Error('Crash.');
    };
    return {
      poll: () => task.poll(),
      checkpoint() {
        task.checkpoint();
        crashIf('uncommitted');
      },
      async committed() {
        crashIf('committed');
        await task.committed!();
        crashIf('moved');
      },
      wait: (signal) => task.wait(signal),
      close: () => task.close(),
    };
  };
  return { ...fileSource, open };
}

test('an archived file keeps its way, replaces none, and a later one with its name and bytes is new', async () => {
  const shop = await workshop({ 'in/x/a.log': '1\n2' });
  await shop.load(ARCHIVE);
  shop.write('in/x/a.log', '1\n2');
  expect(await shop.load(ARCHIVE)).toEqual(['1', '2', '1', '2']);
  expect([readdirSync(shop.path('in/x')), readdirSync(shop.path('done/x'))]).toEqual([[], ['a-2.log', 'a.log']]);
  await shop.load(ARCHIVE);
  expect(await readOffsets(stepContext(shop.log, { name: 'input', kind: 'source' }))).toEqual([]);
});

test.each(['uncommitted', 'committed', 'moved'] as const)(
  'a crash with a file %s loses and doubles nothing',
  async (moment) => {
    const shop = await workshop({ 'in/a.log': '1\n2\n' });
    expect(await failureOf(runOnce(shop.source(ARCHIVE, {}, crashing(moment))))).toContain('Crash');
    expect(existsSync(shop.path('in/a.log'))).toBe(moment !== 'moved');
    shop.append('in/a.log', '3\n');
    expect(await shop.load(ARCHIVE)).toEqual(['1', '2', '3']);
    expect(readdirSync(shop.path('in'))).toEqual([]);
    expect(
      readdirSync(shop.path('done'))
        .sort()
        .reverse()
        .map((name) => shop.read(`done/${name}`))
        .join(''),
    ).toBe('1\n2\n3\n');
  },
);

test('a file is left until it has been quiet, and then its last line needs no line break', async () => {
  const shop = await workshop({ 'in/a.log': '1\n' });
  await shop.load({ ...DELETE, finishedAfter: '1h' });
  expect(shop.read('in/a.log')).toBe('1\n');
  shop.append('in/a.log', '2');
  await follow(shop.source({ ...DELETE, finishedAfter: '300ms' }, { mode: 'follow' }));
  await eventually(() => expect(readdirSync(shop.path('in'))).toEqual([]));
  expect(await shop.values()).toEqual(['1', '2']);
});

test('a run that ends does not take half a line from a young file', async () => {
  const shop = await workshop({ 'in/a.log': '1\n2' });
  expect(await shop.load({ ...DELETE, finishedAfter: '1h' })).toEqual(['1']);
  shop.append('in/a.log', '2');
  expect(await shop.load(DELETE)).toEqual(['1', '22']);
});

test('a file that was being written when it was listed is not taken for whole later in a long pass', async () => {
  const whole = gzipSync('1\n2\n');
  const shop = await workshop({ 'in/a.log.gz': whole.subarray(0, -8) });
  const keys = { ...DELETE, path: 'in/*.log.gz', finishedAfter: '1h' };
  const open: SourceConnector['open'] = async (context) => {
    let lateMs = 0;
    const clock = { ...context.clock, nowMs: () => Date.now() + lateMs };
    const task = await (fileSource as SourceConnector).open({ ...context, clock });
    const poll = task.poll.bind(task);
    task.poll = () => poll().finally(() => (lateMs = 7_200_000));
    return task;
  };
  await runOnce(shop.source(keys, {}, { ...fileSource, open }));
  shop.write('in/a.log.gz', whole);
  expect(await shop.load({ ...keys, finishedAfter: '0s' })).toEqual(['1', '2']);
  expect(readdirSync(shop.path('in'))).toEqual([]);
});

test('a file with a bad record, or one that is cut short, stays', async () => {
  const shop = await workshop({ 'in/a.jsonl': '1\n{\n', 'in/b.jsonl.gz': gzipSync('2\n').subarray(0, -4) });
  const keys = { ...DELETE, path: 'in', format: 'jsonl' };
  expect(await failureOf(shop.load(keys))).toContain('a.jsonl:2');
  expect(readdirSync(shop.path('in'))).toHaveLength(2);
  const run = await follow(shop.source(keys, { onError: 'skip', mode: 'follow' }));
  expect(await failureOf(run.ended)).toContain('not whole gzip data');
  expect(readdirSync(shop.path('in'))).toContain('b.jsonl.gz');
});

test('a file that a link also leads to is read once', async () => {
  const shop = await workshop({ 'in/b.log': '1\n' });
  symlinkSync('b.log', shop.path('in/a.log'));
  await follow(shop.source(DELETE, { mode: 'follow' }));
  await eventually(() => expect(readdirSync(shop.path('in'))).toEqual([]));
  expect(await shop.values()).toEqual(['1']);
});

test.each<[Keys, RegExp]>([
  [{ ...ARCHIVE, archive: 'in/done' }, /would read .*again/],
  [{ ...DELETE, archive: 'done' }, /takes two keys/],
  [{ ...DELETE, onFinished: 'archive' }, /takes two keys/],
  [{ ...DELETE, path: 'in/*.csv' }, /List them in columns/],
])('%j is refused', async (keys, message) => {
  expect(await failureOf((await workshop({ 'in/a.log': '1\n' })).describe(keys))).toMatch(message);
});

test.each([
  ['shorter', 'x\n'],
  ['as long', 'x\ny\n'],
  ['longer, and starts alike', '1\nx\ny\n'],
])("a new file with a deleted one's inode that is %s is read from its start", async (_name, content) => {
  const shop = await workshop({ 'in/a.log': '1\n2\n' });
  const keys = { path: 'in/*.log' };
  await shop.load(keys);
  rmSync(shop.path('in/a.log'));
  shop.write('in/b.log', content);
  // Not every file system hands an inode out again at once, so the stored one is made the new file's.
  const identity = identityOf(statSync(shop.path('in/b.log'), { bigint: true }));
  const context = stepContext(shop.log, { name: 'input', kind: 'source' });
  const [stored] = await readOffsets(context);
  await alterOffsets(context, [], [{ ...stored!, offset: { ...(stored!.offset as Keys), identity } }]);
  expect(await shop.load(keys)).toEqual(['1', '2', ...content.trim().split('\n')]);
});
