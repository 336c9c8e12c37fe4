// The project that the generator runs. The test finds its copy in the stored folder, so this may change freely.
const PIPELINE = `name: shop
log: { data: ./data }
onError: deadLetter
topics:
  orders: { partitions: 2 }
sources:
  orders:
    type: file
    path: in/orders-*.csv
    columns: { id: BIGINT, customer: INT, amount: "DECIMAL(10,2)", at: TIMESTAMP }
    timestamp: at
  customers:
    type: file
    path: in/customers.csv
    columns: { id: INT, country: STRING }
    key: id
    as: table
    valueFormat: avro
  payments:
    type: file
    path: in/payments.jsonl
    columns: { order_id: BIGINT, at: TIMESTAMP }
    timestamp: at
  lines: { type: file, path: in/lines.txt, format: lines }
sql: |
  CREATE TABLE hourly AS
    SELECT c.country, COUNT(*) AS orders, SUM(o.amount) AS total
    FROM orders o JOIN customers c ON o.customer = c.id
    WINDOW TUMBLING (SIZE 1 HOUR, GRACE PERIOD 0 SECONDS)
    GROUP BY c.country EMIT FINAL;
  CREATE TABLE totals AS
    SELECT customer, SUM(amount) AS total, MAX(amount) AS largest, AVG(id) AS mean, COUNT_DISTINCT(amount) AS amounts
    FROM orders GROUP BY customer;
  CREATE TABLE visits AS
    SELECT customer, COUNT(*) AS orders FROM orders WINDOW SESSION (30 MINUTES) GROUP BY customer;
  CREATE STREAM paid AS
    SELECT o.id, o.amount FROM orders o JOIN payments p WITHIN 1 HOUR GRACE PERIOD 1 HOUR ON o.id = p.order_id;
jobs: [./words.js]
sinks:
  hourly_file: { type: file, path: out/hourly.csv, from: hourly, as: stream }
  totals_file: { type: file, path: out/totals.csv, from: totals, as: table }
  visits_file: { type: file, path: out/visits.csv, from: visits, as: table }
  paid_file: { type: file, path: out/paid.csv, from: paid }
  words_file: { type: file, path: out/words.txt, format: lines, from: "topic:word-counts" }
`;

const JOB = `import { defineJob, formats } from 'millrace/streams';

export default defineJob('words', (job) => {
  job
    .stream('lines', { value: formats.string })
    .flatMapValues((line) => line.split(' '))
    .groupBy((word) => word)
    .count({ name: 'counts' })
    .toStream()
    .mapValues((count, word) => word + '=' + count)
    .to('word-counts', { value: formats.string });
});
`;

export const FILES: Record<string, string> = {
  'package.json': '{ "type": "module" }\n',
  'pipeline.yaml': PIPELINE,
  'words.js': JOB,
  'in/customers.csv': 'id,country\n1,DE\n2,FR\n',
  'in/orders-1.csv': `id,customer,amount,at
1,1,10.00,2020-01-01T09:10:00Z
2,2,20.00,2020-01-01T09:20:00Z
bad,1,1.00,2020-01-01T09:30:00Z
3,1,30.50,2020-01-01T10:05:00Z
4,2,40.00,2020-01-01T10:10:00Z
`,
  'in/payments.jsonl': '{"order_id":1,"at":"2020-01-01T09:15:00Z"}\n',
  'in/lines.txt': 'mill race\n',
};
