import { DAY_MS } from '../core/common/duration.ts';
import { UsageError } from '../core/common/errors.ts';
import type { AnyWindows, StreamJoinOptions } from './graph-options.ts';
import type { Windows } from './nodes.ts';

/** Each record updates this many windows within one transaction. */
const MAX_OVERLAP = 100_000;

function invalidWindow(message: string, hint: string): UsageError {
  return new UsageError('INVALID_WINDOW', { message, hint });
}

function isSpan(spanMs: number, leastMs: number): boolean {
  return Number.isSafeInteger(spanMs) && spanMs >= leastMs;
}

export function checkWindows(windows: AnyWindows): Windows {
  const kind = 'gapMs' in windows ? 'session' : 'differenceMs' in windows ? 'sliding' : 'time';
  const sizeMs = 'gapMs' in windows ? windows.gapMs : 'differenceMs' in windows ? windows.differenceMs : windows.sizeMs;
  const advanceMs = 'advanceMs' in windows ? windows.advanceMs : sizeMs;
  const { graceMs = Math.max(DAY_MS - sizeMs, 0), emit } = windows;
  if (!isSpan(sizeMs, 1) || !isSpan(graceMs, 0)) {
    throw invalidWindow(
      `A window cannot have a size of ${sizeMs} ms and a grace period of ${graceMs} ms.`,
      'Use whole milliseconds: at least 1 for the size, and at least 0 for the grace period.',
    );
  }
  if (!isSpan(advanceMs, sizeMs / MAX_OVERLAP) || advanceMs > sizeMs) {
    throw invalidWindow(
      `Windows of ${sizeMs} ms cannot advance by ${advanceMs} ms.`,
      `Advance by at most the size, and by enough that a record lies in at most ${MAX_OVERLAP} windows.`,
    );
  }
  return { kind, sizeMs, advanceMs, graceMs, emit, zone: 'zone' in windows ? windows.zone : undefined };
}

/** Gives the grace period. */
export function checkJoinBounds({
  beforeMs,
  afterMs,
  graceMs = Math.max(DAY_MS - beforeMs - afterMs, 0),
}: Pick<StreamJoinOptions<unknown, unknown, unknown, unknown>, 'beforeMs' | 'afterMs' | 'graceMs'>): number {
  if ([beforeMs, afterMs, graceMs].every((spanMs) => isSpan(spanMs, 0))) return graceMs;
  throw invalidWindow(
    `A join cannot reach ${beforeMs} ms back and ${afterMs} ms ahead with a grace period of ${graceMs} ms.`,
    'Use whole milliseconds, and at least 0.',
  );
}
