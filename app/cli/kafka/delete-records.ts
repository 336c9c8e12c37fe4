import { z } from 'zod';
import { partitionName } from '../../../core/client/partitions.ts';
import { writeLines } from '../output.ts';
import type { ClientFlags } from './client-properties.ts';
import { withAdmin } from './connect.ts';
import { tryEach } from './each.ts';
import { partitionEntry, readPartitionsFile } from './json-file.ts';
import { requirePartitions } from './topic-names.ts';

export interface DeleteRecordsFlags extends ClientFlags {
  readonly offsetJsonFile: string;
}

export async function deleteRecords(flags: DeleteRecordsFlags): Promise<void> {
  const offsets = await readPartitionsFile(flags.offsetJsonFile, partitionEntry.extend({ offset: z.int().min(-1) }), {
    topic: 'orders',
    partition: 0,
    offset: 5,
  });
  await withAdmin(flags, async (admin) => {
    // Deleting cannot be undone, so a wrong name stops all of it.
    await requirePartitions(admin, offsets);
    await writeLines(['Executing records delete operation', 'Records delete operation completed:']);
    await tryEach(offsets, async (before) => {
      const starts = await admin.deleteRecords([before]);
      await writeLines(starts.map((each) => `partition: ${partitionName(each)}\tlow_watermark: ${each.offset}`));
    });
  });
}
