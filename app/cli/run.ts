import { UsageError } from '../../core/common/errors.ts';
import { operationsOf } from '../console/host.ts';
import { logApis } from '../http/apis.ts';
import { connectService } from '../http/connect/host.ts';
import type { HttpServer } from '../http/server.ts';
import { loadPipeline } from '../pipeline/load.ts';
import { PipelineRun } from '../pipeline/run.ts';
import { type LogFlags, openWorkspace } from '../pipeline/workspace.ts';
import { type ConnectFlags, surroundingsOf } from './connect-flags.ts';
import { listenForHttp } from './http.ts';
import { type ListenerFlags, listen, listenerProperties } from './listeners.ts';
import { stopSignal } from './signals.ts';
import { sqlServerBeside } from './sql/servers.ts';
import { printSummary, progressLine } from './summary.ts';
import { clearStatus, type LogFormatFlags, printLine, setUpLogs, showStatus, terminalLogger } from './terminal.ts';

export interface RunFlags extends LogFlags, ListenerFlags, ConnectFlags, LogFormatFlags {
  readonly once?: boolean;
  readonly finish?: boolean;
}

const PROGRESS_INTERVAL_MS = 250;

export async function run(file: string, flags: RunFlags): Promise<void> {
  if (flags.finish && !flags.once) {
    throw new UsageError('FINISH_NEEDS_ONCE', { message: '--finish needs an input that ends.', hint: 'Add --once.' });
  }
  const signal = stopSignal();
  const pipeline = await loadPipeline(file, { environment: process.env, offline: false });
  await setUpLogs(flags, !flags.once);
  const properties = listenerProperties(flags, {});
  const workspace = await openWorkspace(pipeline, flags, { logger: terminalLogger, properties });
  const running = new PipelineRun(pipeline, workspace, flags.finish ? 'finish' : flags.once ? 'once' : 'follow');
  const progress = setInterval(() => showStatus(progressLine(running.report())), PROGRESS_INTERVAL_MS);
  const connect = connectService({
    ...surroundingsOf(flags),
    log: workspace.log,
    pipeline: pipeline.name,
    instanceId: workspace.instanceId,
    schemaRegistry: pipeline.schemaRegistry,
    dataDirectory: workspace.directory,
    steps: running.steps,
  });
  const sql = sqlServerBeside(pipeline, workspace, connect);
  const { log, broker, directory } = workspace;
  const operations = operationsOf({ log, broker, directory, connect, sql, current: () => ({ pipeline, running }) });
  let http: HttpServer | undefined;
  try {
    if (workspace.broker && !flags.once) await listen(workspace.broker);
    if (!flags.once)
      http = await listenForHttp(flags, [
        connect.api,
        sql,
        ...logApis(workspace.log, pipeline.schemaRegistry),
        ...operations.apis,
      ]);
    await running.run(signal, () => {
      if (!flags.once) connect.start();
      if (!flags.once) sql.start();
      if (!flags.once) printLine(`Running ${pipeline.name}. Ctrl-C stops it.`);
    });
  } finally {
    clearInterval(progress);
    clearStatus();
    printSummary(running.report(), pipeline.name);
    await http?.close();
    await operations.close();
    await sql.close();
    await connect.close();
    await workspace.close();
  }
}
