// The process that plays seeds, one at a time. It is bundled with the product before it runs.
import { createHash } from 'node:crypto';
import { writeSync } from 'node:fs';
import { systemClock } from '../../../core/platform/clock.ts';
import { systemDisk } from '../../../core/platform/disk.ts';
import { systemNetwork } from '../../../core/platform/network.ts';
import { systemRandom } from '../../../core/platform/random.ts';
import type { Job, Outcome, ScenarioName } from './plan.ts';
import { Brokers } from './scenarios/brokers.ts';
import { Cluster } from './scenarios/cluster.ts';
import { ledgerWorkload } from './scenarios/ledger.ts';
import { eagerCleaning, playLog } from './scenarios/log.ts';
import { playPipeline } from './scenarios/pipeline.ts';
import { replicaWorkload } from './scenarios/replica.ts';
import type { Scenario } from './scenarios/scenario.ts';
import { World } from './world/world.ts';

const PLAYS: Record<ScenarioName, Scenario> = {
  broker(world) {
    const properties = eagerCleaning(world);
    return playLog(world, new Brokers(world, 1, () => ({ properties })), world.dice.pick([600, 1500, 3000]));
  },
  embedded: (world) => playPipeline(world, new Brokers(world), ledgerWorkload(world), 0),
  pipeline: (world) => playPipeline(world, new Brokers(world), ledgerWorkload(world), 1),
  instances: (world) => playPipeline(world, new Brokers(world), ledgerWorkload(world), world.dice.between(2, 3)),
  replica: (world) => playPipeline(world, new Brokers(world), replicaWorkload(world), world.dice.between(0, 2)),
  cluster: (world) => playLog(world, new Cluster(world, eagerCleaning(world)), world.dice.pick([2000, 4000])),
  everything: (world) => playPipeline(world, new Cluster(world), ledgerWorkload(world), 2),
};

/** Code that reaches around the platform that it was given would make seeds impossible to replay. */
function forbid(owner: object, names: readonly string[] = Object.keys(owner)): void {
  for (const name of names) {
    Reflect.set(owner, name, () => {
      throw new Error(`${name} reaches outside the simulation.`);
    });
  }
}

async function play(job: Job): Promise<Outcome> {
  const began = process.cpuUsage();
  const world = new World(job.seed, job.trace ? (line) => void writeSync(1, `${line}\n`) : undefined);
  let history: unknown;
  await world.run(async () => {
    history = await PLAYS[job.scenario](world);
  });
  const { failures, counts, scheduler } = world;
  const hash = createHash('sha256').update(JSON.stringify([history, failures, counts, scheduler.digest]));
  const { user, system } = process.cpuUsage(began);
  const effort = { events: scheduler.eventCount, simulatedMs: world.nowMs, cpuMs: (user + system) / 1000 };
  return { ...job, failures, counts, hash: hash.digest('hex').slice(0, 16), ...effort };
}

for (const platform of [systemClock, systemDisk, systemNetwork, systemRandom]) forbid(platform);
forbid(Date, ['now']);
forbid(Math, ['random']);
forbid(globalThis, ['setTimeout', 'setInterval']);
process.on('message', (job: Job) => void play(job).then((outcome) => process.send?.(outcome)));
