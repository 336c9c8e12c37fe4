# `npm run demo` copies this file to a temporary folder, runs it, and keeps writing orders for it.
name: shop
onError: deadLetter
topics:
  orders: { partitions: 3 }
sources:
  orders:
    type: file
    path: in/orders.jsonl
    columns: { id: BIGINT, customer_id: INT, amount: "DECIMAL(10,2)", placed_at: TIMESTAMP }
    timestamp: placed_at
  customers:
    type: file
    path: in/customers.jsonl
    columns: { id: INT, name: STRING, country: STRING }
    as: table
    key: id
    valueFormat: avro
sql: |
  CREATE STREAM sales AS
    SELECT o.customer_id, o.id AS order_id, c.name, c.country, o.amount
    FROM orders o JOIN customers c ON o.customer_id = c.id;

  CREATE TABLE revenue AS
    SELECT country, COUNT(*) AS orders, SUM(amount) AS total
    FROM sales WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 5 SECONDS)
    GROUP BY country;

  CREATE STREAM large_sales AS
    SELECT * FROM sales WHERE amount >= 250;
sinks:
  report: { type: file, path: out/revenue.csv, from: revenue, as: table }
  alerts: { type: file, path: out/large-sales.jsonl, from: large_sales }
