-- An order and its event commit together or not at all. The event is read from the WAL, so its row can go at once.
BEGIN;
WITH placed AS (INSERT INTO orders (amount) VALUES (19.90) RETURNING *)
INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
SELECT 'order', id, 'OrderPlaced', jsonb_build_object('amount', amount) FROM placed;
DELETE FROM outbox;
COMMIT;
