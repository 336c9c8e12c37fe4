import { MillraceError } from '../../common/errors.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import type { PartitionOffset } from '../batch-api.ts';
import type { Router } from '../cluster/router.ts';
import { hasCode, isOutage } from '../errors.ts';
import { fetchCommitted, listOffsets } from '../offsets.ts';
import { partitionName } from '../partitions.ts';
import type { PartitionState } from './assignment.ts';
import type { ConsumerSettings } from './settings.ts';

/** Gives positions to partitions that have none. It never rejects: after an outage they are simply still unknown. */
export async function findPositions(
  router: Router,
  { groupId, autoOffsetReset, isolationLevel }: ConsumerSettings,
  states: readonly PartitionState[],
): Promise<void> {
  const versions = new Map(states.map((state) => [state, state.version]));
  const unplaced = (): PartitionState[] => states.filter((state) => versions.get(state) === state.version);
  const place = (offsets: readonly PartitionOffset[]): void => {
    const byName = new Map(offsets.map((each) => [partitionName(each), each.offset]));
    for (const state of unplaced()) {
      const offset = byName.get(partitionName(state));
      if (offset !== undefined) state.resetTo(offset);
    }
  };
  try {
    const resuming = states.filter((state) => state.startsAt === 'committed');
    if (groupId !== undefined && resuming.length > 0) place(await fetchCommitted(router, groupId, resuming));
    if (unplaced().length === 0) return;
    if (autoOffsetReset === 'none') {
      throw new MillraceError('NO_OFFSET', {
        message: `There is no offset to start from in ${unplaced().map(partitionName).join(', ')}.`,
        hint: "Seek to one, or set autoOffsetReset to 'earliest' or 'latest'.",
      });
    }
    place(await listOffsets(router, unplaced(), autoOffsetReset, isolationLevel));
  } catch (error) {
    if (isOutage(error) || hasCode(error, ErrorCode.UnstableOffsetCommit)) return;
    for (const state of unplaced()) state.error = error;
  }
}
