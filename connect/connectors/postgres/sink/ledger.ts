// The sink's row in the target database: its offsets, and an epoch that shuts an earlier instance out.
import type { PartitionOffset } from '../../../../core/client/batch-api.ts';
import { partitionName } from '../../../../core/client/partitions.ts';
import { MillraceError, present, UsageError } from '../../../../core/common/errors.ts';
import { OFFSETS_TABLE } from '../catalog.ts';
import { type Database, quoteTable } from '../database.ts';
import { ensureSchema, SHARED_DEFINITIONS_LOCK } from './definitions.ts';

const FORMAT_VERSION = 1;

export interface Owner {
  readonly pipeline: string;
  readonly sink: string;
  readonly schema: string;
}

interface Entry {
  readonly version: number;
  readonly history: string;
  readonly epoch: number;
  readonly offsets: PartitionOffset[];
  readonly created: number[];
}

const WHERE_OWN = 'WHERE pipeline = $1 AND sink = $2';

const tableOf = ({ schema }: Owner): string => quoteTable({ schema, table: OFFSETS_TABLE });

async function exists(database: Database, owner: Owner): Promise<boolean> {
  return (await database.value('SELECT to_regclass($1)', [tableOf(owner)])) !== null;
}

export class Ledger {
  /** The oids of the tables that the sink has made. */
  readonly created: number[];
  readonly #database: Database;
  readonly #owner: Owner;
  readonly #epoch: number;
  /** Includes topics that the sink no longer reads, in case it does again. */
  readonly #offsets: Map<string, PartitionOffset>;

  private constructor(database: Database, owner: Owner, { epoch, offsets, created }: Entry) {
    this.created = created;
    this.#database = database;
    this.#owner = owner;
    this.#epoch = epoch;
    this.#offsets = new Map(offsets.map((offset) => [partitionName(offset), offset]));
  }

  /** `history` names the log that the offsets are of. */
  static async claim(database: Database, owner: Owner, history: string): Promise<Ledger> {
    const table = tableOf(owner);
    if (!(await exists(database, owner))) {
      await database.run(`BEGIN; ${SHARED_DEFINITIONS_LOCK}`);
      await ensureSchema(database, owner.schema);
      await database.run(`CREATE TABLE IF NOT EXISTS ${table} (
        pipeline text, sink text, version int NOT NULL, history text NOT NULL, epoch bigint NOT NULL DEFAULT 1,
        offsets jsonb NOT NULL DEFAULT '[]', created jsonb NOT NULL DEFAULT '[]', PRIMARY KEY (pipeline, sink));
        COMMIT`);
    }
    const json = await database.value(
      `INSERT INTO ${table} AS stored (pipeline, sink, version, history) VALUES ($1, $2, ${FORMAT_VERSION}, $3)
       ON CONFLICT (pipeline, sink) DO UPDATE SET epoch = stored.epoch + 1, history = $3
       WHERE stored.version = ${FORMAT_VERSION} AND (stored.history = $3 OR stored.offsets = '[]')
       RETURNING row_to_json(stored)`,
      [owner.pipeline, owner.sink, history],
    );
    if (json !== null) return new Ledger(database, owner, JSON.parse(json));
    throw new UsageError('FOREIGN_OFFSETS', {
      message: `${table} has offsets for ${owner.pipeline}.${owner.sink} from another log or a newer Millrace.`,
      hint: `If another pipeline of this name writes there, rename one. Otherwise run \`millrace reset\` on ${owner.sink}.`,
    });
  }

  /** Forgets the offsets, and empties the tables that the sink made. */
  static async erase(database: Database, owner: Owner): Promise<void> {
    if (!(await exists(database, owner))) return;
    await database.run('BEGIN');
    const tables = await database.value(
      `WITH gone AS (DELETE FROM ${tableOf(owner)} ${WHERE_OWN} RETURNING created)
       SELECT string_agg('ONLY ' || c.oid::regclass, ', ')
       FROM gone, jsonb_array_elements_text(created) made JOIN pg_class c ON c.oid = made::oid AND relkind = 'r'`,
      [owner.pipeline, owner.sink],
    );
    await database.run(`${tables ? `TRUNCATE ${tables};` : ''} COMMIT`);
  }

  get offsets(): PartitionOffset[] {
    return [...this.#offsets.values()];
  }

  /** Commits the open transaction with the offsets, unless a later instance has taken over. */
  async commit(offsets: readonly PartitionOffset[]): Promise<void> {
    const { pipeline, sink } = this.#owner;
    for (const offset of offsets) this.#offsets.set(partitionName(offset), offset);
    const changed = await this.#database.runPrepared(
      `UPDATE ${tableOf(this.#owner)} SET offsets = $4, created = $5 ${WHERE_OWN} AND epoch = $3`,
      [pipeline, sink, String(this.#epoch), JSON.stringify(this.offsets), JSON.stringify(this.created)],
    );
    if (changed === 0) {
      const message = `Another instance of ${sink} has taken over the target database, or the sink was reset.`;
      throw new MillraceError('FENCED', { message, hint: 'Run one instance of a pipeline at a time.' });
    }
    await this.#database.run('COMMIT');
  }
}

export async function defaultSchema(database: Database, chosen: string | undefined): Promise<string> {
  return chosen ?? present(await database.value("SELECT coalesce(current_schema(), 'public')"), 'schema');
}
