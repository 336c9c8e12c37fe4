import { randomUUID } from 'node:crypto';
import { setTimeout as pause, setImmediate as yieldTurn } from 'node:timers/promises';
import type { Producer, ProducerRecord, Sender } from '../../../core/client/api.ts';
import { writeLines } from '../output.ts';
import { stopSignal } from '../signals.ts';
import { type ClientFlags, clientProperties, producerOptions } from './client-properties.ts';
import { withClient } from './connect.ts';
import { Latencies } from './latencies.ts';
import { openPayloads, type PayloadFlags, type Payloads } from './payloads.ts';
import { wrongCall } from './usage.ts';

export interface ProducerPerformanceFlags extends ClientFlags, PayloadFlags {
  readonly topic: string;
  readonly numRecords: number;
  readonly throughput: string;
  readonly transactionalId?: string;
  readonly transactionDurationMs?: number;
  readonly warmupRecords?: number;
  readonly reportingInterval: number;
}

/** Records that are due at the same moment are handed over together, up to these limits. */
const GROUP_RECORDS = 256;
const GROUP_BYTES = 65_536;
/** Bounds the memory that records take while they wait for their acknowledgement. */
const MAX_OPEN_GROUPS = 256;
const LONGEST_PAUSE_MS = 100;

class Load {
  readonly #flags: ProducerPerformanceFlags;
  readonly #payloads: Payloads;
  readonly #signal: AbortSignal;
  readonly #recordsPerMs: number;
  readonly #open: Set<Promise<void>> = new Set();
  readonly #total: Latencies = new Latencies(performance.now());
  #interval: Latencies = new Latencies(performance.now());
  #steady: Latencies | undefined;
  #sent: number = 0;
  #failure: unknown;
  #hasReader: boolean = true;

  constructor(flags: ProducerPerformanceFlags, payloads: Payloads, signal: AbortSignal) {
    this.#flags = flags;
    this.#payloads = payloads;
    this.#signal = signal;
    this.#recordsPerMs = Number(flags.throughput) < 0 ? Number.POSITIVE_INFINITY : Number(flags.throughput) / 1000;
  }

  get isDone(): boolean {
    return this.#sent >= this.#flags.numRecords || this.#signal.aborted || !this.#hasReader || !!this.#failure;
  }

  async sendFor(sender: Sender, durationMs: number): Promise<void> {
    const endMs = performance.now() + durationMs;
    for (let nowMs = performance.now(); !this.isDone && nowMs < endMs; nowMs = performance.now()) {
      const aheadMs = this.#sent / this.#recordsPerMs - (nowMs - this.#total.startMs);
      if (aheadMs > 0) await pause(Math.min(aheadMs, LONGEST_PAUSE_MS));
      else {
        this.#sendGroup(sender, nowMs);
        const [oldest] = this.#open;
        await (this.#open.size >= MAX_OPEN_GROUPS ? oldest : yieldTurn());
      }
      if (nowMs - this.#interval.startMs < this.#flags.reportingInterval) continue;
      const line = this.#interval.progressLine(nowMs);
      this.#interval = new Latencies(nowMs);
      this.#hasReader = await writeLines([line]);
    }
  }

  async finish(producer: Producer): Promise<void> {
    await producer.flush();
    await Promise.all(this.#open);
    if (this.#failure) throw this.#failure;
    const nowMs = performance.now();
    const steady = this.#steady ? [this.#steady.totalLine(nowMs, 'steady state records')] : [];
    await writeLines([this.#total.totalLine(nowMs, 'records'), ...steady]);
  }

  #sendGroup(sender: Sender, nowMs: number): void {
    const { topic, numRecords, warmupRecords = 0 } = this.#flags;
    const due = Math.floor(Math.max(nowMs - this.#total.startMs, 0.001) * this.#recordsPerMs) + 1;
    const isWarm = this.#sent >= warmupRecords;
    const limit = Math.min(isWarm ? numRecords : warmupRecords, this.#sent + GROUP_RECORDS, due);
    if (isWarm && warmupRecords > 0) this.#steady ??= new Latencies(nowMs);
    const records: ProducerRecord[] = [];
    let sizeBytes = 0;
    while (this.#sent < limit && sizeBytes < GROUP_BYTES) {
      const value = this.#payloads.valueAt(this.#sent);
      records.push({ topic, key: this.#payloads.keyAt(this.#sent++), value });
      sizeBytes += value.length;
    }
    const count = records.length;
    const note = (): void => {
      const latencyMs = performance.now() - nowMs;
      for (const each of [this.#total, this.#interval, isWarm ? this.#steady : undefined]) {
        each?.add(count, sizeBytes, latencyMs);
      }
    };
    const fail = (error: unknown): void => {
      this.#failure ??= error;
    };
    const sending: Promise<void> = sender
      .sendBatch(records)
      .then(note, fail)
      .finally(() => this.#open.delete(sending));
    this.#open.add(sending);
  }
}

export async function producerPerformance(flags: ProducerPerformanceFlags): Promise<void> {
  if (!Number(flags.throughput)) {
    throw wrongCall(`--throughput cannot be "${flags.throughput}".`, 'Give records a second, or -1 for no limit.');
  }
  if ((flags.warmupRecords ?? 0) >= flags.numRecords) throw wrongCall('--warmup-records must be below --num-records.');
  const payloads = await openPayloads(flags);
  const madeUpId = flags.transactionDurationMs === undefined ? undefined : `performance-producer-${randomUUID()}`;
  const properties = await clientProperties(
    flags,
    { 'client.id': 'perf-producer-client', 'transactional.id': madeUpId },
    { 'transactional.id': flags.transactionalId },
  );
  const options = producerOptions(properties);
  await withClient(properties, async (client) => {
    const producer = client.producer(options);
    await client.admin.describeCluster();
    const load = new Load(flags, payloads, stopSignal());
    while (!load.isDone) {
      if (options.transactionalId === undefined) await load.sendFor(producer, Number.POSITIVE_INFINITY);
      else await producer.transaction((transaction) => load.sendFor(transaction, flags.transactionDurationMs ?? 3000));
    }
    await load.finish(producer);
  });
}
