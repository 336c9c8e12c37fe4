import { DAY_MS } from '../../core/common/duration.ts';
import { badValue, outOfRange, quoteValue } from '../../core/schema/bad-value.ts';
import {
  isTimestampInRange,
  temporalFromNumber,
  temporalToNumber,
  timestampToMillis,
} from '../../core/schema/temporal.ts';
import { firstInstantAt } from '../../core/schema/time-zone.ts';
import type { Typed } from '../analyzer/typed.ts';
import { badArgument, type Overload, overload, type ScalarFunction, scalar } from './declaration.ts';
import { checking } from './regexps.ts';
import { MICROS_PER_DAY, patternNamed, timestampReader, zoneNamed } from './time-texts.ts';

const VOLATILE = { isVolatile: true } as const;

export function checkedTimestamp(micros: bigint, source: string): bigint {
  if (isTimestampInRange(micros)) return micros;
  throw outOfRange(source, 'TIMESTAMP', 'It reaches about 292,000 years either side of 1970.');
}

function checkedDate(days: number): number {
  return temporalFromNumber('DATE', String(days)) as number;
}

function fromMillis(millis: bigint): bigint {
  return checkedTimestamp(millis * 1000n, `${millis} ms`);
}

function formatted(micros: bigint, pattern: string, zone: string = 'UTC'): string {
  return patternNamed(pattern).format(micros, zoneNamed(zone));
}

function unmatched(text: string, pattern: string): never {
  throw badValue(text, 'time', `It must match ${quoteValue(pattern)}.`);
}

function parsed(text: string, pattern: string, zone: string = 'UTC'): bigint {
  return checkedTimestamp(timestampReader(pattern)(text, zoneNamed(zone)) ?? unmatched(text, pattern), text);
}

function formattedDate(days: number, pattern: string): string {
  return formatted(BigInt(days) * MICROS_PER_DAY, pattern);
}

function parsedDate(text: string, pattern: string): number {
  return patternNamed(pattern).parse(text)?.days ?? unmatched(text, pattern);
}

function timePatternNamed(pattern: string): ReturnType<typeof patternNamed> {
  if (patternNamed(pattern).hasDate) throw badArgument(`${quoteValue(pattern)} has a date, but a TIME has none.`);
  return patternNamed(pattern);
}

function patterned(...overloads: Overload<Typed>[]): Overload<Typed>[] {
  return overloads.map((each) => checking(1, patternNamed, checking(2, zoneNamed, each)));
}

function moving(suffix: 'ADD' | 'SUB', results: readonly [string, string, string]): ScalarFunction[] {
  const [sign, way] = suffix === 'ADD' ? [1n, 'later'] : [-1n, 'earlier'];
  const span = (unitMs: number, count: bigint): bigint => sign * BigInt(unitMs) * count * 1000n;
  return [
    scalar(
      `DATE${suffix}`,
      `That many units ${way}, counting only whole days.`,
      [`DATE${suffix}(DAYS, 1, DATE '2024-03-01')`, results[0]],
      overload(['UNIT', 'BIGINT', 'DATE'], 'DATE', (unitMs, count, days) =>
        checkedDate(days + Number(span(unitMs, count) / MICROS_PER_DAY)),
      ),
    ),
    scalar(
      `TIME${suffix}`,
      `That many units ${way}, round the clock.`,
      [`TIME${suffix}(HOURS, 2, TIME '23:00:00')`, results[1]],
      overload(['UNIT', 'BIGINT', 'TIME'], 'TIME', (unitMs, count, micros) =>
        Number(((span(unitMs, count) % MICROS_PER_DAY) + BigInt(micros) + MICROS_PER_DAY) % MICROS_PER_DAY),
      ),
    ),
    scalar(
      `TIMESTAMP${suffix}`,
      `That many units ${way}.`,
      [`TIMESTAMP${suffix}(MINUTES, 5, TIMESTAMP '2024-03-01T12:00:00')`, results[2]],
      overload(['UNIT', 'BIGINT', 'TIMESTAMP'], 'TIMESTAMP', (unitMs, count, micros) =>
        checkedTimestamp(micros + span(unitMs, count), `${count} units ${way}`),
      ),
    ),
  ];
}

function converted(micros: bigint, from: string, to: string): bigint {
  const instant = firstInstantAt(micros, zoneNamed(from));
  return checkedTimestamp(instant + BigInt(zoneNamed(to).offsetAt(timestampToMillis(instant))) * 1_000_000n, to);
}

function formattedMillis(millis: bigint, pattern: string, zone?: string): string {
  return formatted(fromMillis(millis), pattern, zone);
}

function parsedMillis(text: string, pattern: string, zone?: string): bigint {
  return BigInt(timestampToMillis(parsed(text, pattern, zone)));
}

export const TIME_FUNCTIONS: readonly ScalarFunction[] = [
  {
    kind: 'scalar',
    name: 'FROM_UNIXTIME',
    summary: 'The time at a number of milliseconds since 1970, such as ROWTIME or WINDOWSTART.',
    example: ['FROM_UNIXTIME(1500)', '1970-01-01T00:00:01.500Z'],
    overloads: [overload(['BIGINT'], 'TIMESTAMP', fromMillis)],
  },
  {
    kind: 'scalar',
    name: 'UNIX_TIMESTAMP',
    summary: 'The milliseconds since 1970, rounded down. With no operand, now.',
    example: ["UNIX_TIMESTAMP(TIMESTAMP '1970-01-01T00:00:01.5')", '1500'],
    overloads: [
      overload(['TIMESTAMP'], 'BIGINT', (micros) => BigInt(temporalToNumber('TIMESTAMP', micros))),
      overload([], 'BIGINT', () => BigInt(Date.now()), VOLATILE),
    ],
  },
  scalar(
    'UNIX_DATE',
    'The days since 1970. With no operand, today.',
    ["UNIX_DATE(DATE '1970-01-03')", '2'],
    overload(['DATE'], 'INTEGER', (days) => days),
    overload([], 'INTEGER', () => Math.floor(Date.now() / DAY_MS), VOLATILE),
  ),
  scalar(
    'FROM_DAYS',
    'The date at a number of days since 1970.',
    ['FROM_DAYS(2)', '1970-01-03'],
    overload(['INTEGER'], 'DATE', checkedDate),
  ),
  ...moving('ADD', ['2024-03-02', '01:00:00', '2024-03-01T12:05:00Z']),
  ...moving('SUB', ['2024-02-29', '21:00:00', '2024-03-01T11:55:00Z']),
  scalar(
    'CONVERT_TZ',
    'What clocks show in the second zone when they show this in the first.',
    ["CONVERT_TZ(TIMESTAMP '2024-07-01T12:00:00', 'UTC', 'Europe/Berlin')", '2024-07-01T14:00:00Z'],
    checking(1, zoneNamed, checking(2, zoneNamed, overload(['TIMESTAMP', 'STRING', 'STRING'], 'TIMESTAMP', converted))),
  ),
  scalar(
    'FORMAT_TIMESTAMP',
    'Writes it by a [pattern](types.md#patterns), in a zone or else in UTC.',
    ["FORMAT_TIMESTAMP(FROM_UNIXTIME(0), 'HH:mm', 'Asia/Kolkata')", '05:30'],
    ...patterned(
      overload(['TIMESTAMP', 'STRING'], 'STRING', formatted),
      overload(['TIMESTAMP', 'STRING', 'STRING'], 'STRING', formatted),
    ),
  ),
  scalar(
    'PARSE_TIMESTAMP',
    'Reads it by a pattern, in a zone or else in UTC.',
    ["PARSE_TIMESTAMP('1.3.2024 9', 'd.M.yyyy H', '+02:00')", '2024-03-01T07:00:00Z'],
    ...patterned(
      overload(['STRING', 'STRING'], 'TIMESTAMP', parsed),
      overload(['STRING', 'STRING', 'STRING'], 'TIMESTAMP', parsed),
    ),
  ),
  scalar(
    'FORMAT_DATE',
    'Writes it by a pattern.',
    ["FORMAT_DATE(DATE '2024-03-01', 'd MMM')", '1 Mar'],
    ...patterned(overload(['DATE', 'STRING'], 'STRING', formattedDate)),
  ),
  scalar(
    'PARSE_DATE',
    'Reads it by a pattern.',
    ["PARSE_DATE('1.3.2024', 'd.M.yyyy')", '2024-03-01'],
    ...patterned(overload(['STRING', 'STRING'], 'DATE', parsedDate)),
  ),
  scalar(
    'FORMAT_TIME',
    'Writes it by a pattern.',
    ["FORMAT_TIME(TIME '14:30:00', 'h a')", '2 PM'],
    checking(
      1,
      timePatternNamed,
      overload(['TIME', 'STRING'], 'STRING', (micros, pattern) => timePatternNamed(pattern).format(BigInt(micros))),
    ),
  ),
  scalar(
    'PARSE_TIME',
    'Reads it by a pattern.',
    ["PARSE_TIME('2 PM', 'h a')", '14:00:00'],
    checking(
      1,
      timePatternNamed,
      overload(
        ['STRING', 'STRING'],
        'TIME',
        (text, pattern) => timePatternNamed(pattern).parse(text)?.micros ?? unmatched(text, pattern),
      ),
    ),
  ),
  scalar(
    'TIMESTAMPTOSTRING',
    'As `FORMAT_TIMESTAMP`, from milliseconds since 1970.',
    ["TIMESTAMPTOSTRING(0, 'yyyy')", '1970'],
    ...patterned(
      overload(['BIGINT', 'STRING'], 'STRING', formattedMillis),
      overload(['BIGINT', 'STRING', 'STRING'], 'STRING', formattedMillis),
    ),
  ),
  scalar(
    'STRINGTOTIMESTAMP',
    'As `PARSE_TIMESTAMP`, to milliseconds since 1970.',
    ["STRINGTOTIMESTAMP('1970 1', 'yyyy s')", '1000'],
    ...patterned(
      overload(['STRING', 'STRING'], 'BIGINT', parsedMillis),
      overload(['STRING', 'STRING', 'STRING'], 'BIGINT', parsedMillis),
    ),
  ),
  scalar(
    'DATETOSTRING',
    'As `FORMAT_DATE`, from days since 1970.',
    ["DATETOSTRING(31, 'MMM')", 'Feb'],
    ...patterned(
      overload(['INTEGER', 'STRING'], 'STRING', (days, pattern) => formattedDate(checkedDate(days), pattern)),
    ),
  ),
  scalar(
    'STRINGTODATE',
    'As `PARSE_DATE`, to days since 1970.',
    ["STRINGTODATE('1970-02', 'yyyy-MM')", '31'],
    ...patterned(overload(['STRING', 'STRING'], 'INTEGER', parsedDate)),
  ),
];
