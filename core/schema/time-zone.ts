// Time zones, from the rules that Node carries. The zone of the machine is never used.
import { DAY_MS } from '../common/duration.ts';
import { UsageError } from '../common/errors.ts';
import { suggestName } from '../common/nearest.ts';
import { quoteValue } from './bad-value.ts';
import { timestampToMillis } from './temporal.ts';

const MAX_DATE_MS = 8.64e15;
const MAX_CACHED_DAYS = 50_000;
const OFFSET = /^(?:Z|UTC?|GMT|(?:UTC?|GMT)?([+\u2212-])(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d))?)?)$/i;

export interface TimeZone {
  readonly name: string;
  /** Seconds ahead of UTC at an instant. */
  offsetAt(millis: number): number;
}

export const UTC: TimeZone = { name: 'UTC', offsetAt: () => 0 };

/** Seconds ahead of UTC for Z, UTC, +02, +0200, GMT+2:00 and their like. */
export function parseOffset(text: string): number | undefined {
  const match = OFFSET.exec(text);
  if (!match) return undefined;
  const [, sign = '+', hours = 0, minutes = 0, seconds = 0] = match;
  const size = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  if (size > 18 * 3600) return undefined;
  return sign === '+' ? size : 0 - size;
}

/** A region such as Europe/Berlin, or a fixed offset. */
export function timeZone(name: string): TimeZone {
  const zone = findTimeZone(name);
  if (zone) return zone;
  throw new UsageError('UNKNOWN_TIME_ZONE', {
    message: `Unknown time zone ${quoteValue(name)}.`,
    hint: suggestName(name, ['UTC', ...Intl.supportedValuesOf('timeZone')]),
  });
}

const regions: Map<string, TimeZone> = new Map();

export function findTimeZone(name: string): TimeZone | undefined {
  const offset = parseOffset(name);
  if (offset !== undefined) return offset === 0 ? UTC : { name, offsetAt: () => offset };
  // Node would take CST for Chicago and BST for Dhaka, which is seldom what the writer meant.
  if (/^[a-z]{3}$/i.test(name) && !/^[CEW]ET$/i.test(name)) return undefined;
  const zone = regions.get(name.toLowerCase()) ?? regionZone(name);
  if (zone) regions.set(name.toLowerCase(), zone);
  return zone;
}

/** The instants at which the zone's clocks show a time: none if they skip it, and two if they repeat it. */
export function instantsAt(localMicros: bigint, zone: TimeZone): bigint[] {
  if (zone === UTC) return [localMicros];
  const millis = timestampToMillis(localMicros);
  const before = zone.offsetAt(millis - DAY_MS);
  const after = zone.offsetAt(millis + DAY_MS);
  return (before === after ? [before] : [before, after])
    .filter((offset) => zone.offsetAt(millis - offset * 1000) === offset)
    .map((offset) => localMicros - BigInt(offset * 1_000_000));
}

/** Java's rule: a repeated time is the earlier one, and a skipped time moves forward by the length of the gap. */
export function firstInstantAt(localMicros: bigint, zone: TimeZone): bigint {
  const [first] = instantsAt(localMicros, zone);
  return first ?? localMicros - BigInt(zone.offsetAt(timestampToMillis(localMicros) - DAY_MS) * 1_000_000);
}

function regionZone(name: string): TimeZone | undefined {
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
  const lookUp = (millis: number): number => {
    const text = format.format(Math.max(-MAX_DATE_MS, Math.min(millis, MAX_DATE_MS)));
    return parseOffset(text.slice(text.indexOf('GMT'))) ?? 0;
  };
  // A look-up takes microseconds, and most days have one offset from start to end.
  const atMidnight = new Map<number, number>();
  const offsetOfDay = (day: number): number => {
    let offset = atMidnight.get(day);
    if (offset === undefined) {
      if (atMidnight.size >= MAX_CACHED_DAYS) atMidnight.clear();
      offset = lookUp(day * DAY_MS);
      atMidnight.set(day, offset);
    }
    return offset;
  };
  return {
    name,
    offsetAt(millis: number): number {
      const day = Math.floor(millis / DAY_MS);
      const offset = offsetOfDay(day);
      return offset === offsetOfDay(day + 1) ? offset : lookUp(millis);
    },
  };
}
