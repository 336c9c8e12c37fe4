// Gives each of the engine's queries what a pipeline gives a step, and removes what it leaves behind.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { groupIdOf, isInternalTopicOf, progressTopic } from '../../core/steps/names.ts';
import type { Step, StepContext } from '../../core/steps/step.ts';
import { latestOffsets, partitionCounts, partitionsOf } from '../../core/steps/topics.ts';
import type { EngineOptions } from './service.ts';

export interface StepPlan extends Pick<StepContext, 'mode' | 'onError' | 'writersOf' | 'replays' | 'meter'> {
  readonly id: string;
  /** The topics whose earlier records it passes over when it first starts. */
  readonly skips: readonly string[];
  create(context: StepContext): Promise<Step>;
}

export class QuerySteps {
  readonly #options: EngineOptions;

  constructor(options: EngineOptions) {
    this.#options = options;
  }

  /** Only for a query that has never run. */
  async skipBacklog({ id, skips }: StepPlan): Promise<void> {
    const { log, name } = this.#options;
    const ends = await latestOffsets(log, partitionsOf(await partitionCounts(log, skips)), 'read_committed');
    if (ends.length > 0) await log.admin.alterGroupOffsets(groupIdOf(name, id), ends);
  }

  /** The step has made its topics and checked its state, but has read nothing yet. */
  async start({ id, mode, onError, writersOf, replays, meter, create }: StepPlan): Promise<Step> {
    const options = this.#options;
    const step = await create({
      log: options.log,
      pipeline: options.name,
      name: id,
      kind: 'query',
      mode,
      onError,
      stateDirectory: join(options.stateDirectory, id),
      instanceId: options.instanceId,
      sessionTimeoutMs: options.sessionTimeoutMs,
      standbyReplicas: options.standbyReplicas,
      topicSettings: options.topicSettings,
      schemaRegistry: options.schemaRegistry,
      writersOf,
      replays,
      meter,
    });
    try {
      await step.start();
      return step;
    } catch (error) {
      await step.close().catch(() => {});
      throw error;
    }
  }

  /** The queries of which something is left in the log. */
  async stored(): Promise<string[]> {
    const prefix = progressTopic(this.#options.name, '');
    const topics = await this.#options.log.admin.listTopics();
    return topics.flatMap((topic) => (topic.startsWith(prefix) ? topic.slice(prefix.length) : []));
  }

  /** Dead letters stay. The progress topic goes last, so that `stored` finds a removal that was cut short. */
  async forget(id: string, ownTopics: readonly string[] = []): Promise<void> {
    const { log, name, stateDirectory } = this.#options;
    const { admin } = log;
    const group = groupIdOf(name, id);
    const [described] = await admin.describeGroups([group]);
    if (described?.members.length) await admin.removeGroupMembers(group);
    await admin.deleteGroups([group], { ifExists: true });
    await rm(join(stateDirectory, id), { recursive: true, force: true });
    const internal = (await admin.listTopics()).filter((topic) => isInternalTopicOf(name, id, topic));
    if (internal.length + ownTopics.length > 0)
      await admin.deleteTopics([...internal, ...ownTopics], { ifExists: true });
    await admin.deleteTopics([progressTopic(name, id)], { ifExists: true });
  }
}
