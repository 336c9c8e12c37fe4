import type { LogClient } from '../../core/client/log-client.ts';
import { UsageError } from '../../core/common/errors.ts';
import type { PlannedStep } from './pipeline.ts';

export async function refuseUnsafeReplay(
  step: Pick<PlannedStep, 'name' | 'kind' | 'onError' | 'writes'>,
  log: LogClient,
  overwrite: boolean,
): Promise<void> {
  if (step.onError !== 'deadLetter') {
    throw new UsageError('CANNOT_REPLAY', {
      message: `The onError of ${step.name} is ${step.onError}, so a record that fails again would have nowhere to go.`,
      hint: 'Set it to deadLetter, or choose another step with --step.',
    });
  }
  if (step.kind !== 'source' || overwrite) return;
  for (const { topic } of await log.admin.describeTopics(step.writes, { ifExists: true })) {
    if (!(await log.admin.describeConfigs({ topic }))['cleanup.policy']?.value?.includes('compact')) continue;
    throw new UsageError('CANNOT_REPLAY', {
      message: `${step.name} writes the table ${topic}, where a replayed row would replace any newer row of its key.`,
      hint: 'Add --overwrite if that is right.',
    });
  }
}
