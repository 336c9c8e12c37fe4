// A sink that stores its offsets with its rows also stores how far it has replayed its dead letters. The log's own
// mark commits just before or after those rows, so a crash can leave either one ahead.
import type { PartitionOffset } from '../../core/client/batch-api.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import { type DeadLetter, readDeadLetters, replayMarkOf } from '../../core/steps/dead-letters.ts';
import { progressTopic } from '../../core/steps/names.ts';
import type { ProgressLog } from '../../core/steps/progress-log.ts';
import type { Rejects } from '../../core/steps/rejects.ts';
import type { StepContext } from '../../core/steps/step.ts';

/** Every letter below this offset is settled. It stands in for the sink's mark, which is stored only with rows. */
const SETTLED_KEY = 'replay-settled';

const originOf = ({ origin }: DeadLetter): string => `${origin.topic}:${origin.partition}:${origin.offset}`;

export class StoredReplayMark {
  readonly #context: StepContext;
  readonly #progress: ProgressLog;
  /** No sink can read this topic, so the mark is never taken for the offset of an input. */
  readonly #topic: string;
  #next: number | undefined;
  #pendingEnd: number | undefined;

  constructor(context: StepContext, progress: ProgressLog, stored: readonly PartitionOffset[]) {
    this.#context = context;
    this.#progress = progress;
    this.#topic = progressTopic(context.pipeline, replayMarkOf(context.name));
    this.#next = stored.find(({ topic }) => topic === this.#topic)?.offset;
  }

  /** To be stored with the rows. */
  get offsets(): PartitionOffset[] {
    return this.#next === undefined ? [] : [{ topic: this.#topic, partition: 0, offset: this.#next }];
  }

  /** Letters that only the log has marked become dead letters again, unless they did so at the time. */
  async restoreUnwritten(rejects: Rejects): Promise<void> {
    const pending = new Set<string>();
    let first: number | undefined;
    for await (const letter of readDeadLetters(this.#context, 'pending')) {
      first ??= letter.offset;
      this.#pendingEnd = letter.offset + 1;
      pending.add(originOf(letter));
    }
    if (first === undefined) return;
    const settled = Math.max(this.#next ?? 0, Number(this.#progress.entries.get(SETTLED_KEY) ?? first));
    this.#progress.put(SETTLED_KEY, first);
    if (settled >= first) return;
    for await (const letter of readDeadLetters(this.#context, 'all')) {
      if (letter.offset >= first) break;
      if (letter.offset < settled || letter.bytesOmitted || pending.has(originOf(letter))) continue;
      pending.add(originOf(letter));
      rejects.reject(new BadRecordError(letter.code, { message: 'Its replay was cut short.' }), letter);
    }
  }

  /** Call it once the sink has committed the last replayed row. */
  settle(): void {
    if (this.#pendingEnd !== undefined) this.#progress.put(SETTLED_KEY, this.#pendingEnd);
  }

  /** False if the mark was there already. */
  moveTo(next: number): boolean {
    if (next <= (this.#next ?? -1)) return false;
    this.#next = next;
    return true;
  }
}
