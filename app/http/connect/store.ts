// Connectors that were made over HTTP are entries of the workers' board, so they survive a restart and reach all.
import type { Board } from '../../../connect/runtime/workers/board.ts';
import type { Properties } from './properties.ts';

const KEY_PREFIX = 'connector/';

export interface StoredConnector {
  /** As given, with references to variables and not their values. */
  readonly properties: Properties;
}

export function connectorKey(name: string): string {
  return KEY_PREFIX + name;
}

export function storedConnectors(board: Board): Map<string, Properties> {
  return new Map(board.under<StoredConnector>(KEY_PREFIX).map(([name, { properties }]) => [name, properties]));
}
