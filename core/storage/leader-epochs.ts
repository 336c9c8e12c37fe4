import type { EpochEnd } from './api.ts';

export interface EpochStart {
  readonly leaderEpoch: number;
  readonly startOffset: number;
}

/** Where each leader's part of the log begins. Epochs and offsets both rise. */
export class LeaderEpochs {
  /** Replaced, never changed, so a checkpoint can hold on to it. */
  starts: readonly EpochStart[];

  constructor(starts: readonly EpochStart[]) {
    this.starts = starts;
  }

  get current(): number {
    return this.starts.at(-1)?.leaderEpoch ?? 0;
  }

  begin(leaderEpoch: number, startOffset: number): void {
    if (leaderEpoch < 0 || leaderEpoch === this.starts.at(-1)?.leaderEpoch) return;
    const earlier = this.starts.filter((start) => start.leaderEpoch <= leaderEpoch && start.startOffset < startOffset);
    // A leader that wrote nothing can go on to copy more of the epoch before its own.
    this.starts = earlier.at(-1)?.leaderEpoch === leaderEpoch ? earlier : [...earlier, { leaderEpoch, startOffset }];
  }

  /** The epoch of the offset before the given one, or -1. */
  before(offset: number): number {
    return this.starts.findLast((start) => start.startOffset < offset)?.leaderEpoch ?? -1;
  }

  endOf(leaderEpoch: number, logEndOffset: number): EpochEnd {
    if (leaderEpoch === this.current) return { leaderEpoch, endOffset: logEndOffset };
    const next = this.starts.find((start) => start.leaderEpoch > leaderEpoch);
    if (!next || leaderEpoch < 0) return { leaderEpoch: -1, endOffset: -1 };
    const floor = this.starts.findLast((start) => start.leaderEpoch <= leaderEpoch);
    return { leaderEpoch: floor?.leaderEpoch ?? leaderEpoch, endOffset: next.startOffset };
  }

  dropFrom(endOffset: number): void {
    this.starts = this.starts.filter((start) => start.startOffset < endOffset);
  }

  dropBefore(logStartOffset: number): void {
    const index = this.starts.findLastIndex((start) => start.startOffset <= logStartOffset);
    const first = this.starts[index];
    if (first) this.starts = [{ ...first, startOffset: logStartOffset }, ...this.starts.slice(index + 1)];
  }
}
