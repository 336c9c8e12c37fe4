/** Node empties its queues of ticks and promises after each immediate, so one turn of its loop can take many events. */
const EVENTS_PER_TURN = 128;

/** The process that an event happens in. */
export interface Owner {
  readonly alive: boolean;
  readonly pausedUntilMs: number;
}

interface Event {
  atMs: number;
  order: number;
  callback: (() => void) | undefined;
  readonly owner: Owner | undefined;
}

const isEarlier = (a: Event, b: Event): boolean => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

/** Virtual time. One event runs at a time, with all the promises that it settles. */
export class Scheduler {
  nowMs = 0;
  eventCount = 0;
  /** Changes with the time of every event. */
  digest = 0;
  /** Whose event is running. */
  owner: Owner | undefined;
  readonly #heap: Event[] = [];
  #order = 0;

  after(delayMs: number, callback: () => void, owner?: Owner): { cancel(): void } {
    const event: Event = { atMs: this.nowMs + delayMs, order: 0, callback, owner };
    this.#push(event);
    return {
      cancel: (): void => {
        event.callback = undefined;
      },
    };
  }

  sleep(delayMs: number, owner?: Owner): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve, owner));
  }

  /** Runs events until `isOver`, or until there are none. */
  run(isOver: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      let waiting = 0;
      let hasEnded = false;
      const step = (): void => {
        waiting--;
        if (hasEnded) return;
        const event = isOver() ? undefined : this.#next();
        hasEnded = !event;
        if (!event) {
          resolve();
          return;
        }
        if (waiting === 0) refill();
        this.owner = event.owner;
        this.eventCount++;
        this.digest = (Math.imul(this.digest, 31) + ((this.nowMs * 1024) | 0)) | 0;
        event.callback?.();
      };
      const refill = (): void => {
        for (; waiting < EVENTS_PER_TURN; waiting++) setImmediate(step);
      };
      refill();
    });
  }

  #next(): Event | undefined {
    for (let event = this.#pop(); event; event = this.#pop()) {
      if (!event.callback || event.owner?.alive === false) continue;
      if (event.owner && event.owner.pausedUntilMs > event.atMs) {
        event.atMs = event.owner.pausedUntilMs;
        this.#push(event);
        continue;
      }
      this.nowMs = event.atMs;
      return event;
    }
    return undefined;
  }

  #push(event: Event): void {
    const heap = this.#heap;
    event.order = this.#order++;
    let index = heap.length;
    for (; index > 0 && isEarlier(event, heap[(index - 1) >> 1]!); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1]!;
    }
    heap[index] = event;
  }

  #pop(): Event | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || last === first) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1]!, heap[child]!)) child++;
      if (!isEarlier(heap[child]!, last)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
