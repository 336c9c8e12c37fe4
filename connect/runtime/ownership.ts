// How a step takes its transactional id, when other instances may want it too.
import type { BatchProducer } from '../../core/client/batch-api.ts';
import { codeOf, MillraceError, messageOf } from '../../core/common/errors.ts';
import type { ProgressLog } from '../../core/steps/progress-log.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { OutageError } from '../connector.ts';
import { isBrokenTransaction } from './outages.ts';

const OWNER_KEY = 'owner';

/** One unbroken spell in which this instance owns a connector. */
export interface Tenure {
  /** Asks the group's coordinator, and throws `notOwner` once the spell is over. */
  confirm(): Promise<void>;
}

export interface OwnedContext extends StepContext {
  /** Only where workers form a group. */
  readonly tenure?: Tenure | undefined;
}

export function notOwner(name: string): MillraceError {
  return new MillraceError('NOT_OWNER', { message: `This instance no longer owns ${name}.` });
}

export function isNotOwner(error: unknown): boolean {
  return codeOf(error) === 'NOT_OWNER';
}

/**
 * Fences earlier holders. The first question keeps a former owner from fencing its successor. The second proves that
 * any successor claims the id later than this, even if the process stood still in between.
 */
export async function claim(producer: BatchProducer, { tenure }: OwnedContext): Promise<void> {
  await tenure?.confirm();
  await producer.init();
  await tenure?.confirm();
}

/** Commits the open transaction. It writes something, so that a producer that was fenced fails. */
export async function proveClaim(producer: BatchProducer, progress: ProgressLog, context: StepContext): Promise<void> {
  progress.put(OWNER_KEY, context.instanceId);
  await producer.commit();
  producer.begin();
}

/**
 * A transaction that the broker ended looks like one that another instance fenced. An abort tells them apart: it
 * names the old epoch, which the broker accepts only if nobody has claimed the id since.
 */
export async function explained(error: unknown, producer: BatchProducer): Promise<unknown> {
  if (!isBrokenTransaction(error)) return error;
  try {
    await producer.abort();
  } catch {
    return error;
  }
  return new OutageError(`The broker ended the transaction: ${messageOf(error)}`, error);
}
