# millrace run examples/shop/pipeline.yaml --once
name: shop
sources:
  orders:
    type: file
    path: in/orders-*.csv
    columns: { id: BIGINT, customer_id: INT, amount: "DECIMAL(10,2)", placed_at: TIMESTAMP }
    timestamp: placed_at
  customers:
    type: file
    path: in/customers.jsonl
    columns: { id: INT, country: STRING }
    as: table
    key: id
sql: |
  CREATE TABLE revenue AS
    SELECT c.country, COUNT(*) AS orders, SUM(o.amount) AS total
    FROM orders o JOIN customers c ON o.customer_id = c.id
    WINDOW TUMBLING (SIZE 1 DAY)
    GROUP BY c.country;

  CREATE STREAM large_orders AS
    SELECT id, amount, placed_at FROM orders WHERE amount >= 200;
sinks:
  report: { type: file, path: out/revenue.csv, from: revenue, as: table }
  alerts: { type: file, path: out/large-orders.jsonl, from: large_orders }
