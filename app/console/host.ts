import type { Broker } from '../../core/broker/broker.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import type { HttpApi } from '../http/api.ts';
import type { ConnectService } from '../http/connect/host.ts';
import type { SqlServer } from '../http/ksqldb/sql-server.ts';
import { Sampler } from '../metrics/sampler.ts';
import { watchedSteps } from '../metrics/steps.ts';
import type { Pipeline } from '../pipeline/pipeline.ts';
import type { PipelineRun } from '../pipeline/run.ts';

/** The process that the console and the metrics show. */
export interface Observed {
  readonly log: LogClient;
  readonly broker: Broker | undefined;
  readonly directory: string;
  readonly connect: ConnectService;
  readonly sql: SqlServer;
  /** Nothing under `serve`. */
  current(): { readonly pipeline: Pipeline; readonly running: PipelineRun } | undefined;
}

export interface Operations {
  readonly apis: readonly HttpApi[];
  close(): Promise<void>;
}

/** Only the sampler runs before the first request. */
export function operationsOf(observed: Observed): Operations {
  const sampler = new Sampler(observed.log.clock, () => watchedSteps(observed));
  return {
    apis: [{ open: async () => (await import('./routes.ts')).consoleRoutes(observed, sampler) }],
    close: async (): Promise<void> => sampler.close(),
  };
}
