import { refuseRunningWorkers } from '../../connect/runtime/workers/worker.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { MillraceError, messageOf, UsageError } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import { isInternalTopicOf, progressTopic, resetMarkerTopic } from '../../core/steps/names.ts';
import { forgetGroupAndState, retireDeadLetters } from './destroy.ts';
import { feeds } from './order.ts';
import type { Pipeline, PlannedStep } from './pipeline.ts';
import { contextOf, type Workspace } from './workspace.ts';

export function findStep(pipeline: Pipeline, name: string): PlannedStep {
  const step = pipeline.steps.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (step) return step;
  const hint = suggestName(
    name,
    pipeline.steps.map((each) => each.name),
  );
  throw new UsageError('UNKNOWN_STEP', { message: `${pipeline.file} has no step named "${name}".`, hint });
}

/** After half a reset, offsets and topics no longer agree, and a run would lose or double records. */
export async function refuseUnfinishedReset(pipeline: Pipeline, log: LogClient): Promise<void> {
  const topics = new Set(await log.admin.listTopics());
  const step = pipeline.steps.find(({ name }) => topics.has(resetMarkerTopic(pipeline.name, name)));
  if (!step) return;
  throw new UsageError('UNFINISHED_RESET', {
    message: `The reset of ${step.name} was cut short.`,
    hint: `Finish it with: millrace reset ${pipeline.file} ${step.name}`,
  });
}

/** A step's topics go with it, so their readers and their other writers must start over too. */
function resetTogether(steps: readonly PlannedStep[], first: PlannedStep): PlannedStep[] {
  const reached = new Set([first]);
  for (const step of reached) {
    for (const other of steps) {
      if (feeds(step, other) || other.writes.some((topic) => step.writes.includes(topic))) reached.add(other);
    }
  }
  return steps.filter((step) => reached.has(step));
}

/** Forgets the step and those after it, with all that they wrote, and returns them. Dead letters stay. */
export async function resetStep(
  pipeline: Pipeline,
  workspace: Workspace,
  first: PlannedStep,
  deletesShared: boolean = false,
): Promise<PlannedStep[]> {
  const steps = resetTogether(pipeline.steps, first);
  const shared = pipeline.sharedTopics.find((topic) => steps.some(({ writes }) => writes.includes(topic)));
  if (shared !== undefined && !deletesShared) {
    throw new UsageError('SHARED_TOPIC', {
      message: `Resetting ${first.name} would delete the topic ${shared}, and with it whatever others wrote there.`,
      hint: 'Add --topics if that is right.',
    });
  }
  await refuseRunningWorkers(workspace.log, pipeline.name, workspace.instanceId);
  const { admin } = workspace.log;
  const marker = resetMarkerTopic(pipeline.name, first.name);
  await admin.createTopics([{ topic: marker, partitions: 1 }], { ifNotExists: true });
  const topics = await admin.listTopics();
  for (const step of steps.toReversed()) {
    const context = contextOf(pipeline, workspace, step, 'once');
    await retireDeadLetters(context);
    await step.reset?.(context).catch((cause: unknown) => {
      if (cause instanceof MillraceError) throw cause;
      const hint = `Put that right, and finish with: millrace reset ${pipeline.file} ${first.name}`;
      throw new MillraceError('STEP_FAILED', {
        message: `Cannot reset ${step.name}: ${messageOf(cause)}.`,
        hint,
        cause,
      });
    });
    await forgetGroupAndState(context);
    const internal = topics.filter((topic) => isInternalTopicOf(pipeline.name, step.name, topic));
    await admin.deleteTopics([...step.writes, ...internal, progressTopic(pipeline.name, step.name)], {
      ifExists: true,
    });
  }
  await admin.deleteTopics([marker]);
  return steps;
}
