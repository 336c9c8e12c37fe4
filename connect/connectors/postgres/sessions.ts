// The connections of one step. A frozen former owner keeps its slot and locks, so a new owner ends its sessions.
import { randomBytes } from 'node:crypto';
import { delay } from '../../../core/platform/clock.ts';
import type { Ownership, TaskContext } from '../../connector.ts';
import { Database } from './database.ts';
import { outage } from './failures.ts';

/** Random, and not the step's name, so that a pipeline of the same name on another log is never put out. */
const TAG_KEY = 'sessions';
const PATIENCE_MS = 10_000;
const PAUSE_MS = 10;

/** A process id alone could be given to a later owner's session. */
const SESSION = "pid || '/' || coalesce(backend_start::text, '')";
const OTHERS = 'FROM pg_stat_activity WHERE right(application_name, length($1)) = $1 AND pid <> pg_backend_pid()';

type Owner = Pick<TaskContext<{ readonly url: string }>, 'config' | 'state' | 'clock'> & Ownership;

export class Sessions {
  /** It was open before the ownership was confirmed, so any later owner ends it. */
  readonly first: Database;
  readonly #url: string;
  readonly #tag: string;

  private constructor(first: Database, url: string, tag: string) {
    this.first = first;
    this.#url = url;
    this.#tag = tag;
  }

  static async takeOver(owner: Owner, purpose: string): Promise<Sessions> {
    const { config, state } = owner;
    const tag = (state.get(TAG_KEY) as string | undefined) ?? `#${randomBytes(6).toString('hex')}`;
    state.put(TAG_KEY, tag);
    const first = await Database.connect(config.url, purpose, { tag });
    try {
      await endFormerSessions(first, tag, owner);
      return new Sessions(first, config.url, tag);
    } catch (error) {
      await first.close();
      throw error;
    }
  }

  /** Fails once a later owner has taken over, which could not have known of this connection. */
  async connect(purpose: string, replication: boolean): Promise<Database> {
    const database = await Database.connect(this.#url, purpose, { replication, tag: this.#tag });
    try {
      await this.first.run('SELECT');
      return database;
    } catch (error) {
      await database.close();
      throw error;
    }
  }
}

/** An owner fences the log before it connects. So a session that was seen before a commit is never a later owner's. */
async function endFormerSessions(database: Database, tag: string, { clock, confirmOwnership }: Owner): Promise<void> {
  const list = async (): Promise<string[]> =>
    (await database.rows(`SELECT ${SESSION} ${OTHERS}`, [tag])).map(([session]) => session ?? '');
  let former = await list();
  await confirmOwnership();
  const endMs = clock.monotonicMs() + PATIENCE_MS;
  while (former.length > 0) {
    if (clock.monotonicMs() > endMs) throw outage(`The Postgres sessions ${former.join(', ')} do not end.`);
    // It takes a second signal to end a process that cannot send its last words, because nobody reads its socket.
    await database.run(`SELECT pg_terminate_backend(pid) ${OTHERS} AND ${SESSION} = ANY($2)`, [tag, former]);
    await delay(clock, PAUSE_MS);
    const left = await list();
    if (left.some((session) => !former.includes(session))) await confirmOwnership();
    former = left;
  }
}
