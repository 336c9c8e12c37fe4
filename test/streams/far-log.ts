// A broker in virtual time, a fixed round trip away from its clients, so that a test can count what a step waits for.
import { expect } from 'vitest';
import { openBroker } from '../../core/broker/broker.ts';
import { createClient } from '../../core/client/client.ts';
import { clientSettingsOf } from '../../core/client/cluster/connect.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import type { Channel, Transport } from '../../core/protocol/transport.ts';
import { MemoryStore } from '../../core/state/memory-store.ts';
import type { StepContext } from '../../core/steps/step.ts';
import type { Graph } from '../../streams/graph.ts';
import { createGraphStep } from '../../streams/runtime/graph-step.ts';
import { SimulatedDisk } from '../faults/simulation/world/disk.ts';
import { Process } from '../faults/simulation/world/process.ts';
import { World } from '../faults/simulation/world/world.ts';
import { stepContext } from '../support/step-context.ts';

export interface FarLog {
  readonly world: World;
  /** The test's own client, which has no distance to the broker. */
  readonly log: LogClient;
  /** The step is started, and does not run yet. */
  prepare(instanceId: string, graph: Graph, settings?: Partial<StepContext>): Promise<FarInstance>;
}

export interface FarInstance {
  readonly step: ReturnType<typeof createGraphStep>;
  readonly process: Process;
  run(): Promise<void>;
  stop(): Promise<void>;
}

export async function withFarLog(roundTripMs: number, script: (far: FarLog) => Promise<void>) {
  const world = new World(1);
  const processOf = (host: string) => new Process(world, { host, clockErrorMs: 0 }, host);
  await world.run(async () => {
    const home = processOf('broker');
    const { clock, random } = home;
    const disk = new SimulatedDisk(world, 'broker').mount(home);
    const broker = await openBroker({ clock, random, disk, data: '/data', properties: { 'log.sync': 'none' } });
    const transportOf = (process: Process): Transport => ({
      bootstrap: broker.transport.bootstrap,
      connect(address, clientId) {
        const channel = broker.transport.connect(address, clientId);
        const send = async (call: Parameters<Channel['send']>[0]) => {
          await process.sleep(roundTripMs / 2);
          const answer = await channel.send(call);
          await process.sleep(roundTripMs / 2);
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
    });
    const prepare: FarLog['prepare'] = async (instanceId, graph, settings) => {
      const process = processOf(instanceId);
      const platform = { clock: process.clock, random: process.random };
      const log = createClient({ ...clientSettingsOf(platform), transport: transportOf(process) });
      const openStore = async () => new MemoryStore();
      const context = { name: 'step', kind: 'query', mode: 'follow', instanceId, openStore, ...settings } as const;
      const step = createGraphStep(stepContext(log, context), graph);
      const stopping = new AbortController();
      await step.start();
      let ended: Promise<void> | undefined;
      const run = () => {
        ended ??= step.run(stopping.signal).finally(() => step.close());
        return ended;
      };
      const stop = () => {
        stopping.abort();
        return run();
      };
      return { step, process, run, stop };
    };
    const log = createClient({ ...clientSettingsOf({ clock, random }), transport: broker.transport });
    await script({ world, log, prepare });
  });
  expect(world.failures).toEqual([]);
}
