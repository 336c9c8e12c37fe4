import type { TopicPartition } from '../../../../core/client/batch-api.ts';
import type { LogClient } from '../../../../core/client/log-client.ts';
import type { Process } from '../world/process.ts';
import { Service, unfinished } from '../world/service.ts';
import type { World } from '../world/world.ts';
import type { Brokers } from './brokers.ts';

/** How long anything may take once the faults have stopped. It is above a step's session and transaction timeouts. */
export const PATIENCE_MS = 240_000;

/** Plays one seed, reports broken promises to the world, and gives what clients saw. */
export type Scenario = (world: World) => Promise<unknown>;

export function partitionsOf(topic: string, length: number): TopicPartition[] {
  return Array.from({ length }, (_, partition) => ({ topic, partition }));
}

/** Runs a client until it ends well, and gives its result. */
export async function errand<Result>(
  world: World,
  brokers: Brokers,
  name: string,
  work: (log: LogClient, process: Process) => Promise<Result>,
): Promise<Result> {
  let result: Result;
  const service = new Service(world, name, async (process) => {
    result = await work(await brokers.connect(process), process);
  });
  await world.until(() => unfinished([service]), PATIENCE_MS);
  return result!;
}

/** Whatever was acknowledged so far must also outlast this. */
export function cutAllPower(brokers: Brokers): void {
  for (const node of brokers.nodes) node.cutPower();
}
