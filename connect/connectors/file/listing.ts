// Which files a source's `path` means.
import { lstat, readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import picomatch from 'picomatch';
import { glob } from 'tinyglobby';
import { MillraceError } from '../../../core/common/errors.ts';
import { realPathOf } from './confinement.ts';
import { identityOf, ifExists, portablePath, shownPath } from './file-system.ts';

/** What editors, spreadsheets and downloads leave beside the real files. */
const SCRATCH_NAME = /^[.#]|^~\$|~$|\.(bak|orig|swp|tmp|part|crdownload)$|^(thumbs\.db|desktop\.ini)$/i;

export interface FilePattern {
  /** The deepest folder that holds every match. */
  readonly base: string;
  readonly kind: 'file' | 'folder' | 'glob';
  /** The file's name, or a glob from the base. */
  readonly rest: string;
}

export interface ListedFile {
  readonly path: string;
  readonly identity: string;
  readonly sizeBytes: number;
  /** When it was last written or moved. A copy can set the time of its content, but not this. */
  readonly changedMs: number;
  /** Changes whenever the content may have. */
  readonly stamp: string;
}

/** A name that exists is taken as it is, so that `sales (1).csv` is no pattern. */
export async function resolvePattern(directory: string, path: string): Promise<FilePattern> {
  const whole = resolve(directory, path);
  const stats = await ifExists(stat(whole));
  if (stats?.isDirectory() || /[/\\]$/.test(path)) return { base: whole, kind: 'folder', rest: '*' };
  const parts = path.split(sep).join('/').split('/');
  const first = parts.findIndex((part) => /[*?]|\[.+]|\{.*,.*}/.test(part) && picomatch.scan(part).isGlob);
  if (stats || first < 0) return { base: dirname(whole), kind: 'file', rest: basename(whole) };
  const base = resolve(directory, first === 0 ? '.' : `${parts.slice(0, first).join('/')}/`);
  return { base, kind: 'glob', rest: parts.slice(first).join('/').replace(/[()]/g, '\\$&') };
}

/** In name order. */
export async function listFiles(pattern: FilePattern): Promise<ListedFile[]> {
  const paths = await pathsOf(pattern);
  // Node replaces the bytes that it cannot decode, so such a file would pass for one that was just removed.
  for (const path of paths.filter((each) => each.includes('\ufffd'))) {
    if (await ifExists(lstat(path))) continue;
    throw new MillraceError('UNREADABLE_FILE', {
      message: 'The name is not UTF-8, so the file cannot be opened.',
      hint: 'Rename it, or move it away.',
      at: { file: shownPath(path) },
    });
  }
  return describeAll(paths);
}

async function pathsOf({ base, kind, rest }: FilePattern): Promise<string[]> {
  if (kind === 'folder') return pathsIn(base);
  if (kind === 'file') return [join(base, rest)];
  const matches = await glob(rest, { cwd: base, expandDirectories: false });
  // A pattern that spells out such a name means it.
  const wanted = SCRATCH_NAME.test(basename(rest)) ? matches : matches.filter((name) => !isScratch(name));
  return wanted.sort().map((name) => join(base, name));
}

/** Whether a file at the path would be listed. It need not exist. */
export function matchesFile({ base, kind, rest }: FilePattern, path: string): boolean {
  const real = realPathOf(path);
  if (kind === 'file') return realPathOf(join(base, rest)) === real;
  if (isScratch(path) && !SCRATCH_NAME.test(basename(rest))) return false;
  const ways = [portablePath(base, path), portablePath(realPathOf(base), real)];
  return ways.some((way) => picomatch.isMatch(way, rest));
}

export async function listFolder(folder: string): Promise<ListedFile[]> {
  return describeAll(await pathsIn(folder));
}

async function pathsIn(folder: string): Promise<string[]> {
  const names = ((await ifExists(readdir(folder))) ?? []).filter((name) => !isScratch(name));
  return names.sort().map((name) => join(folder, name));
}

export async function describeFile(path: string): Promise<ListedFile | undefined> {
  const stats = await ifExists(stat(path, { bigint: true }));
  if (!stats?.isFile()) return undefined;
  const stamp = `${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}`;
  return { path, identity: identityOf(stats), sizeBytes: Number(stats.size), changedMs: Number(stats.ctimeMs), stamp };
}

function isScratch(path: string): boolean {
  return SCRATCH_NAME.test(basename(path));
}

/** A file that is reached twice, as through a link named `latest`, is listed once. */
async function describeAll(paths: readonly string[]): Promise<ListedFile[]> {
  const files = new Map<string, ListedFile>();
  for (const file of await Promise.all(paths.map(describeFile))) {
    // Some network file systems give every file the inode 0.
    const key = file?.identity.startsWith('0:') ? file.path : file?.identity;
    if (file && key && !files.has(key)) files.set(key, file);
  }
  return [...files.values()];
}
