import { type Machine, Process } from './process.ts';
import type { World } from './world.ts';

const BRIEF_MS: readonly [number, number] = [1, 100];

export type Program = (process: Process) => Promise<void>;

/** A program that is started again whenever it fails or is killed, until one run of it ends well. */
export class Service {
  readonly name: string;
  readonly machine: Machine;
  current: Process | undefined;
  isDone = false;
  /** Why it last failed. */
  trouble = '';
  /** The least and the most that the next restart takes. */
  downtimeMs = BRIEF_MS;
  /** Every run that is alive, zombies included. */
  readonly processes = new Set<Process>();
  readonly #world: World;
  readonly #program: Program;
  #runs = 0;
  #failures = 0;

  constructor(world: World, name: string, program: Program, machine: Machine = { host: name, clockErrorMs: 0 }) {
    this.#world = world;
    this.name = name;
    this.machine = machine;
    this.#program = program;
    this.start();
  }

  /** The current run, unless it has ended or not begun. */
  get running(): Process | undefined {
    return this.current?.alive && this.current.hasBegun ? this.current : undefined;
  }

  /** If a run is alive, it stays so as a zombie, and is not started again. */
  start(delayMs = 0): void {
    const process = new Process(this.#world, this.machine, `${this.name}.${++this.#runs}`);
    if (this.current?.alive) this.current.isZombie = true;
    this.current = process;
    this.isDone = false;
    this.processes.add(process);
    process.onDeath.add(() => {
      this.processes.delete(process);
      if (this.current !== process || this.isDone) return;
      this.start(this.#world.dice.scaled(...this.downtimeMs) + Math.min(5 * this.#failures ** 2, 2000));
      this.downtimeMs = BRIEF_MS;
    });
    process.after(delayMs, () => void this.#run(process));
  }

  /** For good. */
  stop(): void {
    this.isDone = true;
    for (const process of this.processes) process.kill();
  }

  async #run(process: Process): Promise<void> {
    process.hasBegun = true;
    this.#world.trace?.(process.name, 'starts');
    try {
      await this.#program(process);
      if (process.alive && this.current === process) this.isDone = true;
    } catch (error) {
      if (!process.alive) return;
      this.trouble = String(error);
      this.#failures++;
      process.report(error);
    }
    if (process.alive) this.#world.trace?.(process.name, 'exits');
    process.kill();
  }
}

/** For `World.until`. */
export function unfinished(services: readonly Service[]): string | undefined {
  const service = services.find(({ isDone }) => !isDone);
  return service && `${service.name} has not finished. ${service.trouble}`;
}
