import { z } from 'zod';
import type { TopicDescription } from '../../../core/client/admin-api.ts';
import { type SchemaCache, schemasOf } from '../../../core/schema/registry/cache.ts';
import type { Relation } from '../../../core/schema/types.ts';
import { HttpError } from '../../http/api.ts';
import type { Sampler } from '../../metrics/sampler.ts';
import { type WatchedStep, watchedSteps } from '../../metrics/steps.ts';
import type { Surveyor } from '../../metrics/survey.ts';
import type { Observed } from '../host.ts';

export interface Call {
  readonly observed: Observed;
  readonly sampler: Sampler;
  readonly surveyor: Surveyor;
  /** From the path. */
  readonly name: string;
  /** The query of a GET with the rest of its path, or else the body. */
  readonly input: unknown;
}

export function inputOf<Input>(schema: z.ZodType<Input>, { input }: Call): Input {
  const result = schema.safeParse(input ?? {});
  if (result.success) return result.data;
  throw new HttpError(400, `The request is not as expected: ${z.prettifyError(result.error).replace(/\s+/g, ' ')}`);
}

export function stepOf({ observed, name }: Call): WatchedStep {
  const step = watchedSteps(observed).find((each) => each.name === name);
  if (step) return step;
  throw new HttpError(404, `There is no step named ${name}.`);
}

export async function topicOf({ observed: { log }, name }: Call): Promise<TopicDescription> {
  const exists = (await log.admin.listTopics({ internal: true })).includes(name);
  const [topic] = exists ? await log.admin.describeTopics([name], { ifExists: true }) : [];
  if (topic) return topic;
  throw new HttpError(404, `There is no topic named ${name}.`);
}

export function relationsOf({ sql, current }: Observed): readonly Relation[] {
  return sql.opened?.relations() ?? current()?.pipeline.relations ?? [];
}

export function schemasFor({ log, current }: Observed): SchemaCache {
  return schemasOf({ log, schemaRegistry: current()?.pipeline.schemaRegistry });
}

const BOOKS = /^(.+)\.(?:progress\.|sql\.(?:commands|servers)$)/;
const ROLES = /\.(?:changelog|repartition|dlq|resetting)(?=\.)/g;

/**
 * Tells Kafka's own topics, the registry's, and those in which steps keep their books and dead letters. A pipeline is
 * known by its books, since its prefix may hold dots and other people's topics have `.dlq.` in their names too.
 */
export function internalAmong(topics: readonly string[]): (topic: string) => boolean {
  const pipelines = new Set(topics.map((topic) => BOOKS.exec(topic)?.[1]));
  return (topic) =>
    /^(?:__|_schemas$)/.test(topic) ||
    BOOKS.test(topic) ||
    [...topic.matchAll(ROLES)].some(({ index }) => pipelines.has(topic.slice(0, index)));
}
