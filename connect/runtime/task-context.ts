import type { BatchProducer } from '../../core/client/batch-api.ts';
import { maskedLogger } from '../../core/common/secrets.ts';
import { PIPELINE_PRODUCER } from '../../core/steps/commit-pace.ts';
import type { TaskReport } from '../../core/steps/meter.ts';
import { groupIdOf } from '../../core/steps/names.ts';
import type { StepContext } from '../../core/steps/step.ts';
import type { ConnectorSetup, ConnectorState, TaskContext } from '../connector.ts';

/** Keeps a connector's keys apart from the runtime's in the progress topic. */
const STATE_PREFIX = 'connector/';

export function connectorState(
  entries: ReadonlyMap<string, unknown>,
  put: (key: string, value: unknown) => void,
): ConnectorState {
  return { ...readableState(entries), put: (key: string, value: unknown): void => put(STATE_PREFIX + key, value) };
}

export function readableState(entries: ReadonlyMap<string, unknown>): Pick<ConnectorState, 'get' | 'entries'> {
  return {
    get: (key: string): unknown => entries.get(STATE_PREFIX + key),
    entries: (): [string, unknown][] =>
      [...entries]
        .filter(([key]) => key.startsWith(STATE_PREFIX))
        .map(([key, value]) => [key.slice(STATE_PREFIX.length), value]),
  };
}

export function taskContext<Config>(
  { name, config, directory, allowedFolders }: ConnectorSetup<Config>,
  { pipeline, mode, stateDirectory, log, mask, meter }: StepContext,
  state: ConnectorState,
): TaskContext<Config> {
  const follows = mode === 'follow';
  return {
    pipeline,
    name,
    config,
    directory,
    allowedFolders,
    follows,
    task: { index: 0, count: 1 },
    state,
    stateDirectory,
    report: (report: TaskReport): void => meter?.note(report),
    clock: log.clock,
    logger: mask ? maskedLogger(log.logger, mask) : log.logger,
  };
}

/** Its id is the step's, so that `init` fences any earlier instance. */
export function stepProducer({ log, pipeline, name }: StepContext): BatchProducer {
  return log.batchProducer({ ...PIPELINE_PRODUCER, transactionalId: groupIdOf(pipeline, name) });
}
