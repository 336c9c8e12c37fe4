import { Duplex } from 'node:stream';
import type { SharedStore, Watcher } from '../../../../core/broker/cluster/shared-store.ts';
import type { Network } from '../../../../core/platform/network.ts';

export const ETCD = 'etcd';

export interface Run {
  isAlive: boolean;
  /** Makes watches lose what they should tell, without saying so. */
  isDeaf: boolean;
  /** Collects what watches should tell, as a member of etcd that lags would. */
  heldNotices?: (() => void)[] | undefined;
}

/** Connects hosts in memory. What is sent over a cut link arrives once it is mended, as with TCP. */
export class Links {
  readonly #listeners = new Map<string, (socket: Duplex, remoteHost: string) => void>();
  readonly #sockets = new Map<Duplex, string>();
  readonly #cuts = new Set<string>();
  #held: [link: string, deliver: () => void][] = [];

  cut(host: string, ...others: string[]) {
    for (const other of others) this.#cuts.add(`${host}>${other}`).add(`${other}>${host}`);
  }

  /** All links but those of one host. */
  mend(stillCut?: string) {
    for (const cut of this.#cuts) if (!cut.split('>').includes(stillCut!)) this.#cuts.delete(cut);
    for (const [link, deliver] of this.#held.splice(0)) {
      if (this.#cuts.has(link)) this.#held.push([link, deliver]);
      else deliver();
    }
  }

  /** As the kernel does for a process that has died. */
  reset(host: string) {
    this.#listeners.delete(host);
    for (const [socket, owner] of this.#sockets) if (owner === host) socket.destroy();
  }

  networkOf(host: string, isAlive: () => boolean): Network {
    return {
      listen: async (_, port, accept) => {
        this.#listeners.set(host, accept);
        return { port, close: async () => void (this.#listeners.get(host) === accept && this.#listeners.delete(host)) };
      },
      connect: (target) => {
        const near: Duplex = this.#socket(host, target, () => far);
        const far: Duplex = this.#socket(target, host, () => near);
        this.#carry(host, target, () => {
          const accept = isAlive() && this.#listeners.get(target);
          if (accept) accept(far, host);
          else far.destroy();
        });
        return near;
      },
    };
  }

  storeOf(host: string, store: SharedStore, state: Run): SharedStore {
    const call = <Result>(work: () => Promise<Result>) =>
      new Promise<Result>((resolve) => {
        this.#carry(host, ETCD, () => resolve(state.isAlive ? work() : Promise.reject(new Error('dead'))));
      });
    return {
      list: (prefix) => call(() => store.list(prefix)),
      transact: (conditions, writes) => call(() => store.transact(conditions, writes)),
      grantLease: (timeToLiveMs) => call(() => store.grantLease(timeToLiveMs)),
      renewLease: (lease) => call(() => store.renewLease(lease)),
      revokeLease: (lease) => call(() => store.revokeLease(lease)),
      close: () => {},
      watch: (revision, watcher: Watcher) => {
        let isOver = false;
        const tell = (work: () => void) =>
          this.#carry(ETCD, host, () => {
            isOver ||= state.isDeaf || !state.isAlive;
            if (state.heldNotices) state.heldNotices.push(() => isOver || work());
            else if (!isOver) work();
          });
        const stop = store.watch(revision, {
          onChanges: (entries) => tell(() => watcher.onChanges(entries)),
          onBroken: (error) => tell(() => watcher.onBroken(error)),
        });
        return () => {
          isOver = true;
          stop();
        };
      },
    };
  }

  #carry(from: string, to: string, deliver: () => void) {
    if (this.#cuts.has(`${from}>${to}`)) this.#held.push([`${from}>${to}`, deliver]);
    else queueMicrotask(deliver);
  }

  #socket(from: string, to: string, other: () => Duplex): Duplex {
    const socket: Duplex = new Duplex({
      read() {},
      write: (chunk: Buffer, _, done) => {
        const copy = Buffer.from(chunk);
        this.#carry(from, to, () => other().destroyed || other().push(copy));
        done();
      },
      destroy: (_, done) => {
        this.#sockets.delete(socket);
        this.#carry(from, to, () => setImmediate(() => other().destroy()));
        done(null);
      },
    });
    this.#sockets.set(socket, from);
    return socket;
  }
}
