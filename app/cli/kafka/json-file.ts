// The JSON files that Kafka's tools take.
import { z } from 'zod';
import type { TopicPartition } from '../../../core/client/batch-api.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import { messageOf, UsageError } from '../../../core/common/errors.ts';
import { readTextFile } from '../../pipeline/text-file.ts';

export const partitionEntry: z.ZodObject<{ topic: z.ZodString; partition: z.ZodInt32 }> = z.object({
  topic: z.string().min(1),
  partition: z.int32().min(0),
});

export interface ListFile<Entry> {
  /** The key that holds the list. */
  readonly key: string;
  readonly entry: z.ZodType<Entry>;
  readonly example: Entry;
  nameOf(entry: Entry): string;
}

export async function readListFile<Entry>(
  file: string,
  { key, entry, example, nameOf }: ListFile<Entry>,
): Promise<Entry[]> {
  const hint = `Write ${JSON.stringify({ version: 1, [key]: [example] })}.`;
  const refuse = (message: string): UsageError => new UsageError('INVALID_JSON_FILE', { message, hint, at: { file } });
  const text = await readTextFile(file);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw refuse(`It is not JSON: ${messageOf(error)}.`);
  }
  const { data, error } = z.object({ version: z.literal(1).optional(), [key]: z.array(entry) }).safeParse(json);
  if (!data) throw refuse(error.issues.map(({ path, message }) => `${path.join('.') || 'top'}: ${message}.`).join(' '));
  const entries = data[key] as Entry[];
  const names = new Set<string>();
  for (const name of entries.map(nameOf)) {
    if (names.has(name)) throw refuse(`It names ${name} twice.`);
    names.add(name);
  }
  if (entries.length === 0) throw refuse(`It names no ${key}.`);
  return entries;
}

export function readPartitionsFile<Entry extends TopicPartition>(
  file: string,
  entry: z.ZodType<Entry>,
  example: NoInfer<Entry>,
): Promise<Entry[]> {
  return readListFile<Entry>(file, { key: 'partitions', entry, example, nameOf: partitionName });
}
