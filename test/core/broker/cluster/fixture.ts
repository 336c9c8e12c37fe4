import { expect, onTestFinished } from 'vitest';
import { openBroker } from '../../../../core/broker/broker.ts';
import type { Properties } from '../../../../core/broker/config/broker-config.ts';
import type { BrokerDispatcher } from '../../../../core/broker/dispatcher.ts';
import { initialState, type PartitionState } from '../../../../core/broker/metadata/partition-state.ts';
import { partitionKey, type TopicRecord } from '../../../../core/broker/metadata/topic-view.ts';
import { silentLogger } from '../../../../core/common/logger.ts';
import { AlterPartitionReassignments } from '../../../../core/protocol/messages/cluster.ts';
import { CreateTopics } from '../../../../core/protocol/messages/topics.ts';
import { FaultyDisk } from '../../../support/faulty-disk.ts';
import { ManualClock } from '../../../support/manual-clock.ts';
import { MemoryEtcd } from '../../../support/memory-etcd.ts';
import { seededRandom } from '../../../support/seeded.ts';
import { DAY_MS, type FetchOptions, Fixture, FOLDER } from '../fixture.ts';
import { START_MS } from '../records.ts';
import { ETCD, Links, type Run } from './links.ts';

const STEP_MS = 50;
const TURNS_PER_STEP = 12;

/** A leader that is cut off then goes on for a while as if it had no successor. */
export const PATIENT = { 'replica.lag.time.max.ms': 120_000 };

/** One broker of a cluster, with the raw requests of a single broker's fixture. Time passes while one is awaited. */
export class Node extends Fixture {
  readonly id: number;
  readonly host: string;
  properties: Properties = {};
  run: Run = { isAlive: false, isDeaf: false };
  readonly #cluster: TestCluster;

  constructor(cluster: TestCluster, id: number) {
    super();
    this.#cluster = cluster;
    this.id = id;
    this.host = `broker${id}`;
  }

  override async open(): Promise<void> {
    const { clock, random, links, etcd, properties } = this.#cluster;
    const run = { isAlive: true, isDeaf: false };
    const logger = {
      ...silentLogger,
      warn: (message: string) => void this.warnings.push(message),
      error: (message: string) => void this.errors.push(message),
    };
    const own = { 'broker.id': this.id, listeners: `PLAINTEXT://${this.host}:9092`, ...this.properties };
    this.run = run;
    const opening = async () => {
      this.broker = await openBroker({
        data: FOLDER,
        disk: this.disk,
        clock,
        random,
        logger,
        network: links.networkOf(this.host, () => run.isAlive),
        sharedStore: links.storeOf(this.host, etcd, run),
        properties: { 'log.retention.check.interval.ms': 1000 * DAY_MS, ...properties, ...own },
      });
      await this.broker.listen();
    };
    await this.#cluster.settle(opening());
  }

  /** Loses power, and stays down. */
  crash(): void {
    this.run.isAlive = false;
    this.disk = this.disk.losePower();
    this.#cluster.links.reset(this.host);
    this.broker?.close().catch(() => {});
  }

  async stop(): Promise<void> {
    await this.#cluster.settle(this.broker.close());
    this.crash();
  }

  wipe(): void {
    this.disk = new FaultyDisk();
  }

  override send: Fixture['send'] = (api, request, version = api.maxVersion) =>
    this.#cluster.settle(this.connect().send({ api, version, request }));

  /** What a consumer is given, without the offsets. */
  async values(options: FetchOptions = {}): Promise<string[]> {
    return (await this.consume(options)).map((text) => text.replace(/^\d+:/, ''));
  }

  get parts() {
    return (this.broker.dispatcher as BrokerDispatcher).broker;
  }

  log(topic = 'orders', partition = 0) {
    return this.parts.replicas.find(topic, partition)?.log;
  }

  /** Every batch of the replica, committed or not. */
  bytes(topic = 'orders', partition = 0): string {
    const log = this.log(topic, partition)!;
    let text = '';
    for (let offset = log.logStartOffset; offset < log.logEndOffset; ) {
      const read = log.read({ offset, maxBytes: 2 ** 20, upTo: 'logEnd', atLeastOneBatch: true });
      text += read.records.toString('base64');
      offset = read.nextOffset;
    }
    return text;
  }
}

/** Brokers in one process, on a manual clock, faulty disks, and a network and an etcd in memory. */
export class TestCluster {
  readonly clock = new ManualClock(START_MS);
  readonly random = seededRandom(9);
  readonly links = new Links();
  readonly nodes: Node[] = [];
  readonly properties: Properties;
  etcd = new MemoryEtcd(this.clock);

  constructor(properties: Properties = {}) {
    this.properties = { 'offsets.topic.num.partitions': 3, 'transaction.state.log.num.partitions': 3, ...properties };
    onTestFinished(() => {
      for (const node of this.nodes) if (node.run.isAlive) node.crash();
      expect(this.nodes.flatMap(({ errors }) => errors.filter((error) => / failed: /.test(error)))).toEqual([]);
    });
  }

  /** Three brokers, and the topic `orders` with one partition on all of them, led by the first. */
  static async start(configs: Record<string, string | number> = {}, properties: Properties = {}) {
    const cluster = new TestCluster(properties);
    const nodes = [cluster.add(), cluster.add(), cluster.add()] as const;
    for (const node of nodes) await node.open();
    await cluster.createTopic('orders', [[1, 2, 3]], { 'min.insync.replicas': 2, ...configs });
    return [cluster, ...nodes] as const;
  }

  add(properties: Properties = {}): Node {
    const node = new Node(this, this.nodes.length + 1);
    node.properties = properties;
    this.nodes.push(node);
    return node;
  }

  get anyNode(): Node {
    return this.nodes.findLast(({ run }) => run.isAlive)!;
  }

  node(id: number): Node {
    return this.nodes[id - 1]!;
  }

  /** Cuts the broker off from the others and from etcd. */
  isolate(node: Node): void {
    this.links.cut(node.host, ETCD, ...this.nodes.filter((other) => other !== node).map(({ host }) => host));
  }

  async until(condition: () => unknown, limitMs = 60_000): Promise<void> {
    for (let waitedMs = 0; ; waitedMs += STEP_MS) {
      for (let turn = 0; turn < TURNS_PER_STEP; turn++) await new Promise(setImmediate);
      if (await condition()) return;
      if (waitedMs >= limitMs) throw new Error(`Still not so after ${limitMs} ms: ${condition}`);
      this.clock.advance(STEP_MS);
    }
  }

  pass(durationMs: number): Promise<void> {
    const endMs = this.clock.nowMs() + durationMs;
    return this.until(() => this.clock.nowMs() >= endMs, durationMs + STEP_MS);
  }

  async settle<Result>(promise: Promise<Result>): Promise<Result> {
    let isSettled = false;
    const finish = () => {
      isSettled = true;
    };
    promise.then(finish, finish);
    await this.until(() => isSettled);
    return promise;
  }

  /** As etcd has it. */
  async state(topic = 'orders', partition = 0): Promise<PartitionState> {
    const stored = async (key: string) => (await this.etcd.list(key)).entries.find((each) => each.key === key)?.value;
    const { id, replicas } = (await stored(`topics/${topic}`)) as TopicRecord;
    return ((await stored(partitionKey(id, partition))) as PartitionState) ?? initialState(replicas[partition]!);
  }

  async leader(topic = 'orders', partition = 0): Promise<Node> {
    let node: Node | undefined;
    await this.until(async () => {
      const { leader, leaderEpoch } = await this.state(topic, partition);
      node = this.node(leader);
      const leadership = node?.run.isAlive ? node.parts.replicas.find(topic, partition)?.leadership : undefined;
      return leadership?.epoch === leaderEpoch && (!leadership.isWarmingUp || !leadership.canCommit);
    });
    return node!;
  }

  /** The broker that leads the partition once the given one no longer does. */
  async successorOf(node: Node, topic: string, partition: number): Promise<Node> {
    await this.until(async () => (await this.state(topic, partition)).leader !== node.id);
    return this.leader(topic, partition);
  }

  untilInSync(nodeIds: number[], topic = 'orders', partition = 0): Promise<void> {
    return this.until(async () => (await this.state(topic, partition)).inSync.toSorted().join() === nodeIds.join());
  }

  /** Until no partition is short of a replica or being moved. */
  untilWhole(): Promise<void> {
    return this.until(() =>
      this.nodes.every(({ parts, run }) => {
        const states = run.isAlive ? parts.topics.all().flatMap(({ partitions }) => partitions) : [];
        return states.every((state) => !state.reassignment && state.inSync.length === state.replicas.length);
      }),
    );
  }

  async createTopic(name: string, replicas: number[][], settings: Record<string, string | number> = {}) {
    const configs = Object.entries(settings).map(([key, value]) => ({ name: key, value: String(value) }));
    const assignments = replicas.map((each, partition) => ({ partition, replicas: each }));
    const topics = [{ name, partitionCount: -1, replicationFactor: -1, assignments, configs }];
    expect((await this.anyNode.send(CreateTopics, { topics, timeoutMs: 1000 })).topics[0]!.errorCode).toBe(0);
    for (const partition of replicas.keys()) await this.leader(name, partition);
    await this.untilWhole();
  }

  async reassign(replicas: number[] | null, name = 'orders', partition = 0, node = this.anyNode): Promise<number> {
    const request = { timeoutMs: 1000, topics: [{ name, partitions: [{ partition, replicas }] }] };
    return (await node.send(AlterPartitionReassignments, request)).topics[0]!.partitions[0]!.errorCode;
  }

  async expectEqualReplicas(topic = 'orders', partition = 0): Promise<void> {
    const { replicas } = await this.state(topic, partition);
    await this.untilInSync(replicas.toSorted(), topic, partition);
    await this.pass(1000);
    expect(new Set(replicas.map((id) => this.node(id).bytes(topic, partition))).size).toBe(1);
  }
}
