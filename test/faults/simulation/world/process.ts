import type { LogFields, Logger } from '../../../../core/common/logger.ts';
import type { Clock } from '../../../../core/platform/clock.ts';
import type { Dice } from './dice.ts';
import type { Owner } from './scheduler.ts';
import type { World } from './world.ts';

const START_OF_TIME_MS = Date.UTC(2025, 0, 1);
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
/** How JavaScript and Millrace word a mistake in the code. No fault excuses one. */
const BUG =
  /is not a function|Cannot (read|set) propert|is not iterable|before initialization|call stack|bug in Millrace|is out of range\. It must|outside the simulation/;
/** How a consumer words a batch that fails its checksum, which the broker should have held back. */
const DAMAGED_BATCH = /is damaged, or not in format 2/;

/** What outlasts a process. */
export interface Machine {
  readonly host: string;
  clockErrorMs: number;
}

/** A program's run on a machine. Once it is killed, no timer or reply reaches it and nothing that it does counts. */
export class Process implements Owner {
  alive = true;
  /** Until then it only waits for its start, and a fault finds nothing to harm. */
  hasBegun = false;
  /** It lives on beside its successor. */
  isZombie = false;
  pausedUntilMs = 0;
  readonly world: World;
  readonly machine: Machine;
  readonly name: string;
  readonly random: Dice;
  readonly clock: Clock;
  readonly logger: Logger;
  /** `silently` means that the machine went too, so its peers are told nothing. */
  readonly onDeath = new Set<(silently: boolean) => void>();
  /** Asks the program to end in good order, as SIGTERM does. */
  onTerminate: (() => void) | undefined;
  onLog: ((text: string) => void) | undefined;

  constructor(world: World, machine: Machine, name: string) {
    this.world = world;
    this.machine = machine;
    this.name = name;
    this.random = world.dice.fork();
    const bornMs = world.nowMs;
    this.clock = {
      nowMs: () => Math.floor(START_OF_TIME_MS + world.nowMs + machine.clockErrorMs),
      monotonicMs: () => world.nowMs - bornMs,
      setTimer: (delayMs, callback) =>
        this.after(delayMs <= 0 ? 0.02 : Math.min(Math.max(delayMs, 1), LONGEST_TIMEOUT_MS), callback),
    };
    const show = (text: string, fields?: LogFields): void => {
      if (this.alive) world.trace?.(name, `${text} ${fields ? JSON.stringify(fields) : ''}`);
    };
    const complain = (text: string, fields?: LogFields): void => this.report(`${text} ${fields?.reason ?? ''}`);
    this.logger = { debug: show, info: show, warn: complain, error: complain };
  }

  after(delayMs: number, callback: () => void): { cancel(): void } {
    return this.world.scheduler.after(delayMs, callback, this);
  }

  sleep(delayMs: number): Promise<void> {
    return this.world.scheduler.sleep(delayMs, this);
  }

  /** Takes note of a warning or an error. */
  report(problem: unknown): void {
    if (!this.alive) return;
    const text = String(problem);
    this.world.trace?.(this.name, `! ${text}`);
    if (BUG.test(text)) this.world.fail(`crash: ${this.name}: ${problem instanceof Error ? problem.stack : text}`);
    if (DAMAGED_BATCH.test(text)) this.world.fail(`corruption served: ${this.name}: ${text}`);
    this.onLog?.(text);
  }

  pause(durationMs: number): void {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, this.world.nowMs + durationMs);
  }

  /** SIGTERM, and then SIGKILL if that takes too long. */
  terminate(): void {
    this.world.scheduler.after(this.onTerminate ? 3000 : 0, () => this.kill());
    this.after(0, () => this.onTerminate?.());
  }

  kill(silently = false): void {
    if (!this.alive) return;
    this.alive = false;
    for (const listener of this.onDeath) listener(silently);
  }
}
