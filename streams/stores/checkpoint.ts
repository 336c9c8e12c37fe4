import { DAY_MS } from '../../core/common/duration.ts';

const FORMAT_VERSION = 1;

/** How long a changelog keeps its tombstones. */
export const TOMBSTONE_RETENTION_MS: number = 7 * DAY_MS;

/** The place in its changelog that a local store has reached. */
export interface Checkpoint {
  readonly topicId: string;
  readonly offset: number;
  readonly savedAtMs: number;
}

export interface ChangelogExtent {
  readonly topicId: string;
  readonly startOffset: number;
  readonly endOffset: number;
}

export function encodeCheckpoint(checkpoint: Checkpoint): string {
  return JSON.stringify({ version: FORMAT_VERSION, ...checkpoint });
}

/** Where replay starts; undefined if the store must be rebuilt. */
export function resumeOffset(
  stored: string | undefined,
  changelog: ChangelogExtent,
  nowMs: number,
): number | undefined {
  if (stored === undefined) return undefined;
  const { version, topicId, offset, savedAtMs }: Checkpoint & { version: number } = JSON.parse(stored);
  if (version !== FORMAT_VERSION || topicId !== changelog.topicId) return undefined;
  if (offset < changelog.startOffset || offset > changelog.endOffset) return undefined;
  // Compaction may have dropped deletions from an old tail. A tail of one offset is just the commit marker.
  const mayMissDeletions = changelog.endOffset - offset > 1 && nowMs - savedAtMs > TOMBSTONE_RETENTION_MS - DAY_MS;
  return mayMissDeletions ? undefined : offset;
}
