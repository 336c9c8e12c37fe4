// Chooses the faults of a seed, and their moments. Each seed leaves most kinds out, so that the others go deep.
import type { Counted } from '../counts.ts';
import type { Dice } from '../world/dice.ts';
import type { DiskOperation } from '../world/disk.ts';
import type { File } from '../world/inodes.ts';
import { MESSAGE_FAULTS } from '../world/network.ts';
import type { Service } from '../world/service.ts';
import type { World } from '../world/world.ts';
import type { BrokerNode, Brokers, Fault } from './brokers.ts';

const PRODUCE = 0;
const JOIN_GROUP = 11;
const SYNC_GROUP = 14;
const END_TRANSACTION = 26;
const OFFSETS_IN_TRANSACTION = 28;
const COMPACTED_SEGMENT = /\d{20}-\d+\.log$/;

export class Nemesis {
  /** Damage shows only if somebody reads it again. */
  onDamage: () => void = () => {};
  readonly #world: World;
  readonly #dice: Dice;
  readonly #brokers: Brokers;
  readonly #clients: readonly Service[];
  /** What ends each fault that is in force. */
  readonly #cures = new Set<() => void>();
  readonly #longestMs: number;
  #isActive = true;

  constructor(world: World, brokers: Brokers, clients: readonly Service[]) {
    this.#world = world;
    this.#dice = world.dice.fork();
    this.#brokers = brokers;
    this.#clients = clients;
    this.#longestMs = this.#dice.pick([200, 1000, 2500]);
  }

  /** Causes faults for that long, and then ends them all. */
  async rage(durationMs: number): Promise<void> {
    const dice = this.#dice;
    const { network, nodes } = this.#brokers;
    const [common, own] = [this.#faults(), this.#brokers.faults()];
    const chosen = [
      dice.pick(common),
      ...common.filter(() => dice.chance(0.25)),
      ...own.filter(() => dice.chance(0.6)),
    ];
    // The older protocol cannot tell a copy on a new connection from the next transaction's request.
    const isPossible = (fault: string): boolean => fault !== 'repeated request' || !this.#brokers.usesOlderProtocol;
    network.faults = MESSAGE_FAULTS.filter((fault) => dice.chance(0.4) && isPossible(fault));
    network.faultRate = dice.pick([0, 0.005, 0.02]);
    for (let count = dice.between(2, 10); count > 0; count--) {
      this.#world.scheduler.after(dice.fraction() * durationMs, () => dice.pick(chosen)(dice.pick(nodes)));
    }
    await this.#world.sleep(durationMs);
    this.#isActive = false;
    network.faultRate = 0;
    network.watcher = undefined;
    for (const { disk } of nodes) disk.watcher = disk.onFailedSync = undefined;
    for (const cure of this.#cures) cure();
    this.#world.trace?.('nemesis', '*** the faults stop');
  }

  #faults(): Fault[] {
    const dice = this.#dice;
    const crash: Fault = (node) => this.#crash(node);
    return [
      crash,
      (node) => this.#atDiskOperation(node, () => true, 20),
      (node) => this.#atDiskOperation(node, (operation) => operation === 'synced', 6),
      (node) => this.#atDiskOperation(node, (operation) => operation === 'rename', 1, undefined, 8),
      (node) =>
        this.#atDiskOperation(node, (_, path) => COMPACTED_SEGMENT.test(path), 2, 'fault during compaction', 12),
      (node) => {
        const isRetention = (operation: DiskOperation, path: string): boolean =>
          operation === 'remove' && /trimmed|repartition/.test(path);
        this.#atDiskOperation(node, isRetention, 2, 'fault during retention');
      },
      (node) => {
        crash(node);
        this.#atDiskOperation(node, () => !node.isUp, 25, 'fault during recovery');
      },
      (node) => this.#atRequest([END_TRANSACTION], () => this.#atDiskOperation(node, () => true, 10)),
      (node) => {
        this.#disturb(dice.pick(this.#clients));
        this.#atRequest([JOIN_GROUP, SYNC_GROUP], (sender) => {
          this.#world.note('fault during rebalance', 'nemesis');
          if (sender && dice.chance(0.5)) this.#disturb(sender);
          else crash(node);
        });
      },
      () => this.#atRequest([END_TRANSACTION], (sender) => this.#disturb(sender)),
      () => this.#atRequest([PRODUCE, OFFSETS_IN_TRANSACTION], (sender) => this.#disturb(sender)),
      () => this.#disturb(dice.pick(this.#clients)),
      () => this.#zombie(dice.pick(this.#clients)),
      (node) => this.#pause(node.service),
      (node) => {
        this.#world.note('broker restarted', node.service.name);
        node.service.current?.terminate();
      },
      (node) => this.#failSync(node),
      (node) => this.#fill(node),
      () => this.#flipBit(this.#brokers.fragile),
      (node) => this.#partition(this.#anyOf(node)),
      (node) => {
        const { machine } = this.#anyOf(node);
        machine.clockErrorMs += dice.pick([-1, 1]) * dice.scaled(100, 20_000);
        this.#world.note('clock jump', machine.host, `to ${machine.clockErrorMs} ms off`);
      },
    ];
  }

  #anyOf(node: BrokerNode): Service {
    return this.#dice.pick([node.service, this.#dice.pick(this.#clients) ?? node.service]);
  }

  #durationMs(): number {
    return this.#dice.scaled(20, this.#longestMs);
  }

  #cureLater(cure: () => void): void {
    const once = (): void => void (this.#cures.delete(once) && cure());
    this.#cures.add(once);
    this.#world.scheduler.after(this.#durationMs(), once);
  }

  #crash(node: BrokerNode): void {
    const losesPower = this.#dice.chance(0.7);
    this.#world.note(losesPower ? 'power loss' : 'broker killed', node.service.name);
    node.service.downtimeMs = [1, this.#longestMs];
    if (losesPower) node.losePower();
    else node.service.current?.kill();
  }

  /** Strikes at one of the next `within` operations that match, or up to `slack` operations of any kind after it. */
  #atDiskOperation(
    node: BrokerNode,
    matches: (operation: DiskOperation, path: string) => boolean,
    within: number,
    label?: Counted,
    slack = 0,
  ): void {
    if (!this.#isActive) return;
    let matchesLeft = this.#dice.between(1, within);
    let slackLeft = this.#dice.between(0, slack);
    node.disk.watcher = (operation, path) => {
      if (matchesLeft > 0 && matches(operation, path)) matchesLeft--;
      if (matchesLeft > 0 || slackLeft-- > 0) return;
      node.disk.watcher = undefined;
      if (label) this.#world.note(label, node.service.name, `${operation} ${path}`);
      const luck = this.#dice.fraction();
      if (luck < 0.1) this.#failSync(node);
      else if (luck < 0.2) this.#fill(node);
      else this.#crash(node);
    };
  }

  #atRequest(apiKeys: readonly number[], strike: (sender: Service | undefined) => void): void {
    const { network } = this.#brokers;
    network.watcher = (apiKey, process) => {
      if (!apiKeys.includes(apiKey)) return;
      network.watcher = undefined;
      const sender = this.#clients.find(({ current }) => current === process);
      this.#world.scheduler.after(this.#dice.scaled(0.01, 10), () => this.#isActive && strike(sender));
    };
  }

  #disturb(client: Service | undefined): void {
    if (!client || client.isDone) return;
    const luck = this.#dice.fraction();
    if (luck < 0.2) this.#pause(client);
    else if (luck < 0.5) this.#zombie(client);
    else this.#kill(client);
  }

  #kill(client: Service): void {
    this.#world.note('client killed', client.name);
    if (this.#dice.chance(0.3)) client.current?.terminate();
    else client.current?.kill(this.#dice.chance(0.3));
  }

  #pause(service: Service): void {
    if (service.isDone) return;
    const durationMs = this.#durationMs();
    this.#world.note('pause', service.name, `for ${durationMs} ms`);
    service.current?.pause(durationMs);
  }

  /** A process that only seems dead is replaced, and then goes on. */
  #zombie(client: Service | undefined): void {
    if (!client || client.isDone) return;
    this.#world.note('zombie', client.current?.name ?? client.name);
    client.current?.pause(this.#dice.chance(0.8) ? this.#durationMs() : 0);
    client.start();
  }

  /** The folder is offline until somebody restarts the broker. The page cache outlasts that. */
  #failSync(node: BrokerNode): void {
    node.disk.onFailedSync = () => {
      const process = node.service.current;
      this.#cureLater(() => (this.#dice.chance(0.5) ? process?.terminate() : process?.kill()));
    };
  }

  #fill({ disk }: BrokerNode): void {
    disk.freeBytes = this.#dice.pick([0, 100, 2000]);
    this.#cureLater(() => {
      disk.freeBytes = Number.POSITIVE_INFINITY;
    });
  }

  #partition({ machine: { host } }: Service): void {
    const { network, nodes } = this.#brokers;
    const other = this.#dice.pick(['*', '*', this.#dice.pick(nodes).service.name]);
    const [durationMs, way] = [this.#durationMs(), this.#dice.pick(['out', 'in', 'both', 'both'])];
    this.#world.note('network partition', host, `${way}, with ${other}, for ${durationMs} ms`);
    if (way !== 'in') network.block(host, other, durationMs);
    if (way !== 'out') network.block(other, host, durationMs);
  }

  /** Damages a synced byte. Later the file is restored and the broker restarted, and then nothing may be missing. */
  #flipBit(node: BrokerNode): void {
    const dice = this.#dice;
    const files = [...node.disk.root.files()].filter(([path, file]) => flippableBytes(path, file) > 0);
    const segments = files.filter(([path]) => path.endsWith('.log'));
    if (segments.length === 0) return;
    const [path, file] = dice.pick(dice.pick([files, segments]));
    const position = dice.between(0, flippableBytes(path, file) - 1);
    if (!file.isSettled(position) || (path.endsWith('.log') && isUnchecked(file.stored.content, position))) return;
    file.flip(position, 1 << dice.between(0, 7));
    this.#world.note('flipped bit', node.service.name, `${path} at ${position}`);
    this.onDamage();
    if (dice.chance(0.3)) this.#crash(node);
    this.#cureLater(() => {
      this.#world.trace?.(node.service.name, `*** ${path} is restored`);
      node.service.current?.kill();
      file.mend();
    });
  }
}

/** Damage to the end of the journal cannot be told from a torn write: docs/guarantees.md states this limit. */
function flippableBytes(path: string, file: File): number {
  if (path.endsWith('/reserve')) return 0;
  const sizeBytes = Math.min(file.stored.size, file.cached.size);
  return path.endsWith('.journal') ? Math.min(sizeBytes, file.syncedSizes.at(-3) ?? 0) : sizeBytes;
}

/** Kafka's checksum leaves out a batch's base offset and leader epoch: docs/guarantees.md states this limit. */
function isUnchecked(segment: Buffer, position: number): boolean {
  let start = 0;
  while (start + 12 <= position && position >= start + 12 + segment.readUInt32BE(start + 8)) {
    start += 12 + segment.readUInt32BE(start + 8);
  }
  const within = position - start;
  return within < 8 || (within >= 12 && within < 16);
}
