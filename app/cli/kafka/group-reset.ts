import type { Admin, OffsetQuery } from '../../../core/client/admin-api.ts';
import type { PartitionOffset, TopicPartition } from '../../../core/client/batch-api.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import { MillraceError, present } from '../../../core/common/errors.ts';
import { parseTimestamp, timestampToMillis } from '../../../core/schema/temporal.ts';
import { write, writeLines } from '../output.ts';
import { terminalLogger } from '../terminal.ts';
import { tryEach } from './each.ts';
import type { GroupFlags } from './group-flags.ts';
import { type GroupOffset, readResetFile, resetFileText } from './reset-file.ts';
import { tableLines } from './table.ts';
import { byTopicAndPartition, namedPartitions, requirePartitions } from './topic-names.ts';
import { atMostOne, exactlyOne, wrongCall } from './usage.ts';

export const RESET_TARGETS = [
  ...(['toEarliest', 'toLatest', 'toCurrent', 'toOffset'] as const),
  ...(['shiftBy', 'toDatetime', 'byDuration', 'fromFile'] as const),
];

/** What can be worked out from the flags before any broker is asked. */
export interface ResetPlan {
  readonly flags: GroupFlags;
  readonly timeMs?: number;
  readonly file?: readonly GroupOffset[];
}

function parseTime(text: string): number {
  try {
    return timestampToMillis(parseTimestamp(text));
  } catch {
    throw wrongCall(`--to-datetime cannot be "${text}".`, 'Write 2026-03-02T09:00:00.000, with an offset if not UTC.');
  }
}

function parseIsoDuration(text: string): number {
  const match = /^P(?=.*\d)(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$/i.exec(text);
  if (!match) throw wrongCall(`--by-duration cannot be "${text}".`, 'Write PnDTnHnMnS, such as PT30M or P1DT12H.');
  const unitsMs = [86_400_000, 3_600_000, 60_000, 1000];
  return Math.round(unitsMs.reduce((total, unitMs, index) => total + unitMs * Number(match[index + 1] ?? 0), 0));
}

export async function planReset(flags: GroupFlags): Promise<ResetPlan> {
  exactlyOne(flags, RESET_TARGETS);
  exactlyOne(flags, ['topic', 'allTopics', ...(flags.topic || flags.allTopics ? [] : (['fromFile'] as const))]);
  atMostOne(flags, ['dryRun', 'execute']);
  if (flags.fromFile !== undefined) return { flags, file: await readResetFile(flags.fromFile) };
  if (flags.toDatetime !== undefined) return { flags, timeMs: parseTime(flags.toDatetime) };
  if (flags.byDuration !== undefined) return { flags, timeMs: Date.now() - parseIsoDuration(flags.byDuration) };
  return { flags };
}

async function chosenPartitions(admin: Admin, groupId: string, { flags, file }: ResetPlan): Promise<TopicPartition[]> {
  const named = flags.topic && (await namedPartitions(admin, flags.topic));
  if (!file) {
    const partitions = named ?? (await admin.listGroupOffsets(groupId));
    if (partitions.length > 0) return partitions;
    throw new MillraceError('NO_OFFSET', {
      message: `The group '${groupId}' has no offsets, so --all-topics covers nothing.`,
      hint: "Check the group's name, or give --topic.",
    });
  }
  const names = named && new Set(named.map(partitionName));
  const listed = file.filter(
    (each) => (each.groupId ?? groupId) === groupId && (names?.has(partitionName(each)) ?? true),
  );
  if (listed.length === 0) {
    throw new MillraceError('NO_OFFSET', {
      message: `${flags.fromFile} has no offset to give the group '${groupId}'.`,
    });
  }
  await requirePartitions(admin, listed);
  return listed;
}

async function newOffsets(admin: Admin, groupId: string, plan: ResetPlan): Promise<PartitionOffset[]> {
  const { flags, timeMs, file } = plan;
  const partitions = (await chosenPartitions(admin, groupId, plan)).sort(byTopicAndPartition);
  const list = (at: OffsetQuery): Promise<PartitionOffset[]> =>
    admin.listOffsets(partitions, at, { isolationLevel: 'read_uncommitted' });
  const [starts, ends] = await Promise.all([list('earliest'), list('latest')]);
  let bases: readonly GroupOffset[] | undefined = file?.filter((each) => (each.groupId ?? groupId) === groupId);
  bases ??= timeMs === undefined ? await admin.listGroupOffsets(groupId) : await list(Math.max(timeMs, 0));
  const baseOf = new Map(bases.filter(({ offset }) => offset >= 0).map((each) => [partitionName(each), each.offset]));
  return partitions.map(({ topic, partition }, index) => {
    const name = partitionName({ topic, partition });
    const [start, end] = [present(starts[index], 'a start').offset, present(ends[index], 'an end').offset];
    if (flags.toEarliest || flags.toLatest) return { topic, partition, offset: flags.toEarliest ? start : end };
    if (flags.shiftBy !== undefined && !baseOf.has(name)) {
      throw new MillraceError('NO_OFFSET', {
        message: `The group '${groupId}' has no offset in ${name} to shift.`,
        hint: 'Use --to-offset, or leave the partition out with --topic NAME:PARTITIONS.',
      });
    }
    const wanted = flags.toOffset ?? (baseOf.get(name) ?? end) + (flags.shiftBy ?? 0);
    const offset = Math.min(Math.max(wanted, start), end);
    if (offset !== wanted)
      terminalLogger.warn(`${name} has offsets ${start} to ${end}, so ${wanted} becomes ${offset}.`);
    return { topic, partition, offset };
  });
}

export async function resetOffsets(admin: Admin, groupIds: readonly string[], plan: ResetPlan): Promise<void> {
  const { flags } = plan;
  if (!flags.execute && !flags.dryRun) terminalLogger.warn('Nothing is changed. Add --execute to commit the offsets.');
  const results: GroupOffset[][] = [];
  await tryEach(await admin.describeGroups(groupIds), async ({ groupId, state }) => {
    if (state !== 'Empty' && state !== 'Dead') {
      throw new MillraceError('NON_EMPTY_GROUP', {
        message: `Offsets can be reset only while the group '${groupId}' has no members, and it is ${state}.`,
        hint: 'Stop its consumers first.',
      });
    }
    const offsets = await newOffsets(admin, groupId, plan);
    if (flags.execute) await admin.alterGroupOffsets(groupId, offsets);
    results.push(offsets.map((each) => ({ ...each, groupId })));
  });
  const rows = results.flat().map(({ groupId, topic, partition, offset }) => [groupId, topic, partition, offset]);
  if (flags.export) await write(resetFileText(results.flat(), flags.group?.length !== 1));
  else if (rows.length > 0)
    await writeLines(tableLines({ GROUP: 15, TOPIC: 15, PARTITION: 10, 'NEW-OFFSET': 0 }, rows));
}
