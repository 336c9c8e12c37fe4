// What the Connect API is given by the command that serves it. Its code loads only once there is a use for it.
import { join } from 'node:path';
import { Board } from '../../../connect/runtime/workers/board.ts';
import type { Worker } from '../../../connect/runtime/workers/worker.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { describeError } from '../../../core/common/errors.ts';
import { delay } from '../../../core/platform/clock.ts';
import type { StepContext, StepKind } from '../../../core/steps/step.ts';
import type { Limits } from '../../pipeline/draft.ts';
import type { StartedStep } from '../../pipeline/run.ts';
import type { Environment } from '../../pipeline/variables.ts';
import type { HttpApi } from '../api.ts';
import type { ConnectWorker } from './worker.ts';

const RETRY_MS = 15_000;

export interface ConnectHost extends Pick<StepContext, 'pipeline' | 'instanceId' | 'schemaRegistry'> {
  readonly log: LogClient;
  /** Only where other instances may share the log. The service closes it. */
  readonly worker?: Worker | undefined;
  readonly topicPrefix?: string;
  readonly dataDirectory: string;
  /** What relative paths start from. */
  readonly directory: string;
  readonly limits: Limits;
  readonly environment: Environment;
  /** Those of the pipeline's file. */
  readonly steps: readonly StartedStep[];
}

export interface ConnectService {
  readonly api: HttpApi;
  readonly host: ConnectHost;
  worker(): Promise<ConnectWorker>;
  /** Nothing until the worker has been opened. */
  opened(): ConnectWorker | undefined;
  /** Runs the stored connectors, if there are any. */
  start(): void;
  close(): Promise<void>;
}

export function hostContext(host: ConnectHost, name: string, kind: StepKind): Omit<StepContext, 'writersOf'> {
  const { log, pipeline, instanceId, schemaRegistry } = host;
  const stateDirectory = join(host.dataDirectory, 'state', pipeline, name);
  const settings = { mode: 'follow', onError: 'stop', topicSettings: (): undefined => undefined } as const;
  return { log, pipeline, instanceId, schemaRegistry, name, kind, stateDirectory, ...settings };
}

export function connectService(host: ConnectHost): ConnectService {
  let opened: Promise<ConnectWorker> | undefined;
  let ready: ConnectWorker | undefined;
  const worker = (): Promise<ConnectWorker> => {
    opened ??= import('./worker.ts').then(async ({ ConnectWorker }) => {
      ready = await ConnectWorker.open(host);
      return ready;
    });
    // The log may be away for a while, so the next request tries again.
    return opened.catch((error: unknown) => {
      opened = undefined;
      throw error;
    });
  };
  const closing = new AbortController();
  let starting: Promise<void> | undefined;
  const startStored = async (): Promise<void> => {
    while (!closing.signal.aborted) {
      try {
        if (host.worker || (await new Board(host.log, host.pipeline).exists())) await worker();
        return;
      } catch (error) {
        host.log.logger.warn(`The stored connectors cannot be read yet: ${describeError(error)}`);
        await delay(host.log.clock, RETRY_MS, closing.signal);
      }
    }
  };
  return {
    host,
    worker,
    opened: (): ConnectWorker | undefined => ready,
    api: { prefix: '/connect', open: async () => (await import('./routes.ts')).connectRoutes(host, worker) },
    start(): void {
      starting = startStored();
    },
    async close(): Promise<void> {
      closing.abort();
      await starting;
      await (await opened?.catch((): undefined => undefined))?.close();
      await host.worker?.close();
    },
  };
}
