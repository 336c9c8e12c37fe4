import type { Broker } from '../../core/broker/broker.ts';
import { UsageError } from '../../core/common/errors.ts';
import { checkHttpToken } from '../../core/common/http-token.ts';
import { isLoopback } from '../../core/common/loopback.ts';
import { formatAddress } from '../../core/protocol/transport.ts';
import { printLine, terminalLogger } from './terminal.ts';

export interface ListenerFlags {
  readonly host?: string;
  readonly advertisedHost?: string;
  readonly port?: number;
  readonly httpHost?: string;
  readonly httpPort?: number;
  readonly httpToken?: string;
  readonly httpCert?: string;
  readonly httpKey?: string;
  readonly insecure?: boolean;
}

type Properties = Readonly<Record<string, string>>;

/** Lays the flags over a broker's properties. */
export function listenerProperties({ host, advertisedHost, port }: ListenerFlags, properties: Properties): Properties {
  if (host === undefined && advertisedHost === undefined && port === undefined) return properties;
  if (properties.listeners !== undefined || properties['advertised.listeners'] !== undefined) {
    throw new UsageError('CONFLICTING_LISTENERS', {
      message: '--host, --advertised-host and --port cannot be given with listeners or advertised.listeners.',
      hint: 'Use the flags or the properties. --override changes a property, and --http-host moves only the HTTP port.',
    });
  }
  const listenerOn = (name: string): string => `PLAINTEXT://${formatAddress({ host: name, port: port ?? 9092 })}`;
  return {
    ...properties,
    listeners: listenerOn(host ?? '127.0.0.1'),
    ...(advertisedHost !== undefined && { 'advertised.listeners': listenerOn(advertisedHost) }),
  };
}

export function httpHostOf({ httpHost, host }: ListenerFlags): string {
  return httpHost ?? host ?? '127.0.0.1';
}

function openPort(what: string, remedy: string): UsageError {
  return new UsageError('INSECURE_LISTENER', {
    message: `${what} can be reached from other machines, and asks for no login.`,
    hint: `${remedy} If everyone on the network may do anything, add --insecure.`,
  });
}

/** Call it before any port is bound. `properties` are the broker's, if this process has one. */
export async function refuseOpenPorts(flags: ListenerFlags, properties: Properties | undefined): Promise<void> {
  if (flags.httpToken !== undefined) checkHttpToken(flags.httpToken);
  if (flags.insecure) return;
  if (properties?.listeners !== undefined) {
    const open = (await import('../../core/broker/network/endpoints.ts')).openEndpointOf(properties);
    if (open) {
      const remedy = 'Set listeners to one with SASL_SSL, or with SSL and ssl.client.auth=required.';
      throw openPort(`The Kafka listener ${open.name}://${formatAddress(open)}`, remedy);
    }
  }
  if (flags.httpToken === undefined && !isLoopback(httpHostOf(flags))) {
    throw openPort(`The HTTP port on "${httpHostOf(flags)}"`, 'Set --http-token or MILLRACE_HTTP_TOKEN.');
  }
}

export async function listen(broker: Broker): Promise<void> {
  for (const address of await broker.listen()) {
    const [bound, advertised] = [formatAddress(address), formatAddress(address.advertised)];
    const protocol = address.protocol === 'PLAINTEXT' ? '' : ` with ${address.protocol}`;
    const alias = advertised === bound ? '' : `, advertised as ${advertised}`;
    printLine(`Listening on ${bound} for Kafka clients${protocol}${alias}.`);
    if (isLoopback(address.host)) continue;
    if (!address.authenticates) terminalLogger.warn('Anyone who can reach this port can use it, with no login.');
    else if (address.protocol === 'SASL_PLAINTEXT')
      terminalLogger.warn('Logins and records cross this port in the clear.');
  }
}
