import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { orderedObject } from '../../core/common/ordered-object.ts';
import { readProgress } from '../../core/steps/progress-log.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { eventually, failureOf, follow, type Keys, runOnce, workshop } from './workshop.ts';

const FOLLOW = { mode: 'follow' } as const;

describe('keys', () => {
  test.each<[Keys, (string | number)[], RegExp]>([
    [{ columns: { id: 'BIGNT' } }, ['columns', 'id'], /BIGINT/],
    [{ key: ['id', 'nme'] }, ['key', 1], /"name"/],
    [{ as: 'table' }, ['as'], /key/],
    [{ timestamp: 'id' }, ['timestamp'], /TIMESTAMP/],
    [{ timezone: 'Mars/Olympus' }, ['timezone'], /Mars/],
    [{ path: 'none.csv' }, ['path'], /columns/],
    [{ path: 'a.xlsx' }, ['path'], /format/],
    [{ format: 'jsonl', delimiter: ';' }, ['delimiter'], /csv/],
  ])('%j is a mistake at %j', async (keys, path, expected) => {
    const shop = await workshop({ 'a.csv': 'id,name\n' });
    await expect(shop.describe({ path: 'a.csv', ...keys })).rejects.toMatchObject({ path });
    expect(await failureOf(shop.describe({ path: 'a.csv', ...keys }))).toMatch(expected);
  });

  test('columns keep their written order', async () => {
    const shop = await workshop({ 'a.csv': '2019,name\n1,A\n' });
    const columns = orderedObject([
      ['name', 'STRING'],
      ['2019', 'INT'],
    ]);
    expect(await shop.load({ path: 'a.csv', columns })).toEqual(['{"name":"A","2019":1}']);
  });

  test('a key and an event time come from the row', async () => {
    const shop = await workshop({ 'a.csv': 'id,at\nx,2019-01-01T00:00:01Z\ny,2019-01-01T00:00:00Z\n' });
    const keys = { path: 'a.csv', columns: { id: 'STRING', at: 'TIMESTAMP' }, key: 'ID', timestamp: 'at', as: 'table' };
    await shop.load(keys);
    const timestampMs = Date.UTC(2019, 0, 1, 0, 0, 1);
    expect((await shop.records())[0]).toMatchObject({
      key: '"x"',
      timestampMs,
      value: '{"id":"x","at":"2019-01-01T00:00:01Z"}',
    });
    const manifest = (await readProgress(shop.log, 'test', 'input')).get('manifest/source/0');
    expect(manifest).toMatchObject({ watermarkMs: timestampMs, loaded: true, finished: true });
    expect(await failureOf(shop.load({ ...keys, key: 'at' }))).toMatch(/keyed by id STRING.*millrace reset/);
    shop.append('a.csv', ',2019-01-01\nz,\n');
    await shop.load(keys, { onError: 'skip' });
    expect(shop.warnings).toEqual([
      expect.stringMatching(/:4: .*table's key/),
      expect.stringMatching(/:5: .*event time/),
    ]);
  });

  test('keyless rows take turns over partitions, across runs too', async () => {
    const shop = await workshop({ 'a.log': '0\n1\n2\n3\n' });
    const settings = { topicSettings: (topic: string) => (topic === 'input' ? { partitions: 3 } : undefined) };
    await shop.load({ path: 'a.log' }, settings);
    shop.append('a.log', '4\n5\n');
    expect(await shop.load({ path: 'a.log' }, settings)).toEqual(['0', '3', '1', '4', '2', '5']);
  });
});

describe('which files', () => {
  const files = {
    'in/b.log': 'b\n',
    'in/a (1).log': 'a\n',
    'in/.hidden': 'x\n',
    'in/b.log~': 'x\n',
    'in/c/d.log': 'd\n',
  };

  test.each([
    ['in', ['a', 'b']],
    ['in/*.log', ['a', 'b']],
    ['in/**/*.log', ['a', 'b', 'd']],
    ['in/a (1).log', ['a']],
    ['in/* (1).log', ['a']],
    ['*/{b,z}.log', ['b']],
    ['none/*.log', []],
  ])('%s', async (path, expected) => {
    expect(await (await workshop(files)).load({ path })).toEqual(expected);
  });

  test('a single file that is missing, and a file of another kind, are refused', async () => {
    const shop = await workshop({ 'in/a.csv': 'a\n1\n', 'in/notes.txt': 'hello' });
    expect(await failureOf(shop.load({ path: 'a.log' }))).toMatch(/No file matches a.log/);
    expect(await failureOf(shop.load({ path: 'in' }))).toMatch(/notes.txt: .*\*\.csv/);
  });

  // Other systems have no such names.
  test.runIf(process.platform === 'linux')('a file whose name is not UTF-8 is not passed over', async () => {
    const shop = await workshop({ 'in/a.log': '1\n' });
    writeFileSync(Buffer.concat([Buffer.from(shop.path('in')), Buffer.from('/Köln.log', 'latin1')]), '2\n');
    for (const path of ['in', 'in/*.log']) expect(await failureOf(shop.load({ path }))).toMatch(/ln.log: .*not UTF-8/);
  });

  test("without columns, a later file's further column is not dropped", async () => {
    const shop = await workshop({ 'a.csv': 'x,y\n1,2\n', 'b.csv': 'y,x,z\n1,2,3\n' });
    expect(await failureOf(shop.load({ path: '*.csv' }))).toMatch(/b.csv: .*column z/);
  });
});

describe('a later run', () => {
  test('takes only what is new, and still knows the header', async () => {
    const shop = await workshop({ 'a.csv': 'b;a\n1;2' });
    const keys = { path: '*.csv*', format: 'csv', columns: { a: 'INT' } };
    await shop.load(keys);
    shop.append('a.csv', '\n3;4\n');
    shop.write('b.csv.gz', gzipSync('a\n6\n'));
    await shop.load(keys);
    shop.append('b.csv.gz', gzipSync('8\n'));
    expect(await shop.load(keys)).toEqual(['{"a":2}', '{"a":4}', '{"a":6}', '{"a":8}']);
    expect(await runOnce(shop.source(keys))).toMatchObject({ read: 0 });
  });

  test('resumes after a record of several lines, under a quoted header with a byte order mark', async () => {
    const shop = await workshop({ 'a.csv': '\ufeff"a","b"\r\n007,"x\r\n""y"""\r\n' });
    await shop.load({ path: 'a.csv' });
    shop.append('a.csv', '"",\r\n');
    expect(await shop.load({ path: 'a.csv' })).toEqual(['{"a":"007","b":"x\\r\\n\\"y\\""}', '{"a":"","b":null}']);
  });

  test('goes on at a bad row that was mended in an editor', async () => {
    const shop = await workshop({ 'a.csv': 'a\n1\nx\n3\n' });
    const keys = { path: 'a.csv', columns: { a: 'INT' } };
    expect(await failureOf(shop.load(keys))).toMatch(/a.csv:3/);
    expect(await shop.values()).toEqual(['{"a":1}']);
    shop.rename('a.csv', 'a.csv~');
    shop.write('a.csv', 'a\n1\n2\n3\n');
    expect(await shop.load(keys)).toEqual(['{"a":1}', '{"a":2}', '{"a":3}']);
  });

  test('dead-letters a row once, with its bytes and origin', async () => {
    const shop = await workshop({ 'a.csv': 'a\n1\nx\n' });
    for (const _run of [1, 2]) await shop.load({ path: 'a.csv', columns: { a: 'INT' } }, { onError: 'deadLetter' });
    const letters = await shop.records('test.dlq.input');
    expect(letters).toMatchObject([{ value: 'x' }]);
    expect(JSON.parse(letters[0]!.headers['dead-letter']!).origin).toMatchObject({ line: 3, offset: 4 });
  });

  test('takes the new elements of an array that was saved again', async () => {
    const shop = await workshop({ 'a.json': '[\n 1,\n {"a":2}\n]\n' });
    await shop.load({ path: 'a.json' });
    shop.save('a.json', '[\n 1,\n {"a":2},\n 3\n]\n');
    expect(await shop.load({ path: 'a.json' })).toEqual(['1', '{"a":2}', '3']);
  });

  test('leaves the line break out of the last element of an array', async () => {
    const shop = await workshop({ 'a.json': '[\r\n 1 ,\r\n 2\r\n]\r\n' });
    expect(await shop.load({ path: 'a.json' })).toEqual(['1', '2']);
  });

  test.each([
    ['[1,2]', '[1,2,3]', '[1,2,34]'],
    ['1\n2', '1\n2\n3', '1\n2\n34'],
  ])('does not take the rest of a number in %j for a record', async (first, longer, edited) => {
    const shop = await workshop({ 'a.json': first });
    await shop.load({ path: 'a.json' });
    shop.write('a.json', longer);
    expect(await shop.load({ path: 'a.json' })).toEqual(['1', '2', '3']);
    shop.write('a.json', edited);
    expect(await failureOf(shop.load({ path: 'a.json' }))).toMatch(/"4" was added to a line/);
  });

  test('does not take the rest of a line for a record', async () => {
    const shop = await workshop({ 'a.log': 'hal' });
    await shop.load({ path: 'a.log' });
    shop.append('a.log', 'f\nnext\n');
    expect(await failureOf(shop.load({ path: 'a.log' }))).toMatch(/a.log:1: "f" was added to a line/);
  });

  test('reads nothing again after a rename, a copy of the folder or compression', async () => {
    const shop = await workshop({ 'in/a.log': '1\n' });
    await shop.load({ path: 'in' });
    shop.rename('in/a.log', 'in/b.log');
    await shop.load({ path: 'in' });
    const copy = temporaryFolder();
    cpSync(shop.directory, copy, { recursive: true });
    shop.directory = copy;
    await shop.load({ path: 'in' });
    shop.write('in/b.log.gz', gzipSync('1\n2\n'));
    rmSync(shop.path('in/b.log'));
    expect(await shop.load({ path: 'in' })).toEqual(['1', '2']);
  });

  test.each(['a.log', 'a.log*'])('finishes a rotated file before its successor (%s)', async (path) => {
    const shop = await workshop({ 'a.log': '1\n' });
    await shop.load({ path });
    shop.rename('a.log', 'a.log.1');
    shop.append('a.log.1', '2\n');
    shop.write('a.log', '3\n');
    await shop.load({ path });
    shop.append('a.log.1', '4\n');
    expect(await shop.load({ path })).toEqual(['1', '2', '3', '4']);
  });

  test.each([
    ['a.log', '', ['1', '2']],
    ['a.csv', 'n\n', ['{"n":"1"}', '{"n":"2"}']],
  ])('finishes a rotated %s that had no record when it was last read', async (path, start, expected) => {
    const shop = await workshop({ [path]: start });
    await shop.load({ path });
    shop.append(path, '1\n');
    shop.rename(path, `${path}.1`);
    shop.write(path, `${start}2\n`);
    expect(await shop.load({ path })).toEqual(expected);
  });

  test.each([
    ['a.log.1', '1\n', 'up\n2\n', 'up 1 up 2'],
    ['a.log-20240131', '', 'up\n2\n', 'up up 2'],
    ['old.log', '1\n', 'up\n2\n', 'up 1 up 2'],
    ['old.log', '1\n', 'up\n', 'up 1 up'],
    ['old.log', '1\n', 'up\n1\n2\n', 'up 1 2'],
    ['a.log.old', '', 'up\n2\n', 'up 2'],
  ])('tells a successor that starts like %s from a saved copy (%#)', async (name, added, successor, expected) => {
    const shop = await workshop({ 'a.log': 'up\n' });
    await shop.load({ path: 'a.log' });
    shop.append('a.log', added);
    shop.rename('a.log', name);
    shop.write('a.log', successor);
    await shop.load({ path: 'a.log' });
    expect((await shop.load({ path: 'a.log' })).join(' ')).toBe(expected);
    const rereads = expected.lastIndexOf('up') > 0;
    expect(shop.warnings).toEqual(rereads ? [expect.stringContaining(`a.log begins as ${name} does`)] : []);
  });

  test.each([
    ['a.log', ['1\r', '2\r', '\n', '\r3\r', '\n4'], ['1', '2', '', '3', '4']],
    ['a.jsonl', ['1\r2\r', '3\r', '', '4'], ['1', '2', '3', '4']],
    ['a.json', ['1\r2\r', '3\r', '\n4'], ['1', '2', '3', '4']],
    ['a.log.gz', ['1\r', '2\r', '\n3\r'], ['1', '2', '3']],
  ])('goes on after a CR that ended %s', async (path, pieces, expected) => {
    const shop = await workshop({ [path]: '' });
    for (const piece of pieces) {
      shop.append(path, path.endsWith('.gz') ? gzipSync(piece) : piece);
      await shop.load({ path });
    }
    expect(await shop.values()).toEqual(expected);
  });

  test.each(['x\r', '\nx\r'])('counts a CR that ended a file as one line before %j', async (added) => {
    const shop = await workshop({ 'a.csv': 'n\r1\r' });
    const keys = { path: 'a.csv', columns: { n: 'INT' } };
    await shop.load(keys);
    shop.append('a.csv', added);
    expect(await failureOf(shop.load(keys))).toMatch(/a.csv:3: .*"x"/);
  });

  test('does not read the kept original of a file whose first row was mended', async () => {
    const shop = await workshop({ 'a.csv': 'n\nx\n2\n' });
    const keys = { path: 'a.csv', columns: { n: 'INT' } };
    expect(await failureOf(shop.load(keys))).toMatch(/a.csv:2/);
    shop.rename('a.csv', 'a.csv.old');
    shop.write('a.csv', 'n\n1\n2\n');
    expect(await shop.load(keys)).toEqual(['{"n":1}', '{"n":2}']);
  });

  test('does not take a file that is saved again for an emptier one that had its name before', async () => {
    const shop = await workshop({ 'a.log': '', 'b.log': '1\n' });
    await shop.load({ path: '*.log' });
    shop.rename('b.log', 'a.log');
    await shop.load({ path: '*.log' });
    shop.save('a.log', '1\n2\n');
    expect(await shop.load({ path: '*.log' })).toEqual(['1', '2']);
  });

  test('knows a file that rotation has renamed and compressed in one go', async () => {
    const shop = await workshop({ 'a.log': '1\n' });
    await shop.load({ path: 'a.log*' });
    shop.write('a.log.1.gz', gzipSync('1\n2\n'));
    shop.save('a.log', '3\n');
    expect(await shop.load({ path: 'a.log*' })).toEqual(['1', '2', '3']);
  });

  test('knows a compressed file that took the name of an empty one', async () => {
    const shop = await workshop({ 'a.log': '1\n', 'a.log.1': '' });
    await shop.load({ path: 'a.log*' });
    shop.write('a.log.2.gz', gzipSync(''));
    rmSync(shop.path('a.log.1'));
    shop.write('a.log.1.gz', gzipSync('1\n2\n'));
    shop.save('a.log', '3\n');
    expect(await shop.load({ path: 'a.log*' })).toEqual(['1', '2', '3']);
  });

  test('tells apart files that start alike, and a short one that takes the place of a deleted one', async () => {
    const start = `${'x'.repeat(2048)}\n`;
    const shop = await workshop({ 'a.log': `${start}a\n`, 'b.log': `${start}b\n` });
    await shop.load({ path: '*.log' });
    rmSync(shop.path('a.log'));
    shop.write('c.log', 'c\n');
    shop.write('d.log', `${start}d\n`);
    expect((await shop.load({ path: '*.log' })).map((line) => line?.[0]).join('')).toBe('xaxbcxd');
  });

  test('reads files with the same bytes, also when one replaces the other', async () => {
    const shop = await workshop({ 'a.log': 'same\n', 'b.log': 'same\n' });
    await shop.load({ path: '*.log' });
    rmSync(shop.path('a.log'));
    shop.write('c.log', 'same\n');
    expect(await shop.load({ path: '*.log' })).toEqual(['same', 'same', 'same']);
  });

  test.each([
    ['an edit of the same length', '1\nX\n3\n'],
    ['a truncation', '9\n'],
    ['a truncation and regrowth', '5\n6\n7\n8\n'],
  ])('stops at %s, or reads the file again on request', async (_name, content) => {
    const shop = await workshop({ 'a.log': '1\n2\n3\n' });
    await shop.load({ path: 'a.log' });
    shop.write('a.log', content);
    expect(await failureOf(shop.load({ path: 'a.log' }))).toMatch(/a.log: The file has changed.*onRewrite/);
    await shop.load({ path: 'a.log', onRewrite: 'reread' });
    expect((await shop.load({ path: 'a.log' })).join('\n')).toBe(`1\n2\n3\n${content}`.trimEnd());
  });
});

describe('following', () => {
  test('takes new and growing files, and waits for the end of a line', async () => {
    const shop = await workshop();
    const { stop } = await follow(shop.source({ path: 'in/*.log' }, FOLLOW));
    const bytes = Buffer.from('one\ntwö\n');
    shop.write('in/a.log', bytes.subarray(0, 7));
    await eventually(async () => expect(await shop.values()).toEqual(['one']));
    shop.append('in/a.log', bytes.subarray(7));
    shop.write('in/b.log', 'three\nlast');
    await eventually(async () => expect(await shop.values()).toEqual(['one', 'twö', 'three']));
    await stop();
    expect(await shop.load({ path: 'in/*.log' })).toEqual(['one', 'twö', 'three', 'last']);
  });

  test('bears a file that is empty for a moment while it is saved, and stops at a real rewrite', async () => {
    const shop = await workshop({ 'a.log': '1\n' });
    const { ended } = await follow(shop.source({ path: '*.log' }, FOLLOW));
    await eventually(async () => expect(await shop.values()).toEqual(['1']));
    shop.write('a.log', '');
    shop.write('b.log', 'seen\n');
    await eventually(async () => expect(await shop.values()).toEqual(['1', 'seen']));
    shop.write('a.log', '1\n2\n');
    await eventually(async () => expect(await shop.values()).toEqual(['1', 'seen', '2']));
    shop.write('a.log', 'other\n');
    expect(await failureOf(ended)).toMatch(/has changed/);
  });

  test('finishes a line of a rotated file whose successor starts alike', async () => {
    const shop = await workshop({ 'a.log': 'up\nhal' });
    await follow(shop.source({ path: 'a.log' }, FOLLOW));
    await eventually(async () => expect(await shop.values()).toEqual(['up']));
    shop.rename('a.log', 'a.log.1');
    shop.write('a.log', 'up\n');
    shop.append('a.log.1', 'f\n');
    await eventually(async () => expect((await shop.values()).sort()).toEqual(['half', 'up', 'up']));
  });

  test('a second instance fences the first', async () => {
    const shop = await workshop({ 'a.log': '1\n' });
    const first = await follow(shop.source({ path: 'a.log' }, FOLLOW));
    await eventually(async () => expect(await shop.values()).toEqual(['1']));
    await follow(shop.source({ path: 'a.log' }, FOLLOW));
    shop.append('a.log', '2\n');
    await expect(first.ended).rejects.toThrow();
    await eventually(async () => expect(await shop.values()).toEqual(['1', '2']));
  });
});
