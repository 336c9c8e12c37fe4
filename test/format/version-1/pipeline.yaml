name: shop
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
