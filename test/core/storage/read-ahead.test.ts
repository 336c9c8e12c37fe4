import { expect, test } from 'vitest';
import { seededRandom } from '../../support/seeded.ts';
import { batchOf, FIRST_SEGMENT, Fixture, LARGE_VALUE, read, splitBatches } from './fixture.ts';

const nextTurn = (): Promise<void> => new Promise(setImmediate);
const BATCH_BYTES = batchOf(['a']).length;

/** A reader that has taken two of five batches, one at a time. */
async function start() {
  const fixture = await Fixture.start();
  for (const value of 'abcde') await fixture.write([value]);
  const readAt = (offset: number) => read(fixture.log, offset, { maxBytes: BATCH_BYTES, readsAhead: true });
  readAt(0);
  readAt(1);
  const disk = { reads: 0 };
  fixture.disk.onOperation = (operation) => {
    if (operation === 'read') disk.reads++;
  };
  return { fixture, readAt, disk };
}

test('the next batches are read once, ahead of their reader', async () => {
  const { fixture, readAt, disk } = await start();
  await nextTurn();
  expect(read(fixture.log, 2, { maxBytes: 0, atLeastOneBatch: false }).nextOffset).toBe(2);
  disk.reads = 0;
  const { records, nextOffset } = readAt(2);
  expect([nextOffset, disk.reads]).toEqual([3, 0]);
  expect(readAt(2).records).not.toBe(records);
});

test('what nobody comes for is let go', async () => {
  const { fixture, readAt, disk } = await start();
  await nextTurn();
  fixture.clock.advance(1000);
  disk.reads = 0;
  expect([readAt(2).nextOffset, disk.reads > 0]).toEqual([3, true]);
});

test('damage ahead is reported to the reader that reaches it', async () => {
  const { fixture, readAt } = await start();
  fixture.disk.flipBit(FIRST_SEGMENT, 3 * BATCH_BYTES - 2);
  await nextTurn();
  expect(() => readAt(2)).toThrow(/checksum/);
});

test('large batches that do not fit are not read', async () => {
  const fixture = await Fixture.start();
  for (let index = 0; index < 4; index++) await fixture.write([LARGE_VALUE]);
  const { records, nextOffset } = read(fixture.log, 0, { maxBytes: 2.9 * LARGE_VALUE.length });
  expect(nextOffset).toBe(2);
  expect(records.buffer.byteLength).toBeLessThan(2.9 * LARGE_VALUE.length);
});

test('a few batches do not hold on to the memory of many that their reader may not have yet', async () => {
  const fixture = await Fixture.start();
  const small = batchOf(['a'.repeat(40_000)]);
  fixture.log.append(small);
  for (let index = 0; index < 5; index++) await fixture.write([LARGE_VALUE]);
  fixture.log.limitHighWatermark(1);
  const { records } = read(fixture.log, 0);
  expect(records.equals(small)).toBe(true);
  expect(records.buffer.byteLength).toBeLessThan(4 * records.length);
});

test('a reader gets what the log holds now, within its limits, through appends and truncations', async () => {
  const random = seededRandom(1);
  const below = (count: number): number => Math.floor(random.fraction() * count);
  const fixture = await Fixture.start({ segmentBytes: 5000 });
  const { log } = fixture;
  const stored: Buffer[] = [];
  let offset = 0;
  for (let step = 0; step < 600; step++) {
    if (below(10) === 0) {
      stored.length = Math.min(stored.length, offset + below(2));
      await log.truncateTo(stored.length);
    }
    while (stored.length < offset + 10) {
      stored.push(batchOf([`${step}.`.repeat(1 + below(20))]));
      log.append(stored.at(-1)!);
    }
    await log.whenSynced(stored.length);
    log.limitHighWatermark(offset + 1 + below(10));
    const maxBytes = 200 + below(300);
    const { records, nextOffset } = read(log, offset, { maxBytes, readsAhead: true });
    expect(Array.from(splitBatches(records), ([batch]) => batch)).toEqual(stored.slice(offset, nextOffset));
    expect([records.length <= maxBytes, nextOffset > offset, nextOffset <= log.highWatermark]).not.toContain(false);
    offset = below(10) === 0 ? Math.max(0, offset - below(3)) : nextOffset;
    if (below(4) > 0) await nextTurn();
  }
});
