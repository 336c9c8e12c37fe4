import type { BatchConsumer, TopicPartition } from '../../core/client/batch-api.ts';
import { Signal } from '../../core/client/signal.ts';
import { type Manifest, RUN_KEY } from '../../core/steps/manifest.ts';
import { progressTopic } from '../../core/steps/names.ts';
import { applyEntry, manifestKey, POLL_TIMEOUT_MS, takeEntries } from '../../core/steps/progress-entries.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { latestOffsets } from '../../core/steps/topics.ts';

/** Follows the step's own progress topic, through which an instance knows of the tasks that run elsewhere. */
export class OwnProgress {
  readonly entries: Map<string, unknown> = new Map();
  /** Rises with every entry. */
  revision: number = 0;
  /** Rises whenever a start takes back what the tasks have said of this run. */
  runCount: number = 0;
  readonly #context: StepContext;
  readonly #partition: TopicPartition;
  readonly #consumer: BatchConsumer;
  readonly #changed: Signal = new Signal();
  readonly #keysOfRun: Set<string> = new Set();
  readonly #following: Promise<void>;
  #position: number = 0;
  #failure: { readonly error: unknown } | undefined;
  #closed: boolean = false;

  constructor(context: StepContext, onChange: () => void) {
    this.#context = context;
    this.#partition = { topic: progressTopic(context.pipeline, context.name), partition: 0 };
    this.#consumer = context.log.batchConsumer({});
    this.#consumer.assign([this.#partition]);
    this.#following = this.#follow(onChange);
  }

  /** The entry, unless it is from an earlier run. */
  ofThisRun(key: string): unknown {
    return this.#keysOfRun.has(key) ? this.entries.get(key) : undefined;
  }

  manifestOfThisRun(stage: string, partition: number): Manifest | undefined {
    return this.ofThisRun(manifestKey(stage, partition)) as Manifest | undefined;
  }

  /** Waits for all that was committed before the call, and so for the transactions that are open here now. */
  async catchUp(): Promise<void> {
    const [end] = await latestOffsets(this.#context.log, [this.#partition], 'read_uncommitted');
    await this.#changed.until(() => this.#position >= (end?.offset ?? 0) || this.#closed || Boolean(this.#failure));
    this.check();
  }

  check(): void {
    if (this.#failure) throw this.#failure.error;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#consumer.wake();
    await this.#following;
    await this.#consumer.close();
  }

  async #follow(onChange: () => void): Promise<void> {
    while (!this.#closed && !this.#failure) {
      const { revision } = this;
      try {
        takeEntries(await this.#consumer.poll(POLL_TIMEOUT_MS), (_topic, key, value) => this.#take(key, value));
        this.#position = this.#consumer.position(this.#partition) ?? 0;
      } catch (error) {
        this.#failure = { error };
      }
      this.#changed.notify();
      if (revision !== this.revision || this.#failure) onChange();
    }
  }

  #take(key: string, value: unknown): void {
    if (key === RUN_KEY) {
      this.#keysOfRun.clear();
      this.runCount++;
    }
    this.#keysOfRun.add(key);
    applyEntry(this.entries, key, value);
    this.revision++;
  }
}
