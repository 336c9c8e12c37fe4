// Runs a pipeline while its instances crash, stop and linger as zombies.
import type { LogClient } from '../../../../core/client/log-client.ts';
import type { RunMode } from '../../../../core/steps/step.ts';
import type { Process } from '../world/process.ts';
import { Service } from '../world/service.ts';
import { StateFolder } from '../world/state-folder.ts';
import type { World } from '../world/world.ts';
import type { Brokers } from './brokers.ts';
import { type InstanceOptions, runInstance, type Workload } from './instance.ts';
import { Nemesis } from './nemesis.ts';
import { cutAllPower, PATIENCE_MS } from './scenario.ts';

type Home = Pick<InstanceOptions, 'instanceId' | 'state'>;

/** A zombie keeps its folder locked, so its successor has another: as a new instance, or under the same name. */
function homesOf(name: string): (process: Process) => Home {
  const homes: (Home & { holder: Process })[] = [];
  return (process) => {
    const free = homes.findLast(({ holder }) => !holder.alive);
    if (free) return Object.assign(free, { holder: process });
    const instanceId = process.random.chance(0.3) ? name : `${name}-${homes.length}`;
    homes.push({ instanceId, state: new StateFolder(), holder: process });
    return homes.at(-1)!;
  };
}

/** With no instances of its own, the pipeline runs inside the broker's process, as on the embedded log. */
export async function playPipeline(
  world: World,
  brokers: Brokers,
  workload: Workload,
  instances: number,
): Promise<unknown> {
  const { dice } = world;
  const settings = { sessionTimeoutMs: dice.pick([1500, 3000]), standbyReplicas: dice.pick([0, 0, 1]) };
  const durationMs = dice.pick([1000, 2500, 7000]);
  let mode: RunMode = 'follow';
  let hasFinished = false;
  const run = async (process: Process, log: LogClient, home: Home): Promise<void> => {
    const stopping = new AbortController();
    const ownMode = mode;
    process.onTerminate = () => stopping.abort();
    await runInstance(workload, process, { ...settings, ...home, log, mode: ownMode, signal: stopping.signal });
    await log.close();
    if (ownMode === 'once' && process.alive) hasFinished = true;
    else process.kill();
  };
  await brokers.whole();
  const services = Array.from({ length: instances }, (_, index) => {
    const homeOf = homesOf(`instance-${index}`);
    return new Service(world, `instance-${index}`, async (me) => run(me, await brokers.connect(me), homeOf(me)));
  });
  if (instances === 0) {
    const home = { instanceId: 'local', state: new StateFolder() };
    brokers.nodes[0]!.embed((process, log) => run(process, log, home));
  }
  const hosts = instances === 0 ? [brokers.nodes[0]!.service] : services;

  workload.feed(durationMs);
  for (const system of workload.systems) system.outageRate = dice.pick([0, 0, 0.02]);
  await new Nemesis(world, brokers, services).rage(durationMs);
  for (const system of workload.systems) system.outageRate = 0;
  world.scheduler.after(dice.between(0, 3000), () => {
    for (const { processes, current } of services)
      for (const process of processes) if (process !== current) process.kill();
  });

  const pending = (): string | undefined => {
    const { violations, missing } = workload.check();
    for (const violation of violations) world.fail(violation);
    return missing[0] && `${missing[0]}. ${hosts.map(({ trouble }) => trouble).join(' ')}`;
  };
  await world.sleep(1);
  await world.until(pending, PATIENCE_MS);

  // A last run, to its end, brings out whatever would be delivered a second time.
  mode = 'once';
  for (const other of services.slice(1)) other.stop();
  for (const process of [...hosts[0]!.processes]) process.kill(dice.chance(0.5));
  if (dice.chance(0.5)) cutAllPower(brokers);
  await world.until(() => (hasFinished ? pending() : `the last run has not ended. ${hosts[0]!.trouble}`), PATIENCE_MS);
  return workload.history();
}
