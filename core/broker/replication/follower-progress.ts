export interface FollowerFetch {
  readonly incarnation: string;
  /** All below it is on the follower's disk. */
  readonly offset: number;
  readonly logStartOffset: number;
}

/** What a leader knows of one follower, from its fetches in this epoch. */
export class FollowerProgress {
  incarnation: string | undefined;
  offset: number = -1;
  logStartOffset: number = -1;
  fetchCount: number = 0;
  fetchedAtMs: number = Number.NEGATIVE_INFINITY;
  /** The latest time at which the leader held no more than the follower now does. */
  caughtUpAtMs: number;
  #leaderEndOffset: number = Number.POSITIVE_INFINITY;

  constructor(nowMs: number) {
    this.caughtUpAtMs = nowMs;
  }

  note({ incarnation, offset, logStartOffset }: FollowerFetch, leaderEndOffset: number, nowMs: number): void {
    // Under steady load a follower never reaches the end, so reaching that of its last fetch counts too.
    if (offset >= leaderEndOffset) this.caughtUpAtMs = nowMs;
    else if (offset >= this.#leaderEndOffset) this.caughtUpAtMs = Math.max(this.caughtUpAtMs, this.fetchedAtMs);
    Object.assign(this, { incarnation, offset, logStartOffset, fetchedAtMs: nowMs });
    this.fetchCount++;
    this.#leaderEndOffset = leaderEndOffset;
  }
}
