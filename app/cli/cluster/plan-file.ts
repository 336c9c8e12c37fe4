import { z } from 'zod';
import { partitionEntry, readListFile, readPartitionsFile } from '../kafka/json-file.ts';
import { byTopicAndPartition } from '../kafka/topic-names.ts';
import type { Placement } from './propose.ts';

const placement: z.ZodType<Placement> = partitionEntry.extend({
  replicas: z
    .array(z.int32().min(0))
    .min(1)
    .refine((brokers) => new Set(brokers).size === brokers.length, 'a broker is named twice'),
  log_dirs: z.array(z.literal('any', 'only "any" is taken, as this tool moves nothing between folders')).optional(),
});

export async function readPlan(file: string): Promise<Placement[]> {
  const plan = await readPartitionsFile(file, placement, { topic: 'orders', partition: 0, replicas: [1, 2] });
  return plan.sort(byTopicAndPartition);
}

export function planText(plan: readonly Placement[]): string {
  const partitions = plan.map(({ topic, partition, replicas }) => ({
    ...{ topic, partition, replicas },
    log_dirs: replicas.map(() => 'any'),
  }));
  return JSON.stringify({ version: 1, partitions });
}

export async function readTopicsToMove(file: string): Promise<string[]> {
  const entries = await readListFile(file, {
    key: 'topics',
    entry: partitionEntry.pick({ topic: true }),
    example: { topic: 'orders' },
    nameOf: ({ topic }) => topic,
  });
  return entries.map(({ topic }) => topic).sort();
}
