# With SHOP_URL and REPLICA_URL naming two empty databases, as postgres://USER:PASSWORD@HOST:PORT/DATABASE:
#   psql "$SHOP_URL" -f examples/replica/shop.sql
#   millrace run examples/replica/pipeline.yaml
# Afterwards, drop the replication slot, for which Postgres keeps its WAL:
#   millrace destroy examples/replica/pipeline.yaml
name: replica
sources:
  shop:
    type: postgres-cdc
    url: ${SHOP_URL}
    tables: ["public.*"]
    transforms:
      - { type: mask, columns: [email], tables: [customers] }
sinks:
  copy: { type: postgres, url: "${REPLICA_URL}", from: shop }
