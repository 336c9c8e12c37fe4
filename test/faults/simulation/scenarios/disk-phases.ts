import type { DiskOperation } from '../world/disk.ts';

const COMPACTED_SEGMENT = /\d{20}-\d+\.log$/;
const TRIMMED_SEGMENT = /(trimmed|repartition).*\/\d{20}/;

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf('/'));

/** Tells from what one run of a broker does to its disk whether it is cleaning a log. */
export class DiskPhases {
  /** The folders that have a new compacted segment, and still have what it replaces. */
  readonly #compacting = new Set<string>();
  #removalMs: number | undefined;
  #compactionEndMs: number | undefined;

  observe(operation: DiskOperation, path: string, nowMs: number): void {
    if (operation === 'create' && COMPACTED_SEGMENT.test(path)) this.#compacting.add(folderOf(path));
    if (operation !== 'remove') return;
    if (path.endsWith('.log') && this.#compacting.delete(folderOf(path))) this.#compactionEndMs = nowMs;
    if (TRIMMED_SEGMENT.test(path)) this.#removalMs = nowMs;
  }

  isCompacting(nowMs: number): boolean {
    return this.#compacting.size > 0 || nowMs === this.#compactionEndMs;
  }

  /** Only the moment in which a segment's file is removed. */
  isRetaining(nowMs: number): boolean {
    return nowMs === this.#removalMs;
  }
}
