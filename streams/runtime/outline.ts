// A plan as the instances of a step, and the readers of its output, need to know it.
import { createHash } from 'node:crypto';
import type { TopicPartition } from '../../core/client/batch-api.ts';
import type { Run } from '../../core/steps/manifest.ts';
import { internalTopic } from '../../core/steps/names.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { type StageOutline, taskIdOf } from './group/messages.ts';
import { nodesOf, outputsOf, type StagePlan, storeOf } from './plan.ts';

export interface TaskPlan {
  readonly id: string;
  readonly stage: StagePlan;
  readonly partition: number;
  readonly inputs: readonly TopicPartition[];
  /** By the name of their store. */
  readonly changelogs: ReadonlyMap<string, TopicPartition>;
}

export interface Outline {
  readonly stages: readonly StagePlan[];
  readonly tasks: readonly TaskPlan[];
  readonly run: Run;
}

export function outlineOf({ pipeline, name: step, mode }: StepContext, stages: readonly StagePlan[]): Outline {
  const tasks = stages.flatMap((stage) => {
    const stores = nodesOf(stage).flatMap((node) => storeOf(node)?.name ?? []);
    return Array.from({ length: stage.taskCount }, (_, partition): TaskPlan => {
      const inputs = stage.inputs.map(({ topic }) => ({ topic, partition }));
      const changelogs = new Map(
        stores.map((name) => [name, { topic: internalTopic(pipeline, step, name, 'changelog'), partition }]),
      );
      return { id: taskIdOf(stage.name, partition), stage, partition, inputs, changelogs };
    });
  });
  const written = stages.map((stage) => ({ name: stage.name, taskCount: stage.taskCount, topics: outputsOf(stage) }));
  // Whatever leaves these alone, such as another filter, can be changed on one instance at a time.
  const facts = stages.map((stage) => [
    stage.taskCount,
    stage.inputs.map(({ topic, repartition }) => [topic, repartition?.signature]),
    nodesOf(stage).flatMap((node) => storeOf(node) ?? []),
    outputsOf(stage).sort(),
  ]);
  const shape = createHash('sha256')
    .update(JSON.stringify([mode, facts]))
    .digest('hex');
  return { stages, tasks, run: { shape, stages: written } };
}

export function stageOutlineOf(stage: StagePlan): StageOutline {
  const { name, taskCount, inputs } = stage;
  return {
    name,
    taskCount,
    topics: inputs.map(({ topic }) => topic),
    sources: inputs.flatMap(({ topic, repartition }) => (repartition ? [] : topic)),
    isStateful: nodesOf(stage).some(storeOf),
  };
}
