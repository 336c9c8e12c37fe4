import { Worker, type WorkerOptions } from '../../connect/runtime/workers/worker.ts';
import { LONE_INSTANCE_ID } from '../../core/steps/step.ts';
import type { Workspace } from './workspace.ts';

/** Gives nothing where no other instance can share the connectors. */
export function connectorWorkerOf(
  { log, instanceId }: Workspace,
  options: Omit<WorkerOptions, 'log' | 'instanceId'>,
): Worker | undefined {
  return instanceId === LONE_INSTANCE_ID ? undefined : new Worker({ ...options, log, instanceId });
}
