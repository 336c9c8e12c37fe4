// Takes a source's new tables into a run, by restarting the source and then the sinks that read all of it.
import type { Supervisor } from '../../connect/runtime/supervisor.ts';
import { describeError } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { partitionCounts } from '../../core/steps/topics.ts';
import type { NewTables, PlannedStep } from './pipeline.ts';

interface RunningStep {
  readonly planned: PlannedStep;
  readonly step: Supervisor;
}

/** Ends at the signal, and never fails: a table that cannot be taken must not stop the others. */
export async function followNewTables(steps: readonly RunningStep[], signal: AbortSignal): Promise<void> {
  await Promise.all(
    steps.map(async ({ planned, step: source }) => {
      const newTables = planned.connector?.newTables;
      const { log, mode, mask = String } = source.context;
      if (!newTables || mode !== 'follow') return;
      const warned = new Set<string>();
      const warn = (name: string, error: unknown): void => {
        const message = mask(`${name} cannot take new tables: ${describeError(error)}`);
        if (!warned.has(message)) log.logger.warn(message, { step: name });
        warned.add(message);
      };
      for (await delay(log.clock, newTables.intervalMs, signal); !signal.aborted; ) {
        await take(newTables, source, steps, warn).catch((error: unknown) => warn(planned.name, error));
        await delay(log.clock, newTables.intervalMs, signal);
      }
    }),
  );
}

async function take(
  newTables: NewTables,
  source: Supervisor,
  steps: readonly RunningStep[],
  warn: (name: string, error: unknown) => void,
): Promise<void> {
  const { log, name } = source.context;
  const added = await newTables.find();
  if (added.length === 0) return;
  const topics = added.map(({ topic }) => topic);
  await source.restart();
  // The source may be paused, or run on another instance that has yet to look.
  if ((await partitionCounts(log, topics)).size < topics.length) return;
  newTables.add(added);
  log.logger.info(`${name} now also writes ${topics.join(', ')}.`, { step: name });
  for (const { planned, step } of steps) {
    try {
      if (planned.connector?.addInputs?.(name, added)) await step.restart();
    } catch (error) {
      warn(planned.name, error);
    }
  }
}
