// Every step of the process in one shape, whether a pipeline's file, the Connect API or a SQL statement made it.
import type { Supervisor } from '../../connect/runtime/supervisor.ts';
import type { StepMeter, TaskReport } from '../../core/steps/meter.ts';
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
  /** The other instance that has the connector, and so its figures. */
  readonly elsewhere?: string | undefined;
  readonly onError: ErrorPolicy;
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly stateDirectory: string;
  readonly counters: Readonly<StepCounters>;
  /** The same object until the counters begin anew. */
  readonly counting: object;
  readonly meter: StepMeter | undefined;
  readonly report: TaskReport;
  replay(): Promise<void>;
}

/** A connector whose keys have not passed their checks has no plan yet. */
function supervised(supervisor: Supervisor, planned: PlannedStep | undefined): WatchedStep {
  const { context, status, overallStatus: overall, counters, meter } = supervisor;
  const { pipeline, name, kind, stateDirectory } = context;
  const { reads = [], writes = [], onError = context.onError, connector } = planned ?? {};
  const facts = { pipeline, name, label: name, kind, type: connector?.type, onError, reads, writes, stateDirectory };
  const isWaiting = status.state === 'waiting';
  return {
    ...facts,
    state: status.state,
    error: status.error,
    overall,
    elsewhere: isWaiting && overall.state !== 'waiting' ? overall.owner : undefined,
    counters,
    counting: supervisor,
    meter,
    // A former owner's last report would stand for ever.
    report: isWaiting ? {} : meter.report,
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
      counting: query.counters,
      report: {},
      pipeline: sql.name,
      name: id,
      label: name,
      kind: 'query',
      replay: () => engine.replay(id),
    });
  }
  return steps;
}
