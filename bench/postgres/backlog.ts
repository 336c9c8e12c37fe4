import type { Sample } from '../support/benchmark.ts';
import { type Follower, sampleRate, until } from './follower.ts';
import { CHANGES_PER_TRANSACTION, type Orders } from './orders.ts';

export const BACKLOGS: number = 3;

/** No row changes twice, so the backlogs grow with the table. */
export function backlogTransactions(rows: number): number {
  return Math.floor(rows * 0.015);
}

export interface Rates {
  readonly snapshot: Sample;
  readonly changes: Sample;
}

/** The process of the benchmark's own server that streams this database's changes, once it has sent them all. */
export async function idleSender(source: Orders, follower: Follower): Promise<number> {
  let senders: { pid: number }[] = [];
  await until('the stream of changes', follower, async () => {
    senders = await source.query(`SELECT pid FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
      WHERE database = current_database() AND state = 'streaming'`);
    return senders.length === 1;
  });
  return (senders[0] as { pid: number }).pid;
}

/**
 * The median rate at which a follower works off a backlog. Its sender is suspended while the backlog is written, so the
 * follower needs no restart and does not compete with the writer.
 */
export async function measureBacklogs(
  source: Orders,
  follower: Follower,
  hasArrived: (round: number) => Promise<boolean>,
): Promise<Sample> {
  const transactions = backlogTransactions(source.lastId);
  const samples: Sample[] = [];
  for (let round = 1; round <= BACKLOGS; round++) {
    const sender = await idleSender(source, follower);
    process.kill(sender, 'SIGSTOP');
    try {
      await source.change(transactions);
    } finally {
      process.kill(sender, 'SIGCONT');
    }
    samples.push(
      await sampleRate('a backlog', follower, () => hasArrived(round), transactions * CHANGES_PER_TRANSACTION),
    );
  }
  return samples.sort((left, right) => left.value - right.value)[BACKLOGS >> 1] as Sample;
}
