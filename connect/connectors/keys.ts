// Kinds of keys that several connectors take.
import { z } from 'zod';
import { parseDuration } from '../../core/common/duration.ts';

export const namesKey: z.ZodType<string[], string | string[]> = z
  .union([z.string().min(1), z.array(z.string().min(1)).min(1)])
  .transform((names) => [names].flat());

export function durationKey(fallback?: string): z.ZodType<number, string | undefined> {
  const text = z
    .string()
    .regex(/^\d+(?:\.\d+)? ?(?:ms|s|m|h|d)$/, 'write a number and one of ms, s, m, h or d, such as 5s');
  return (fallback === undefined ? text : text.default(fallback)).transform(parseDuration);
}

/** `*` is any text. Unlike a regular expression, it never backtracks. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return name === pattern;
  let end = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, end);
    if (found < 0) return false;
    end = found + part.length;
  }
  return name.startsWith(first) && name.endsWith(last) && end <= name.length - last.length;
}
