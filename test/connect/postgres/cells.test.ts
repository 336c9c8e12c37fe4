import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Cells } from '../../../connect/connectors/postgres/cells.ts';
import { cellsSpelling } from '../../../connect/connectors/postgres/cells-to-json.ts';
import { CopiedRows, escaped } from '../../../connect/connectors/postgres/copy-rows.ts';
import { fieldReader } from '../../../connect/connectors/postgres/json-to-text.ts';
import { rowSplitter } from '../../../connect/connectors/postgres/sink/plain-json.ts';
import { objectSpelling } from '../../../connect/connectors/postgres/text-to-json.ts';
import { ByteWriter, spanOf, textOf } from '../../../core/common/bytes.ts';
import type { ColumnType } from '../../../core/schema/types.ts';

const RUNS = { seed: 12, numRuns: 1500 };

const oneOf = (...texts: string[]) => fc.constantFrom(...texts);
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(''));
const anyText = fc.string({ unit: oneOf('a', 'N', ' ', 'é', '😀', '"', '\\', '\t', '\n', '\r', '\u0001', '.') });
const year = oneOf('0001', '0999', '2024', '9999', '12345');
const era = oneOf('', '', ' BC');
const fraction = oneOf('', '.5', '.25', '.125', '.0625', '.03125', '.000001');
const notFinite = oneOf('NaN', 'Infinity', '-Infinity');
const endless = oneOf('infinity', '-infinity');

const PRINTED: Partial<Record<ColumnType['kind'], fc.Arbitrary<string>>> = {
  BOOLEAN: oneOf('t', 'f'),
  BIGINT: fc.bigInt().map(String),
  DOUBLE: fc.double().map(String),
  DECIMAL: fc.oneof(notFinite, joined(fc.bigInt().map(String), fraction)),
  STRING: fc.oneof(anyText, fc.string()),
  DATE: fc.oneof(endless, joined(year, oneOf('-02-28'), era)),
  TIMESTAMP: fc.oneof(endless, joined(year, oneOf('-02-28 23:00:00'), fraction, oneOf('', '+00'), era)),
};
const columns = Object.keys(PRINTED).map((kind) => ({ name: `"${kind}`, type: { kind } as ColumnType }));
const row = fc.tuple(...Object.values(PRINTED).map((text) => fc.option(text)));

function textsOf(cells: Cells) {
  return Array.from({ length: cells.count }, (_, index) => {
    const span = cells.spanAt(index);
    return span && textOf(span);
  });
}

describe('rows that stay bytes', () => {
  test('are spelt as JSON just as their texts are', () => {
    const [spellCells, spellTexts] = [cellsSpelling(columns), objectSpelling(columns)];
    const check = (texts: (string | null)[]) => {
      const cells = new Cells().reset(Buffer.from(texts.join('')));
      let end = 0;
      for (const text of texts) {
        const start = end;
        end += Buffer.byteLength(text ?? '');
        if (text === null) cells.addNull();
        else cells.add(start, end);
      }
      const json = new ByteWriter(1);
      spellCells(cells, json);
      expect(textOf(json)).toBe(spellTexts(texts));
    };
    fc.assert(fc.property(row, check), RUNS);
  });

  test("come back from COPY's lines as they went in", () => {
    const check = (rows: (string | null)[][]) => {
      const copied = new CopiedRows(Buffer.from(rows.map((texts) => `${texts.map(escaped).join('\t')}\n`).join('')));
      for (const texts of rows) {
        expect(copied.next()).toBe(true);
        expect(copied.texts()).toEqual(texts);
        if (copied.cells) expect(textsOf(copied.cells)).toEqual(texts);
      }
      expect(copied.next()).toBe(false);
    };
    fc.assert(fc.property(fc.array(row, { maxLength: 3 }), check), RUNS);
  });

  test('are split into the fields that the decoder finds, or not at all, however they are damaged', () => {
    const [spell, read] = [objectSpelling(columns), fieldReader(columns)];
    const split = rowSplitter(columns.map(({ name }) => name));
    const damage = fc.option(fc.tuple(fc.nat(), fc.nat(2), oneOf('', ...'0-.e"\\,} tn')), { freq: 2 });
    let splitRows = 0;
    const check = (texts: (string | null)[], edit: [number, number, string] | null) => {
      const [place, cut, added] = edit ?? [0, 0, ''];
      const whole = Buffer.from(spell(texts));
      const at = place % whole.length;
      const bytes = Buffer.concat([whole.subarray(0, at), Buffer.from(added), whole.subarray(at + cut)]);
      const cells = new Cells().reset(Buffer.concat([bytes, Buffer.from('1"}')]));
      const isSplit = split({ bytes: cells.bytes, start: 0, end: bytes.length }, cells);
      expect(textsOf(cells)).toEqual(isSplit ? read(spanOf(bytes)) : []);
      if (isSplit) splitRows++;
    };
    fc.assert(fc.property(row, damage, check), RUNS);
    expect(splitRows).toBeGreaterThan(100);
  });
});
