// The keys of a pipeline file. Each connector declares its own keys, beside the ones here.

import { z } from 'zod';
import { loginKeys } from '../../connect/cluster-keys.ts';
import { parseDuration } from '../../core/common/duration.ts';
import { TOPIC_NAME } from '../../core/common/topic-name.ts';
import { MAX_PARTITIONS, MAX_STANDBY_REPLICAS, MAX_TASKS, MAX_THREADS, TOPIC_PREFIX } from './limits.ts';
import { formatKeys, schemaRegistryKey } from './load-formats.ts';

/** Names become parts of topic names, in which a dot separates them. */
export const plainName: z.ZodString = z
  .string()
  .regex(/^[\w-]{1,80}$/, 'a name takes up to 80 letters, digits, "_" and "-"');

export const topicName: z.ZodString = z
  .string()
  .regex(TOPIC_NAME, 'a topic name takes up to 249 letters, digits, ".", "_" and "-"');
const sessionTimeout = z
  .string()
  .regex(/^\d+ ?(ms|s|m)$/, 'write a number and one of ms, s or m, such as 10s')
  .transform(parseDuration)
  .refine((timeMs) => timeMs >= 1000 && timeMs <= 1_800_000, 'it must be from 1s to 30m');
const oneOrMore = z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]);
const errorPolicy = z.enum(['stop', 'deadLetter', 'skip']);

export const topLevelKeys = {
  name: plainName.optional().describe("Prefixes the pipeline's groups and internal topics. Default: the file's name."),
  log: z
    .strictObject({
      data: z
        .string()
        .min(1)
        .optional()
        .describe('The folder of the embedded log and of state, locked while in use. Default: `.millrace/NAME`.'),
      bootstrap: oneOrMore.optional().describe('A Kafka cluster to use instead. The folder then holds only state.'),
      ...loginKeys,
    })
    .optional()
    .describe('Where the topics are kept.'),
  topicPrefix: z
    .string()
    .regex(TOPIC_PREFIX.pattern, TOPIC_PREFIX.rule)
    .optional()
    .describe("Goes before the pipeline's name and the topics of its sources and queries."),
  threads: z.int().min(1).max(MAX_THREADS).default(1).describe(`For queries and jobs, up to ${MAX_THREADS}.`),
  sessionTimeout: sessionTimeout.optional().describe('How long a silent instance keeps its work. Default: `10s`.'),
  standbyReplicas: z
    .int()
    .min(0)
    .max(MAX_STANDBY_REPLICAS)
    .optional()
    .describe(`How many other instances keep each task's state, up to ${MAX_STANDBY_REPLICAS}. Default: 0.`),
  topics: z
    .record(
      topicName,
      z
        .strictObject({
          partitions: z.int().min(1).max(MAX_PARTITIONS).optional(),
          config: z.record(z.string(), z.string()).optional(),
        })
        .default({}),
    )
    .default({})
    .describe(
      "`partitions` and `config` by topic. Default: 1 partition, or as many as a query's input; 7 days for streams, compaction for tables.",
    ),
  schemaRegistry: schemaRegistryKey,
  onError: errorPolicy.default('stop').describe('What happens to a bad record. A source or sink can have its own.'),
  sources: z.record(z.string(), z.unknown()).default({}).describe('Connectors that bring records in, by name.'),
  sql: oneOrMore.optional().describe('Statements, or a list of `.sql` files. Sources are visible under their names.'),
  functions: oneOrMore.optional().describe('Files with your own SQL functions.'),
  jobs: oneOrMore.optional().describe('Jobs, as `.ts` or `.js` files. They read and write topics by name.'),
  sinks: z.record(z.string(), z.unknown()).default({}).describe('Connectors that write topics out, by name.'),
};

export const transformKeys = {
  type: z.string().describe("A built-in transform, or a user's file or package."),
  tables: oneOrMore.optional().describe('Limits the transform to these tables. `*` stands for any text.'),
};

export const sourceKeys = {
  type: z.string().describe("A built-in connector, or a user's file or package."),
  transforms: z.array(z.unknown()).default([]).describe('Changes made to each row, in this order.'),
  ...formatKeys,
  tasks: z.int().min(1).max(MAX_TASKS).default(1).describe('The most tasks that the connector may run at once.'),
  onError: errorPolicy.optional().describe("What happens to a bad record. Default: the pipeline's `onError`."),
};

export const sinkKeys = {
  ...sourceKeys,
  from: oneOrMore.describe('A source, a SQL stream or table, or `topic:NAME`; or a list of them.'),
};
