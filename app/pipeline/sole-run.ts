// A run on its embedded log shares its connectors with nobody, yet its Kafka port lets another instance attach. The two
// would fence each other for ever. So it sits in the workers' group, which every other run and command looks at first.
import { workerGroupId } from '../../connect/runtime/workers/group.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { describeError, UsageError } from '../../core/common/errors.ts';
import { groupIdOf } from '../../core/steps/names.ts';
import { LONE_INSTANCE_ID, LONE_SESSION_TIMEOUT_MS } from '../../core/steps/step.ts';

/** Resolves once others can see this run. It gives the function that ends that. */
export async function announceSoleRun(log: LogClient, pipeline: string): Promise<() => Promise<void>> {
  const groupId = workerGroupId(pipeline);
  // The log has only just opened, so whoever the group remembers is gone.
  const [group] = await log.admin.describeGroups([groupId]);
  if (group?.members.length) await log.admin.removeGroupMembers(groupId);
  const consumer = log.batchConsumer({
    groupId,
    groupInstanceId: LONE_INSTANCE_ID,
    sessionTimeoutMs: LONE_SESSION_TIMEOUT_MS,
  });
  let isLeaving = false;
  const stay = async (): Promise<void> => {
    while (!isLeaving) await consumer.poll(LONE_SESSION_TIMEOUT_MS);
  };
  let staying: Promise<void> | undefined;
  await new Promise<void>((resolve) => {
    // A member must name a topic. There is none of this name, so it is given nothing to read.
    consumer.subscribe([groupIdOf(pipeline, 'connect.none')], { onAssigned: (): void => resolve() });
    staying = stay()
      .catch((error: unknown) => log.logger.warn(`Other instances cannot see this run: ${describeError(error)}`))
      .finally(resolve);
  });
  return async (): Promise<void> => {
    isLeaving = true;
    consumer.wake();
    await staying;
    await consumer.close({ leaveGroup: true });
  };
}

export async function refuseSoleRun(log: LogClient, pipeline: string): Promise<void> {
  const [group] = await log.admin.describeGroups([workerGroupId(pipeline)]);
  if (!group?.members.some(({ groupInstanceId }) => groupInstanceId === LONE_INSTANCE_ID)) return;
  throw new UsageError('PIPELINE_RUNNING', {
    message: `The pipeline ${pipeline} is running in the process that holds this log, and cannot share its work.`,
    hint: 'Stop it first: one that was killed counts for 45 s. For several instances, start the log with `millrace serve`.',
  });
}
