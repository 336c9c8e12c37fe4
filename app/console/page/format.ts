export const UNKNOWN: string = '–';

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export function count(value: number | undefined): string {
  return value === undefined ? UNKNOWN : WHOLE.format(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** Only for rates and axes. Counts, offsets and data keep every digit. */
export function short(value: number | undefined): string {
  return value === undefined ? UNKNOWN : SHORT.format(value);
}

/** A chart's reading of users' data, which may be far below 1. A number holds only 15 digits for certain. */
export function measured(value: number): string {
  if (Math.abs(value) >= 1e15) return value.toExponential(3);
  return value.toLocaleString('en', Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : {});
}

export function rate(perSecond: number | undefined): string {
  return perSecond === undefined ? UNKNOWN : `${short(Math.round(perSecond * 10) / 10)}/s`;
}

export function bytes(value: number | undefined): string {
  if (value === undefined) return UNKNOWN;
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), BYTE_UNITS.length - 1);
  return `${(value / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${BYTE_UNITS[power]}`;
}

export function duration(valueMs: number): string {
  return valueMs < 1000 ? `${short(valueMs)} ms` : `${short(valueMs / 1000)} s`;
}

/** In UTC, as in topics and files. A record's timestamp may be no date at all. */
export function time(atMs: number): string {
  const date = new Date(atMs);
  return Number.isNaN(date.getTime()) ? String(atMs) : date.toISOString().slice(0, -1).replace('T', ' ');
}
