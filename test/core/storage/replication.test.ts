import { describe, expect, test } from 'vitest';
import { writeInt64 } from '../../../core/protocol/int64.ts';
import { BatchField } from '../../../core/protocol/record-batch.ts';
import { batchOf, consume, Fixture, failsWith, LARGE_VALUE, storedBatches } from './fixture.ts';

function at(baseOffset: number, batch: Buffer): Buffer {
  writeInt64(batch, 0, baseOffset);
  return batch;
}

describe('a follower', () => {
  test("ends up with the leader's bytes, epochs and producers", async () => {
    const [leader, follower] = [await Fixture.start(), await Fixture.start()];
    await leader.write(['a'], { producerId: 1, transactional: true });
    leader.log.beginLeaderEpoch(2);
    await leader.end(1, 'abort');
    await leader.write(['b'], { producerId: 2 });
    for (const [batch] of storedBatches(leader.log)) follower.log.appendReplicated(batch);
    await follower.log.whenSynced(3);
    await follower.losePower();
    expect(storedBatches(follower.log)).toEqual(storedBatches(leader.log));
    expect([consume(follower.log), follower.log.leaderEpoch]).toEqual([['2:b'], 2]);
    expect(await follower.write(['b'], { producerId: 2 })).toMatchObject({ baseOffset: 2, duplicate: true });
  });

  test.each([
    ['small', 'a'],
    ['large', LARGE_VALUE],
  ])('keeps the gap before a %s batch through a power loss', async (_, value) => {
    const fixture = await Fixture.start();
    fixture.log.appendReplicated(at(10, batchOf([value])));
    await fixture.log.whenSynced(11);
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual([`10:${value}`]);
    await fixture.log.truncateTo(5);
    await fixture.write(['b']);
    expect(consume(fixture.log)).toEqual(['5:b']);
  });

  test('that led without writing goes on with the epoch before, from where that began', async () => {
    const [leader, follower] = [await Fixture.start(), await Fixture.start()];
    await leader.write(['a']);
    leader.log.beginLeaderEpoch(2);
    await leader.write(['b']);
    await leader.write(['c']);
    for (const [batch, { baseOffset }] of storedBatches(leader.log)) {
      if (baseOffset === 2) follower.log.beginLeaderEpoch(3);
      expect(follower.log.lastBatchEpoch).toBe([-1, 0, 2][baseOffset]);
      follower.log.appendReplicated(batch);
    }
    expect(follower.log.endOfEpoch(0)).toEqual({ leaderEpoch: 0, endOffset: 1 });
  });

  test('takes an epoch that it meets after a gap to begin where the gap does', async () => {
    const fixture = await Fixture.start();
    await fixture.write(['a']);
    const batch = at(10, batchOf(['b']));
    batch.writeInt32BE(4, BatchField.leaderEpoch);
    fixture.log.appendReplicated(batch);
    await fixture.log.whenSynced(11);
    await fixture.losePower();
    expect(fixture.log.endOfEpoch(0)).toEqual({ leaderEpoch: 0, endOffset: 1 });
  });

  test('starts again beyond its end with no producers, durably', async () => {
    const fixture = await Fixture.start();
    await fixture.write(['a'], { producerId: 1, transactional: true });
    await fixture.log.restartAt(20);
    await fixture.losePower();
    expect(fixture.log).toMatchObject({
      logStartOffset: 20,
      lastStableOffset: 20,
      logEndOffset: 20,
      lastBatchEpoch: -1,
    });
    expect(fixture.log.producers()).toEqual([]);
  });

  test('refuses a damaged batch, and one that it already has', async () => {
    const fixture = await Fixture.start();
    await fixture.write(['a']);
    expect(() => fixture.log.appendReplicated(batchOf(['a']))).toThrow(failsWith('OFFSET_OUT_OF_RANGE'));
    expect(() => fixture.log.appendReplicated(at(1, batchOf(['a']).fill(1, 62)))).toThrow(failsWith('CORRUPT_MESSAGE'));
  });
});

describe('leader epochs', () => {
  test('end where the next one starts', async () => {
    const fixture = await Fixture.start();
    for (const epoch of [1, 4]) {
      fixture.log.beginLeaderEpoch(epoch);
      await fixture.write(['a', 'b']);
    }
    await fixture.losePower();
    expect([0, 1, 3, 4, 5].map((epoch) => Object.values(fixture.log.endOfEpoch(epoch)))).toEqual([
      [0, 0],
      [1, 2],
      [1, 2],
      [4, 4],
      [-1, -1],
    ]);
    expect(() => fixture.log.beginLeaderEpoch(3)).toThrow(failsWith('FENCED_LEADER_EPOCH'));
  });
});

describe('truncation', () => {
  test.each([150, 10_000])(
    'rolls back producers, aborts and epochs, with segments of %d bytes',
    async (segmentBytes) => {
      const fixture = await Fixture.start({ segmentBytes });
      await fixture.write(['plain']);
      await fixture.write(['a'], { producerId: 1, transactional: true });
      await fixture.write(['b'], { producerId: 2 });
      fixture.log.beginLeaderEpoch(1);
      await fixture.write(['c', 'd'], { producerId: 2, baseSequence: 1 });
      await fixture.end(1, 'abort');
      await fixture.kill();
      fixture.log.append(batchOf(['unsynced']));
      await fixture.log.truncateTo(4);
      for (const _ of ['at once', 'after a power loss']) {
        expect(fixture.log).toMatchObject({ logEndOffset: 3, highWatermark: 3, lastStableOffset: 1, leaderEpoch: 0 });
        await fixture.losePower();
      }
      await fixture.write(['e'], { producerId: 2, baseSequence: 1 });
      await fixture.end(1, 'commit');
      await fixture.losePower();
      expect(consume(fixture.log)).toEqual(['0:plain', '1:a', '2:b', '3:e']);
    },
  );

  test('below the first segment starts the log there', async () => {
    const fixture = await Fixture.start({ segmentBytes: 100 });
    for (const value of ['a', 'b', 'c']) await fixture.write([value]);
    await fixture.log.deleteRecordsBefore(2);
    await fixture.log.truncateTo(1);
    await fixture.write(['d']);
    await fixture.losePower();
    expect(consume(fixture.log)).toEqual(['1:d']);
  });
});
