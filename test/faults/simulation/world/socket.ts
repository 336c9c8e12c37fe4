import { Duplex } from 'node:stream';
import type { Process } from './process.ts';

/** One end of a connection. It hands on whole frames: each starts with its size in four bytes. */
export class Socket extends Duplex {
  readonly process: Process;
  onFrame: (frame: Buffer) => void = () => {};
  /** Told once, when this end closes or its process dies. */
  onEnd: (silently: boolean) => void = () => {};
  #unsent: Buffer | undefined;
  /** What is on its way here, in order. An error ends the connection. */
  readonly #arriving: (Buffer | Error)[] = [];
  #lastArrivalMs = 0;
  #hasEnded = false;

  constructor(process: Process) {
    super();
    this.process = process;
    process.onDeath.add(this.#end);
  }

  /** Nothing overtakes what was sent before it. */
  receive(item: Buffer | Error, delayMs: number): void {
    const { nowMs } = this.process.world;
    this.#lastArrivalMs = Math.max(this.#lastArrivalMs, nowMs + delayMs);
    this.#arriving.push(item);
    this.process.after(this.#lastArrivalMs - nowMs, () => {
      const first = this.#arriving.shift();
      if (first instanceof Error) this.destroy(first);
      else if (!this.destroyed) this.push(first);
    });
  }

  override _read(): void {}

  override _writev(chunks: { chunk: Buffer }[], callback: () => void): void {
    const parts = chunks.map(({ chunk }) => chunk);
    let bytes = Buffer.concat(this.#unsent ? [this.#unsent, ...parts] : parts);
    while (!this.#hasEnded && this.process.alive && bytes.length >= 4 && bytes.length >= 4 + bytes.readInt32BE(0)) {
      const frame = bytes.subarray(0, 4 + bytes.readInt32BE(0));
      bytes = bytes.subarray(frame.length);
      this.onFrame(frame);
    }
    this.#unsent = bytes.length > 0 ? bytes : undefined;
    callback();
  }

  override _final(callback: () => void): void {
    callback();
    this.destroy();
  }

  override _destroy(error: Error | null, callback: (error: Error | null) => void): void {
    this.#end(false);
    callback(error);
  }

  readonly #end = (silently: boolean): void => {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.process.onDeath.delete(this.#end);
    this.onEnd(silently);
  };
}
