// Where a path really leads, and whether a connector may go there.
import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { codeOf } from '../../../core/common/errors.ts';
import { ConfigError, type ConnectorSetup } from '../../connector.ts';

/** With links followed, for a path whose last parts may not exist yet. */
export function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    // Any other failure meets whoever opens the path too, and is reported there.
    if (codeOf(error) !== 'ENOENT' || dirname(path) === path) return path;
    const folder = realPathOf(dirname(path));
    // Writing to a link that leads nowhere makes its target.
    const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
    return isLink ? realPathOf(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
  }
}

function isInside(folder: string, path: string): boolean {
  const way = relative(realPathOf(folder), path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

export function refuseOutside(
  { allowedFolders }: Pick<ConnectorSetup, 'allowedFolders'>,
  path: string,
  key: string = 'path',
): void {
  if (path.includes('\0')) throw new ConfigError([key], 'The path holds a NUL character.', 'Take it out.');
  if (!allowedFolders) return;
  const real = realPathOf(path);
  if (allowedFolders.some((folder) => isInside(folder, real))) return;
  const message = `${path} lies outside the folders that connectors made over HTTP may use.`;
  throw new ConfigError([key], message, 'Start the server with --allow-folder to allow one.');
}
