import { resolve } from 'node:path';
import type { ConnectHost } from '../http/connect/host.ts';

export interface ConnectFlags {
  readonly allowFolder?: readonly string[];
  readonly allowEnv?: readonly string[];
  readonly allowCode?: readonly string[];
  readonly sharedFiles?: boolean;
}

/** Nothing is allowed that the operator did not name. */
export function surroundingsOf(flags: ConnectFlags): Pick<ConnectHost, 'directory' | 'limits' | 'environment'> {
  const { allowFolder = [], allowEnv: variables = [], allowCode: code = [] } = flags;
  const folders = allowFolder.map((folder) => resolve(folder));
  return { directory: process.cwd(), limits: { folders, variables, code }, environment: process.env };
}
