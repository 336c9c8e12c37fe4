import { silentLogger } from '../../common/logger.ts';
import { type Clock, systemClock } from '../../platform/clock.ts';
import { type Network, systemNetwork } from '../../platform/network.ts';
import { type Random, systemRandom } from '../../platform/random.ts';
import { parseBootstrap, tcpTransport } from '../../protocol/tcp-transport.ts';
import type { LogOptions } from '../api.ts';
import { createClient } from '../client.ts';
import type { LogClient } from '../log-client.ts';
import { invalidOption, wholeNumber } from '../options.ts';
import type { ClientSettings } from './cluster.ts';
import { checkSecurityOptions } from './security.ts';

export interface ClientOptions extends Omit<LogOptions, 'data' | 'properties' | 'bootstrap'> {
  readonly clock?: Clock;
  readonly random?: Random;
  readonly network?: Network;
}

export function clientSettingsOf(options: ClientOptions): Omit<ClientSettings, 'transport'> {
  const { clock = systemClock, random = systemRandom, logger = silentLogger, clientId = 'millrace' } = options;
  const requestTimeoutMs = wholeNumber('requestTimeoutMs', options.requestTimeoutMs ?? 30_000, 1);
  const retryTimeoutMs = wholeNumber('retryTimeoutMs', options.retryTimeoutMs ?? 60_000, 1, 2 ** 30 - 1);
  return { clock, random, logger, clientId, requestTimeoutMs, retryTimeoutMs };
}

export async function remoteSettingsOf(
  bootstrap: string | readonly string[],
  options: ClientOptions,
): Promise<ClientSettings> {
  const { ssl, sasl, network = systemNetwork } = options;
  const settings = clientSettingsOf(options);
  const addresses = parseBootstrap(bootstrap);
  checkSecurityOptions(options);
  if (!ssl && /SSL:\/\//i.test(String(bootstrap))) {
    throw invalidOption('bootstrap names a listener with TLS, but ssl is not set.', 'Set ssl, or security.protocol.');
  }
  if (!ssl && !sasl) return { ...settings, transport: tcpTransport(network, addresses, settings.logger) };
  const { secureTransport } = await import('../../protocol/security/secure-transport.ts');
  return { ...settings, transport: secureTransport(network, addresses, { ...settings, ssl, sasl }) };
}

/** A client of brokers in other processes. It connects on first use. */
export async function connectToCluster(
  bootstrap: string | readonly string[],
  options: ClientOptions = {},
): Promise<LogClient> {
  return createClient(await remoteSettingsOf(bootstrap, options));
}
