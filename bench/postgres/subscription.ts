import type { Follower } from './follower.ts';
import type { Orders } from './orders.ts';

/** Postgres's own logical replication with its defaults, by which the target does not wait for its disk. */
export async function subscribe(source: Orders, target: Orders): Promise<Follower> {
  await source.query('CREATE PUBLICATION orders FOR TABLE orders');
  await target.query(`CREATE SUBSCRIPTION orders CONNECTION '${source.url}' PUBLICATION orders`);
  return {
    processIds: [],
    // Postgres starts a failed worker again.
    check: async (): Promise<void> => {},
    stop: async (): Promise<void> => void (await target.query('DROP SUBSCRIPTION orders')),
  };
}
