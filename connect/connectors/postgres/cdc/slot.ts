import { randomBytes } from 'node:crypto';
import { present, UsageError } from '../../../../core/common/errors.ts';
import { type CatalogTable, ownRows } from '../catalog.ts';
import { type Database, quoteName, quoteText } from '../database.ts';
import { outage } from '../failures.ts';
import type { Sessions } from '../sessions.ts';
import { parseLsn } from './pgoutput.ts';

export interface Slot {
  /** Null while it is being made. */
  readonly confirmed: string | null;
  readonly isUsable: boolean;
  readonly isLost: boolean;
  readonly holder: number | null;
  readonly retainedBytes: number | null;
}

export async function readSlot(database: Database, name: string): Promise<Slot | undefined> {
  const [slot] = await database.objects<Slot>(
    `SELECT confirmed_flush_lsn AS confirmed, active_pid AS holder, wal_status IS NOT DISTINCT FROM 'lost' AS "isLost",
       coalesce(plugin = 'pgoutput' AND database = current_database(), false) AS "isUsable",
       pg_current_wal_lsn() - restart_lsn AS "retainedBytes"
     FROM pg_replication_slots WHERE slot_name = $1`,
    [name],
  );
  return slot;
}

export function refuseForeignSlot(name: string, slot: Slot | undefined): void {
  if (!slot || slot.isUsable) return;
  throw new UsageError('UNUSABLE_SLOT', {
    message: `The slot ${name} belongs to another database or plugin.`,
    hint: 'Set slot to another name.',
  });
}

export function refuseBusySlot(name: string, slot: Slot | undefined): void {
  if (slot?.holder) throw outage(`The slot ${name} is in use by the Postgres process ${slot.holder}.`);
}

/** A sink looks for sessions of this purpose, since they wait for its open transaction if it shares their server. */
export function slotPurpose(pipeline: string): string {
  return `snapshot ${pipeline}`;
}

/** A view of the database that holds exactly the transactions that committed before `lsn`. */
export interface Snapshot {
  readonly database: Database;
  readonly lsn: bigint;
}

/** Makes slots. That waits until the transactions that are writing have ended, so it can be given up with `close`. */
export class SlotMaker {
  readonly #sessions: Sessions;
  readonly #purpose: string;
  readonly #open: Set<Database> = new Set();
  #closed: boolean = false;

  constructor(sessions: Sessions, pipeline: string) {
    this.#sessions = sessions;
    this.#purpose = slotPurpose(pipeline);
  }

  async create(name: string): Promise<bigint> {
    const maker = await this.#connect(this.#purpose, true);
    const options = maker.version >= 170_000 ? "(SNAPSHOT 'nothing', FAILOVER)" : 'NOEXPORT_SNAPSHOT';
    const [[, lsn] = []] = await maker.rows(`CREATE_REPLICATION_SLOT ${quoteName(name)} LOGICAL pgoutput ${options}`);
    await this.release(maker);
    return parseLsn(present(lsn, "slot's position"));
  }

  /** Only a new slot ties a snapshot to a position in the WAL, so one is made and dropped again. */
  async snapshot(tables: readonly CatalogTable[]): Promise<Snapshot> {
    const maker = await this.#connect(this.#purpose, true);
    const slot = `millrace_snapshot_${randomBytes(8).toString('hex')}`;
    const [[, lsn, name] = []] = await maker.rows(
      `CREATE_REPLICATION_SLOT ${slot} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT`,
    );
    const database = await this.#connect('copy', false);
    await database.run(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
      SET TRANSACTION SNAPSHOT ${quoteText(present(name, "snapshot's name"))}; SET LOCAL row_security = off`);
    await maker.run(`DROP_REPLICATION_SLOT ${slot}`);
    await this.release(maker);
    await database.run(`LOCK TABLE ${tables.map(ownRows).join(', ')} IN ACCESS SHARE MODE`);
    // A table that was rewritten before the lock would look empty.
    const rewritten = await database.value(
      `SELECT c.oid::regclass FROM unnest($1::oid[]) root, pg_class c
       WHERE (c.oid = root OR c.oid IN (SELECT relid FROM pg_partition_tree(root)))
         AND c.relkind = 'r' AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)`,
      [tables.map(({ oid }) => String(oid))],
    );
    if (rewritten !== null) throw outage(`The table ${rewritten} was rewritten just as its snapshot began.`);
    return { database, lsn: parseLsn(present(lsn, "snapshot's position")) };
  }

  /** Names the sessions that a slot waits for. */
  blockers(control: Database): Promise<string | null> {
    return control.value(
      `SELECT string_agg(format('process %s (user %s, application "%s")', b.pid, b.usename, b.application_name), ', ')
       FROM pg_stat_activity waiting, unnest(pg_blocking_pids(waiting.pid)) blocker
       JOIN pg_stat_activity b ON b.pid = blocker WHERE waiting.pid = ANY($1::int[])`,
      [Array.from(this.#open, ({ processId }) => processId)],
    );
  }

  async release(database: Database): Promise<void> {
    this.#open.delete(database);
    await database.close();
  }

  /** Its processes would go on waiting, and hold their slots, if their connections were only closed. */
  async close(control: Database): Promise<void> {
    this.#closed = true;
    for (const database of [...this.#open]) {
      await control.run('SELECT pg_cancel_backend($1)', [database.processId]).catch(() => {});
      await this.release(database);
    }
  }

  async #connect(purpose: string, replication: boolean): Promise<Database> {
    const database = await this.#sessions.connect(purpose, replication);
    this.#open.add(database);
    if (!this.#closed) return database;
    await this.release(database);
    throw outage('The source was closed.');
  }
}
