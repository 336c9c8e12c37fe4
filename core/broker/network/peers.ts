// How one broker of a cluster reaches another.
import type { Network } from '../../platform/network.ts';
import { type PasswordLogin, usesSasl, usesTls } from '../../protocol/security/options.ts';
import { invalidProperty, jaasOptionsOf, sslOptionsOf } from '../../protocol/security/properties.ts';
import { secureTransport } from '../../protocol/security/secure-transport.ts';
import type { Transport } from '../../protocol/transport.ts';
import type { BrokerParts } from '../apis/handler.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { itemsOf } from '../config/setting.ts';
import { type Endpoint, endpointsOf, propertiesOf } from './endpoints.ts';

function interBrokerEndpointOf(config: BrokerConfig): Endpoint {
  const name = config.text('inter.broker.listener.name')?.toUpperCase();
  const protocol = config.text('security.inter.broker.protocol');
  const found = endpointsOf(config).find(
    (each) => each.name === (name ?? each.name) && each.protocol === (protocol ?? each.protocol),
  );
  if (found) return found;
  throw invalidProperty(
    `Brokers are to reach each other by ${[name, protocol].filter(Boolean).join(' with ')}, and no listener is that.`,
    'Check listeners, inter.broker.listener.name and security.inter.broker.protocol.',
  );
}

export function interBrokerListenerOf(config: BrokerConfig): string {
  return interBrokerEndpointOf(config).name;
}

function loginOf(config: BrokerConfig, listener: string): PasswordLogin {
  const enabled = itemsOf(config.ofListener(listener, 'sasl.enabled.mechanisms'));
  const mechanism = (config.text('sasl.mechanism.inter.broker.protocol') ?? enabled[0]) as PasswordLogin['mechanism'];
  if (!enabled.includes(mechanism)) {
    throw invalidProperty(`Brokers are to log in with ${mechanism}, which is not in sasl.enabled.mechanisms.`);
  }
  const jaas = config.ofListener(listener, 'sasl.jaas.config', mechanism);
  const options = jaas ? jaasOptionsOf(jaas) : undefined;
  const [username, password] = [options?.get('username'), options?.get('password')];
  if (username && password) return { mechanism, username, password };
  throw invalidProperty(
    `This broker has no login for the listener ${listener} of the others.`,
    'Add username="…" password="…" to sasl.jaas.config.',
  );
}

/** Its channels are encrypted and logged in as the inter-broker listener asks. */
export function peerTransport(
  config: BrokerConfig,
  network: Network,
  { clock, random }: Pick<BrokerParts, 'clock' | 'random'>,
): Transport {
  const { name, protocol } = interBrokerEndpointOf(config);
  const ssl = usesTls(protocol) && sslOptionsOf(propertiesOf(config, name));
  return secureTransport(network, [], {
    ssl,
    sasl: usesSasl(protocol) ? loginOf(config, name) : undefined,
    clock,
    random,
  });
}
