import type { OffsetQuery } from '../../../core/client/admin-api.ts';
import { MillraceError } from '../../../core/common/errors.ts';
import { writeLines } from '../output.ts';
import type { ClientFlags } from './client-properties.ts';
import { withAdmin } from './connect.ts';
import { partitionsOf, topicPattern } from './topic-names.ts';
import { atMostOne, itemsIn, naturalNumber, wrongCall } from './usage.ts';

export interface GetOffsetsFlags extends ClientFlags {
  readonly topic?: string;
  readonly partitions?: string;
  readonly topicPartitions?: string;
  readonly time: string;
  readonly excludeInternalTopics?: boolean;
}

interface Selection {
  readonly topics: RegExp;
  has(partition: number): boolean;
}

/** With no tiered storage, the earliest local offset is the earliest. */
const NAMED_TIMES: ReadonlyMap<string, OffsetQuery> = new Map([
  ['latest', 'latest'],
  ['-1', 'latest'],
  ['earliest', 'earliest'],
  ['-2', 'earliest'],
  ['max-timestamp', 'max-timestamp'],
  ['-3', 'max-timestamp'],
  ['earliest-local', 'earliest'],
  ['-4', 'earliest'],
]);

function parseTime(text: string): OffsetQuery {
  const query = /^\d+$/.test(text) ? Number(text) : NAMED_TIMES.get(text);
  if (query !== undefined) return query;
  throw wrongCall(`--time cannot be "${text}".`, 'It is latest, earliest, max-timestamp, or milliseconds since 1970.');
}

/** A range includes its start and not its end. Either may be left out. */
function parseSelection(text: string): Selection {
  const match = /^([^:]*)(?::(\d*)(?:(-)(\d*))?)?$/.exec(text);
  if (!match) throw wrongCall(`--topic-partitions has "${text}".`, 'Write orders, orders:1 or orders:0-3.');
  const [, pattern, start, hyphen, end] = match;
  const first = Number(start || 0);
  const limit = start && !hyphen ? first + 1 : Number(end || Number.POSITIVE_INFINITY);
  return { topics: topicPattern(pattern || '.*'), has: (partition) => partition >= first && partition < limit };
}

function selectionsOf(flags: GetOffsetsFlags): Selection[] {
  atMostOne(flags, ['topicPartitions', 'topic']);
  atMostOne(flags, ['topicPartitions', 'partitions']);
  if (flags.topicPartitions !== undefined) return itemsIn(flags.topicPartitions).map(parseSelection);
  const numbers = itemsIn(flags.partitions ?? '').map((text) => naturalNumber(text, '--partitions'));
  const has = (partition: number): boolean => numbers.length === 0 || numbers.includes(partition);
  return [{ topics: topicPattern(flags.topic ?? '.*'), has }];
}

export async function getOffsets(flags: GetOffsetsFlags): Promise<void> {
  const [time, selections] = [parseTime(flags.time), selectionsOf(flags)];
  await withAdmin(flags, async (admin) => {
    const all = await admin.listTopics({ internal: !flags.excludeInternalTopics });
    const names = all.filter((name) => selections.some(({ topics }) => topics.test(name)));
    const partitions = (await admin.describeTopics(names, { ifExists: true }))
      .flatMap(partitionsOf)
      .filter(({ topic, partition }) => selections.some((each) => each.topics.test(topic) && each.has(partition)));
    if (partitions.length === 0) {
      throw new MillraceError('UNKNOWN_TOPIC_OR_PARTITION', {
        message: 'No partition matches.',
        hint: '"millrace topics --describe" shows those that exist.',
      });
    }
    const found = await admin.listOffsets(partitions, time, { isolationLevel: 'read_uncommitted' });
    const known = found.filter(({ offset }) => offset >= 0);
    await writeLines(known.map(({ topic, partition, offset }) => `${topic}:${partition}:${offset}`));
  });
}
