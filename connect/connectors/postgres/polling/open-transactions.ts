import type { Database } from '../database.ts';

const PROCESS = `format('process %s (user %s, application "%s")', pid, usename, application_name)`;

/**
 * Every transaction holds a lock on its own virtual id, from before it has written or been given a real one. Those of
 * one message all have its time as `now()`, so a session also counts for as long as it works at a time before $2.
 */
const SESSIONS = `
  SELECT virtualtransaction, ${PROCESS}
  FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
    AND (mode = 'RowExclusiveLock' OR locktype = 'transactionid' OR $1 AND locktype = 'virtualxid')
  UNION SELECT pid::text, ${PROCESS} FROM pg_stat_activity
  WHERE $1 AND datname = current_database() AND backend_type = 'client backend'
    AND coalesce(xact_start, CASE WHEN state = 'active' THEN query_start END) < $2`;

const PREPARED = `
  SELECT transaction, format('the prepared transaction %s', gid) FROM pg_prepared_xacts WHERE database = current_database()`;

/**
 * Gives the transactions that are open now, again and again, for as long as any of them is. `now()` is fixed when a
 * transaction begins, so for a time cursor those count too that have only read so far.
 */
export async function* openTransactions(database: Database, withReaders: boolean): AsyncIterable<string[]> {
  const values = [String(withReaders), await database.value('SELECT now()')];
  // A transaction that is prepared in the meantime leaves the first list for the second.
  for (const list of [() => database.rows(SESSIONS, values), () => database.rows(PREPARED)]) {
    let open = await list();
    while (open.length > 0) {
      yield [...new Set(open.map(([, description]) => description ?? ''))];
      const ids = new Set(open.map(([id]) => id));
      open = (await list()).filter(([id]) => ids.has(id));
    }
  }
}
