import { type Step, type StepContext, type StepCounters, sumCounters } from '../../../core/steps/step.ts';
import { threadDirectory } from '../state-directories.ts';
import type { PlainContext } from './messages.ts';
import type { Thread } from './thread.ts';

/** Waits for all, so that nothing is still at work when the first failure is thrown. */
async function all(work: readonly Promise<void>[]): Promise<void> {
  const failures: unknown[] = [];
  await Promise.all(work.map((each) => each.catch((error: unknown) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
}

/** A query or job with an instance in each thread. They share its tasks as processes do, through its group. */
export class ThreadedStep implements Step {
  readonly #context: StepContext;
  readonly #threads: readonly Thread[];

  constructor(context: StepContext, threads: readonly Thread[]) {
    this.#context = context;
    this.#threads = context.replays && context.mode !== 'follow' ? threads.slice(0, 1) : threads;
    for (const thread of threads) thread.counters.delete(context.name);
    for (const thread of threads) thread.meters.set(context.name, context.meter);
  }

  get counters(): StepCounters {
    return sumCounters(this.#threads.map((thread) => thread.counters.get(this.#context.name)));
  }

  start(): Promise<void> {
    const {
      log: _log,
      meter: _meter,
      mask: _mask,
      topicSettings: _settings,
      writersOf: _writers,
      advertisedUrl: _url,
      ...plain
    } = this.#context;
    // The first thread is the instance that runs with no threads, so a change of their number keeps its state.
    const contextOf = (index: number): PlainContext => ({
      ...plain,
      ...(index > 0 && {
        replays: false,
        instanceId: `${plain.instanceId}-${index + 1}`,
        stateDirectory: threadDirectory(plain.stateDirectory, index + 1),
      }),
    });
    return all(
      this.#threads.map((thread, index) => thread.ask(plain.name, { action: 'start', context: contextOf(index) })),
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    const { name } = this.#context;
    const stop = (): void => {
      // A thread that cannot be asked has failed its `run` too.
      for (const thread of this.#threads) thread.ask(name, { action: 'stop' }).catch((): void => {});
    };
    const runs = this.#threads.map((thread) => thread.ask(name, { action: 'run' }));
    for (const run of runs) run.catch(stop);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    await all(runs).finally(() => signal.removeEventListener('abort', stop));
  }

  close(): Promise<void> {
    return all(this.#threads.map((thread) => thread.ask(this.#context.name, { action: 'close' })));
  }
}
