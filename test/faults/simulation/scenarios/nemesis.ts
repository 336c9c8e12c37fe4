// Chooses the faults of a seed, and their moments. Each seed leaves most kinds out, so that the others go deep.
import type { Phase } from '../counts.ts';
import type { Dice } from '../world/dice.ts';
import type { DiskOperation } from '../world/disk.ts';
import type { File } from '../world/inodes.ts';
import { JOIN_GROUP, MESSAGE_FAULTS, SYNC_GROUP } from '../world/network.ts';
import type { Service } from '../world/service.ts';
import type { World } from '../world/world.ts';
import type { BrokerNode, Brokers, Fault } from './brokers.ts';

const PRODUCE = 0;
const END_TRANSACTION = 26;
const OFFSETS_IN_TRANSACTION = 28;
const TIME_TO_READ_AGAIN_MS = 250;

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
      (node) => this.#atDiskOperation(node, (operation) => operation === 'rename', 1, 8),
      (node) => this.#inPhase(node, 'compaction', 16),
      (node) => this.#inPhase(node, 'retention', 2),
      (node) => {
        crash(node);
        this.#inPhase(node, 'recovery', 25);
      },
      (node) => this.#atRequest([END_TRANSACTION], () => this.#atDiskOperation(node, () => true, 10)),
      (node) => {
        this.#disturb(dice.pick(this.#clients));
        this.#atRequest([JOIN_GROUP, SYNC_GROUP], (sender) => {
          if (sender && dice.chance(0.5)) this.#disturb(sender);
          else this.#afflict(node, 0.3);
        });
      },
      () => this.#atRequest([END_TRANSACTION], (sender) => this.#disturb(sender)),
      () => this.#atRequest([PRODUCE, OFFSETS_IN_TRANSACTION], (sender) => this.#disturb(sender)),
      () => this.#disturb(dice.pick(this.#clients)),
      () => this.#zombie(dice.pick(this.#clients)),
      (node) => this.#pause(node.service),
      (node) => {
        if (!node.service.running) return;
        this.#world.strike('broker restarted', node.service.name);
        node.service.running.terminate();
      },
      () => this.#failSync(),
      (node) => this.#fill(node),
      () => this.#flipBit(this.#brokers.fragile),
      (node) => this.#partition(this.#anyOf(node)),
      (node) => this.#jumpClock(this.#anyOf(node)),
    ];
  }

  /** Mostly a crash, at times a failing disk, and with that chance any other fault of a broker's machine. */
  #afflict(node: BrokerNode, otherChance: number): void {
    const luck = this.#dice.fraction();
    if (luck < 0.1) this.#failSync();
    else if (luck < 0.2) this.#fill(node);
    else if (luck >= 0.2 + otherChance) this.#crash(node);
    else {
      this.#dice.pick([
        () => this.#pause(node.service),
        () => this.#jumpClock(node.service),
        () => this.#partition(node.service),
        () => this.#flipBit(this.#brokers.fragile),
        () => this.#zombie(this.#dice.pick(this.#clients)),
      ])();
    }
  }

  #inPhase(node: BrokerNode, phase: Phase, within: number): void {
    this.#atDiskOperation(node, () => node.isIn(phase), within, 0, 0.25);
  }

  #jumpClock({ machine }: Service): void {
    machine.clockErrorMs += this.#dice.pick([-1, 1]) * this.#dice.scaled(100, 20_000);
    this.#world.strike('clock jump', machine.host, `to ${machine.clockErrorMs} ms off`);
  }

  #anyOf(node: BrokerNode): Service {
    return this.#dice.pick([node.service, this.#dice.pick(this.#clients) ?? node.service]);
  }

  #durationMs(): number {
    return this.#dice.scaled(20, this.#longestMs);
  }

  #cureLater(cure: () => void, leastMs = 0): void {
    const once = (): void => void (this.#cures.delete(once) && cure());
    this.#cures.add(once);
    this.#world.scheduler.after(leastMs + this.#durationMs(), once);
  }

  #crash(node: BrokerNode): void {
    const { service } = node;
    service.downtimeMs = [1, this.#longestMs];
    if (this.#dice.chance(0.7)) node.cutPower();
    else if (service.running) {
      this.#world.strike('broker killed', service.name);
      service.running.kill();
    }
  }

  /** Strikes at one of the next `within` operations that match, or up to `slack` operations of any kind after it. */
  #atDiskOperation(
    node: BrokerNode,
    matches: (operation: DiskOperation, path: string) => boolean,
    within: number,
    slack = 0,
    otherChance = 0,
  ): void {
    if (!this.#isActive) return;
    let matchesLeft = this.#dice.between(1, within);
    let slackLeft = this.#dice.between(0, slack);
    node.disk.watcher = (operation, path) => {
      if (matchesLeft > 0 && matches(operation, path)) matchesLeft--;
      if (matchesLeft > 0 || slackLeft-- > 0) return;
      node.disk.watcher = undefined;
      this.#world.trace?.(node.service.name, `*** a fault is aimed at: ${operation} ${path}`);
      this.#afflict(node, otherChance);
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
    if (!client?.running) return;
    const luck = this.#dice.fraction();
    if (luck < 0.2) this.#pause(client);
    else if (luck < 0.5) this.#zombie(client);
    else this.#kill(client);
  }

  #kill(client: Service): void {
    this.#world.strike('client killed', client.name);
    if (this.#dice.chance(0.3)) client.current?.terminate();
    else client.current?.kill(this.#dice.chance(0.3));
  }

  #pause(service: Service): void {
    if (!service.running) return;
    const durationMs = this.#durationMs();
    this.#world.strike('pause', service.name, `for ${durationMs} ms`);
    service.current?.pause(durationMs);
  }

  /** A process that only seems dead is replaced, and then goes on. */
  #zombie(client: Service | undefined): void {
    if (!client?.running) return;
    this.#world.strike('zombie', client.running.name);
    client.current?.pause(this.#dice.chance(0.8) ? this.#durationMs() : 0);
    client.start();
  }

  /** The folder is offline until somebody restarts the broker, which the page cache outlasts, or its machine. */
  #failSync(): void {
    const node = this.#brokers.fragile;
    node.disk.onFailedSync = () => {
      const process = node.service.current;
      this.#cureLater(this.#dice.pick([() => process?.terminate(), () => process?.kill(), () => node.cutPower()]));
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
    const links: [string, string][] = [];
    if (way !== 'in') links.push([host, other]);
    if (way !== 'out') links.push([other, host]);
    network.partition(links, durationMs);
  }

  /** Damages a synced byte. Later the file is restored and the broker restarted, and then nothing may be missing. */
  #flipBit(node: BrokerNode): void {
    const dice = this.#dice;
    const files = [...node.disk.root.files()].filter(([path, file]) => flippableBytes(path, file) > 0);
    const segments = files.filter(([path]) => path.endsWith('.log'));
    if (segments.length === 0) return;
    // Those that clients read are the ones in which damage could be served.
    const served = segments.filter(([path]) => /kept|compacted|payments/.test(path));
    const [path, file] = dice.pick(dice.pick([files, segments, served, served].filter(({ length }) => length > 0)));
    const position = dice.between(0, flippableBytes(path, file) - 1);
    if (!file.isSettled(position) || (path.endsWith('.log') && isUnchecked(file.stored.content, position))) return;
    if (node.unvouched.has(path)) return;
    file.flip(position, 1 << dice.between(0, 7));
    this.#world.damageCount++;
    this.#world.strike('flipped bit', node.service.name, `${path} at ${position}`);
    this.onDamage();
    if (dice.chance(0.3)) this.#crash(node);
    this.#cureLater(() => {
      this.#world.trace?.(node.service.name, `*** ${path} is restored`);
      node.service.current?.kill();
      file.mend();
      this.#world.damageCount--;
    }, TIME_TO_READ_AGAIN_MS);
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
