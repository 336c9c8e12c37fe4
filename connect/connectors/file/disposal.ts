// Archives or deletes a source's finished files.
import { rename, unlink } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { codeOf } from '../../../core/common/errors.ts';
import { ConfigError, type ConnectorSetup } from '../../connector.ts';
import { refuseOutside } from './confinement.ts';
import { fileFailure, shownPath, syncFolder } from './file-system.ts';
import type { FileEntry } from './ledger.ts';
import { describeFile, type FilePattern, matchesFile, resolvePattern } from './listing.ts';
import { makeFolders } from './owned-file.ts';
import type { FileSourceConfig } from './source-config.ts';

type Setup = ConnectorSetup<FileSourceConfig>;

/** A file keeps its way from the pattern's base, and a name that is taken gets a number. */
export async function archivePath(setup: Setup, pattern: FilePattern, path: string): Promise<string> {
  const way = relative(pattern.base, path);
  const plain = resolve(setup.directory, setup.config.archive ?? '', way.startsWith('..') ? basename(way) : way);
  if (matchesFile(pattern, plain)) {
    const message = `The source would read ${shownPath(plain)} again once it is archived.`;
    throw new ConfigError(['archive'], message, 'Name a folder that path does not match.');
  }
  let free = plain;
  for (let number = 2; await describeFile(free); number++) {
    const name = basename(plain).replace(/(?:\.[^.]+)?(?:\.gz)?$/i, (extension) => `-${number}${extension}`);
    free = join(dirname(plain), name);
  }
  refuseOutside(setup, free, 'archive');
  return free;
}

async function archive(setup: Setup, path: string): Promise<void> {
  const destination = await archivePath(setup, await resolvePattern(setup.directory, setup.config.path), path);
  await makeFolders(destination);
  try {
    await rename(path, destination);
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error;
    const message = `The archive is on another file system than ${shownPath(path)}.`;
    throw new ConfigError(['archive'], message, 'Name a folder on the same one, so that a file moves in one step.');
  }
  await syncFolder(dirname(destination));
}

/** The entry must be committed as finished. After a crash it is passed again, and its file may be gone by then. */
export async function dispose(setup: Setup, entry: FileEntry): Promise<void> {
  const path = resolve(setup.directory, entry.path);
  try {
    const file = await describeFile(path);
    if (file?.identity !== entry.identity || file.stamp !== entry.stamp) return;
    refuseOutside(setup, path);
    await (setup.config.onFinished === 'archive' ? archive(setup, path) : unlink(path));
    // Its entry is forgotten next, so a power cut must not bring it back.
    await syncFolder(dirname(path));
  } catch (error) {
    throw fileFailure(error, 'remove', path);
  }
}
