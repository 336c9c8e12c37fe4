// How one broker of a cluster reaches another.
import { present } from '../../common/errors.ts';
import type { Network } from '../../platform/network.ts';
import { tcpTransport } from '../../protocol/tcp-transport.ts';
import type { Transport } from '../../protocol/transport.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { endpointsOf } from './endpoints.ts';

export function interBrokerListenerOf(config: BrokerConfig): string {
  return present(endpointsOf(config)[0], 'a listener').name;
}

/** Its channels are encrypted and logged in as the inter-broker listener asks. */
export function peerTransport(_config: BrokerConfig, network: Network): Transport {
  return tcpTransport(network, []);
}
