// Decides which of the files on disk are ones that were read before. A name or an inode only suggests a match:
// the bytes that were read must still be there.
import { dirname, resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { groupBy } from '../../../core/client/partitions.ts';
import { MillraceError } from '../../../core/common/errors.ts';
import type { TaskContext } from '../../connector.ts';
import { Content, isPlain } from './content.ts';
import { fileFailure, portablePath, shownPath } from './file-system.ts';
import { type FileFormat, isGzip } from './formats.ts';
import { FILE_START, type FileEntry, type Ledger } from './ledger.ts';
import { describeFile, type FilePattern, type ListedFile, listFiles, listFolder } from './listing.ts';
import type { FileSourceConfig } from './source-config.ts';

/** Long enough for an unmounted folder to come back, and it bounds the ledger of a folder that is cleaned. */
const FORGET_AFTER_MS = 7 * 24 * 3600 * 1000;
/** An editor that saves a file leaves it missing or half written for a moment. */
const SETTLE_MS = 1000;
const ALWAYS_COMPARED_BYTES = 1024 * 1024;

export interface TrackedFile {
  readonly file: ListedFile;
  readonly entry: FileEntry;
}

/** The file that was listed is no longer at its path, so the listing is stale. */
class ListingChanged extends Error {}

/** No record was read. A CSV header is a stretch of its own, so only just after it does the tail cover all. */
function isAtStart({ format, position: { offset, tail } }: FileEntry): boolean {
  return offset === 0 || (format === 'csv' && tail[0] === offset);
}

/** Without the number or date that rotation adds. */
function stemOf(name: string): string {
  return name.replace(/(?<=\.[a-z]+)[.-][\d_.-]+$/i, '');
}

export class FileTracker {
  readonly #context: TaskContext<FileSourceConfig>;
  readonly #ledger: Ledger;
  readonly #formatOf: (path: string) => FileFormat;
  /** Entries that have fitted their files in this run. */
  readonly #verified: WeakSet<FileEntry> = new WeakSet();
  /** Since when entries have fitted no file. */
  readonly #doubtedSinceMs: WeakMap<FileEntry, number> = new WeakMap();

  constructor(context: TaskContext<FileSourceConfig>, ledger: Ledger, formatOf: (path: string) => FileFormat) {
    this.#context = context;
    this.#ledger = ledger;
    this.#formatOf = formatOf;
  }

  /** Every file of the source with its entry, in the order to read them. Undefined if files moved meanwhile. */
  async survey(pattern: FilePattern): Promise<TrackedFile[] | undefined> {
    try {
      return await this.#survey(pattern);
    } catch (error) {
      if (error instanceof ListingChanged) return undefined;
      throw error;
    }
  }

  async #survey(pattern: FilePattern): Promise<TrackedFile[]> {
    const files = await listFiles(pattern);
    const pathOf = (file: ListedFile): string => portablePath(this.#context.directory, file.path);
    const nameOf = (file: ListedFile): string => portablePath(pattern.base, file.path).replace(/\.gz$/i, '');
    const unclaimed = new Set(this.#ledger.all());
    const matches = new Map<ListedFile, FileEntry>();
    const match = async (
      ofEntry: (entry: FileEntry) => string,
      ofFile: typeof pathOf,
      mayMatch: (entry: FileEntry) => boolean = () => true,
    ): Promise<void> => {
      // Several can fit one file, and any but the furthest would have records read again.
      const furthestFirst = [...unclaimed].filter(mayMatch).sort((a, b) => b.position.offset - a.position.offset);
      const candidates = groupBy(furthestFirst, ofEntry);
      for (const file of files) {
        for (const entry of candidates.get(ofFile(file)) ?? []) {
          if (matches.has(file) || !unclaimed.has(entry) || !(await this.#fits(entry, file))) continue;
          matches.set(file, entry);
          unclaimed.delete(entry);
        }
      }
    };
    // Grown or renamed; then saved anew by an editor; then copied with its folder, or compressed.
    await match(
      (entry) => entry.identity,
      (file) => file.identity,
    );
    // A finished file has been taken away, so another of its name is new even if it has the same bytes.
    for (const entry of [...unclaimed].filter(({ finished }) => finished)) {
      unclaimed.delete(entry);
      this.#ledger.forget(entry);
    }
    // An entry can fit its successor too, and what its own file holds would then never be read.
    const rotated = new Map<ListedFile, FileEntry>();
    const folders = new Map<string, ListedFile[]>();
    const successors = new Map(files.filter((file) => !matches.has(file)).map((file) => [pathOf(file), file]));
    for (const entry of unclaimed) {
      const successor = successors.get(entry.path);
      // A run that stopped in the file may have met a bad row, and the successor is then the mended file.
      const mayBeMended = entry.position.offset > 0 && !entry.drained && !this.#verified.has(entry);
      if (!successor || mayBeMended) continue;
      const file = await this.#findRenamed(entry, files, folders);
      if (!file || !(await this.#showsRotation(entry, file, successor))) continue;
      if (!isAtStart(entry) && (await this.#fits(entry, successor))) {
        this.#context.logger.warn(
          `${entry.path} begins as ${pathOf(file)} does, which looks rotated, so it is read from its start. ` +
            'If that file is a backup, those records are now doubled: give backups an ending such as .bak.',
        );
      }
      rotated.set(file, entry);
      unclaimed.delete(entry);
    }
    // An entry that fits any file comes last, since rotation may have given its name to the file of another.
    for (const isInRound of [(entry: FileEntry): boolean => !isAtStart(entry), isAtStart]) {
      await match((entry) => entry.path, pathOf, isInRound);
      await match((entry) => entry.name, nameOf, isInRound);
      // Rotation renames and compresses in one go, which leaves only the bytes and the stem of the name to go by.
      await match(
        (entry) => stemOf(entry.name),
        (file) => (isGzip(file.path) && stemOf(nameOf(file)) !== nameOf(file) ? stemOf(nameOf(file)) : ''),
        (entry) => isInRound(entry) && entry.position.offset > 0 && entry.missingSinceMs === undefined,
      );
    }

    const strangers = new Map(files.filter((file) => !matches.has(file)).map((file) => [pathOf(file), file]));
    const heldBack = new Set<ListedFile | undefined>();
    for (const entry of unclaimed) {
      const successor = strangers.get(entry.path);
      const file = successor || entry.rotated ? await this.#findRenamed(entry, files, folders) : undefined;
      if (file) rotated.set(file, entry);
      else if (this.#maySettle(entry)) heldBack.add(successor);
      else if (successor && !entry.rotated && entry.missingSinceMs === undefined) this.#rewritten(entry, successor);
      else this.#missing(entry);
    }

    const renamed: TrackedFile[] = [];
    const others: TrackedFile[] = [];
    for (const file of [...rotated.keys(), ...files.filter((each) => !heldBack.has(each))]) {
      const { identity, sizeBytes, stamp } = file;
      const facts = { path: pathOf(file), name: nameOf(file), identity, sizeBytes, stamp };
      const entry =
        matches.get(file) ??
        rotated.get(file) ??
        this.#ledger.add({ ...facts, format: this.#formatOf(file.path), position: FILE_START, drained: false });
      // A file that gave up its name is older than the one that has it now.
      const gaveUpName = rotated.has(file) || (entry.path !== facts.path && strangers.has(entry.path));
      (gaveUpName ? renamed : others).push({ file, entry });
      const drained = entry.drained && entry.stamp === stamp;
      const finished = drained ? entry.finished : undefined;
      this.#ledger.update(entry, {
        ...facts,
        drained,
        finished,
        rotated: rotated.has(file),
        missingSinceMs: undefined,
      });
      this.#verified.add(entry);
      this.#doubtedSinceMs.delete(entry);
    }
    return [...renamed, ...others];
  }

  #maySettle(entry: FileEntry): boolean {
    const { follows, clock } = this.#context;
    if (!follows || !this.#verified.has(entry)) return false;
    const sinceMs = this.#doubtedSinceMs.get(entry) ?? clock.monotonicMs();
    this.#doubtedSinceMs.set(entry, sinceMs);
    return clock.monotonicMs() - sinceMs < SETTLE_MS;
  }

  /** `folders` keeps the listings of one survey, in which every file of a folder may have been replaced. */
  async #findRenamed(
    entry: FileEntry,
    listed: readonly ListedFile[],
    folders: Map<string, ListedFile[]>,
  ): Promise<ListedFile | undefined> {
    const path = resolve(this.#context.directory, entry.path);
    const isSame = (file: ListedFile | undefined): boolean => file?.identity === entry.identity;
    if (listed.some(isSame)) return undefined;
    const inPlace = await describeFile(path);
    const folder = dirname(path);
    if (!isSame(inPlace) && !folders.has(folder)) folders.set(folder, await listFolder(folder));
    const file = isSame(inPlace) ? inPlace : folders.get(folder)?.find(isSame);
    return file && (await this.#fits(entry, file)) ? file : undefined;
  }

  /** False if the renamed file may as well be a backup, of which the successor is the next version. */
  async #showsRotation(entry: FileEntry, renamed: ListedFile, successor: ListedFile): Promise<boolean> {
    if (isAtStart(entry) || stemOf(renamed.path) === stemOf(successor.path)) return true;
    const { offset } = entry.position;
    const [length, unread] = await this.#checksum(renamed, offset, Number.POSITIVE_INFINITY);
    if (length === 0) return false;
    const [found, actual] = await this.#checksum(successor, offset, length);
    return found !== length || actual !== unread;
  }

  /** True if the file starts with the bytes that the entry says were read. */
  async #fits(entry: FileEntry, file: ListedFile): Promise<boolean> {
    const { offset, checksum, tail } = entry.position;
    const sameFile = entry.identity === file.identity;
    if (offset === 0 || (sameFile && entry.stamp === file.stamp)) return true;
    const { encoding } = this.#context.config;
    const plain = isPlain(file.path, encoding);
    if (plain && file.sizeBytes < offset) return false;
    // Reading a large log from its start at every append would cost too much.
    const onlyGrew = plain && sameFile && this.#verified.has(entry) && file.sizeBytes > entry.sizeBytes;
    const [length, expected] = onlyGrew && offset > ALWAYS_COMPARED_BYTES && tail[0] > 0 ? tail : [offset, checksum];
    const [found, actual] = await this.#checksum(file, offset - length, length);
    return found === length && actual === expected;
  }

  /** The length and CRC-32 of a stretch of the content, which is shorter than asked at its end. */
  async #checksum(file: ListedFile, from: number, mostBytes: number): Promise<[number, number]> {
    let content: Content | undefined;
    try {
      content = await Content.open(file, { encoding: this.#context.config.encoding, growing: true }, from);
      if (!content) throw new ListingChanged();
      let length = 0;
      let checksum = 0;
      while (length < mostBytes) {
        const chunk = await content.next();
        if (!chunk) break;
        const part = chunk.subarray(0, Math.min(chunk.length, mostBytes - length));
        if (part.length > 0) checksum = crc32(part, checksum);
        length += part.length;
      }
      return [length, checksum];
    } catch (error) {
      throw fileFailure(error, 'read', file.path);
    } finally {
      await content?.close();
    }
  }

  #rewritten(entry: FileEntry, file: ListedFile): void {
    const { config, name, logger } = this.#context;
    const message = `The file has changed within the ${entry.position.offset} bytes that were already read.`;
    if (config.onRewrite === 'stop') {
      throw new MillraceError('FILE_REWRITTEN', {
        message,
        hint: `To start over, run \`millrace reset\` on ${name}. To add all its rows to the earlier ones, set onRewrite to reread.`,
        at: { file: shownPath(file.path) },
      });
    }
    logger.warn(
      `${shownPath(file.path)}: ${message} It is read from its start; rows that were replaced unread are lost.`,
    );
    this.#ledger.forget(entry);
  }

  #missing(entry: FileEntry): void {
    const { clock, logger, directory } = this.#context;
    if (entry.missingSinceMs !== undefined) {
      if (clock.nowMs() - entry.missingSinceMs > FORGET_AFTER_MS) this.#ledger.forget(entry);
      return;
    }
    this.#ledger.update(entry, { missingSinceMs: clock.nowMs(), rotated: false });
    if (entry.drained) return;
    const path = shownPath(resolve(directory, entry.path));
    logger.warn(
      `${path} is gone before it was read to its end. What it held from line ${entry.position.line} is not read.`,
    );
  }
}
