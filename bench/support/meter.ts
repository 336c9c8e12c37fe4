// What running processes spend, as Linux counts it.
import { readFileSync, writeFileSync } from 'node:fs';
import type { Cost } from './benchmark.ts';

const TICKS_PER_SECOND = 100;
/** Written to clear_refs, it sets the peak back to what is resident now. */
const RESET_PEAK = '5';

export function megabytesOf(processId: number, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = readFileSync(`/proc/${processId}/status`, 'utf8').match(new RegExp(`${field}:\\s+(\\d+)`))?.[1];
  return (Number(kibibytes) * 1024) / 1e6;
}

function cpuSecondsOf(processId: number): number {
  const fields = readFileSync(`/proc/${processId}/stat`, 'utf8')
    .replace(/^.*\) /s, '')
    .split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

/** Gives a function that tells what the processes together have spent since. */
export function startMeter(...processIds: number[]): () => Cost {
  const total = (of: (processId: number) => number): number => processIds.reduce((sum, id) => sum + of(id), 0);
  for (const id of processIds) writeFileSync(`/proc/${id}/clear_refs`, RESET_PEAK);
  const before = total(cpuSecondsOf);
  return () => ({ cpuSeconds: total(cpuSecondsOf) - before, peakMegabytes: total((id) => megabytesOf(id, 'VmHWM')) });
}

export function addCosts(left: Cost, right: Cost): Cost {
  return { cpuSeconds: left.cpuSeconds + right.cpuSeconds, peakMegabytes: left.peakMegabytes + right.peakMegabytes };
}
