import { UsageError } from './errors.ts';

export const DAY_MS = 86_400_000;

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS } as const;

/** Milliseconds, or a number with its unit, such as `'5m'`. */
export type Duration = number | `${number}${keyof typeof UNIT_MS}`;

export function parseDuration(duration: number | string): number {
  const match = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?$/.exec(String(duration));
  if (!match) {
    throw new UsageError('INVALID_DURATION', {
      message: `"${duration}" is not a duration.`,
      hint: 'Write a number and one of ms, s, m, h or d, such as 5m.',
    });
  }
  return Math.round(Number(match[1]) * UNIT_MS[(match[2] ?? 'ms') as keyof typeof UNIT_MS]);
}
