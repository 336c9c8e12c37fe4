import { rm } from 'node:fs/promises';
import { MAX_THREADS } from './limits.ts';

/** No step has a dot in its name. */
export function threadDirectory(stateDirectory: string, thread: number): string {
  return `${stateDirectory}.thread-${thread}`;
}

/** Also that of every thread which the step may have had. */
export async function removeState(stateDirectory: string): Promise<void> {
  const ofThreads = Array.from({ length: MAX_THREADS }, (_, index) => threadDirectory(stateDirectory, index + 1));
  await Promise.all([stateDirectory, ...ofThreads].map((path) => rm(path, { recursive: true, force: true })));
}
