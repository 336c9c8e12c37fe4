import { extname } from 'node:path';
import { MessageChannel, Worker } from 'node:worker_threads';
import { MillraceError, messageOf } from '../../../core/common/errors.ts';
import { servePort } from '../../../core/protocol/port-transport.ts';
import type { StepMeter } from '../../../core/steps/meter.ts';
import type { StepCounters } from '../../../core/steps/step.ts';
import { addTimings } from '../../metrics/timings.ts';
import type { Pipeline } from '../pipeline.ts';
import type { Workspace } from '../workspace.ts';
import { type Command, errorOf, type Notice, type Order, type ThreadSetup } from './messages.ts';

/** A worker thread, as the main one sees it. */
export class Thread {
  /** By step, as last told. A closed step keeps its last. */
  readonly counters: Map<string, StepCounters> = new Map();
  /** By step: where its timings are added. */
  readonly meters: Map<string, StepMeter | undefined> = new Map();
  readonly #worker: Worker;
  readonly #waiting: Map<number, (error: Error | undefined) => void> = new Map();
  #lastId: number = 0;
  #failure: Error | undefined;

  constructor({ recipe, secrets, topics, steps }: Pipeline, { broker, connection, log }: Workspace) {
    const ports = broker && new MessageChannel();
    if (broker && ports) servePort(ports.port1, broker.dispatcher);
    const workerData: ThreadSetup = {
      ...{ recipe, secrets, topics, connection, port: ports?.port2 },
      steps: steps.map(({ name, kind, writes }) => ({ name, kind, writes })),
    };
    const entry = new URL(`./worker${extname(import.meta.url)}`, import.meta.url);
    this.#worker = new Worker(entry, { workerData, transferList: ports ? [ports.port2] : [] });
    this.#worker.on('message', (notice: Notice) => {
      if ('level' in notice) log.logger[notice.level](notice.message, notice.fields);
      else if ('timings' in notice) addTimings(this.meters.get(notice.step), notice.timings);
      else if ('counters' in notice) for (const [step, counters] of notice.counters) this.counters.set(step, counters);
      else this.#settle(notice.id, notice.error && errorOf(notice.error));
    });
    this.#worker.on('error', (cause) => this.#fail(`A thread failed: ${messageOf(cause)}`, cause));
    this.#worker.on('exit', (status) => this.#fail(`A thread ended with status ${status}.`));
  }

  ask(step: string, order: Order): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      const id = ++this.#lastId;
      this.#waiting.set(id, (error) => (error ? reject(error) : resolve()));
      this.#worker.postMessage({ ...order, id, step } satisfies Command);
    });
  }

  /** Its steps must be closed first. */
  async end(): Promise<void> {
    await this.#worker.terminate();
  }

  #settle(id: number, error: Error | undefined): void {
    this.#waiting.get(id)?.(error);
    this.#waiting.delete(id);
  }

  #fail(message: string, cause?: unknown): void {
    this.#failure ??= new MillraceError('THREAD_FAILED', { message, cause });
    for (const id of [...this.#waiting.keys()]) this.#settle(id, this.#failure);
  }
}
