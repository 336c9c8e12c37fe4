import type { Observable } from 'rxjs';
import type { StepStatus, Supervisor } from '../../connect/runtime/supervisor.ts';
import { refuseUnknownOptions } from '../../core/client/options.ts';
import { present } from '../../core/common/errors.ts';
import { type Logger, silentLogger } from '../../core/common/logger.ts';

export interface PipelineOptions {
  /** Ends by itself once it has taken what the sources hold now. */
  readonly once?: boolean;
  /** These two take the place of the file's `log` keys. */
  readonly data?: string;
  readonly bootstrap?: string;
  /** Default: the process's. */
  readonly environment?: Readonly<Record<string, string | undefined>>;
  readonly logger?: Logger;
}

export interface RunningPipeline {
  /** Gives each step's status at once, then every change. It completes when the pipeline ends, however it does. */
  readonly status: Observable<StepStatus>;
  /** Rejects with the failure that ended the pipeline. */
  readonly ended: Promise<void>;
  pause(step: string): Promise<void>;
  resume(step: string): Promise<void>;
  restart(step: string): Promise<void>;
  /** Commits, and gives `ended`. */
  stop(): Promise<void>;
}

/** Runs a pipeline's file in this process, with no port open. Resolves once the file is checked and the log is open. */
export async function startPipeline(file: string, options: PipelineOptions = {}): Promise<RunningPipeline> {
  refuseUnknownOptions('pipeline', options, ['once', 'data', 'bootstrap', 'environment', 'logger']);
  // A connector that imports this entry point should not pay for any of these.
  const [{ concat, defer, Subject }, { loadPipeline }, { findStep }, { PipelineRun }, { openWorkspace }] =
    await Promise.all([
      import('rxjs'),
      import('../pipeline/load.ts'),
      import('../pipeline/reset.ts'),
      import('../pipeline/run.ts'),
      import('../pipeline/workspace.ts'),
    ]);
  const { once, data, bootstrap, environment = process.env, logger = silentLogger } = options;
  const pipeline = await loadPipeline(file, { environment, offline: false });
  const connection = { ...pipeline.connection, ...(bootstrap !== undefined && { bootstrap }) };
  const dataDirectory = data ?? pipeline.dataDirectory;
  const workspace = await openWorkspace({ name: pipeline.name, dataDirectory, connection }, logger);
  const changes = new Subject<StepStatus>();
  const run = new PipelineRun(pipeline, workspace, once ? 'once' : 'follow', {
    onStatus: (status) => changes.next(status),
  });
  const stopper = new AbortController();
  const ended = run
    .run(stopper.signal, (): void => {})
    .finally(() => workspace.close())
    .finally(() => changes.complete());
  const supervisorOf = (name: string): Supervisor =>
    present(run.steps[pipeline.steps.indexOf(findStep(pipeline, name))], `step ${name}`).step;
  return {
    status: concat(
      defer(() => run.steps.map(({ step }) => step.status)),
      changes,
    ),
    ended,
    pause: async (name) => supervisorOf(name).aim('paused'),
    resume: async (name) => supervisorOf(name).aim('running'),
    restart: async (name) => supervisorOf(name).restart(),
    stop(): Promise<void> {
      stopper.abort();
      return ended;
    },
  };
}
