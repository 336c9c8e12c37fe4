# With SHOP_URL naming an empty database, as postgres://USER:PASSWORD@HOST:PORT/DATABASE:
#   psql "$SHOP_URL" -f examples/outbox/schema.sql
# The first run makes the replication slot. From then on Postgres keeps every event, even one whose row is deleted:
#   millrace run examples/outbox/pipeline.yaml --once
# Then, each in a terminal of its own:
#   millrace run examples/outbox/pipeline.yaml
#   npx tsx examples/outbox/consumer.ts
#   psql "$SHOP_URL" -f examples/outbox/place-order.sql
# Afterwards, drop the replication slot, for which Postgres keeps its WAL:
#   millrace destroy examples/outbox/pipeline.yaml
name: outbox
sources:
  events:
    type: postgres-cdc
    url: ${SHOP_URL}
    tables: [public.outbox]
    transforms:
      - { type: outbox, topics: { order: orders }, columns: { amount: "DECIMAL(10,2)" } }
