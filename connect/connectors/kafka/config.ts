import { z } from 'zod';
import { loginKeys } from '../../cluster-keys.ts';
import { durationKey, namesKey } from '../keys.ts';

export const kafkaConfig = z.strictObject({
  bootstrap: namesKey.describe('Brokers of the other cluster, as HOST:PORT'),
  ...loginKeys,
  topics: namesKey.describe('Names, where * is any text'),
  exclude: namesKey.default([]).describe('Topics to leave out'),
  prefix: z
    .string()
    .regex(/^[\w.-]*$/, 'it takes letters, digits, ".", "_" and "-"')
    .optional()
    .describe("Put before each topic's name to make its copy's"),
  groups: namesKey.default([]).describe('Consumer groups whose offsets are translated, where * is any text'),
  onGap: z
    .enum(['stop', 'skip'])
    .default('stop')
    .describe('What to do when records were deleted before they were mirrored'),
  interval: durationKey('5s').describe('How often to look for new topics and partitions, and to translate offsets'),
});

export type KafkaConfig = z.output<typeof kafkaConfig>;
