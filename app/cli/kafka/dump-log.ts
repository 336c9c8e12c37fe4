// Segments are in Kafka's format. The files beside them are Millrace's own: see docs/disk-format.md.
import { open, stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { codeOf, describeError, MillraceError, messageOf, UsageError } from '../../../core/common/errors.ts';
import { systemDisk } from '../../../core/platform/disk.ts';
import { readDocument } from '../../../core/storage/document.ts';
import { FilePool, StoredFile } from '../../../core/storage/files.ts';
import { ENTRY_HEADER_BYTES, IndexFile } from '../../../core/storage/index-file.ts';
import { write } from '../output.ts';
import { printLine } from '../terminal.ts';
import { fieldsLine, type OpenFile, type SegmentFlags, segmentLines } from './dump-segment.ts';
import { atMostOne, itemsIn, wrongCall } from './usage.ts';

export interface DumpLogFlags extends SegmentFlags {
  readonly files: string;
  readonly indexSanityCheck?: boolean;
}

type Dump = (file: OpenFile, flags: DumpLogFlags) => AsyncIterable<string> | Iterable<string>;

const WRITE_CHARACTERS = 65_536;

function* withStoredFile(path: string, linesOf: (file: StoredFile) => Iterable<string>): Generator<string> {
  const file = new StoredFile(new FilePool(systemDisk, 1), path);
  try {
    yield* linesOf(file);
  } finally {
    file.closeIfIdle();
  }
}

function indexDump(fields: readonly string[]): Dump {
  return ({ path, sizeBytes }, flags) =>
    withStoredFile(path, function* (file): Generator<string> {
      // Rounding up makes a torn last entry show as damage.
      const index = new IndexFile(file, fields, Math.ceil(sizeBytes / (ENTRY_HEADER_BYTES + 8 * fields.length)));
      for (let number = 0; number < index.count; number++) {
        const entry = index.at(number);
        if (!flags.indexSanityCheck) yield fieldsLine(entry);
      }
      if (flags.indexSanityCheck) yield `${path} passed sanity check.`;
    });
}

const DUMPS: ReadonlyMap<string, Dump> = new Map<string, Dump>([
  ['.log', segmentLines],
  ['.index', indexDump(['offset', 'position', 'maxTimestamp'])],
  ['.aborted', indexDump(['producerId', 'firstOffset', 'lastOffset', 'lastStableOffset'])],
  ['.producers', ({ path }) => withStoredFile(path, (file) => [JSON.stringify(readDocument('producers', file))])],
]);

async function dumpFor(path: string): Promise<Dump> {
  const refuse = (reason: string): UsageError =>
    new UsageError('UNREADABLE_FILE', {
      message: `Cannot read ${path}: ${reason}.`,
      hint: `Name a ${[...DUMPS.keys()].join(', ')} file in a partition's folder, such as orders-0/${'0'.repeat(20)}.log.`,
    });
  const found = await stat(path).catch((error: unknown) => {
    throw refuse(codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error));
  });
  if (!found.isFile()) throw refuse('it is not a file');
  const dump = DUMPS.get(extname(path));
  if (!dump) throw refuse('its ending is not one that dump-log knows');
  return dump;
}

/** Gives false once nobody reads the output. */
async function dumpFile(path: string, dump: Dump, flags: DumpLogFlags): Promise<boolean> {
  const complain = (what: string): void => {
    printLine(what.includes(path) ? what : `${path}: ${what}`);
    process.exitCode = 1;
  };
  const handle = await open(path);
  let text = `Dumping ${path}\n`;
  try {
    for await (const line of dump({ path, handle, sizeBytes: (await handle.stat()).size, complain }, flags)) {
      text += `${line}\n`;
      if (text.length < WRITE_CHARACTERS) continue;
      if (!(await write(text))) return false;
      text = '';
    }
  } catch (error) {
    if (!(error instanceof MillraceError) || error.code === 'OUTPUT_FAILED') throw error;
    complain(describeError(error));
  } finally {
    await handle.close();
  }
  return write(text);
}

export async function dumpLog(flags: DumpLogFlags): Promise<void> {
  atMostOne(flags, ['offsetsDecoder', 'transactionLogDecoder']);
  const dumps = await Promise.all(itemsIn(flags.files).map(async (path) => [path, await dumpFor(path)] as const));
  if (dumps.length === 0) throw wrongCall('--files is empty.');
  for (const [path, dump] of dumps) if (!(await dumpFile(path, dump, flags))) return;
}
