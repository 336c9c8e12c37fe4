import { z } from 'zod';
import { inWrittenOrder } from '../../../core/common/ordered-object.ts';
import { TOPIC_NAME } from '../../../core/common/topic-name.ts';
import { durationKey } from '../keys.ts';
import { FILE_FORMATS } from './formats.ts';

const MAX_SKIPPED_ROWS = 10_000;

/** `tab` and `\t` are taken too, since a real tab is hard to type into YAML. */
export const delimiterKey: z.ZodType<string, string> = z
  .string()
  .transform((text) => (/^(tab|\\t)$/i.test(text) ? '\t' : text))
  .refine(
    (text) => text.length === 1 && text.charCodeAt(0) < 0x80 && !'"\r\n'.includes(text),
    'a delimiter is one ASCII character other than a quote or a line break',
  );

function isEncoding(label: string): boolean {
  try {
    return new TextDecoder(label).encoding !== '';
  } catch {
    return false;
  }
}

const name = z.string().min(1);

export const fileSourceConfig = z.strictObject({
  path: name.describe('A file, a folder or a glob. Files are read in name order, and `.gz` files are unpacked.'),
  format: z
    .enum(FILE_FORMATS)
    .optional()
    .describe('Default: by extension (`.csv` `.tsv`, `.jsonl` `.ndjson`, `.json`, `.txt` `.log`).'),
  columns: z
    .preprocess(inWrittenOrder, z.map(name, z.string()))
    .optional()
    .describe(
      'Names and types, in the order that rows get. Default: a CSV header as STRING columns, and JSON kept whole.',
    ),
  key: z
    .union([name, z.array(name).min(1)])
    .optional()
    .describe('The columns of the key.'),
  timestamp: name
    .optional()
    .describe(
      'The column with the event time: TIMESTAMP, DATE, or BIGINT of milliseconds. Default: the time of reading.',
    ),
  as: z.enum(['stream', 'table']).default('stream').describe('A `table` needs a `key`.'),
  topic: z
    .string()
    .regex(TOPIC_NAME, 'a topic name takes up to 249 letters, digits, ".", "_" and "-"')
    .optional()
    .describe('The topic to write. Default: the name of the source.'),
  onRewrite: z
    .enum(['stop', 'reread'])
    .default('stop')
    .describe('What to do with a file that changed other than by growing.'),
  onFinished: z
    .enum(['keep', 'archive', 'delete'])
    .default('keep')
    .describe('What to do with a file once all its records are committed.'),
  archive: name.optional().describe('The folder that finished files are moved to.'),
  finishedAfter: durationKey('1m').describe('How long a file must be unchanged before it is archived or deleted.'),
  encoding: z
    .string()
    .refine(isEncoding, 'this is not an encoding; some are utf-8, utf-16le, windows-1252 and shift_jis')
    .default('utf-8')
    .describe('A name that `TextDecoder` knows, such as `windows-1252` or `utf-16le`. It is never detected.'),
  delimiter: delimiterKey
    .optional()
    .describe('One ASCII character, or `tab`. Default: whichever of comma, semicolon, bar and tab fits the header.'),
  skipRows: z
    .int()
    .min(0)
    .max(MAX_SKIPPED_ROWS)
    .optional()
    .describe('Lines to pass over at the top of each file. Default: a CSV header is looked for.'),
  dateFormat: name.optional().describe('A Java pattern, such as `dd/MM/yyyy`. Default: any spelling with one reading.'),
  timestampFormat: name.optional().describe('A Java pattern. Default: any spelling with one reading.'),
  decimalSeparator: z.enum(['.', ',']).optional().describe('Settles a number such as `1,234`.'),
  thousandsSeparator: z.string().max(1).optional().describe('Settles a number such as `1,234`.'),
  timezone: name.optional().describe('The zone of times that state none. Default: UTC.'),
});

export type FileSourceConfig = z.output<typeof fileSourceConfig>;
