import type { Duplex } from 'node:stream';
import { usesSasl, usesTls } from '../../protocol/security/options.ts';
import { invalidProperty } from '../../protocol/security/properties.ts';
import type { BrokerParts } from '../apis/handler.ts';
import { itemsOf } from '../config/setting.ts';
import { Mechanisms } from '../security/mechanisms.ts';
import { type Endpoint, propertiesOf } from './endpoints.ts';
import { Login, type LoginRules } from './login.ts';
import { ListenerTls } from './tls.ts';

/** Puts a listener's TLS and login in front of a socket that it has accepted. */
export type Entrance = (socket: Duplex) => { readonly socket: Duplex; readonly login?: Login };

async function mechanismsOf(listener: string, { config, security, random, logger }: BrokerParts): Promise<Mechanisms> {
  const enabled = itemsOf(config.ofListener(listener, 'sasl.enabled.mechanisms'));
  if (enabled.length === 0) throw invalidProperty(`sasl.enabled.mechanisms names none for the listener ${listener}.`);
  const mechanisms = await Mechanisms.open(listener, enabled, { config, users: security.users, random });
  if (!mechanisms.hasUsers) {
    const example = 'sasl.jaas.config=ScramLoginModule required user_admin="PASSWORD";';
    logger.warn(`The listener ${listener} has no users yet. Give the first one like this: ${example}`);
  }
  return mechanisms;
}

export async function openEntrance({ name, protocol }: Endpoint, broker: BrokerParts): Promise<Entrance> {
  const { config, clock } = broker;
  const tls = usesTls(protocol) ? new ListenerTls(name, propertiesOf(config, name)) : undefined;
  const rules: LoginRules = {
    clock,
    hasTls: tls !== undefined,
    mechanisms: usesSasl(protocol) ? await mechanismsOf(name, broker) : undefined,
    sessionLifetimeMs: Math.min(Number(config.ofListener(name, 'connections.max.reauth.ms')), 2 ** 40),
    failureDelayMs: config.number('connection.failed.authentication.delay.ms'),
    maxRequestBytes: config.number('sasl.server.max.receive.size'),
  };
  return (socket) => {
    const login = new Login(rules);
    return { socket: tls ? tls.accept(socket, (verdict) => login.secured(verdict)) : socket, login };
  };
}
