// The few calls on users' files that need care to be durable and portable.
import type { BigIntStats } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { isAbsolute, relative, sep } from 'node:path';
import { codeOf, MillraceError, messageOf } from '../../../core/common/errors.ts';

/** Stays with a file through a rename. The birth time tells apart two files that had the same inode in turn. */
export function identityOf(stats: BigIntStats): string {
  return `${stats.ino}:${stats.birthtimeNs}`;
}

/** Undefined if there is no such file. */
export async function ifExists<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** Shorter than asked at the end of the file. */
export async function readAt(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  let filled = 0;
  while (filled < length) {
    const { bytesRead } = await handle.read(bytes, filled, length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

export async function writeAt(handle: FileHandle, position: number, bytes: Buffer): Promise<void> {
  for (let written = 0; written < bytes.length; ) {
    written += (await handle.write(bytes, written, bytes.length - written, position + written)).bytesWritten;
  }
}

/** Makes the folder's new names durable. Windows has no such call. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** The same on every system, and after the two have moved together. */
export function portablePath(directory: string, path: string): string {
  return relative(directory, path).split(sep).join('/');
}

/** As a message names a file: from the working folder where it lies inside it. */
export function shownPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short === '' || short.startsWith('..') || isAbsolute(short) ? path : short;
}

/** Node's errors for reads and writes name no file. */
export function fileFailure(error: unknown, verb: 'read' | 'write' | 'remove', path: string): unknown {
  if (error instanceof MillraceError || codeOf(error) === undefined) return error;
  return new MillraceError(verb === 'read' ? 'UNREADABLE_FILE' : 'UNWRITABLE_FILE', {
    message: `Cannot ${verb} ${shownPath(path)}: ${messageOf(error)}.`,
    hint: 'Put that right and run again: the run goes on from its last commit.',
    cause: error,
  });
}
