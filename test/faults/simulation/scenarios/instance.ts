// One instance of a simulated pipeline, on the real runtimes.
import { Supervisor } from '../../../../connect/runtime/supervisor.ts';
import { Worker } from '../../../../connect/runtime/workers/worker.ts';
import type { LogClient } from '../../../../core/client/log-client.ts';
import type { RunMode, Step, StepContext, StepKind, TopicSettings } from '../../../../core/steps/step.ts';
import type { PipelineVerdict } from '../checker/history.ts';
import type { Process } from '../world/process.ts';
import type { StateFolder } from '../world/state-folder.ts';
import type { OutsideSystem } from './outside-system.ts';

export interface PlannedStep {
  readonly name: string;
  readonly kind: StepKind;
  readonly writes: readonly string[];
  create(context: StepContext, process: Process): Step;
}

/** A pipeline, the systems at its ends, and the judge of what arrives. */
export interface Workload {
  readonly steps: readonly PlannedStep[];
  readonly systems: readonly OutsideSystem[];
  topicSettings(topic: string): TopicSettings | undefined;
  /** Has the source's system get its data, within that time. */
  feed(durationMs: number): void;
  history(): unknown;
  check(): PipelineVerdict;
}

export interface InstanceOptions extends Pick<StepContext, 'instanceId' | 'sessionTimeoutMs' | 'standbyReplicas'> {
  readonly log: LogClient;
  readonly state: StateFolder;
  readonly mode: RunMode;
  readonly signal: AbortSignal;
}

export function setupOf({ name }: StepContext) {
  return { name, config: undefined, directory: '/' };
}

/** Ends when the steps have finished or have committed after the signal, and throws what stops one of them. */
export async function runInstance(workload: Workload, process: Process, options: InstanceOptions): Promise<void> {
  const { state, signal, ...given } = options;
  const shared = { ...given, pipeline: 'shop', openStore: state.mount(process), topicSettings: workload.topicSettings };
  const worker = given.instanceId !== 'local' && given.mode === 'follow' ? new Worker(shared) : undefined;
  const writersOf = (topic: string) => workload.steps.filter(({ writes }) => writes.includes(topic));
  const supervisors = workload.steps.map((step) => {
    const { name, kind } = step;
    const context: StepContext = {
      ...shared,
      name,
      kind,
      onError: 'stop',
      stateDirectory: `/state/${name}`,
      writersOf,
    };
    const create = (own: StepContext): Step => step.create(own, process);
    if (!worker || kind === 'job') return new Supervisor({ context, create });
    return worker.supervise({ context, create, usesFiles: false, reads: () => [] });
  });
  for (const supervisor of supervisors) await supervisor.start(signal);
  await Promise.all(supervisors.map((supervisor) => supervisor.run(signal)));
  await worker?.close();
}
