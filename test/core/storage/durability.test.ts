import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import {
  batchOf,
  consume,
  FIRST_SEGMENT,
  Fixture,
  FOLDER,
  failsWith,
  HOUR_MS,
  LARGE_VALUE,
  orders,
  read,
} from './fixture.ts';

const storageError = failsWith('KAFKA_STORAGE_ERROR');
const SIZES = [
  ['small', 'a'],
  ['large', LARGE_VALUE],
] as const;

function syncsOf(fixture: Fixture): string[] {
  const paths: string[] = [];
  fixture.disk.onOperation = (operation, path) => void (operation === 'sync' && paths.push(path));
  return paths;
}

describe('syncing', () => {
  test.each(SIZES)('keeps acknowledged %s writes through a power loss, in new segments too', async (_, value) => {
    const fixture = await Fixture.start({ segmentBytes: 100 });
    for (let index = 0; index < 3; index++) await fixture.write([value]);
    fixture.log.append(batchOf(['never acknowledged']));
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual([0, 1, 2].map((offset) => `${offset}:${value}`));
  });

  test('shares one sync among small appends to many partitions', async () => {
    const fixture = await Fixture.start();
    const ids = Array.from({ length: 32 }, (_, index) => orders(index));
    const logs = await fixture.store.createPartitions(ids, fixture.config);
    const syncs = syncsOf(fixture);
    await Promise.all(logs.map((log) => log.whenSynced(log.append(batchOf(['a'])).lastOffset + 1)));
    expect(syncs).toEqual([expect.stringMatching(/\.journal$/)]);
  });

  test('writes a large append once', async () => {
    const fixture = await Fixture.start();
    const syncs = syncsOf(fixture);
    const usedBytes = fixture.disk.usedBytes;
    await fixture.write([LARGE_VALUE]);
    expect(syncs).toEqual([FIRST_SEGMENT]);
    expect(fixture.disk.usedBytes - usedBytes).toBeLessThan(LARGE_VALUE.length + 200);
  });

  test('writes small appends over zeros, which recovery takes for the end of the journal', async () => {
    const fixture = await Fixture.start();
    const folder = join(FOLDER, 'journal');
    const sizes = new Set<number | undefined>();
    for (let index = 0; index < 100; index++) {
      await fixture.write(['a'.repeat(index)]);
      sizes.add(fixture.disk.sizeOf(join(folder, fixture.disk.list(folder)!.at(-1)!)));
    }
    expect(sizes.size).toBeLessThan(10);
    await fixture.losePower();
    expect(consume(fixture.log)).toHaveLength(100);
  });

  test('empties the journal at checkpoints', async () => {
    const fixture = await Fixture.start({}, { checkpointBytes: 10_000 });
    for (let index = 0; index < 200; index++) await fixture.write(['a'.repeat(1000)]);
    const folder = join(FOLDER, 'journal');
    const sizes = fixture.disk.list(folder)!.map((name) => fixture.disk.sizeOf(join(folder, name))!);
    expect(sizes.reduce((a, b) => a + b, 0)).toBeLessThan(30_000);
    await fixture.losePower();
    expect(consume(fixture.log)).toHaveLength(200);
  });

  test('can be waived, which a killed process survives and a power loss does not', async () => {
    const fixture = await Fixture.start({}, { sync: 'none' });
    const syncs = syncsOf(fixture);
    await fixture.write(['a']);
    expect([syncs, fixture.log.highWatermark]).toEqual([[], 1]);
    await fixture.kill();
    await fixture.write(['b']);
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual(['0:a']);
  });

  test.each(SIZES)('that fails for a %s write acknowledges nothing and is never tried again', async (_, value) => {
    const fixture = await Fixture.start();
    await fixture.write(['good']);
    const listener = vi.fn();
    fixture.log.onAdvance(listener);
    fixture.disk.failNext('sync', /./);
    await expect(fixture.write([value])).rejects.toEqual(storageError);
    const syncs = syncsOf(fixture);
    await expect(fixture.write(['more'])).rejects.toEqual(storageError);
    expect(() => read(fixture.log, 0)).toThrow(storageError);
    await fixture.store.maintain();
    await fixture.store.close();
    expect([syncs, fixture.log.highWatermark, listener.mock.calls.length]).toEqual([[], 1, 1]);

    // The next start still finds the write in the page cache. Once it has shown it, it must keep it.
    await fixture.kill();
    const shown = consume(fixture.log);
    await fixture.losePower();
    expect(shown[0]).toBe('0:good');
    expect(consume(fixture.log)).toEqual(shown);
  });

  test('that fails in a checkpoint leaves the journal to restore the segment', async () => {
    const fixture = await Fixture.start();
    await fixture.write(['a']);
    fixture.disk.failNext('sync', /\.log$/);
    await fixture.store.maintain();
    expect(fixture.log.failure).toEqual(storageError);
    await fixture.restart();
    expect(consume(fixture.log)).toEqual(['0:a']);
  });
});

describe('writing', () => {
  test('finishes short writes', async () => {
    const fixture = await Fixture.start();
    fixture.disk.maxWriteBytes = 7;
    await fixture.write(['a']);
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual(['0:a']);
  });

  test('on a full disk is refused, leaves no fragment, and can be tried again', async () => {
    const fixture = await Fixture.start();
    await fixture.write(['a'], { producerId: 1 });
    const send = () => fixture.write(['b'], { producerId: 1, baseSequence: 1 });
    fixture.disk.capacityBytes = fixture.disk.usedBytes + 30;
    await expect(send()).rejects.toMatchObject({ code: 'KAFKA_STORAGE_ERROR', hint: expect.stringContaining('full') });
    expect(fixture.disk.sizeOf(FIRST_SEGMENT)).toBe(fixture.log.sizeBytes);
    expect(consume(fixture.log)).toEqual(['0:a']);
    fixture.disk.capacityBytes = Number.POSITIVE_INFINITY;
    expect(await send()).toMatchObject({ baseOffset: 1, duplicate: false });
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual(['0:a', '1:b']);
  });

  test('an abort marker in vain leaves the transaction open and unlisted', async () => {
    const fixture = await Fixture.start();
    await fixture.write(['a'], { producerId: 1, transactional: true });
    fixture.disk.failNext('write', /\.log$/, 'ENOSPC');
    await expect(fixture.end(1, 'abort')).rejects.toEqual(storageError);
    await fixture.end(1, 'commit');
    await fixture.restart();
    expect(consume(fixture.log)).toEqual(['0:a']);
  });

  test('stops for good if a fragment cannot be removed', async () => {
    const fixture = await Fixture.start();
    fixture.disk.capacityBytes = fixture.disk.usedBytes + 30;
    fixture.disk.failNext('truncate', /\.log$/);
    await expect(fixture.write(['a'])).rejects.toEqual(storageError);
    expect(fixture.log.failure).toEqual(storageError);
  });

  test('is acknowledged when the segment has room and the journal has none', async () => {
    const fixture = await Fixture.start();
    fixture.disk.capacityBytes = fixture.disk.usedBytes + batchOf(['a']).length + 10;
    await fixture.write(['a']);
    fixture.disk.capacityBytes = Number.POSITIVE_INFINITY;
    await fixture.write(['b']);
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual(['0:a', '1:b']);
  });

  test.each(['retention', 'deleting records', 'deleting a partition'] as const)(
    'goes on after %s has freed a full disk, which a restart finds full too',
    async (remedy) => {
      const fixture = await Fixture.start({ segmentBytes: 100_000, retentionMs: HOUR_MS });
      await fixture.store.createPartitions([orders(1)], fixture.config);
      for (let index = 0; index < 20; index++) await fixture.write(['a'.repeat(20_000)]);
      fixture.disk = fixture.disk.killProcess();
      fixture.disk.capacityBytes = fixture.disk.usedBytes;
      await fixture.open();
      expect(consume(fixture.log)).toHaveLength(20);
      fixture.disk.capacityBytes = fixture.disk.usedBytes;
      const other = fixture.store.partition(orders().topicId, 1)!;
      expect(() => other.append(batchOf(['b']))).toThrow(storageError);
      fixture.clock.advance(2 * HOUR_MS);
      if (remedy === 'retention') await fixture.store.maintain();
      else if (remedy === 'deleting records') await fixture.log.deleteRecordsBefore(-1);
      else await fixture.store.deletePartitions([orders()]);
      await other.whenSynced(other.append(batchOf(['b'])).lastOffset + 1);
      expect(consume(other)).toEqual(['0:b']);
    },
  );
});

describe('recovery', () => {
  const journalOf = (fixture: Fixture) => join(FOLDER, 'journal', fixture.disk.list(join(FOLDER, 'journal'))!.at(-1)!);

  test('cuts a torn tail at any byte, with what producers and epochs had learnt from it', async () => {
    const torn = batchOf(['torn'], { producerId: 2, transactional: true });
    for (let lostBytes = 1; lostBytes <= torn.length; lostBytes++) {
      const fixture = await Fixture.start();
      await fixture.write(['a'], { producerId: 1 });
      fixture.log.beginLeaderEpoch(3);
      fixture.log.append(torn);
      fixture.disk.overwrite(FIRST_SEGMENT, fixture.disk.contentOf(FIRST_SEGMENT).subarray(0, -lostBytes));
      await fixture.losePower();
      expect(fixture.log).toMatchObject({ logEndOffset: 1, lastStableOffset: 1, leaderEpoch: 0 });
      expect(fixture.log.producers()).toMatchObject([{ producerId: 1 }]);
      expect(fixture.disk.sizeOf(FIRST_SEGMENT)).toBe(fixture.log.sizeBytes);
    }
  });

  test('drops whole batches and segments that follow a torn one', async () => {
    const fixture = await Fixture.start({ segmentBytes: 150 });
    for (const value of ['a', 'b', 'c']) fixture.log.append(batchOf([value]));
    fixture.disk.flipBit(FIRST_SEGMENT, 65);
    await fixture.kill();
    await fixture.write(['d']);
    await fixture.write(['e']);
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual(['0:d', '1:e']);
  });

  test('takes a partition offline, and cuts nothing, if a synced batch is damaged', async () => {
    const fixture = await Fixture.start();
    await fixture.store.createPartitions([orders(1)], fixture.config);
    await fixture.write([LARGE_VALUE]);
    await fixture.write(['b']);
    fixture.disk.flipBit(FIRST_SEGMENT, 1000);
    const content = fixture.disk.contentOf(FIRST_SEGMENT);
    await fixture.kill();
    await fixture.restart();
    expect(() => read(fixture.log, 0)).toThrow(/00\.log is corrupt: the batch at byte 0 fails its checksum/);
    expect(fixture.disk.contentOf(FIRST_SEGMENT).equals(content)).toBe(true);
    expect(fixture.store.partition(orders().topicId, 1)!.failure).toBeUndefined();

    fixture.disk.flipBit(FIRST_SEGMENT, 1000);
    await fixture.restart();
    expect(consume(fixture.log)).toHaveLength(2);
  });

  test('knows that the last large write was synced', async () => {
    const fixture = await Fixture.start();
    await fixture.write([LARGE_VALUE]);
    fixture.disk.flipBit(FIRST_SEGMENT, -5);
    await fixture.kill();
    expect(fixture.log.failure).toEqual(storageError);
  });

  test.each(['missing', 'short'])('takes a partition offline if a segment is %s', async (damage) => {
    const fixture = await Fixture.start({ segmentBytes: 100 });
    for (const value of ['a', 'b']) await fixture.write([value]);
    await fixture.store.close();
    if (damage === 'missing') await fixture.disk.remove(FIRST_SEGMENT);
    else fixture.disk.overwrite(FIRST_SEGMENT, Buffer.alloc(10));
    await fixture.open();
    expect(fixture.log.failure).toEqual(storageError);
    expect(fixture.errors).toEqual([expect.stringContaining(FIRST_SEGMENT)]);
  });

  test.each([
    ['offset', 7],
    ['length', 9],
    ['record', 67],
  ])('never serves a batch whose %s is damaged, and keeps the rest', async (_, position) => {
    const fixture = await Fixture.start({ segmentBytes: 150 });
    for (const value of ['a', 'b', 'c']) await fixture.write([value]);
    await fixture.restart();
    fixture.disk.flipBit(FIRST_SEGMENT, batchOf(['a']).length + position);
    expect(read(fixture.log, 0).nextOffset).toBe(1);
    expect(() => read(fixture.log, 1)).toThrow(failsWith('CORRUPT_MESSAGE'));
    expect(consume(fixture.log, { offset: 2 })).toEqual(['2:c']);
    expect(fixture.errors).toEqual([expect.stringContaining(FIRST_SEGMENT)]);
  });

  test('rebuilds a damaged index', async () => {
    const fixture = await Fixture.start();
    for (let index = 0; index < 10; index++) await fixture.write(['a'.repeat(20_000)]);
    await fixture.restart();
    fixture.disk.flipBit(fixture.files('.index')[0]!, -10);
    expect(read(fixture.log, 6, { maxBytes: 1 }).nextOffset).toBe(7);
  });

  test('tells a torn journal from a damaged one', async () => {
    const fixture = await Fixture.start();
    for (const value of ['a', 'b']) await fixture.write([value]);
    fixture.disk = fixture.disk.losePower();
    const journal = journalOf(fixture);
    fixture.disk.flipBit(journal, 70);
    await expect(fixture.open()).rejects.toEqual(failsWith('CORRUPT_MESSAGE'));
    fixture.disk.flipBit(journal, 70);
    fixture.disk.flipBit(journal, -1);
    await fixture.open();
    expect(consume(fixture.log)).toEqual(['0:a']);
  });
});
