// One instance of the simulated pipeline: a source, a stateful job and a sink, on the real runtimes.
import { createSinkStep } from '../../../../connect/runtime/sink-step.ts';
import { createSourceStep } from '../../../../connect/runtime/source-step.ts';
import { Supervisor } from '../../../../connect/runtime/supervisor.ts';
import { sourceInTasks } from '../../../../connect/runtime/tasks.ts';
import { Worker } from '../../../../connect/runtime/workers/worker.ts';
import type { LogClient } from '../../../../core/client/log-client.ts';
import type { RunMode, Step, StepContext, StepKind, TopicSettings } from '../../../../core/steps/step.ts';
import { compileJob } from '../../../../streams/dsl/job.ts';
import type { Graph } from '../../../../streams/graph.ts';
import { defineJob, formats, stores, windows } from '../../../../streams/index.ts';
import { createGraphStep } from '../../../../streams/runtime/graph-step.ts';
import type { Payment } from '../checker/pipeline.ts';
import type { Process } from '../world/process.ts';
import type { StateFolder } from '../world/state-folder.ts';
import type { Bank, Destination } from './connectors.ts';

export interface Blueprint {
  readonly bank: Bank;
  readonly destination: Destination;
  readonly sourceTasks: number;
  readonly windowMs: number | undefined;
  readonly sessionTimeoutMs: number;
  readonly standbyReplicas: number;
  topicSettings(topic: string): TopicSettings | undefined;
}

/** What an instance's data folder gives it. */
export interface Home {
  readonly instanceId: string;
  readonly state: StateFolder;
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

/** Ends when the steps have finished or have committed after the signal, and throws what stops one of them. */
export async function runInstance(
  blueprint: Blueprint,
  process: Process,
  { log, home, mode, signal }: { log: LogClient; home: Home; mode: RunMode; signal: AbortSignal },
): Promise<void> {
  const { bank, destination, sourceTasks, windowMs, ...shared } = blueprint;
  const outputs = ['statements', windowMs === undefined ? 'totals' : 'windows'];
  const writers = [
    { name: 'bank', kind: 'source', writes: ['payments'] },
    { name: 'ledger', kind: 'job', writes: outputs },
  ] as const;
  const openStore = home.state.mount(process);
  const { instanceId } = home;
  const isShared = instanceId !== 'local' && mode === 'follow';
  const worker = isShared ? new Worker({ log, pipeline: 'shop', instanceId, ...shared }) : undefined;
  const supervise = (name: string, kind: StepKind, create: (context: StepContext) => Step): Supervisor => {
    const context = {
      ...({ log, pipeline: 'shop', name, kind, mode, onError: 'stop', ...shared } as const),
      ...{ instanceId, stateDirectory: `/state/${name}`, openStore },
      writersOf: (topic: string) => writers.filter(({ writes }) => writes.some((each) => each === topic)),
    };
    if (!worker || kind === 'job') return new Supervisor({ context, create });
    return worker.supervise({ context, create, usesFiles: false, reads: () => (kind === 'sink' ? outputs : []) });
  };
  const setup = (name: string) => ({ name, config: undefined, directory: '/' });
  const source = sourceInTasks(bank.connector(process), sourceTasks);
  const inputs = outputs.map((topic) => ({ topic }));
  const steps = [
    supervise('bank', 'source', (context) => createSourceStep(source, setup('bank'), context)),
    supervise('ledger', 'job', (context) => createGraphStep(context, graphOf(windowMs))),
    supervise('out', 'sink', (context) =>
      createSinkStep(destination.connector(process), { ...setup('out'), inputs }, context),
    ),
  ];
  for (const step of steps) await step.start(signal);
  await Promise.all(steps.map((step) => step.run(signal)));
  await worker?.close();
}
