import type { SharedStore } from '../../../../core/broker/cluster/shared-store.ts';
import { MemoryEtcd } from '../../../support/memory-etcd.ts';
import type { SimulatedNetwork } from './network.ts';
import { Process } from './process.ts';
import type { World } from './world.ts';

export const ETCD_HOST = 'etcd';

/** The cluster's metadata store. It loses nothing, but the way to it has all the network's faults. */
export class SimulatedEtcd {
  readonly store: MemoryEtcd;
  readonly #world: World;
  readonly #process: Process;
  readonly #leaders = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
    this.#process = new Process(world, { host: ETCD_HOST, clockErrorMs: 0 }, ETCD_HOST);
    this.store = new MemoryEtcd(this.#process.clock);
  }

  /** The store as one broker has it. */
  attach(process: Process, network: SimulatedNetwork): SharedStore {
    const { store } = this;
    const { host } = process.machine;
    const call = <Result>(work: () => Promise<Result>): Promise<Result> =>
      new Promise((resolve, reject) => {
        const lose = (): void => void process.after(process.random.scaled(1, 3000), () => reject(new Error('lost')));
        const answer = (settle: () => void): void => {
          if (network.strikes('lost reply', this.#process)) lose();
          else process.after(network.latencyMs(ETCD_HOST, host) + network.lateMs('late reply', this.#process), settle);
        };
        if (!process.alive) return;
        if (network.strikes('lost request', process)) return lose();
        this.#process.after(network.latencyMs(host, ETCD_HOST) + network.lateMs('late request', process), () => {
          work().then(
            (result) => answer(() => resolve(result)),
            (error: unknown) => answer(() => reject(error)),
          );
        });
      });
    return {
      list: (prefix) => call(() => store.list(prefix)),
      transact: (conditions, writes) => call(() => this.#transact(process, conditions, writes)),
      grantLease: (timeToLiveMs) => call(() => store.grantLease(timeToLiveMs)),
      renewLease: (lease) => call(() => store.renewLease(lease)),
      revokeLease: (lease) => call(() => store.revokeLease(lease)),
      close: () => {},
      watch: (revision, watcher) => {
        const arriving: (() => void)[] = [];
        let isOver = false;
        const tell = (deliver: () => void): void => {
          // A watch can fall silent without saying so.
          isOver ||= network.strikes('lost reply', this.#process);
          if (isOver) return;
          arriving.push(deliver);
          process.after(network.latencyMs(ETCD_HOST, host), () => arriving.shift()?.());
        };
        const stop = store.watch(revision, {
          onChanges: (entries) => tell(() => watcher.onChanges(entries)),
          onBroken: (error) => tell(() => watcher.onBroken(error)),
        });
        process.onDeath.add(stop);
        return () => {
          arriving.length = 0;
          stop();
        };
      },
    };
  }

  async #transact(process: Process, ...[conditions, writes]: Parameters<SharedStore['transact']>) {
    const revision = await this.store.transact(conditions, writes);
    for (const { key, value } of revision === undefined ? [] : writes) {
      this.#world.trace?.(ETCD_HOST, `${process.name} writes ${key} = ${JSON.stringify(value)}`);
      const { leader, leaderEpoch } = Object(value);
      if (leaderEpoch === undefined || leader < 0) continue;
      if (leader !== (this.#leaders.get(key) ?? leader)) this.#world.count('leader changes');
      this.#leaders.set(key, leader);
    }
    return revision;
  }
}
