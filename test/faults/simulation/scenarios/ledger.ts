// Payments flow from a source, through a job that repartitions them and keeps state, to a sink.
import { z } from 'zod';
import { defineSource, type SourceConnector, type SourceTable } from '../../../../connect/connector.ts';
import { createSinkStep } from '../../../../connect/runtime/sink-step.ts';
import { createSourceStep } from '../../../../connect/runtime/source-step.ts';
import { sourceInTasks } from '../../../../connect/runtime/tasks.ts';
import { compileJob } from '../../../../streams/dsl/job.ts';
import type { Graph } from '../../../../streams/graph.ts';
import { defineJob, formats, stores, windows } from '../../../../streams/index.ts';
import { createGraphStep } from '../../../../streams/runtime/graph-step.ts';
import { checkLedger, type LedgerHistory, type Payment } from '../checker/ledger.ts';
import type { Process } from '../world/process.ts';
import type { World } from '../world/world.ts';
import { Archive, Database } from './destinations.ts';
import { setupOf, type Workload } from './instance.ts';
import { OutsideSystem } from './outside-system.ts';

const LANES = 3;
const WINDOW_MS = 1000;
const ACCOUNTS = ['ann', 'bob', 'cy', 'di'];
const EAGER_COMPACTION = { 'segment.bytes': '1500', 'min.cleanable.dirty.ratio': '0.01' };

const PAYMENTS: SourceTable = {
  name: 'payments',
  topic: 'payments',
  kind: 'stream',
  key: ['lane'],
  timestamp: 'atMs',
  columns: [
    { name: 'id', type: { kind: 'INTEGER' } },
    { name: 'lane', type: { kind: 'INTEGER' } },
    { name: 'account', type: { kind: 'STRING' } },
    { name: 'amount', type: { kind: 'INTEGER' } },
    { name: 'atMs', type: { kind: 'BIGINT' } },
  ],
};

/** Like a replication slot, it forgets what has been confirmed. */
class Bank extends OutsideSystem {
  readonly payments: Payment[] = [];
  readonly #confirmed: number[] = Array(LANES).fill(0);

  add(payment: Omit<Payment, 'id'>): void {
    this.payments.push({ id: this.payments.length, ...payment });
    this.announceChange();
  }

  connector(process: Process): SourceConnector {
    return defineSource({
      config: z.unknown(),
      parallel: true,
      describe: async () => [PAYMENTS],
      open: async ({ state, task, output: outputOf }) => {
        const output = await outputOf(PAYMENTS);
        const lanes = this.#confirmed.map((_, lane) => lane).filter((lane) => lane % task.count === task.index);
        const positions = new Map(lanes.map((lane) => [lane, Number(state.get(`lane-${lane}`) ?? 0)]));
        let stored = new Map(positions);
        const unread = (): Payment[] =>
          this.payments.filter(
            ({ id, lane }) => id >= Math.max(positions.get(lane) ?? Infinity, this.#confirmed[lane]!),
          );
        return {
          poll: async () => {
            await this.call(process);
            for (const { id, lane, account, amount, atMs } of unread().slice(0, process.random.between(1, 6))) {
              output.write([id, lane, account, amount, BigInt(atMs)]);
              positions.set(lane, id + 1);
            }
            return unread().length > 0 ? 'more' : 'caughtUp';
          },
          checkpoint: () => {
            for (const [lane, position] of positions)
              if (position !== stored.get(lane)) state.put(`lane-${lane}`, position);
            stored = new Map(positions);
          },
          committed: async () => {
            await this.call(process);
            for (const [lane, position] of stored) this.#confirmed[lane] = Math.max(this.#confirmed[lane]!, position);
          },
          wait: async (signal) => (unread().length > 0 ? undefined : this.nextChange(process, signal)),
          close: async () => {},
        };
      },
    });
  }
}

function graphOf(windowMs: number | undefined): Graph {
  const job = defineJob('ledger', (builder) => {
    const payments = builder
      .stream('payments', { value: formats.json<Payment>() })
      .selectKey(({ account }) => account)
      .repartition({ name: 'accounts' });
    payments
      .process({
        name: 'statements',
        stores: { last: stores.keyValue<string | null, { number: number; balance: number }>() },
        onRecord({ id, amount }, account, { stores: { last } }) {
          const { number, balance } = last.get(account) ?? { number: 0, balance: 0 };
          const next = { number: number + 1, balance: balance + amount };
          last.put(account, next);
          return [[account, { id, ...next }]];
        },
      })
      .to('statements');
    const accounts = payments.groupByKey();
    if (windowMs === undefined) {
      accounts.aggregate({ name: 'totals', init: () => 0, add: (total, { amount }) => total + amount }).to('totals');
    } else {
      accounts
        .windowedBy(windows.tumbling(windowMs, { emit: 'final' }))
        .count({ name: 'windows' })
        .to('windows');
    }
  });
  return compileJob(job).draft.graph;
}

function feed(world: World, bank: Bank, durationMs: number): void {
  const dice = world.dice.fork();
  let atMs = Date.UTC(2025, 0, 1);
  const pay = (laterMs: number): void => {
    atMs += laterMs;
    bank.add({ lane: dice.between(0, LANES - 1), account: dice.pick(ACCOUNTS), amount: dice.between(1, 99), atMs });
  };
  for (let bursts = dice.between(3, 7); bursts > 0; bursts--) {
    world.scheduler.after(dice.fraction() * durationMs, () => {
      for (let count = dice.between(1, 8); count > 0; count--) pay(dice.between(0, 400));
    });
  }
  world.scheduler.after(durationMs, () => pay(2 * WINDOW_MS));
}

export function ledgerWorkload(world: World): Workload {
  const { dice } = world;
  const bank = new Bank();
  const destination = dice.chance(0.5) ? new Database() : new Archive();
  const [sourceTasks, partitions, compacts] = [dice.pick([1, 1, 2]), dice.between(1, 3), dice.chance(0.4)];
  // Tasks that race can put a partition out of order, and then records are rightly late.
  const windowMs = sourceTasks === 1 && dice.chance(0.5) ? WINDOW_MS : undefined;
  const outputs = ['statements', windowMs === undefined ? 'totals' : 'windows'];
  const inputs = outputs.map((topic) => ({ topic }));
  const history = (): LedgerHistory => ({ payments: bank.payments, windowMs, deliveries: destination.deliveries });
  return {
    steps: [
      {
        name: 'bank',
        kind: 'source',
        writes: ['payments'],
        create: (context, process) =>
          createSourceStep(sourceInTasks(bank.connector(process), sourceTasks), setupOf(context), context),
      },
      {
        name: 'ledger',
        kind: 'job',
        writes: outputs,
        create: (context) => createGraphStep(context, graphOf(windowMs)),
      },
      {
        name: 'out',
        kind: 'sink',
        writes: [],
        create: (context, process) =>
          createSinkStep(destination.connector(process), { ...setupOf(context), inputs }, context),
      },
    ],
    systems: [bank, destination],
    topicSettings(topic) {
      if (topic === 'payments') return { partitions };
      return compacts && topic.startsWith('shop.') ? { config: EAGER_COMPACTION } : undefined;
    },
    feed: (durationMs) => feed(world, bank, durationMs),
    history,
    check: () => checkLedger(history()),
  };
}
