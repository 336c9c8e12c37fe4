// Kafka's client properties for TLS and SASL, as options of Millrace's client.
import { UsageError } from '../../../core/common/errors.ts';
import {
  type SaslOptions,
  SECURITY_PROTOCOLS,
  type SecurityOptions,
  type TokenLogin,
  usesSasl,
  usesTls,
} from '../../../core/protocol/security/options.ts';
import { invalidProperty, jaasOptionsOf, sslOptionsOf } from '../../../core/protocol/security/properties.ts';
import type { PropertySet } from './property-set.ts';
import { tokenProvider } from './token-endpoint.ts';

const EXTENSION = 'extension_';
/** Kafka needs these, and here the files' contents and the mechanism say the same. */
const IMPLIED: readonly string[] = [
  'ssl.keystore.type',
  'ssl.truststore.type',
  'ssl.truststore.password',
  'sasl.login.callback.handler.class',
];

function choicesOf<Choice extends string>(...choices: readonly Choice[]): Record<string, Choice> {
  return Object.fromEntries(choices.map((choice) => [choice, choice]));
}

function tokenLoginOf(properties: PropertySet, jaas: ReadonlyMap<string, string>): TokenLogin {
  const url = properties.text('sasl.oauthbearer.token.endpoint.url');
  if (url === undefined) {
    throw invalidProperty(
      'OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url.',
      "Give your identity provider's token endpoint, or a file: URL of a file that holds the token.",
    );
  }
  const token = tokenProvider(url, {
    clientId: properties.text('sasl.oauthbearer.client.credentials.client.id') ?? jaas.get('clientId'),
    clientSecret: properties.text('sasl.oauthbearer.client.credentials.client.secret') ?? jaas.get('clientSecret'),
    scope: properties.text('sasl.oauthbearer.scope') ?? jaas.get('scope'),
  });
  const extensions = [...jaas].filter(([name]) => name.startsWith(EXTENSION));
  return {
    mechanism: 'OAUTHBEARER',
    token,
    extensions: Object.fromEntries(extensions.map(([name, value]) => [name.slice(EXTENSION.length), value])),
  };
}

function saslOptionsOf(properties: PropertySet): SaslOptions {
  const mechanisms = choicesOf('PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER');
  const mechanism = properties.choice('sasl.mechanism', mechanisms);
  if (mechanism === undefined) {
    throw invalidProperty('SASL needs sasl.mechanism.', `Set it to one of ${Object.keys(mechanisms).join(', ')}.`);
  }
  const text = properties.text('sasl.jaas.config');
  const jaas = text === undefined ? new Map<string, string>() : jaasOptionsOf(text);
  if (mechanism === 'OAUTHBEARER') return tokenLoginOf(properties, jaas);
  const username = jaas.get('username') ?? properties.text('sasl.username');
  const password = jaas.get('password') ?? properties.text('sasl.password');
  if (username !== undefined && password !== undefined) return { mechanism, username, password };
  throw invalidProperty(
    `${mechanism} needs a username and a password.`,
    'Give them in sasl.jaas.config, or as sasl.username and sasl.password.',
  );
}

export function securityOptions(properties: PropertySet): SecurityOptions {
  const protocol = properties.choice('security.protocol', choicesOf(...SECURITY_PROTOCOLS));
  if (protocol === undefined) {
    const asking = properties.names.find((name) => /^(ssl|sasl)\./.test(name));
    if (asking === undefined) return {};
    // Going on would send in the clear what the user meant to protect.
    throw new UsageError('INVALID_CONFIG', {
      message: `The client property ${asking} is set, but security.protocol is not.`,
      hint: `Set it to one of ${SECURITY_PROTOCOLS.join(', ')}.`,
    });
  }
  for (const name of IMPLIED) properties.text(name);
  return {
    ...(usesTls(protocol) && { ssl: sslOptionsOf((name) => properties.text(name)) }),
    ...(usesSasl(protocol) && { sasl: saslOptionsOf(properties) }),
  };
}
