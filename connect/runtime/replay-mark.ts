// A sink that stores its offsets with its rows also stores how far it has replayed its dead letters. The log's own
// mark commits just before or after those rows, so a crash can leave either one ahead.
import type { PartitionOffset } from '../../core/client/batch-api.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import { type DeadLetter, readDeadLetters, replayMarkOf } from '../../core/steps/dead-letters.ts';
import { progressTopic } from '../../core/steps/names.ts';
import type { Rejects } from '../../core/steps/rejects.ts';
import type { StepContext } from '../../core/steps/step.ts';

const originOf = ({ origin }: DeadLetter): string => `${origin.topic}:${origin.partition}:${origin.offset}`;

export class StoredReplayMark {
  readonly #context: StepContext;
  /** No sink can read this topic, so the mark is never taken for the offset of an input. */
  readonly #topic: string;
  #next: number | undefined;

  constructor(context: StepContext, stored: readonly PartitionOffset[]) {
    this.#context = context;
    this.#topic = progressTopic(context.pipeline, replayMarkOf(context.name));
    this.#next = stored.find(({ topic }) => topic === this.#topic)?.offset;
  }

  /** To be stored with the rows. */
  get offsets(): PartitionOffset[] {
    return this.#next === undefined ? [] : [{ topic: this.#topic, partition: 0, offset: this.#next }];
  }

  /**
   * Letters that only the log has marked become dead letters again, unless they did so at the time. Gives the range
   * of those that were pending already.
   */
  async restoreUnwritten(rejects: Rejects): Promise<{ readonly from: number; readonly to: number }> {
    const pending = new Set<string>();
    const range = { from: 0, to: 0 };
    for await (const letter of readDeadLetters(this.#context, 'pending')) {
      if (pending.size === 0) range.from = letter.offset;
      range.to = letter.offset + 1;
      pending.add(originOf(letter));
    }
    const next = this.#next ?? range.from;
    if (next >= range.from) return range;
    for await (const letter of readDeadLetters(this.#context, 'all')) {
      if (letter.offset >= range.from) break;
      if (letter.offset < next || letter.bytesOmitted || pending.has(originOf(letter))) continue;
      pending.add(originOf(letter));
      rejects.reject(new BadRecordError(letter.code, { message: 'Its replay was cut short.' }), letter);
    }
    return range;
  }

  /** False if the mark was there already. */
  moveTo(next: number): boolean {
    if (next <= (this.#next ?? -1)) return false;
    this.#next = next;
    return true;
  }
}
