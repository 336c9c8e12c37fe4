import type { BrokerOptions } from '../../../../core/broker/broker.ts';
import { ETCD_HOST, SimulatedEtcd } from '../world/etcd.ts';
import type { World } from '../world/world.ts';
import { Brokers, type Fault } from './brokers.ts';
import { errand } from './scenario.ts';

const BROKER_COUNT = 3;

/** Three brokers. Every partition has three replicas, of which two must have a record before it is acknowledged. */
export class Cluster extends Brokers {
  readonly #world: World;
  readonly #etcd: SimulatedEtcd;

  constructor(world: World, extra: BrokerOptions['properties'] = {}) {
    const { dice } = world;
    const etcd = new SimulatedEtcd(world);
    const properties = {
      ...extra,
      'min.insync.replicas': 2,
      'broker.session.timeout.ms': 1000,
      'replica.lag.time.max.ms': dice.pick([700, 2000]),
      'replica.fetch.wait.max.ms': 300,
      'replica.fetch.max.bytes': dice.pick([300, 2 ** 20]),
      'leader.imbalance.check.interval.seconds': dice.pick([1, 300]),
    };
    super(world, BROKER_COUNT, (process, network) => ({ properties, sharedStore: etcd.attach(process, network) }));
    this.#world = world;
    this.#etcd = etcd;
    for (const node of this.nodes) {
      node.disk.onShortened = (path) => {
        const isOrdered = path.endsWith('.log') && node.isUp && node.disk.freeBytes === Number.POSITIVE_INFINITY;
        if (isOrdered) world.count('follower truncations');
      };
    }
  }

  /** Waits until every replica of every partition is in sync. */
  override whole(): Promise<void> {
    return errand(this.#world, this, 'replica-watcher', async ({ admin }, process) => {
      for (; ; await process.sleep(200)) {
        const topics = await admin.describeTopics(await admin.listTopics({ internal: true }));
        const partitions = topics.flatMap((topic) => topic.partitions);
        if (partitions.length > 0 && partitions.every((each) => each.inSyncReplicas.length === BROKER_COUNT)) return;
      }
    });
  }

  override faults(): Fault[] {
    const [world, { store }] = [this.#world, this.#etcd];
    const isolate: Fault = ({ service: { name } }) => {
      const durationMs = world.dice.scaled(500, 3000);
      const others = [...this.nodes.map(({ service }) => service.name), ETCD_HOST].filter(() => world.dice.chance(0.8));
      const links = others.flatMap((other) => [[name, other] as const, [other, name] as const]);
      this.network.partition(links, durationMs);
    };
    return [
      isolate,
      isolate,
      (node) => {
        node.service.downtimeMs = [1000, 3000];
        node.cutPower('for longer than its session');
      },
      () => {
        world.note('disk replaced', this.fragile.service.name);
        this.fragile.losePower();
        this.fragile.disk.erase();
      },
      () => {
        const durationMs = world.dice.scaled(20, 3000);
        world.note('etcd outage', ETCD_HOST, `for ${durationMs} ms`);
        this.network.block('*', ETCD_HOST, durationMs);
        this.network.block(ETCD_HOST, '*', durationMs);
        store.restart();
        if (world.dice.chance(0.5)) store.compact();
      },
    ];
  }
}
