import { describe, expect, test } from 'vitest';
import { spanOf } from '../../../core/common/bytes.ts';
import { BatchBuilder } from '../../../core/protocol/batch-builder.ts';
import { Codec, loadCodec } from '../../../core/protocol/compression.ts';
import { BatchFlag } from '../../../core/protocol/record-batch.ts';
import { RecordReader } from '../../../core/protocol/record-reader.ts';
import type { LogConfig, StoreOptions } from '../../../core/storage/api.ts';
import { seededRandom } from '../../support/seeded.ts';
import { batchOf, consume, Fixture, HOUR_MS, read, START_MS, storedBatches } from './fixture.ts';

const COMPACTED = {
  compacts: true,
  deletes: false,
  segmentMs: 1,
  minCleanableDirtyRatio: 0,
  deleteRetentionMs: HOUR_MS,
};

function start(config: Partial<LogConfig> = {}, options: Partial<StoreOptions> = {}): Promise<Fixture> {
  return Fixture.start({ ...COMPACTED, ...config }, options);
}

/** Lets the active segment grow old enough to roll, and runs a pass. */
async function clean(fixture: Fixture, afterMs = 1): Promise<void> {
  fixture.clock.advance(afterMs);
  await fixture.store.maintain();
  expect(fixture.errors).toEqual([]);
}

const baseOffsets = (fixture: Fixture) => storedBatches(fixture.log).map(([, header]) => header.baseOffset);
const inTransaction = (producerId: number, baseSequence = 0) => ({ producerId, baseSequence, transactional: true });

describe('compaction', () => {
  test.each(Object.entries(Codec))(
    'keeps the last value of each key at its offset, with codec %s',
    async (_, codec) => {
      await loadCodec(codec);
      const fixture = await start();
      await fixture.write(['a=1'], { codec });
      await fixture.write(['a=2', 'b=1', 'c=1'], { codec });
      await fixture.write(['b=2'], { codec });
      await clean(fixture);
      await fixture.losePower();
      expect(consume(fixture.log)).toEqual(['1:a=2', '3:c=1', '4:b=2']);
      expect(storedBatches(fixture.log).map(([, header]) => header.attributes)).toEqual([codec, codec]);
      expect(read(fixture.log, 0, { maxBytes: 1 }).nextOffset).toBe(4);
      expect(fixture.files('.log')).toHaveLength(1);
    },
  );

  test('stops before the active segment, the last stable offset and the minimum lag', async () => {
    const fixture = await start({ segmentBytes: 100, segmentMs: 100 * HOUR_MS, minCompactionLagMs: HOUR_MS });
    for (const record of ['a=1', 'a=2']) await fixture.write([record]);
    await fixture.write(['b=1'], inTransaction(1));
    for (const record of ['a=3', 'a=4']) await fixture.write([record]);
    await clean(fixture);
    expect(baseOffsets(fixture)).toEqual([0, 1, 2, 3, 4]);
    await clean(fixture, HOUR_MS);
    expect(baseOffsets(fixture)).toEqual([1, 2, 3, 4]);
    await fixture.end(1, 'commit');
    await fixture.write(['a=5']);
    await clean(fixture, HOUR_MS);
    expect(consume(fixture.log)).toEqual(['2:b=1', '4:a=4', '6:a=5']);
  });

  test('waits for enough new bytes, but no longer than the maximum lag', async () => {
    const fixture = await start({ minCleanableDirtyRatio: 0.5, maxCompactionLagMs: HOUR_MS });
    await fixture.write(['a=1', `b=${'x'.repeat(500)}`]);
    await clean(fixture);
    await fixture.write(['a=2']);
    await clean(fixture);
    expect(consume(fixture.log)).toHaveLength(3);
    await clean(fixture, HOUR_MS);
    expect(consume(fixture.log)).toHaveLength(2);
  });

  test('drops aborted records, which replace nothing', async () => {
    const fixture = await start({ segmentBytes: 100 });
    await fixture.write(['a=committed']);
    await fixture.write(['a=aborted', 'b=aborted'], inTransaction(1));
    await fixture.end(1, 'abort');
    await clean(fixture);
    expect(consume(fixture.log, { upTo: 'highWatermark' })).toEqual(['0:a=committed']);
  });

  test("keeps a batch's identity, and its records' times and headers", async () => {
    const fixture = await start();
    const headers = [{ key: 'trace', value: Buffer.from('7') }];
    const builder = new BatchBuilder().append(10, spanOf('a'), spanOf('1')).append(20, spanOf('b'), null, headers);
    const identity = { producerId: 1, producerEpoch: 2, baseSequence: 3 };
    fixture.log.append(builder.append(30, spanOf('c'), spanOf('1')).build(identity));
    await fixture.write(['a=2', 'c=2']);
    await clean(fixture);
    const [batch, header] = storedBatches(fixture.log)[0]!;
    expect(header).toMatchObject({
      ...identity,
      baseOffset: 0,
      lastOffsetDelta: 2,
      recordCount: 1,
      maxTimestampMs: 20,
    });
    const reader = new RecordReader().open(batch);
    reader.next();
    expect([reader.offset, reader.timestampMs, reader.headers()]).toEqual([1, 20, headers]);
  });

  test("keeps a live producer's last batch and the last batch of the pass, even empty", async () => {
    const fixture = await start();
    await fixture.write(['a=1'], { producerId: 1 });
    await fixture.write(['a=2'], { producerId: 1, baseSequence: 1 });
    await fixture.write(['a=']);
    await clean(fixture);
    await clean(fixture, HOUR_MS);
    expect(storedBatches(fixture.log).map(([, header]) => header)).toMatchObject([
      { baseOffset: 1, recordCount: 0, producerId: 1, baseSequence: 1 },
      { baseOffset: 2, recordCount: 0 },
    ]);
  });

  test('counts the life of a tombstone from the first pass that keeps it', async () => {
    const fixture = await start();
    await fixture.write(['a=1', 'a=', 'b=1'], { timesMs: [0, 0, 0] });
    await clean(fixture, 10 * HOUR_MS);
    const [, header] = storedBatches(fixture.log)[0]!;
    expect(header).toMatchObject({ attributes: BatchFlag.deleteHorizon, baseTimestampMs: START_MS + 11 * HOUR_MS });
    await fixture.write(['c=1']);
    await clean(fixture, HOUR_MS - 1);
    expect(consume(fixture.log)).toEqual(['1:a=', '2:b=1', '3:c=1']);
    await fixture.losePower();
    await clean(fixture);
    expect(consume(fixture.log)).toEqual(['2:b=1', '3:c=1']);
  });

  test("starts a marker's clock only once its data is gone, and keeps a producer's only trace", async () => {
    const fixture = await start({}, { producerIdExpirationMs: 100 * HOUR_MS });
    await fixture.write(['a=1'], inTransaction(1));
    await fixture.end(1, 'commit');
    await fixture.end(2, 'abort');
    await fixture.write(['b=1'], { producerId: 1, baseSequence: 1 });
    await clean(fixture);
    await clean(fixture, 10 * HOUR_MS);
    expect(baseOffsets(fixture)).toEqual([0, 1, 2, 3]);
    await fixture.write(['a=2']);
    await clean(fixture);
    await clean(fixture, HOUR_MS - 1);
    expect(baseOffsets(fixture)).toEqual([1, 2, 3, 4]);
    await clean(fixture);
    expect(baseOffsets(fixture)).toEqual([2, 3, 4]);
  });

  test('takes several passes when the keys do not fit its memory, and ends the same', async () => {
    const random = seededRandom(3);
    const fixture = await start({ segmentBytes: 5000 }, { compactionMemoryBytes: 2000 });
    const last = new Map<string, string>();
    for (let offset = 0; offset < 1000; offset += 100) {
      const keys = Array.from({ length: 100 }, () => `${random.below(150)}`.padStart(random.below(2) * 50, 'k'));
      for (const [index, key] of keys.entries()) last.set(key, `${offset + index}:${key}=v`);
      await fixture.write(keys.map((key) => `${key}=v`));
    }
    await clean(fixture);
    expect(consume(fixture.log).length).toBeGreaterThan(900);
    for (let pass = 0; pass < 40; pass++) await clean(fixture);
    expect(consume(fixture.log).sort()).toEqual([...last.values()].sort());
  });

  test('syncs a large segment in parts, so that no commit waits for all of it', async () => {
    const fixture = await start({ segmentBytes: 2 ** 30 });
    const value = 'x'.repeat(500_000);
    for (let key = 0; key < 52; key++) await fixture.write([`${key}=${value}`]);
    const syncedSizes = [0];
    fixture.disk.syncGate = async (path) => {
      if (path.endsWith('-1.log')) syncedSizes.push(fixture.disk.sizeOf(path)!);
    };
    await clean(fixture);
    expect(syncedSizes.at(-1)).toBeGreaterThan(26_000_000);
    expect(Math.max(...syncedSizes.slice(1).map((size, index) => size - syncedSizes[index]!))).toBeLessThan(9_000_000);
    await fixture.losePower();
    expect(consume(fixture.log)).toHaveLength(52);
  });

  test('lets requests in, and each sees data and an aborted list that agree', async () => {
    const fixture = await start({ segmentBytes: 500_000 });
    const padding = 'x'.repeat(50_000);
    for (let index = 0; index < 40; index++) {
      fixture.log.append(batchOf([`${index}=${padding}`], inTransaction(1, index)));
      await fixture.end(1, index % 2 ? 'abort' : 'commit');
    }
    const offsets = () => consume(fixture.log).map((record) => Number.parseInt(record, 10));
    const expected = offsets();
    let isDone = false;
    const pass = clean(fixture).finally(() => {
      isDone = true;
    });
    const sizes = new Set<number>();
    while (!isDone) {
      await new Promise((resolve) => setImmediate(resolve));
      expect(offsets()).toEqual(expected);
      sizes.add(fixture.log.sizeBytes);
    }
    await pass;
    expect(sizes.size).toBeGreaterThan(3);
  });

  test('leaves the old segments or the new one, wherever the power fails', async () => {
    const outcomes = new Set<string>();
    for (let operations = 1, hasFailed = true; hasFailed; operations++) {
      const fixture = await start();
      for (const record of ['a=1', 'b=1', 'a=2', 'b=2']) {
        await fixture.write([record]);
        fixture.clock.advance(1);
      }
      const { disk } = fixture;
      let remaining = operations;
      disk.onOperation = () => {
        if (--remaining === 0) fixture.disk = disk.losePower(seededRandom(operations));
      };
      await fixture.store.maintain();
      hasFailed = remaining <= 0;
      await fixture.kill();
      outcomes.add(`${consume(fixture.log)} in ${fixture.files('.log').length}`);
    }
    expect([...outcomes]).toEqual(['0:a=1,1:b=1,2:a=2,3:b=2 in 4', '2:a=2,3:b=2 in 1']);
  });

  test('that runs out of space changes nothing and leaves nothing behind', async () => {
    const fixture = await start();
    await fixture.write(['a=1', 'a=2']);
    fixture.disk.failNext('write', /-1\.log$/, 'ENOSPC');
    fixture.clock.advance(1);
    await fixture.store.maintain();
    expect([fixture.errors.splice(0).length, consume(fixture.log).length, fixture.files('.log').length]).toEqual([
      1, 2, 1,
    ]);
    await clean(fixture);
    expect(consume(fixture.log)).toEqual(['1:a=2']);
  });
});
