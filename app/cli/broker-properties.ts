import { UsageError } from '../../core/common/errors.ts';
import type { Connection } from '../pipeline/pipeline.ts';
import { type ListenerFlags, listenerProperties } from './listeners.ts';
import type { LogFlags } from './log-flags.ts';

export interface BrokerFlags extends LogFlags, ListenerFlags {
  readonly override?: readonly string[];
}

/** Gives nothing where the log is another's, so that this process has no broker. */
export async function brokerProperties(
  file: string | undefined,
  flags: BrokerFlags,
  { bootstrap }: Connection,
): Promise<Readonly<Record<string, string>> | undefined> {
  if (bootstrap === undefined) {
    if (file === undefined && flags.override === undefined) return listenerProperties(flags, {});
    const { parsePairs, readProperties } = await import('./properties.ts');
    const given = { ...(file === undefined ? {} : await readProperties(file)), ...parsePairs(flags.override) };
    return listenerProperties(flags, given);
  }
  if (file === undefined && flags.override === undefined) return undefined;
  throw new UsageError('INVALID_CONFIG', {
    message: 'Broker properties cannot be given with --bootstrap-server, which starts no broker.',
    hint: 'Leave out the properties file and --override.',
  });
}
