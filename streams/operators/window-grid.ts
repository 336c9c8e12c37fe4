// Where tumbling and hopping windows start and end.
import { DAY_MS } from '../../core/common/duration.ts';
import { firstInstantAt, type TimeZone } from '../../core/schema/time-zone.ts';
import type { Windows } from '../nodes.ts';

const MAX_DATE_MS = 8.64e15;

export interface WindowGrid {
  /** The first start that is later than the time. */
  startAfter(timeMs: number): number;
  endOf(startMs: number): number;
  /** The start of the first window that ends after the time. */
  firstOpenAt(timeMs: number): number;
}

export function gridOf({ sizeMs, advanceMs, zone }: Pick<Windows, 'sizeMs' | 'advanceMs' | 'zone'>): WindowGrid {
  if (!zone) return evenGrid(sizeMs, advanceMs);
  return sizeMs % DAY_MS === 0 && advanceMs % DAY_MS === 0
    ? dayGrid(sizeMs, advanceMs, zone)
    : clockGrid(sizeMs, advanceMs, zone);
}

function multipleAfter(timeMs: number, stepMs: number): number {
  return (Math.floor(timeMs / stepMs) + 1) * stepMs;
}

function evenGrid(sizeMs: number, advanceMs: number): WindowGrid {
  return {
    startAfter: (timeMs) => multipleAfter(timeMs, advanceMs),
    endOf: (startMs) => startMs + sizeMs,
    firstOpenAt: (timeMs) => multipleAfter(timeMs - sizeMs, advanceMs),
  };
}

/** Days count from the start's midnight, which clocks may have skipped or shown twice. */
function dayGrid(sizeMs: number, advanceMs: number, zone: TimeZone): WindowGrid {
  const localAt = (timeMs: number): number => timeMs + zone.offsetAt(timeMs) * 1000;
  const instantAt = (localMs: number): number =>
    Number.isSafeInteger(localMs) ? Number(firstInstantAt(BigInt(localMs) * 1000n, zone) / 1000n) : localMs;
  return {
    startAfter: (timeMs) => instantAt(multipleAfter(localAt(timeMs), advanceMs)),
    endOf: (startMs) => instantAt(Math.floor(localAt(startMs) / DAY_MS) * DAY_MS + sizeMs),
    firstOpenAt: (timeMs) => instantAt(multipleAfter(localAt(timeMs) - sizeMs, advanceMs)),
  };
}

/**
 * A window starts whenever the zone's clocks show a multiple of the advance, or jump over one. So an hour that they
 * repeat has windows of its own. A tumbling window lasts until the next starts, and a hopping one at least that long.
 */
function clockGrid(sizeMs: number, advanceMs: number, zone: TimeZone): WindowGrid {
  const offsetAt = (timeMs: number): number => zone.offsetAt(timeMs) * 1000;

  function startAfter(timeMs: number): number {
    const offsetMs = offsetAt(timeMs);
    const localMs = multipleAfter(timeMs + offsetMs, advanceMs);
    let [before, changeMs] = [timeMs, localMs - offsetMs];
    if (Math.abs(timeMs) > MAX_DATE_MS || offsetAt(changeMs) === offsetMs) return changeMs;
    while (changeMs - before > 1) {
      const middle = before + Math.floor((changeMs - before) / 2);
      if (offsetAt(middle) === offsetMs) before = middle;
      else changeMs = middle;
    }
    const shownMs = changeMs + offsetAt(changeMs);
    return shownMs >= localMs || shownMs % advanceMs === 0 ? changeMs : startAfter(changeMs);
  }

  function latestStartAt(timeMs: number): number {
    let startMs = Number.POSITIVE_INFINITY;
    for (let backMs = advanceMs; startMs > timeMs; backMs *= 2) startMs = startAfter(timeMs - backMs);
    for (let next = startAfter(startMs); next <= timeMs; next = startAfter(next)) startMs = next;
    return startMs;
  }

  const tumbles = sizeMs === advanceMs;
  return {
    startAfter,
    endOf: (startMs) => (tumbles ? startAfter(startMs) : Math.max(startAfter(startMs), startMs + sizeMs)),
    firstOpenAt(timeMs: number): number {
      if (Math.abs(timeMs) > MAX_DATE_MS) return timeMs;
      return tumbles ? latestStartAt(timeMs) : Math.min(latestStartAt(timeMs), startAfter(timeMs - sizeMs));
    },
  };
}
