import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Broker, BrokerOptions } from './broker/broker.ts';
import type { LogOptions } from './client/api.ts';
import { createClient } from './client/client.ts';
import { clientSettingsOf, connectToCluster } from './client/cluster/connect.ts';
import type { LogClient } from './client/log-client.ts';
import { invalidOption } from './client/options.ts';

export type Platform = Pick<BrokerOptions, 'clock' | 'random' | 'disk' | 'network'>;

export interface OpenedLog extends LogClient {
  /** Only for an embedded log. */
  readonly broker?: Broker;
}

/** With no folder, the broker gets a temporary one, which is never synced and is removed on close. */
export async function openEmbeddedBroker(
  options: Omit<BrokerOptions, 'data'> & Pick<LogOptions, 'data'>,
): Promise<Broker> {
  const { openBroker } = await import('./broker/broker.ts');
  if (options.data === '') throw invalidOption('data is empty.', 'Name a folder, or leave it out for a throwaway log.');
  if (options.data !== undefined) return openBroker({ ...options, data: options.data });
  const data = await mkdtemp(join(tmpdir(), 'millrace-'));
  const remove = (): Promise<void> => rm(data, { recursive: true, force: true });
  try {
    const broker = await openBroker({ ...options, data, properties: { 'log.sync': 'none', ...options.properties } });
    return { ...broker, close: (): Promise<void> => broker.close().finally(remove) };
  } catch (error) {
    await remove();
    throw error;
  }
}

export async function openLogClient(options: LogOptions & Platform = {}): Promise<OpenedLog> {
  if (options.bootstrap !== undefined) {
    if (options.data === undefined && options.properties === undefined)
      return connectToCluster(options.bootstrap, options);
    throw invalidOption('data and properties are for an embedded log, and cannot be given with bootstrap.');
  }
  if (options.ssl || options.sasl)
    throw invalidOption('ssl and sasl are for connecting to a cluster, and need bootstrap.');
  const settings = clientSettingsOf(options);
  const broker = await openEmbeddedBroker(options);
  return { ...createClient({ ...settings, transport: broker.transport }, broker.close), broker };
}
