import type { LogClient } from '../../../core/client/log-client.ts';
import { messageOf } from '../../../core/common/errors.ts';
import { delay } from '../../../core/platform/clock.ts';
import { groupIdOf, transactionalIdOf } from '../../../core/steps/names.ts';
import type { StepContext } from '../../../core/steps/step.ts';

const SWEEP_INTERVAL_MS = 500;

/** Aborts whatever holders of the id have left open, and refuses them from now on. */
export async function fence(log: LogClient, transactionalId: string): Promise<void> {
  const producer = log.batchProducer({ transactionalId });
  try {
    await producer.init();
  } finally {
    await producer.close();
  }
}

/**
 * Ends the open transactions of instances that are not in the step's group. They would hold back offsets, changelogs
 * and output until they timed out. Only speed depends on this: the group's generation keeps them from committing.
 */
export class Fencer {
  readonly #context: StepContext;
  readonly #closing: AbortController = new AbortController();
  #sweeping: Promise<void> | undefined;
  #isWantedAgain: boolean = false;
  #hasWarned: boolean = false;

  constructor(context: StepContext) {
    this.#context = context;
  }

  /** Works in the background. */
  sweep(): void {
    this.#isWantedAgain = this.#sweeping !== undefined;
    if (this.#closing.signal.aborted) return;
    this.#sweeping ??= this.#fenceStrays()
      .catch((error: unknown) => this.#warn(error))
      .then(() => {
        this.#sweeping = undefined;
        if (this.#isWantedAgain) this.sweep();
      });
  }

  /** Sweeps now and then for as long as work takes that a stray transaction can hold up. */
  async during<Result>(work: Promise<Result>): Promise<Result> {
    const ended = new AbortController();
    const repeat = async (): Promise<void> => {
      for (;;) {
        await delay(this.#context.log.clock, SWEEP_INTERVAL_MS, ended.signal);
        if (ended.signal.aborted || this.#closing.signal.aborted) return;
        this.sweep();
      }
    };
    void repeat();
    try {
      return await work;
    } finally {
      ended.abort();
    }
  }

  close(): void {
    this.#closing.abort();
  }

  async #fenceStrays(): Promise<void> {
    const { log, pipeline, name, instanceId } = this.#context;
    const prefix = transactionalIdOf(pipeline, name, '');
    const open = (await log.admin.listTransactions({ states: ['Ongoing'] }))
      .map(({ transactionalId }) => transactionalId)
      .filter((id) => id.startsWith(prefix) && id !== prefix + instanceId);
    if (open.length === 0) return;
    const [group] = await log.admin.describeGroups([groupIdOf(pipeline, name)]);
    const members = new Set(group?.members.map(({ groupInstanceId }) => prefix + groupInstanceId));
    if (this.#closing.signal.aborted) return;
    await Promise.all(open.filter((id) => !members.has(id)).map((id) => fence(log, id)));
  }

  #warn(error: unknown): void {
    if (this.#hasWarned || this.#closing.signal.aborted) return;
    this.#hasWarned = true;
    const { log, name } = this.#context;
    const consequence = 'so it may have to wait for their transactions to time out';
    log.logger.warn(`${name} could not fence instances that have gone, ${consequence}: ${messageOf(error)}`, {
      step: name,
    });
  }
}
