import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect, createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { UsageError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock } from '../../platform/clock.ts';
import type { Network } from '../../platform/network.ts';
import type { Random } from '../../platform/random.ts';
import { tcpTransport } from '../tcp-transport.ts';
import { type Address, type Channel, formatAddress, type Transport } from '../transport.ts';
import type { SecurityOptions, SslOptions } from './options.ts';
import { SaslChannel } from './sasl-channel.ts';
import { reasonOf } from './tls-failure.ts';

export function secureContextOf(options: SecureContextOptions): SecureContext {
  try {
    return createSecureContext(options);
  } catch (error) {
    throw new UsageError('INVALID_CERTIFICATE', {
      message: `The TLS certificate or its key cannot be used: ${reasonOf(error)}.`,
      hint: 'Check that they belong together, that they are PEM or a PKCS12 keystore, and that the password is right.',
    });
  }
}

function encrypting(
  network: Network,
  { verifyHostname = true, ca, ...identity }: SslOptions,
): Pick<Network, 'connect'> {
  const secureContext = secureContextOf({ ...identity, ca: ca && [ca].flat() });
  return {
    connect: (host: string, port: number): Duplex =>
      connect({
        socket: network.connect(host, port),
        host,
        // Server Name Indication has no place for an address.
        servername: isIP(host) ? undefined : host,
        secureContext,
        rejectUnauthorized: true,
        ...(!verifyHostname && { checkServerIdentity: (): undefined => undefined }),
      }),
  };
}

interface SecureSettings extends SecurityOptions {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger?: Logger;
}

/** TCP with TLS, a login, both or neither. */
export function secureTransport(
  network: Network,
  bootstrap: readonly Address[],
  { ssl, sasl, clock, random, logger }: SecureSettings,
): Transport {
  const transport = tcpTransport(ssl ? encrypting(network, ssl === true ? {} : ssl) : network, bootstrap, logger);
  if (!sasl) return transport;
  return {
    bootstrap,
    connect: (address: Address, clientId: string): Channel =>
      new SaslChannel(transport.connect(address, clientId), formatAddress(address), { sasl, clock, random }),
  };
}
