import { lstatSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UsageError } from '../../core/common/errors.ts';
import { describePlugins, pipelineSchema } from '../pipeline/reference.ts';
import { printLine } from './terminal.ts';

const PIPELINE = `# yaml-language-server: $schema=pipeline.schema.json
name: shop
sources:
  orders:
    type: file
    path: in/orders*.csv
    columns: { id: BIGINT, country: STRING, amount: "DECIMAL(10,2)", placed_at: TIMESTAMP }
    timestamp: placed_at
sql: |
  CREATE TABLE revenue AS
    SELECT country, COUNT(*) AS orders, SUM(amount) AS total
    FROM orders GROUP BY country;
sinks:
  report: { type: file, path: out/revenue.csv, from: revenue }
`;

const ORDERS = `id,country,amount,placed_at
1,DE,19.90,2026-03-02T09:05:00Z
2,JP,250.00,2026-03-02T09:20:00Z
3,DE,5.10,2026-03-02T09:45:00Z
4,US,42.00,2026-03-02T10:10:00Z
`;

export async function init(folder: string): Promise<void> {
  const schema = pipelineSchema(await describePlugins([], folder));
  const pipeline = join(folder, 'pipeline.yaml');
  const files = new Map([
    [pipeline, PIPELINE],
    [join(folder, 'pipeline.schema.json'), `${JSON.stringify(schema, null, 2)}\n`],
    [join(folder, 'in', 'orders.csv'), ORDERS],
  ]);
  const refuse = (message: string): UsageError =>
    new UsageError('FILE_EXISTS', { message, hint: 'Nothing was written. Name a new folder: millrace init FOLDER.' });
  for (const path of [folder, join(folder, 'in')]) {
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory() === false) throw refuse(`${path} is not a folder.`);
  }
  const taken = [...files.keys()].filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (taken.length > 0) throw refuse(`${taken.join(', ')} ${taken.length === 1 ? 'exists' : 'exist'} already.`);
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: 'wx' });
    printLine(`Wrote ${path}`);
  }
  printLine(`Next: npx millrace run ${/^[\w./\\:-]+$/.test(pipeline) ? pipeline : `"${pipeline}"`} --once`);
}
