// Several instances of one step in this process, each on a line to the broker that a test can hold up.
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { createClient } from '../../core/client/client.ts';
import { clientSettingsOf } from '../../core/client/cluster/connect.ts';
import { silentLogger } from '../../core/common/logger.ts';
import { inProcessTransport } from '../../core/protocol/in-process-transport.ts';
import type { Channel, Transport } from '../../core/protocol/transport.ts';
import type { StepContext } from '../../core/steps/step.ts';
import type { Graph } from '../../streams/graph.ts';
import { createGraphStep } from '../../streams/runtime/graph-step.ts';
import { stepContext } from '../support/step-context.ts';
import { harness } from './harness.ts';

export const PATIENCE = { timeout: 45_000, interval: 10 };
export const SESSION_MS = 2000;

type Call = Parameters<Channel['send']>[0];

export async function fleet(topics: Record<string, number>) {
  const world = await harness(topics, undefined, { 'group.min.session.timeout.ms': 100 });
  const direct = inProcessTransport(world.log.broker!.dispatcher);

  /** The step is started, and does not run yet. */
  async function prepare(instanceId: string, graph: Graph, settings: Partial<StepContext> = {}) {
    let thawed: Promise<void> | undefined;
    let release = () => {};
    const line = {
      /** Sees every request first, and can hold it up or fail it. */
      before: (_call: Call): Promise<unknown> | undefined => undefined,
      /** No request leaves and no answer arrives, as when a process is stopped or cut off. */
      freeze() {
        thawed ??= new Promise((resolve) => {
          release = resolve;
        });
      },
      /** Resolves once frozen, just before the first request of this kind. */
      freezeAt: (api: string) =>
        new Promise<void>((resolve) => {
          line.before = (call) => {
            if (call.api.name !== api) return undefined;
            line.before = () => undefined;
            line.freeze();
            resolve();
          };
        }),
      thaw() {
        thawed = undefined;
        release();
      },
    };
    const transport: Transport = {
      bootstrap: direct.bootstrap,
      connect(address, clientId) {
        const channel = direct.connect(address, clientId);
        const send = async (call: Call) => {
          await line.before(call);
          await thawed;
          const answer = await channel.send(call);
          await thawed;
          return answer;
        };
        return {
          send: send as Channel['send'],
          post: (call) => channel.post(call),
          close: (reason) => channel.close(reason),
          get closed() {
            return channel.closed;
          },
        };
      },
    };
    const warnings: string[] = [];
    const logger = { ...silentLogger, warn: (text: string) => void warnings.push(text) };
    const log = createClient({ ...clientSettingsOf({ logger }), transport });
    const stateDirectory = join(world.folder, instanceId);
    const context = { name: 'step', kind: 'query', mode: 'follow', instanceId, stateDirectory, ...settings } as const;
    const step = createGraphStep(stepContext(log, context), graph);
    const stopping = new AbortController();
    let ended: Promise<void> | undefined;
    const run = () => {
      ended ??= step.run(stopping.signal).finally(() => step.close());
      ended.catch(() => {});
      return ended;
    };
    const stop = async () => {
      line.thaw();
      stopping.abort();
      await (ended ?? step.close());
    };
    onTestFinished(async () => {
      await stop().catch(() => {});
      await log.close();
    });
    await step.start().catch(async (error: unknown) => {
      await step.close();
      throw error;
    });
    const tasks = () =>
      step.owners().flatMap(({ isLocal, stage, partition }) => (isLocal ? `${stage}/${partition}` : []));
    return { step, line, warnings, run, stop, tasks };
  }

  async function start(instanceId: string, graph: Graph, settings: Partial<StepContext> = {}) {
    const instance = await prepare(instanceId, graph, settings);
    void instance.run();
    return instance;
  }

  return { ...world, prepare, start };
}

export type Instance = Awaited<ReturnType<Awaited<ReturnType<typeof fleet>>['start']>>;

/** Waits until these instances alone have that many tasks, evenly. */
export function shared(instances: readonly Instance[], taskCount: number) {
  return vi.waitUntil(() => {
    const counts = instances.map(({ tasks }) => tasks().length);
    const agree = instances.every(({ step }) => step.owners().length === taskCount);
    const total = counts.reduce((sum, count) => sum + count);
    return agree && total === taskCount && Math.max(...counts) - Math.min(...counts) <= 1;
  }, PATIENCE);
}
