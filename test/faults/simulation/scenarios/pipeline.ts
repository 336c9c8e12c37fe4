// Payments flow from a source through a job to a sink, while instances crash, stop and linger as zombies.
import type { LogClient } from '../../../../core/client/log-client.ts';
import type { RunMode } from '../../../../core/steps/step.ts';
import { checkPipeline, type PipelineHistory } from '../checker/pipeline.ts';
import type { Dice } from '../world/dice.ts';
import type { Process } from '../world/process.ts';
import { Service } from '../world/service.ts';
import { StateFolder } from '../world/state-folder.ts';
import type { World } from '../world/world.ts';
import type { Brokers } from './brokers.ts';
import { Archive, Bank, Database, LANES } from './connectors.ts';
import { type Blueprint, type Home, runInstance } from './instance.ts';
import { Nemesis } from './nemesis.ts';
import { cutAllPower, PATIENCE_MS } from './scenario.ts';

const WINDOW_MS = 1000;

function blueprintOf(dice: Dice, instances: number): Blueprint {
  const sourceTasks = dice.pick([1, 1, 2]);
  const partitions = dice.between(instances > 1 ? 2 : 1, 3);
  const compaction = { 'segment.bytes': '1500', 'min.cleanable.dirty.ratio': '0.01' };
  const config = dice.chance(0.4) ? compaction : undefined;
  return {
    bank: new Bank(),
    destination: dice.chance(0.5) ? new Database() : new Archive(),
    sourceTasks,
    // Tasks that race can put a partition out of order, and then records are rightly late.
    windowMs: sourceTasks === 1 && dice.chance(0.5) ? WINDOW_MS : undefined,
    sessionTimeoutMs: dice.pick([1500, 3000]),
    standbyReplicas: dice.pick([0, 0, 1]),
    topicSettings: (topic) =>
      topic === 'payments' ? { partitions } : topic.startsWith('shop.') && config ? { config } : undefined,
  };
}

function feed(world: World, bank: Bank, durationMs: number): void {
  const dice = world.dice.fork();
  let atMs = Date.UTC(2025, 0, 1);
  const pay = (laterMs: number): void => {
    atMs += laterMs;
    bank.add({
      lane: dice.between(0, LANES - 1),
      account: dice.pick(['ann', 'bob', 'cy', 'di']),
      amount: dice.between(1, 99),
      atMs,
    });
  };
  for (let bursts = dice.between(3, 7); bursts > 0; bursts--) {
    world.scheduler.after(dice.fraction() * durationMs, () => {
      for (let count = dice.between(1, 8); count > 0; count--) pay(dice.between(0, 400));
    });
  }
  world.scheduler.after(durationMs, () => pay(2 * WINDOW_MS));
}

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
export async function playPipeline(world: World, brokers: Brokers, instances: number): Promise<PipelineHistory> {
  const { dice } = world;
  const blueprint = blueprintOf(dice, instances);
  const { bank, destination, windowMs } = blueprint;
  const durationMs = dice.pick([1000, 2500, 7000]);
  let mode: RunMode = 'follow';
  let hasFinished = false;
  const run = async (process: Process, log: LogClient, home: Home): Promise<void> => {
    const stopping = new AbortController();
    const ownMode = mode;
    process.onTerminate = () => stopping.abort();
    await runInstance(blueprint, process, { log, home, mode: ownMode, signal: stopping.signal });
    await log.close();
    if (ownMode === 'once' && process.alive) hasFinished = true;
    else process.kill();
  };
  const services = Array.from({ length: instances }, (_, index) => {
    const homeOf = homesOf(`instance-${index}`);
    return new Service(world, `instance-${index}`, async (me) => run(me, await brokers.connect(me), homeOf(me)));
  });
  if (instances === 0) {
    const home = { instanceId: 'local', state: new StateFolder() };
    brokers.nodes[0]!.embed((process, log) => run(process, log, home));
  }
  const hosts = instances === 0 ? [brokers.nodes[0]!.service] : services;

  feed(world, bank, durationMs);
  bank.outageRate = destination.outageRate = dice.pick([0, 0, 0.02]);
  await new Nemesis(world, brokers, services).rage(durationMs);
  bank.outageRate = destination.outageRate = 0;
  world.scheduler.after(dice.between(0, 3000), () => {
    for (const { processes, current } of services)
      for (const process of processes) if (process !== current) process.kill();
  });

  const history = (): PipelineHistory => ({ payments: bank.payments, windowMs, deliveries: destination.deliveries });
  const pending = (): string | undefined => {
    const { violations, missing } = checkPipeline(history());
    for (const violation of violations) world.fail(violation);
    return missing[0] && `${missing[0]}. ${hosts.map(({ trouble }) => trouble).join(' ')}`;
  };
  await world.sleep(1);
  await world.until(pending, PATIENCE_MS);

  // A last run, to its end, brings out whatever would be delivered a second time.
  mode = 'once';
  for (const other of services.slice(1)) other.stop();
  for (const process of [...hosts[0]!.processes]) process.kill(dice.chance(0.5));
  if (dice.chance(0.5)) cutAllPower(world, brokers);
  await world.until(() => (hasFinished ? pending() : `the last run has not ended. ${hosts[0]!.trouble}`), PATIENCE_MS);
  return history();
}
