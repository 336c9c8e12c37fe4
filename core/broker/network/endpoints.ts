import { hostname } from 'node:os';
import { UsageError } from '../../common/errors.ts';
import { silentLogger } from '../../common/logger.ts';
import { isLoopback } from '../../common/loopback.ts';
import {
  type PropertyReader,
  SECURITY_PROTOCOLS,
  type SecurityProtocol,
  usesSasl,
  usesTls,
} from '../../protocol/security/options.ts';
import type { Address } from '../../protocol/transport.ts';
import { BrokerConfig, type Properties } from '../config/broker-config.ts';
import type { ListenerSettingName } from '../config/security-settings.ts';

interface NamedAddress extends Address {
  readonly name: string;
}

/** An advertised port of 0 stands for the one that the listener gets. */
export interface Endpoint extends NamedAddress {
  readonly advertised: Address;
  readonly protocol: SecurityProtocol;
  /** Every client must log in, or show a certificate. */
  readonly authenticates: boolean;
}

const WILDCARDS: readonly string[] = ['', '0.0.0.0', '::'];

function invalid(message: string, hint: string): UsageError {
  return new UsageError('INVALID_CONFIG', { message, hint });
}

function parse(config: BrokerConfig, property: 'listeners' | 'advertised.listeners'): NamedAddress[] {
  return config.list(property).map((entry) => {
    const match = /^([\w-]+):\/\/(?:\[([^\]]*)\]|([^\s:/]*)):(\d{1,5})$/.exec(entry);
    if (!match || Number(match[4]) > 65_535) {
      throw invalid(`"${entry}" in ${property} is not a listener.`, 'Write one like PLAINTEXT://127.0.0.1:9092.');
    }
    return { name: (match[1] ?? '').toUpperCase(), host: match[2] ?? match[3] ?? '', port: Number(match[4]) };
  });
}

/** Reads `listeners` and `advertised.listeners`. Those of Kafka's controller, which Millrace lacks, are left out. */
export function endpointsOf(config: BrokerConfig): Endpoint[] {
  const advertised = parse(config, 'advertised.listeners');
  const controllers = config.list('controller.listener.names').map((name) => name.toUpperCase());
  const protocols = config.list('listener.security.protocol.map').map((pair) => pair.toUpperCase().split(':'));
  const listeners = parse(config, 'listeners').filter(({ name }) => !controllers.includes(name));
  if (listeners.length === 0) throw invalid('listeners names none for clients.', 'Add PLAINTEXT://127.0.0.1:9092.');
  return listeners.map((listener) => {
    const asked = protocols.find(([name]) => name === listener.name)?.[1] ?? listener.name;
    const protocol = SECURITY_PROTOCOLS.find((each) => each === asked);
    if (protocol === undefined) {
      throw invalid(
        `The listener ${listener.name} has no security protocol.`,
        `Name it one of ${SECURITY_PROTOCOLS.join(', ')}, or map its name to one in listener.security.protocol.map.`,
      );
    }
    const authenticates =
      usesSasl(protocol) || (usesTls(protocol) && config.ofListener(listener.name, 'ssl.client.auth') === 'required');
    const { host, port } = advertised.find(({ name }) => name === listener.name) ?? listener;
    const reached = { host: WILDCARDS.includes(host) ? hostname() : host, port };
    return { ...listener, protocol, authenticates, advertised: reached };
  });
}

/** The first listener that other machines can use with no login. */
export function openEndpointOf(properties: Properties): Endpoint | undefined {
  const endpoints = endpointsOf(new BrokerConfig(properties, silentLogger));
  return endpoints.find(({ host, authenticates }) => !authenticates && !isLoopback(host));
}

export function propertiesOf(config: BrokerConfig, listener: string): PropertyReader {
  return (name) => config.ofListener(listener, name as ListenerSettingName) ?? undefined;
}
