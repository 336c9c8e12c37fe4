import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import type { Effects } from '../operators/effects.ts';
import type { Input } from './input.ts';
import type { TaskEntry } from './task-entry.ts';
import type { Wiring } from './wiring.ts';

/** Tasks take turns, and the clock is read, after this many records. */
const TURN_RECORDS = 1024;

/** One partition of each of a stage's inputs, with the operators and the state for them. */
export class Task {
  readonly partition: number;
  /** In the order of the plan, which has tables before the streams that are joined to them. */
  readonly inputs: readonly Input[];
  readonly #wiring: Wiring;
  readonly #effects: Effects;
  readonly #tables: readonly Input[];
  #pastBarrier: boolean;

  constructor(partition: number, inputs: readonly Input[], wiring: Wiring, effects: Effects, pastBarrier: boolean) {
    this.partition = partition;
    this.inputs = inputs;
    this.#wiring = wiring;
    this.#effects = effects;
    this.#tables = inputs.filter((input) => inputs.some(({ plan }) => plan.tables.includes(input.plan)));
    this.#pastBarrier = pastBarrier || this.#tables.length === 0;
  }

  /** What the task's manifest may promise. */
  get watermarkMs(): number {
    const { outputTimes } = this.#wiring;
    return outputTimes.length === 0 ? NO_WATERMARK : Math.min(...outputTimes.map(({ watermarkMs }) => watermarkMs));
  }

  /** Calls are under way. */
  get pending(): boolean {
    return this.#wiring.timed.some(({ pending }) => pending);
  }

  /** When it next has work by the wall clock. */
  get wakeAtMs(): number {
    return Math.min(...this.#wiring.timed.map(({ wakeAtMs }) => wakeAtMs));
  }

  /** Takes one turn, and returns whether it processed anything. */
  work(): boolean {
    if (!this.#pastBarrier) {
      if (this.#tables.some((table) => this.#mayLoad(table) && this.#drain(table))) return true;
      this.#pastBarrier = this.#tables.every(({ progress }) => progress.loaded);
      if (!this.#pastBarrier) return false;
    }
    return this.inputs.length === 1 ? this.#drain(this.inputs[0] as Input) : this.#merge();
  }

  /** Closes windows, fires timers and passes on results. Returns false if the transaction filled up first. */
  advance(): boolean {
    return this.#wiring.timed.every((operator) => operator.advance());
  }

  /** Stores and passes on the updates that were being merged. No commit may come before it. */
  release(): void {
    for (const groups of this.#wiring.groups) groups.release();
  }

  /** Ask once the inputs are loaded. Under steady input there may always be calls under way, but not those first ones. */
  hasPassedOnLoad(): boolean {
    return this.#wiring.timed.every((operator) => operator.hasPassedOnLoad());
  }

  stop(): void {
    for (const operator of this.#wiring.timed) operator.stop();
  }

  entry(topicIds: Readonly<Record<string, string>>): TaskEntry {
    return {
      inputs: this.inputs.map(({ topic, position, highestMs, progress }) => ({
        topic,
        topicId: topicIds[topic] ?? '',
        offset: position,
        highestMs,
        hasEnded: progress.finished,
      })),
      windows: this.#wiring.timed.map(({ site, closedBeforeMs }) => ({ store: site.name, closedBeforeMs })),
      pastBarrier: this.#pastBarrier,
    };
  }

  /** An input can fill one table and be joined to another, which must then be loaded first. */
  #mayLoad(table: Input): boolean {
    const needed = this.#tables.filter(({ plan }) => table.plan.tables.includes(plan));
    return !table.progress.loaded && needed.every(({ progress }) => progress.loaded);
  }

  #hasRoom(): boolean {
    for (const operator of this.#wiring.timed) if (operator.congested) return false;
    return !this.#effects.full;
  }

  #drain(input: Input): boolean {
    let count = 0;
    for (; count < TURN_RECORDS && this.#hasRoom() && input.peek(); count++) input.process();
    return count > 0;
  }

  /** Takes the earliest record first. An input whose next record is still on its way holds the others up. */
  #merge(): boolean {
    const drained = new Set<Input>();
    let count = 0;
    for (; count < TURN_RECORDS && this.#hasRoom(); count++) {
      let earliest: Input | undefined;
      let waiting = false;
      for (const input of this.inputs) {
        if (input.peek()) {
          if (earliest === undefined || input.nextTimestampMs < earliest.nextTimestampMs) earliest = input;
        } else if (!drained.has(input)) {
          if (input.drained) drained.add(input);
          else waiting = true;
        }
      }
      if (waiting || earliest === undefined) break;
      earliest.process();
    }
    return count > 0;
  }
}
