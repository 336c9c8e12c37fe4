import { expect } from 'vitest';
import { spanOf } from '../../core/common/bytes.ts';
import { BatchBuilder } from '../../core/protocol/batch-builder.ts';
import { Codec, loadCodec } from '../../core/protocol/compression.ts';
import { errorName } from '../../core/protocol/error-codes.ts';
import { BATCH_HEADER_BYTES, updateChecksum } from '../../core/protocol/record-batch.ts';
import { RecordReader } from '../../core/protocol/record-reader.ts';
import { Fixture } from '../core/broker/fixture.ts';
import { batchesIn, START_MS } from '../core/broker/records.ts';
import { damageBytes, fuzz } from './fuzzing.ts';

await loadCodec(Codec.zstd);

function recordsOf(batch: Buffer) {
  const records = [];
  for (const reader = new RecordReader().open(batch); reader.next(); ) {
    const [key, value] = [reader.key, reader.value].map((span) => span?.bytes.toString('hex', span.start, span.end));
    records.push({ offset: reader.offset, key, value, headers: reader.headers() });
  }
  return records;
}

// The size and the checksum are made right again, as a faulty producer would send them.
fuzz('a damaged batch is refused, or can be read back', 1500, ['stored', 'INVALID_RECORD'], async () => {
  const fixture = await Fixture.start({}, { 'log.sync': 'none' });
  let endOffset = 0;
  return async (dice) => {
    const builder = new BatchBuilder();
    for (let count = dice.between(1, 4); count > 0; count--) {
      const [key, value] = [0, 1].map(() => (dice.chance(0.2) ? null : spanOf('ab'.repeat(dice.between(0, 40)))));
      builder.append(START_MS - count, key!, value!, dice.chance(0.3) ? [{ key: 'h', value: dice.bytes(2) }] : []);
    }
    const intact = builder.build({ attributes: dice.pick([Codec.none, ...Object.values(Codec)]) });
    const batch = damageBytes(dice, intact, dice.pick([0, BATCH_HEADER_BYTES]));
    if (batch.length >= BATCH_HEADER_BYTES) {
      batch.writeInt32BE(batch.length - 12, 8);
      updateChecksum(batch);
    }
    const { errorCode, baseOffset } = await fixture.produce(Buffer.from(batch));
    expect([errorName(errorCode), ...fixture.errors], batch.toString('hex')).not.toContain('UNKNOWN_SERVER_ERROR');
    if (errorCode !== 0) return errorName(errorCode);
    if (baseOffset < endOffset) return 'taken for a retry';
    const sent = recordsOf(batch.fill(0, 0, 8)).map((record, index) => ({ ...record, offset: endOffset + index }));
    expect(batchesIn(await fixture.fetch(endOffset)).flatMap(([stored]) => recordsOf(stored))).toEqual(sent);
    endOffset += sent.length;
    return 'stored';
  };
});
