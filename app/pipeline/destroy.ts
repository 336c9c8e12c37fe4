import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { stepProducer } from '../../connect/runtime/task-context.ts';
import { refuseRunningWorkers } from '../../connect/runtime/workers/worker.ts';
import { Replay, replayMarkOf } from '../../core/steps/dead-letters.ts';
import {
  deadLetterTopic,
  groupIdOf,
  isInternalTopicOf,
  progressTopic,
  resetMarkerTopic,
} from '../../core/steps/names.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { partitionCounts } from '../../core/steps/topics.ts';
import type { Pipeline, PlannedStep } from './pipeline.ts';
import { removeState } from './state-directories.ts';
import { contextOf, type Workspace } from './workspace.ts';

/** Fences the step, and marks its dead letters as dealt with: a step that starts over meets their records again. */
export async function retireDeadLetters(context: StepContext): Promise<void> {
  const producer = stepProducer(context);
  try {
    await producer.init();
    if ((await partitionCounts(context.log, [deadLetterTopic(context.pipeline, context.name)])).size === 0) return;
    const replay = await Replay.open(context, producer);
    producer.begin();
    await replay.passAll();
    await producer.commit();
  } finally {
    await producer.close();
  }
}

/** Removes the step's consumer group, whoever is still in it, and its local state. */
export async function forgetGroupAndState({ log, pipeline, name, stateDirectory }: StepContext): Promise<void> {
  const group = groupIdOf(pipeline, name);
  const [described] = await log.admin.describeGroups([group]);
  if (described?.members.length) await log.admin.removeGroupMembers(group);
  await log.admin.deleteGroups([group], { ifExists: true });
  await removeState(stateDirectory);
}

/** It may be called again after a crash. */
export async function destroyStep(step: PlannedStep, context: StepContext, withTopics: boolean): Promise<void> {
  const { log, pipeline, name } = context;
  const { admin } = log;
  await retireDeadLetters(context);
  await step.destroy?.(context);
  await forgetGroupAndState(context);
  const internal = (await admin.listTopics()).filter((topic) => isInternalTopicOf(pipeline, name, topic));
  const data = [...step.writes, deadLetterTopic(pipeline, name), progressTopic(pipeline, replayMarkOf(name))];
  const own = [...internal, progressTopic(pipeline, name), resetMarkerTopic(pipeline, name)];
  await admin.deleteTopics(withTopics ? [...data, ...own] : own, { ifExists: true });
}

/** Gives the topics with records that were kept. */
export async function destroyPipeline(
  pipeline: Pipeline,
  workspace: Workspace,
  withTopics: boolean,
): Promise<string[]> {
  await refuseRunningWorkers(workspace.log, pipeline.name, workspace.instanceId);
  for (const step of pipeline.steps.toReversed()) {
    await destroyStep(step, contextOf(pipeline, workspace, step, 'once'), withTopics);
  }
  await rm(join(workspace.directory, 'state', pipeline.name), { recursive: true, force: true });
  const data = pipeline.steps.flatMap(({ name, writes }) => [...writes, deadLetterTopic(pipeline.name, name)]);
  return [...(await partitionCounts(workspace.log, data)).keys()];
}
