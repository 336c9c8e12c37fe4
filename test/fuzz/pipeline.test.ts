import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { loadPipeline } from '../../app/pipeline/load.ts';
import { PipelineMistakes } from '../../app/pipeline/mistakes.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { damageText, fuzz, refusalOf } from './fuzzing.ts';

const INTACT = `name: shop
onError: deadLetter
topics:
  orders: { partitions: 4, config: { retention.ms: 1000 } }
sources:
  orders:
    type: file
    path: \${INPUT:-orders.csv}
    columns: &columns { id: BIGINT, amount: "DECIMAL(10,2)", at: TIMESTAMP }
    key: [id]
    timestamp: at
    timezone: UTC
    transforms:
      - { type: mask, columns: [amount] }
  again: { type: file, path: orders.csv, columns: *columns, delimiter: ",", skipRows: 0 }
sql: |
  CREATE TABLE totals AS SELECT id, COUNT(*) AS n FROM orders GROUP BY id;
sinks:
  report: { type: file, path: out.csv, from: totals, as: table }
  copy:
    type: file
    path: copy.jsonl
    from: [again]
`;
const EXTRAS = [
  ...'{}[]:,-?&*!|>#"\'\t\n\0é',
  '\n  ',
  ': ',
  '${',
  '---\n',
  '<<',
  '*columns',
  '!!binary ',
  '!!set ',
  '~',
  'null',
  'true',
  '[]',
  '{}',
  '-1',
  '1e99',
  '.nan',
  '__proto__',
  'constructor',
  'toString',
];

fuzz('a damaged pipeline file loads, or each mistake names its file', 300, ['loaded', 'refused'], () => {
  const file = join(temporaryFolder({ 'orders.csv': 'id,amount,at\n' }), 'pipeline.yaml');
  return async (dice) => {
    const text = damageText(dice, INTACT, EXTRAS);
    writeFileSync(file, text);
    const error = await loadPipeline(file, { environment: {}, offline: true }).then(
      () => undefined,
      (thrown: unknown) => thrown,
    );
    if (error === undefined) return 'loaded';
    refusalOf(error, text);
    for (const mistake of error instanceof PipelineMistakes ? error.mistakes : [error]) {
      refusalOf(mistake, text);
      expect(mistake, text).toHaveProperty('at.file');
    }
    return 'refused';
  };
});
