import { UsageError } from '../../core/common/errors.ts';
import { loadPipeline } from '../pipeline/load.ts';
import type { Pipeline } from '../pipeline/pipeline.ts';
import { PipelineRun } from '../pipeline/run.ts';
import { announceSoleRun } from '../pipeline/sole-run.ts';
import type { PipelineWatcher } from '../pipeline/watcher.ts';
import { openWorkspace, type Workspace } from '../pipeline/workspace.ts';
import { type BrokerFlags, brokerProperties } from './broker-properties.ts';
import type { ConnectFlags } from './connect-flags.ts';
import { reportFailure } from './failure.ts';
import { listen, refuseOpenPorts } from './listeners.ts';
import { placeByFlags } from './log-flags.ts';
import type { Services } from './services.ts';
import { stopSignal } from './signals.ts';
import { printSummary, progressLine } from './summary.ts';
import { clearStatus, type LogFormatFlags, printLine, setUpLogs, showStatus, terminalLogger } from './terminal.ts';

export interface RunFlags extends BrokerFlags, ConnectFlags, LogFormatFlags {
  readonly once?: boolean;
  readonly finish?: boolean;
  readonly watch?: boolean;
  readonly serverConfig?: string;
}

const PROGRESS_INTERVAL_MS = 250;

export async function servicesBeside(
  pipeline: Pipeline,
  workspace: Workspace,
  running: PipelineRun,
  flags: RunFlags,
): Promise<Services> {
  const [{ Services }, { sqlServerBeside }] = await Promise.all([import('./services.ts'), import('./sql/servers.ts')]);
  const { log, broker, directory, instanceId } = workspace;
  const { name, topicPrefix, schemaRegistry, sessionTimeoutMs } = pipeline;
  return new Services(
    {
      ...{
        log,
        broker,
        directory,
        instanceId,
        schemaRegistry,
        sessionTimeoutMs,
        topicPrefix,
        pipeline: name,
        steps: running.steps,
        worker: running.worker,
      },
      current: () => ({ pipeline, running }),
      sqlServer: (connect, peers) => sqlServerBeside(pipeline, workspace, connect, peers),
    },
    flags,
  );
}

/** Runs one version of the pipeline until it ends or the signal aborts. */
async function runVersion(
  pipeline: Pipeline,
  workspace: Workspace,
  flags: RunFlags,
  signal: AbortSignal,
  onStarted?: (httpPort: number | undefined) => void,
): Promise<void> {
  let services: Services | undefined;
  const mode = flags.finish ? 'finish' : flags.once ? 'once' : 'follow';
  const running = new PipelineRun(pipeline, workspace, mode, {
    advertisedUrl: () => services?.http?.url,
    sharesFiles: flags.sharedFiles,
  });
  const progress = setInterval(() => showStatus(progressLine(running.report())), PROGRESS_INTERVAL_MS);
  try {
    if (!flags.once) services = await servicesBeside(pipeline, workspace, running, flags);
    await services?.listen(flags);
    await running.run(signal, () => {
      services?.start(signal);
      onStarted?.(services?.http?.port);
      if (services) printLine(`Running ${pipeline.name}. Ctrl-C stops it.`);
    });
  } finally {
    clearInterval(progress);
    clearStatus();
    printSummary(running.report(), pipeline.name);
    await services?.close();
  }
}

/** Whether an edit fits the stored state shows only when it starts, so the last version that did is kept to go back to. */
async function runWatched(
  first: Pipeline,
  watcher: PipelineWatcher,
  workspace: Workspace,
  flags: RunFlags,
  signal: AbortSignal,
): Promise<void> {
  let { httpPort } = flags;
  let lastStarted: Pipeline | undefined;
  const onWrong = (error: unknown): void => {
    reportFailure(error);
    terminalLogger.warn('The edit is not taken. The pipeline stays as it was.');
  };
  const attempt = async (pipeline: Pipeline, stop: AbortSignal): Promise<void> => {
    try {
      await runVersion(pipeline, workspace, { ...flags, httpPort }, stop, (port) => {
        [lastStarted, httpPort] = [pipeline, port];
      });
    } catch (error) {
      if (!lastStarted) throw error;
      if (lastStarted !== pipeline) {
        onWrong(error);
        // If the old one cannot start again either, that is its own failure.
        return attempt(lastStarted, stop);
      }
      process.exitCode = reportFailure(error);
      terminalLogger.warn('The pipeline has stopped. It starts again at the next edit.');
    }
  };
  for (let pipeline: Pipeline | undefined = first; pipeline; ) {
    process.exitCode = 0;
    const turn = new AbortController();
    const edited: Promise<Pipeline | undefined> = watcher.nextEdit(first, signal, onWrong).finally(() => turn.abort());
    await attempt(pipeline, AbortSignal.any([signal, turn.signal]));
    pipeline = await edited;
    if (pipeline) printLine(`Reloading ${pipeline.file}.`);
  }
}

export async function run(file: string, flags: RunFlags): Promise<void> {
  if (flags.finish && !flags.once) {
    throw new UsageError('FINISH_NEEDS_ONCE', { message: '--finish needs an input that ends.', hint: 'Add --once.' });
  }
  const ended = new AbortController();
  const signal = AbortSignal.any([stopSignal(), ended.signal]);
  const options = { environment: process.env, offline: false };
  const watcher = flags.watch ? new (await import('../pipeline/watcher.ts')).PipelineWatcher(file, options) : undefined;
  let workspace: Workspace | undefined;
  let withdraw: (() => Promise<void>) | undefined;
  try {
    const pipeline = await (watcher?.load() ?? loadPipeline(file, options));
    await setUpLogs(flags, !flags.once);
    const place = await placeByFlags(pipeline, flags);
    const properties = await brokerProperties(flags.serverConfig, flags, place.connection);
    if (!flags.once) await refuseOpenPorts(flags, properties);
    if (properties?.['etcd.endpoints'] !== undefined) {
      const hint = 'Start the brokers with `millrace serve`, and run the pipeline with --bootstrap-server.';
      throw new UsageError('INVALID_CONFIG', { message: "A pipeline's own broker cannot join a cluster.", hint });
    }
    workspace = await openWorkspace(place, terminalLogger, properties);
    if (workspace.broker && !flags.once) {
      withdraw = await announceSoleRun(workspace.log, pipeline.name);
      await listen(workspace.broker);
    }
    if (watcher) await runWatched(pipeline, watcher, workspace, flags, signal);
    else await runVersion(pipeline, workspace, flags, signal);
  } finally {
    ended.abort();
    watcher?.close();
    try {
      await withdraw?.();
    } finally {
      await workspace?.close();
    }
  }
}
