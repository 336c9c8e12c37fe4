import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type ByteSpan, copyOf, spanOf } from '../../../core/common/bytes.ts';
import { BatchBuilder, recordSizeBound } from '../../../core/protocol/batch-builder.ts';
import { Codec, compress, decompress, loadCodec } from '../../../core/protocol/compression.ts';
import { buildMarker, readMarker } from '../../../core/protocol/control-batch.ts';
import { BATCH_HEADER_BYTES, hasValidChecksum, readBatchHeader } from '../../../core/protocol/record-batch.ts';
import { RecordReader } from '../../../core/protocol/record-reader.ts';
import { seededRandom } from '../../support/seeded.ts';

await loadCodec(Codec.zstd);

const INVALID = expect.objectContaining({ code: 'INVALID_RECORD' });
const bytes = fc.option(fc.constantFrom(0, 1, 63, 64, 200).map((size) => Buffer.alloc(size, size)));
const timesMs = fc.oneof(fc.integer({ min: -9000, max: 9000 }), fc.integer({ min: -(2 ** 51), max: 2 ** 51 }));
const headers = fc.array(fc.record({ key: fc.constantFrom('', 'trace', 'é😀'), value: bytes }), { maxLength: 3 });
const recordLists = fc.array(fc.record({ timestampMs: timesMs, key: bytes, value: bytes, headers }), { minLength: 1 });

function readAll(batch: Buffer, start = 0) {
  const copy = (span: ByteSpan | null): Buffer | null => span && copyOf(span);
  const records = [];
  for (const reader = new RecordReader().open(batch, start); reader.next(); ) {
    const { offset, timestampMs, key, value } = reader;
    records.push({ offset, timestampMs, key: copy(key), value: copy(value), headers: reader.headers() });
  }
  return records;
}

describe.each(Object.entries(Codec))('a batch with codec %s', (_, codec) => {
  test('gives back its records, within the size that was promised', () => {
    const property = fc.property(recordLists, (records) => {
      const builder = new BatchBuilder();
      let boundBytes = BATCH_HEADER_BYTES;
      for (const record of records) {
        const [key, value] = [record.key && spanOf(record.key), record.value && spanOf(record.value)];
        builder.append(record.timestampMs, key, value, record.headers);
        boundBytes += recordSizeBound(key, value, record.headers);
      }
      const batch = builder.build({ attributes: codec, baseOffset: 2 ** 40 });
      const expected = records.map((record, index) => ({ ...record, offset: 2 ** 40 + index }));
      expect(readAll(Buffer.concat([Buffer.of(1), batch, Buffer.of(2)]), 1)).toEqual(expected);
      expect(readBatchHeader(batch).maxTimestampMs).toBe(Math.max(...records.map(({ timestampMs }) => timestampMs)));
      expect([hasValidChecksum(batch), builder.sizeBytes <= boundBytes]).toEqual([true, true]);
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test('that is damaged is read or refused as invalid, and nothing else', () => {
    const random = seededRandom(codec);
    const builder = new BatchBuilder().append(1, spanOf('key'), spanOf('value'.repeat(9)), [{ key: 'h', value: null }]);
    const intact = builder.append(900, null, null).build({ attributes: codec });
    for (let round = 0; round < 300; round++) {
      const batch = Buffer.from(intact);
      batch[BATCH_HEADER_BYTES + random.below(batch.length - BATCH_HEADER_BYTES)] = random.below(256);
      let outcome: unknown;
      try {
        outcome = readAll(batch).length;
      } catch (error) {
        outcome = error;
      }
      expect(outcome).toEqual(typeof outcome === 'number' ? 2 : INVALID);
    }
  });

  test.each([1, 65_537, 5_000_000])('holds %i bytes', (sizeBytes) => {
    const value = Buffer.alloc(sizeBytes, seededRandom(1).bytes(3000));
    const batch = new BatchBuilder().append(0, null, spanOf(value)).build({ attributes: codec });
    expect(readAll(batch)[0]!.value!.equals(value)).toBe(true);
  });
});

test('a record is laid out as in Kafka, with zigzag numbers', () => {
  const batch = new BatchBuilder().append(100, null, spanOf('a')).append(35, spanOf(''), null).build();
  const expected = '0e 00 00 00 01 02 61 00  0e 00 8101 02 00 01 00';
  expect(batch.subarray(BATCH_HEADER_BYTES).toString('hex')).toBe(expected.replaceAll(' ', ''));
});

test('the checksum covers all from the attributes on, and nothing before', () => {
  const batch = new BatchBuilder().append(0, null, spanOf('a')).build();
  const survivesFlipAt = (position: number): boolean =>
    hasValidChecksum(Buffer.from(batch).fill(batch[position]! ^ 1, position, position + 1));
  expect([7, 15, 21, batch.length - 1].map(survivesFlipAt)).toEqual([true, true, false, false]);
});

test('snappy is read in the framing that Java writes', () => {
  const blocks = ['first ', 'second'].map((text) => compress(Codec.snappy, Buffer.from(text)));
  const header = Buffer.from('\x82SNAPPY\0\0\0\0\x01\0\0\0\x01', 'latin1');
  const framed = Buffer.concat([header, ...blocks.flatMap((block) => [Buffer.of(0, 0, 0, block.length), block])]);
  expect(decompress(Codec.snappy, framed).toString()).toBe('first second');
});

test('zstd is read in several frames, and with no stated size', () => {
  const unsized = Buffer.from('28b52ffd0058 190000 616263'.replaceAll(' ', ''), 'hex');
  const frames = Buffer.concat([unsized, compress(Codec.zstd, Buffer.from('def'))]);
  expect(decompress(Codec.zstd, frames).toString()).toBe('abcdef');
});

test.each([true, false])('a marker gives back its verdict, %s, and its coordinator epoch', (commit) => {
  const marker = buildMarker({ producerId: 1, producerEpoch: 2, coordinatorEpoch: 3, commit }, 0);
  expect(readMarker(marker)).toEqual({ commit, coordinatorEpoch: 3 });
});

test('a time survives on either side of each length that its number can take', () => {
  const edges = Array.from({ length: 52 }, (_, power) => 2 ** power);
  const times = [0, ...edges.flatMap((edge) => [edge - 1, edge, -edge, -edge - 1])];
  const builder = new BatchBuilder();
  for (const timestampMs of times) builder.append(timestampMs, null, null);
  const reader = new RecordReader().open(builder.build());
  expect(times.map(() => reader.next() && reader.timestampMs)).toEqual(times);
});
