import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The oldest release that `engines` allows, and the current LTS. */
export const NODE_VERSIONS = [20, 26];

/** The folder with that release's `node`, `npm` and `npx`. Any but the running one comes from conda-forge. */
export function nodeFolder(major: number): string {
  if (process.versions.node.startsWith(`${major}.`)) return dirname(process.execPath);
  const prefix = fileURLToPath(new URL(`../../.cache/node-${major}`, import.meta.url));
  if (!existsSync(join(prefix, 'bin', 'node'))) {
    try {
      execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', `nodejs=${major}`]);
    } catch (cause) {
      throw new Error(`Node ${major} could not be installed. Put micromamba on PATH, or that Node in ${prefix}.`, {
        cause,
      });
    }
  }
  return join(prefix, 'bin');
}
