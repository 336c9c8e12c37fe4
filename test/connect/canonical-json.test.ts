import { expect, test } from 'vitest';
import { canonicalRowMatcher, canonicalTimestampMs } from '../../connect/runtime/canonical-json.ts';
import { ByteWriter, copyOf } from '../../core/common/bytes.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { timestampToMillis } from '../../core/schema/temporal.ts';
import { parseType } from '../../core/schema/type-names.ts';
import { seededRandom } from '../support/seeded.ts';
import { workshop } from './workshop.ts';

const EDITS = Buffer.from('0000012345999--..eE+:TZ"\\ ,}{n\n\x7f\xc3\xa9\xed\xa0\xff', 'latin1');

test.each([
  ['INT', ['0', '-1', '214748364', 'null']],
  ['BIGINT', ['0', '922337203685477580', '-10']],
  ['DOUBLE', ['0', '0.000001', '-12.5', '999999999999999', '9.0071992547409', '0.12345678901234']],
  ['DECIMAL(4,2)', ['0.00', '-99.90', '1.05']],
  ['DECIMAL(2,2)', ['0.10']],
  ['DECIMAL(3,0)', ['0', '-999']],
  ['BOOLEAN', ['true', 'false']],
  ['STRING', ['""', '"plain words, and more"', '"aé😀/\u2028"']],
  ['DATE', ['"2024-02-29"', '"0000-01-31"']],
  ['TIMESTAMP', ['"2024-02-29T23:59:59Z"', '"1969-12-31T00:00:00.010Z"', '"9999-01-01T10:10:10.000001Z"']],
])('%s: whatever matches is what decoding and encoding would give', (type, values) => {
  const columns = [
    { name: 'é"', type: parseType('INT') },
    { name: 'v', type: parseType(type) },
  ];
  const match = canonicalRowMatcher(columns, type === 'TIMESTAMP' ? 1 : -1)!;
  const serde = rowSerde({ columns, format: { name: 'JSON' } });
  const random = seededRandom(1);
  const head = [...Buffer.from('{"é\\"":1,"v":')];
  for (let round = 0; round < 50_000; round++) {
    const row = [...head, ...Buffer.from(`${values[round % values.length]}}`)];
    const isEdited = round >= values.length;
    for (let edits = isEdited ? 1 + random.below(3) : 0; edits > 0; edits--) {
      const from = random.below(10) === 0 ? 0 : head.length;
      const added = random.below(4) === 0 ? [] : [EDITS[random.below(EDITS.length)]!];
      row.splice(from + random.below(Math.max(1, row.length - from)), random.below(2), ...added);
    }
    // The bytes around the span could complete it, and must not count.
    const span = { bytes: Buffer.from([0x31, ...row, ...Buffer.from('0"}')]), start: 1, end: 1 + row.length };
    const mark = match(span);
    if (!isEdited) expect(mark, values[round]).toBeGreaterThanOrEqual(0);
    if (mark < 0) continue;
    const decoded = serde.decode(span);
    const writer = new ByteWriter();
    serde.encode(decoded, writer);
    expect(copyOf(writer).toString('latin1')).toBe(copyOf(span).toString('latin1'));
    if (mark > 0) expect(canonicalTimestampMs(span.bytes, mark)).toBe(timestampToMillis(decoded[1] as bigint));
  }
});

test('copied and re-spelt rows go through a source and a sink alike', async () => {
  const row = '{"n":1.5,"at":"2019-01-01T00:00:00.001Z"}';
  const shop = await workshop({ 'a.jsonl': [row, row, '{"at":"2019-01-01 00:00:00.001", "n":1.50}', row].join('\n') });
  await shop.copy({ path: 'a.jsonl', columns: { n: 'DOUBLE', at: 'TIMESTAMP' }, timestamp: 'at' }, { path: 'o.jsonl' });
  expect(shop.read('o.jsonl')).toBe(`${row}\n`.repeat(4));
  expect(await shop.records()).toMatchObject(Array(4).fill({ value: row, timestampMs: Date.UTC(2019, 0, 1) + 1 }));
});
