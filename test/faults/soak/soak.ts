// A broker and a pipeline, as real processes under a steady load, with clients that come and go.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Log, openLog } from '../../../core/index.ts';
import { trendsOf } from './trend.ts';
import { Watched } from './watched.ts';

const TICK_MS = 100;
const ORDERS_PER_TICK = 100;
const SAMPLES = 60;
/** Compacted topics keep tombstones and markers for days, which no run would see the end of. */
const MARKER_RETENTION_MS = 10_000;
const SEGMENT_MS = 5000;
const DRAIN_MS = 120_000;

/** Retention and compaction must come round many times within the run. */
const PROPERTIES = [
  `log.roll.ms=${SEGMENT_MS}`,
  'log.retention.check.interval.ms=2000',
  'log.cleaner.min.cleanable.ratio=0.1',
  `log.cleaner.delete.retention.ms=${MARKER_RETENTION_MS}`,
];
const EXPIRING = '{ partitions: 4, config: { retention.ms: 20000, cleanup.policy: delete } }';
const PIPELINE = `
name: soak
topics:
  orders: ${EXPIRING}
  large: ${EXPIRING}
  recent: ${EXPIRING}
sql: |
  CREATE STREAM orders (id INT, customer INT, amount INT) WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON');
  CREATE STREAM large AS SELECT id, amount FROM orders WHERE amount >= 50;
  CREATE TABLE totals AS SELECT customer, COUNT(*) AS orders FROM orders GROUP BY customer;
  CREATE TABLE recent AS SELECT customer % 10 AS bucket, SUM(amount) AS total FROM orders
    WINDOW TUMBLING (SIZE 10 SECONDS, RETENTION 20 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY customer % 10;
sinks:
  large_file: { type: file, path: out/large.jsonl, from: large, rotate: { every: 2s } }
  totals_file: { type: file, path: totals.jsonl, from: totals, as: table }
`;

/** Takes the pipeline's output away, and checks that each order is in it once. */
class Output {
  readonly #folder: string;
  readonly #awaited = new Set<number>();
  #sent = 0;

  constructor(folder: string) {
    this.#folder = folder;
    mkdirSync(join(folder, 'out'));
  }

  get sent(): number {
    return this.#sent;
  }

  nextOrder(): string {
    const id = this.#sent++;
    if (id % 100 >= 50) this.#awaited.add(id);
    return JSON.stringify({ id, customer: id % 997, amount: id % 100 });
  }

  collect(): void {
    for (const name of readdirSync(join(this.#folder, 'out')).filter((each) => !each.startsWith('.'))) {
      for (const { id } of this.#rowsOf(join('out', name))) {
        if (!this.#awaited.delete(id!)) throw new Error(`The order ${id} is in the output twice, or was never sent.`);
      }
      rmSync(join(this.#folder, 'out', name));
    }
  }

  async drain(): Promise<void> {
    const counted = (): number => this.#rowsOf('totals.jsonl').reduce((sum, { orders }) => sum + orders!, 0);
    for (const deadlineMs = performance.now() + DRAIN_MS; this.#awaited.size > 0 || counted() !== this.#sent; ) {
      if (performance.now() > deadlineMs) {
        throw new Error(
          `${this.#awaited.size} large orders are missing, and ${counted()} of ${this.#sent} were counted.`,
        );
      }
      await sleep(TICK_MS);
      this.collect();
    }
  }

  #rowsOf(path: string): Record<string, number>[] {
    const lines = readFileSync(join(this.#folder, path), 'utf8').split('\n');
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}

async function produce(log: Log, output: Output, isOver: () => boolean): Promise<void> {
  const producer = log.producer({ transactionalId: 'orders' });
  const abort = new Error('The application aborts.');
  for (let tick = 0; !isOver(); tick++) {
    const paced = sleep(TICK_MS);
    const records = Array.from({ length: ORDERS_PER_TICK }, () => ({ topic: 'orders', value: output.nextOrder() }));
    await producer.transaction((transaction) => transaction.sendBatch(records));
    if (tick % 10 === 0) {
      const aborted = producer.transaction((again) => again.sendBatch(records).then(() => Promise.reject(abort)));
      await aborted.catch((error: unknown) => (error === abort ? undefined : Promise.reject(error)));
      output.collect();
    }
    await paced;
  }
}

async function visit(bootstrap: string, isOver: () => boolean): Promise<void> {
  while (!isOver()) {
    const log = await openLog({ bootstrap });
    const options = {
      groupId: 'visitors',
      topics: ['large'],
      autoOffsetReset: 'latest',
      onOutOfRange: 'reset',
    } as const;
    await log.consumer(options).poll(1000).finally(log.close);
    await sleep(5 * TICK_MS);
  }
}

function report(processes: readonly Watched[]): boolean {
  const trends = processes.flatMap(({ name, samples }) => trendsOf(samples).map((trend) => ({ name, ...trend })));
  console.log(`${''.padEnd(24)}${'second third'.padStart(14)}${'last third'.padStart(14)}`);
  for (const { name, measure, earlier, later, isFlat } of trends) {
    const cells = [earlier, later].map((value) =>
      measure === 'handles' ? `${value}` : `${(value / 2 ** 20).toFixed(1)} MiB`,
    );
    const label = `${name} ${measure.replace('Bytes', '')}`.padEnd(24);
    console.log(`${label}${cells.map((cell) => cell.padStart(14)).join('')}  ${isFlat ? 'flat' : 'RISING'}`);
  }
  return trends.every(({ isFlat }) => isFlat);
}

/** True if memory, file handles and disk use stayed flat. Throws if a process ends or the output is wrong. */
export async function runSoak(minutes: number): Promise<boolean> {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-soak-'));
  const processes: Watched[] = [];
  const start = (name: string, args: readonly string[]): Watched =>
    processes[processes.push(new Watched(name, folder, args)) - 1]!;
  let log: Log | undefined;
  let isOver = false;
  try {
    writeFileSync(join(folder, 'soak.yaml'), PIPELINE);
    const output = new Output(folder);
    const broker = start('broker', ['serve', '--port', '0', ...PROPERTIES.flatMap((each) => ['--override', each])]);
    const bootstrap = (await broker.printed(/127\.0\.0\.1:\d+(?= for Kafka)/))[0];
    await start('pipeline', ['run', 'soak.yaml', '--bootstrap-server', bootstrap]).printed(/Running soak/);
    log = await openLog({ bootstrap });
    // Some of a pipeline's topics have these settings of their own.
    const set = { 'segment.ms': SEGMENT_MS, 'delete.retention.ms': MARKER_RETENTION_MS };
    for (const topic of await log.admin.listTopics()) await log.admin.alterConfigs({ topic }, { set });
    const watch = async (): Promise<void> => {
      for (let count = 0; count < SAMPLES && !isOver; count++) {
        await Promise.all([sleep((minutes * 60_000) / SAMPLES), ...processes.map((each) => each.sample())]);
      }
      isOver = true;
    };
    await Promise.all([watch(), produce(log, output, () => isOver), visit(bootstrap, () => isOver)]);
    await output.drain();
    console.log(`${output.sent} orders in ${minutes} minutes, each delivered and counted once.`);
    return report(processes);
  } finally {
    isOver = true;
    await log?.close().catch(() => {});
    await Promise.all(processes.map((each) => each.stop()));
    rmSync(folder, { recursive: true, force: true });
  }
}
