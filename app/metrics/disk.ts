import { readdir, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../core/common/errors.ts';
import { threadDirectory } from '../pipeline/state-directories.ts';
import { sumOf } from './lag.ts';

/** Folders are made on first use, and files go while they are being counted. */
async function ifPresent<Result>(work: Promise<Result>): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

async function folderBytes(folder: string): Promise<number> {
  const names = (await ifPresent(readdir(folder, { recursive: true }))) ?? [];
  const entries = await Promise.all(names.map((name) => ifPresent(stat(join(folder, name)))));
  return sumOf(entries, (entry) => (entry?.isFile() ? entry.size : 0));
}

export async function stateBytesOf(stateDirectory: string, threads: number): Promise<number> {
  const ofThreads = Array.from({ length: threads - 1 }, (_, index) => threadDirectory(stateDirectory, index + 2));
  return sumOf(await Promise.all([stateDirectory, ...ofThreads].map(folderBytes)), Number);
}

export async function diskOf(folder: string): Promise<{ availableBytes: number; sizeBytes: number } | undefined> {
  const disk = await ifPresent(statfs(folder));
  return disk && { availableBytes: disk.bavail * disk.bsize, sizeBytes: disk.blocks * disk.bsize };
}
