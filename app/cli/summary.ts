import { deadLetterTopic } from '../../core/steps/names.ts';
import type { StepReport } from '../pipeline/run.ts';
import { logsAreJson, printLine, terminalLogger } from './terminal.ts';

const HEADINGS = ['step', 'kind', 'read', 'written', 'late', 'rejected', 'rate/s'];
const TEXT_COLUMNS = 2;

function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

function records(value: number): string {
  return value === 1 ? '1 record' : `${count(value)} records`;
}

function rateOf({ counters, elapsedMs }: StepReport): string {
  return count((counters.read * 1000) / Math.max(elapsedMs, 1));
}

export function progressLine(reports: readonly StepReport[]): string {
  return reports.map((report) => `${report.name} ${count(report.counters.read)} (${rateOf(report)}/s)`).join('  ');
}

/** A table of the steps, then a sentence for each way in which a record did not reach the result. */
function summaryLines(reports: readonly StepReport[], pipeline: string): string[] {
  const rows = reports.map((report) => {
    const { read, written, late, skipped, deadLettered } = report.counters;
    return [report.name, report.kind, ...[read, written, late, skipped + deadLettered].map(count), rateOf(report)];
  });
  const table = [HEADINGS, ...rows];
  const widths = HEADINGS.map((_heading, column) => Math.max(...table.map((row) => row[column]?.length ?? 0)));
  const pad = (cell: string, column: number): string =>
    column < TEXT_COLUMNS ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
  const notes = reports.flatMap(({ name, counters }) => {
    const sentences: [number, string][] = [
      [counters.late, 'came too late for a closed window. A longer GRACE PERIOD keeps windows open'],
      [counters.unmatched, 'had no match in the joined table'],
      [counters.skipped, 'skipped'],
      [counters.deadLettered, `dead-lettered to the topic ${deadLetterTopic(pipeline, name)}`],
    ];
    return sentences.filter(([value]) => value > 0).map(([value, text]) => `${name}: ${records(value)} ${text}.`);
  });
  return [...table.map((row) => row.map(pad).join('  ')), ...notes];
}

export function printSummary(reports: readonly StepReport[], pipeline: string): void {
  if (logsAreJson()) {
    for (const { name, kind, counters } of reports)
      terminalLogger.info(`${name} has ended.`, { step: name, kind, ...counters });
  } else if (reports.length > 0) {
    summaryLines(reports, pipeline).forEach(printLine);
  }
}
