// Every step of the process in one shape, whether a pipeline's file, the Connect API or a SQL statement made it.
import type { Supervisor } from '../../connect/runtime/supervisor.ts';
import type { StepMeter } from '../../core/steps/meter.ts';
import type { ErrorPolicy, StepCounters, StepKind } from '../../core/steps/step.ts';
import type { Observed } from '../console/host.ts';
import type { PlannedStep } from '../pipeline/pipeline.ts';

export interface WatchedStep {
  readonly pipeline: string;
  readonly name: string;
  readonly label: string;
  readonly kind: StepKind;
  readonly type?: string | undefined;
  readonly sql?: string;
  readonly state: string;
  readonly error?: string | undefined;
  /** On whichever instance has the step. */
  readonly overall: { readonly state: string; readonly error?: string | undefined };
  readonly onError: ErrorPolicy;
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly stateDirectory: string;
  readonly counters: Readonly<StepCounters>;
  readonly meter: StepMeter | undefined;
  replay(): Promise<void>;
}

/** A connector whose keys have not passed their checks has no plan yet. */
function supervised(supervisor: Supervisor, planned: PlannedStep | undefined): WatchedStep {
  const { context, status, overallStatus: overall, counters, meter } = supervisor;
  const { pipeline, name, kind, stateDirectory } = context;
  const { reads = [], writes = [], onError = context.onError, connector } = planned ?? {};
  const facts = { pipeline, name, label: name, kind, type: connector?.type, onError, reads, writes, stateDirectory };
  return {
    ...facts,
    state: status.state,
    error: status.error,
    overall,
    counters,
    meter,
    replay: () => supervisor.replay(),
  };
}

/** Loads and starts nothing. */
export function watchedSteps({ current, connect, sql }: Observed): WatchedStep[] {
  const steps = (current()?.running.steps ?? []).map(({ step, planned }) => supervised(step, planned));
  const names = new Set(steps.map(({ name }) => name));
  for (const { name, supervisor, step } of connect.opened()?.all() ?? []) {
    if (!names.has(name)) steps.push(supervised(supervisor, step));
  }
  const engine = sql.opened;
  if (!engine) return steps;
  for (const { id, name, ...query } of engine.queries()) {
    steps.push({
      ...query,
      overall: query,
      pipeline: sql.name,
      name: id,
      label: name,
      kind: 'query',
      replay: () => engine.replay(id),
    });
  }
  return steps;
}
