import type { BatchConsumer } from '../client/batch-api.ts';
import { present } from '../common/errors.ts';
import { type Manifest, NO_WATERMARK, RUN_KEY, type Run } from './manifest.ts';
import { leastOf, ManifestHistory, NOTHING_REACHED, type Reached } from './manifest-history.ts';
import { progressTopic } from './names.ts';
import { applyEntry, catchUp, isManifestKey, POLL_TIMEOUT_MS, takeEntries } from './progress-entries.ts';
import type { StepContext } from './step.ts';
import { latestOffsets, partitionCounts, partitionsOf } from './topics.ts';

export interface UpstreamOptions {
  /** Called when manifests have arrived or following has failed. */
  readonly onChange: () => void;
  /** Topics that the step writes and reads itself. */
  readonly ownTopics?: readonly string[];
}

/** How far the writers of one partition have come, as seen from a reader's position in it. */
export interface PartitionProgress extends Reached {
  readonly writtenBy: 'outside' | 'source' | 'stage';
  /** The last stable offset at the start. A run that ends reads an outside topic no further. */
  readonly bound: number;
  /** `position` is the first offset that is not processed yet. */
  advance(position: number): void;
}

interface FollowedStep {
  readonly history: ManifestHistory;
  readonly entries: Map<string, unknown>;
}

/** Follows the progress topics of the steps that write a step's inputs. */
export class Upstream {
  readonly #context: StepContext;
  readonly #options: UpstreamOptions;
  readonly #consumer: BatchConsumer;
  /** By progress topic. */
  readonly #steps: Map<string, FollowedStep> = new Map();
  readonly #bounds: Map<string, number> = new Map();
  #waiting: (() => void)[] = [];
  #following: Promise<void> = Promise.resolve();
  #failure: { readonly error: unknown } | undefined;
  #closed: boolean = false;
  /** Counts arrivals, so that readers work out their progress again only when it can have changed. */
  #revision: number = 0;

  private constructor(context: StepContext, options: UpstreamOptions) {
    this.#context = context;
    this.#options = options;
    this.#consumer = context.log.batchConsumer({});
  }

  static async open(context: StepContext, topics: readonly string[], options: UpstreamOptions): Promise<Upstream> {
    const upstream = new Upstream(context, options);
    try {
      await upstream.#start([...new Set([...topics, ...(options.ownTopics ?? [])])]);
    } catch (error) {
      await upstream.close();
      throw error;
    }
    return upstream;
  }

  reader(topic: string, partition: number): PartitionProgress {
    const histories = this.#writersOf(topic).map((step) => this.#followed(step).history);
    const bound = this.#bounds.get(`${topic}:${partition}`) ?? 0;
    const ends = this.#context.mode !== 'follow';
    let position = 0;
    let revision = -1;
    let reached = NOTHING_REACHED;
    const current = (): Reached => {
      if (revision === this.#revision) return reached;
      revision = this.#revision;
      const now =
        histories.length === 0
          ? { watermarkMs: NO_WATERMARK, loaded: true, finished: ends }
          : leastOf(histories.map((history) => history.reached(topic, partition, position)));
      // Manifests do not cover what others wrote to the topic before this run.
      const caughtUp = position >= bound;
      const watermarkMs = Math.max(reached.watermarkMs, now.watermarkMs);
      reached = { watermarkMs, loaded: reached.loaded || (caughtUp && now.loaded), finished: caughtUp && now.finished };
      return reached;
    };
    return {
      writtenBy: this.#writtenBy(topic),
      bound,
      advance(next: number): void {
        if (next < position) reached = NOTHING_REACHED;
        if (next !== position) revision = -1;
        position = next;
      },
      get watermarkMs(): number {
        return current().watermarkMs;
      },
      get loaded(): boolean {
        return current().loaded;
      },
      get finished(): boolean {
        return current().finished;
      },
    };
  }

  /** The entry's value as far as it has arrived. */
  latest(step: string, key: string): unknown {
    return this.#followed(step).entries.get(key);
  }

  /** Waits for the entry: a record can be seen before the entry that committed with it. */
  async entry(step: string, key: string): Promise<unknown> {
    const { entries } = this.#followed(step);
    while (!entries.has(key) && !this.#closed) {
      this.check();
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    return entries.get(key);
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

  #writersOf(topic: string): string[] {
    if (this.#options.ownTopics?.includes(topic)) return [this.#context.name];
    return this.#context.writersOf(topic).map(({ name }) => name);
  }

  #writtenBy(topic: string): PartitionProgress['writtenBy'] {
    if (this.#options.ownTopics?.includes(topic)) return 'stage';
    const writers = this.#context.writersOf(topic);
    if (writers.length === 0) return 'outside';
    return writers.every(({ kind }) => kind === 'source') ? 'source' : 'stage';
  }

  #followed(step: string): FollowedStep {
    return present(this.#steps.get(progressTopic(this.#context.pipeline, step)), `progress of step ${step}`);
  }

  async #start(topics: readonly string[]): Promise<void> {
    const { log, pipeline } = this.#context;
    const stable = await latestOffsets(log, partitionsOf(await partitionCounts(log, topics)), 'read_committed');
    for (const { topic, partition, offset } of stable) this.#bounds.set(`${topic}:${partition}`, offset);
    for (const step of topics.flatMap((topic) => this.#writersOf(topic))) {
      this.#steps.set(progressTopic(pipeline, step), { history: new ManifestHistory(), entries: new Map() });
    }
    if (this.#steps.size === 0) return;
    await catchUp(log, this.#consumer, [...this.#steps.keys()], this.#take);
    this.#following = this.#follow();
  }

  readonly #take = (topic: string, key: string, value: unknown): void => {
    const { history, entries } = present(this.#steps.get(topic), `step of ${topic}`);
    if (isManifestKey(key)) history.record(key, value as Manifest | null);
    else if (key === RUN_KEY) history.begin(value as Run);
    else applyEntry(entries, key, value);
    this.#revision++;
  };

  async #follow(): Promise<void> {
    while (!this.#closed && !this.#failure) {
      const revision = this.#revision;
      try {
        takeEntries(await this.#consumer.poll(POLL_TIMEOUT_MS), this.#take);
      } catch (error) {
        this.#failure = { error };
      }
      for (const resume of this.#waiting.splice(0)) resume();
      if (revision !== this.#revision || this.#failure) this.#options.onChange();
    }
  }
}
