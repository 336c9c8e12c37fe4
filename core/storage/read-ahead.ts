import type { Clock, Timer } from '../platform/clock.ts';
import type { Place } from './batch-cursor.ts';
import type { Segment } from './segment.ts';

/** Over all partitions. */
const MAX_KEPT_BYTES: number = 32 * 2 ** 20;
const KEEP_MS = 1000;

/** Verified batches, and the place after them. */
export interface Stretch {
  readonly records: Buffer;
  readonly end: Place;
}

interface Plan {
  readonly from: Place;
  readonly maxBytes: number;
  read(): Stretch | undefined;
}

/**
 * Reads a segment's next batches while its reader is still busy with the last ones. They count only while `from` is
 * that very segment's `lastReadEnd`, which a truncation clears, and they are given out once.
 */
export class ReadAhead {
  readonly #clock: Clock;
  readonly #planned: Map<Segment, Plan> = new Map();
  readonly #kept: Map<Segment, { readonly from: Place; readonly stretch: Stretch; readonly expiry: Timer }> = new Map();
  #keptBytes: number = 0;
  #turn: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  plan(segment: Segment, plan: Plan): void {
    this.#planned.set(segment, plan);
    this.#turn ??= this.#clock.setTimer(0, () => this.#readOne());
  }

  find(segment: Segment, from: Place): Stretch | undefined {
    const kept = this.#kept.get(segment);
    return kept?.from === from ? kept.stretch : undefined;
  }

  /** Must follow every read that gives batches, since their memory is then the reader's. */
  forget(segment: Segment): void {
    this.#planned.delete(segment);
    const kept = this.#kept.get(segment);
    if (!kept) return;
    this.#kept.delete(segment);
    this.#keptBytes -= kept.stretch.records.buffer.byteLength;
    kept.expiry.cancel();
  }

  /** One in each turn, so that the reply goes on leaving meanwhile. */
  #readOne(): void {
    const [first] = this.#planned;
    this.#turn = first && this.#clock.setTimer(0, () => this.#readOne());
    if (!first) return;
    const [segment, { from, maxBytes, read }] = first;
    this.#planned.delete(segment);
    if (segment.lastReadEnd !== from || this.#keptBytes + maxBytes > MAX_KEPT_BYTES) return;
    try {
      const stretch = read();
      if (!stretch) return;
      const expiry = this.#clock.setTimer(KEEP_MS, () => this.forget(segment), { background: true });
      this.#kept.set(segment, { from, stretch, expiry });
      this.#keptBytes += stretch.records.buffer.byteLength;
    } catch {
      // The reader's own read meets the same trouble, and reports it.
    }
  }
}
