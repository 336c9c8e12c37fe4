import { type BrokerOptions, openBroker } from '../../../../core/broker/broker.ts';
import { createClient } from '../../../../core/client/client.ts';
import { clientSettingsOf } from '../../../../core/client/cluster/connect.ts';
import type { LogClient } from '../../../../core/client/log-client.ts';
import { tcpTransport } from '../../../../core/protocol/tcp-transport.ts';
import type { Transport } from '../../../../core/protocol/transport.ts';
import type { Phase } from '../counts.ts';
import { SimulatedDisk } from '../world/disk.ts';
import { SimulatedNetwork } from '../world/network.ts';
import type { Process } from '../world/process.ts';
import { Service } from '../world/service.ts';
import type { World } from '../world/world.ts';
import { describeRequest } from './describe-request.ts';
import { DiskPhases } from './disk-phases.ts';
import { UnvouchedSegments } from './unvouched-segments.ts';

const PORT = 9092;

type Embedded = (process: Process, log: LogClient) => Promise<void>;
type Extras = (process: Process, network: SimulatedNetwork) => Partial<BrokerOptions>;
export type Fault = (node: BrokerNode) => void;

/** A broker's machine. */
export class BrokerNode {
  readonly disk: SimulatedDisk;
  readonly service: Service;
  readonly unvouched = new UnvouchedSegments();
  readonly #world: World;
  #open: Process | undefined;
  #phases = new DiskPhases();
  #embedded: Embedded | undefined;

  constructor(world: World, network: SimulatedNetwork, nodeId: number, optionsOf: Extras) {
    const host = `broker-${nodeId}`;
    this.#world = world;
    this.disk = new SimulatedDisk(world, host);
    this.disk.onOperation = (operation, path) => {
      this.unvouched.observe(operation, path, Number.isFinite(this.disk.freeBytes));
      if (this.isUp) this.#phases.observe(operation, path, world.nowMs);
    };
    this.service = new Service(world, host, async (process) => {
      const { clock, random, logger } = process;
      this.#phases = new DiskPhases();
      process.onLog = (text) => {
        if (!text.includes('is corrupt')) return;
        world.count('corruption reported');
        if (world.damageCount === 0) world.fail(`lost write: no file is damaged, but ${host} says: ${text}`);
      };
      const options = optionsOf(process, network);
      const broker = await openBroker({
        ...{ clock, random, logger, disk: this.disk.mount(process), network: network.attach(process) },
        ...options,
        data: '/data',
        properties: { ...options.properties, 'node.id': nodeId, listeners: `PLAINTEXT://${host}:${PORT}` },
      });
      await broker.listen();
      this.#open = process;
      const close = (): Promise<void> => broker.close().finally(() => process.kill());
      process.onTerminate = () => void close().catch((error: unknown) => process.report(error));
      if (this.#embedded) {
        const settings = { ...clientSettingsOf({ clock, random, logger }), transport: broker.transport };
        await this.#embedded(process, createClient(settings, broker.close));
      }
      // A promise shared between seeds would keep every one of them in memory.
      await new Promise(() => {});
    });
  }

  get isUp(): boolean {
    return this.#open?.alive ?? false;
  }

  isIn(phase: Phase): boolean {
    if (!this.isUp) return phase === 'recovery' && this.service.running !== undefined && this.#open !== undefined;
    if (phase === 'compaction') return this.#phases.isCompacting(this.#world.nowMs);
    return phase === 'retention' && this.#phases.isRetaining(this.#world.nowMs);
  }

  /** A machine whose broker is down still loses what was not synced, but that is not counted. */
  cutPower(detail = ''): void {
    if (this.service.running) this.#world.strike('power loss', this.service.name, detail);
    else this.#world.trace?.(this.service.name, '*** the power goes while the broker is down');
    this.losePower();
  }

  losePower(): void {
    this.service.current?.kill(true);
    this.disk.losePower();
  }

  /** Runs a program in the broker's process from its next start on, with a client on the in-process transport. */
  embed(program: Embedded): void {
    this.#embedded = program;
  }
}

/** One broker or a cluster, and the network by which clients reach it. */
export class Brokers {
  readonly network: SimulatedNetwork;
  readonly nodes: readonly BrokerNode[];
  /** The only one whose disk fails a sync, or damages or loses what was synced. */
  readonly fragile: BrokerNode;
  /** Clients use the first transaction protocol, as librdkafka does, and as they do with Kafka 3. */
  readonly usesOlderProtocol: boolean;
  readonly #timeouts: { readonly requestTimeoutMs: number; readonly retryTimeoutMs: number };

  constructor(world: World, count = 1, extras: Extras = () => ({})) {
    const { dice } = world;
    this.network = new SimulatedNetwork(world);
    this.usesOlderProtocol = dice.chance(0.25);
    if (world.trace) this.network.describe = describeRequest;
    this.#timeouts = { requestTimeoutMs: dice.pick([300, 1000]), retryTimeoutMs: dice.pick([600, 2000, 20_000]) };
    const properties = {
      'auto.create.topics.enable': false,
      'group.min.session.timeout.ms': 1,
      'log.retention.check.interval.ms': dice.pick([150, 400, 1000]),
      'log.cleaner.dedupe.buffer.size': dice.pick([1024, 65_536]),
      'offsets.topic.num.partitions': dice.between(1, 2),
      'transaction.state.log.num.partitions': dice.between(1, 2),
    };
    const optionsOf: Extras = (process, network) => {
      const options = extras(process, network);
      return { ...options, properties: { ...properties, ...options.properties } };
    };
    this.nodes = Array.from({ length: count }, (_, index) => new BrokerNode(world, this.network, index + 1, optionsOf));
    this.fragile = dice.pick(this.nodes);
    world.isIn = (phase) =>
      phase === 'rebalance' ? this.network.isRebalancing : this.nodes.some((node) => node.isIn(phase));
  }

  /** Those that only this arrangement of brokers can have. */
  faults(): Fault[] {
    return [];
  }

  /** Resolves once the brokers can bear every fault. */
  async whole(): Promise<void> {}

  async connect(process: Process): Promise<LogClient> {
    const { clock, random, logger, name: clientId } = process;
    const bootstrap = this.nodes.map(({ service }) => ({ host: service.name, port: PORT }));
    const tcp = tcpTransport(this.network.attach(process), bootstrap);
    if (this.usesOlderProtocol) process.world.count('clients on the older transaction protocol');
    const transport = this.usesOlderProtocol ? withoutFeatures(tcp) : tcp;
    return createClient({ ...clientSettingsOf({ clock, random, logger, clientId, ...this.#timeouts }), transport });
  }
}

/** Hides from a client what ApiVersions says of the brokers' features. */
function withoutFeatures(transport: Transport): Transport {
  const connect: Transport['connect'] = (address, clientId) => {
    const channel = transport.connect(address, clientId);
    const send = channel.send.bind(channel);
    channel.send = async (call) => {
      const response = await send(call);
      return 'finalizedFeatures' in response ? { ...response, finalizedFeatures: [] } : response;
    };
    return channel;
  };
  return { ...transport, connect };
}
