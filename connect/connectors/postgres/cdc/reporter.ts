// Tells the operator how much WAL the slot keeps, and how far the snapshots are.
import type { SnapshotProgress } from '../../../../core/steps/meter.ts';
import type { Capture, CapturedTable } from './captured-table.ts';
import { readSlot } from './slot.ts';

const MEASURE_MS = 5000;

function progressOf({ label, progress, copiedRows, definition }: CapturedTable): SnapshotProgress {
  const hasBegun = progress.phase === 'copying' || progress.phase === 'mending' || progress.begun;
  const state = progress.phase === 'live' ? 'done' : hasBegun ? 'copying' : 'waiting';
  return { table: label, state, rows: copiedRows, estimatedRows: definition.estimatedRows ?? undefined };
}

export class Reporter {
  readonly #capture: Capture;
  readonly #slot: string;
  #dueMs: number = Number.NEGATIVE_INFINITY;
  #warnAboveBytes: number;

  constructor(capture: Capture, slot: string) {
    this.#capture = capture;
    this.#slot = slot;
    this.#warnAboveBytes = capture.context.config.walWarningBytes;
  }

  showSnapshots(tables: readonly CapturedTable[]): void {
    this.#capture.context.report?.({ snapshots: tables.map(progressOf) });
  }

  /** Call it often, also in a snapshot or a long transaction: that is when WAL piles up. */
  async measureIfDue(): Promise<void> {
    const { context, control } = this.#capture;
    const { clock, config, logger } = context;
    if (clock.monotonicMs() < this.#dueMs) return;
    this.#dueMs = clock.monotonicMs() + MEASURE_MS;
    const retainedBytes = (await readSlot(control, this.#slot))?.retainedBytes ?? 0;
    context.report?.({ retainedLogBytes: retainedBytes });
    if (retainedBytes <= config.walWarningBytes) this.#warnAboveBytes = config.walWarningBytes;
    if (retainedBytes <= this.#warnAboveBytes) return;
    this.#warnAboveBytes = 2 * retainedBytes;
    const causes = 'The source is behind, or a transaction has been open for long.';
    logger.warn(`The slot ${this.#slot} keeps ${retainedBytes} bytes of WAL. ${causes}`, { retainedBytes });
  }
}
