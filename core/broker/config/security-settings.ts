import { SECURITY_PROTOCOLS } from '../../protocol/security/options.ts';
import { SCRAM_MECHANISMS } from '../../protocol/security/scram.ts';
import { choice, flag, int, list, long, type Setting, text } from './setting.ts';

/** Kafka's number for the type of a setting whose value is never shown. */
export const PASSWORD_TYPE = 9;

const secret: Setting = { ...text(null), type: PASSWORD_TYPE };

/** Each may also be set for one listener, as `listener.name.NAME.SETTING`. */
export const LISTENER_SETTINGS = {
  'connections.max.reauth.ms': long(0, 0),
  'sasl.enabled.mechanisms': list(SCRAM_MECHANISMS.join(), ['PLAIN', ...SCRAM_MECHANISMS]),
  'sasl.jaas.config': secret,
  'ssl.client.auth': choice('none', 'requested', 'required'),
  'ssl.enabled.protocols': list('TLSv1.2,TLSv1.3', ['TLSv1.2', 'TLSv1.3']),
  'ssl.endpoint.identification.algorithm': text('https'),
  'ssl.key.password': secret,
  'ssl.keystore.certificate.chain': secret,
  'ssl.keystore.key': secret,
  'ssl.keystore.location': text(null),
  'ssl.keystore.password': secret,
  'ssl.keystore.type': text(null),
  'ssl.principal.mapping.rules': text('DEFAULT'),
  'ssl.truststore.certificates': secret,
  'ssl.truststore.location': text(null),
  'ssl.truststore.type': text(null),
} satisfies Record<string, Setting>;

export type ListenerSettingName = keyof typeof LISTENER_SETTINGS;

/** Who may connect, and how. Fixed while the broker runs. */
export const SECURITY_SETTINGS = {
  ...LISTENER_SETTINGS,
  'allow.everyone.if.no.acl.found': flag(false),
  'authorizer.class.name': {
    ...text(''),
    expected: 'org.apache.kafka.metadata.authorizer.StandardAuthorizer, or empty',
    accepts: (value: string): boolean =>
      /^(|(org\.apache\.kafka\.metadata\.authorizer\.)?StandardAuthorizer|kafka\.security\.authorizer\.AclAuthorizer)$/.test(
        value,
      ),
  },
  'connection.failed.authentication.delay.ms': int(100, 0),
  'inter.broker.listener.name': text(null),
  'listener.security.protocol.map': list(null),
  'sasl.mechanism.inter.broker.protocol': { ...choice('PLAIN', ...SCRAM_MECHANISMS), fallback: null },
  'sasl.server.max.receive.size': int(65_536, 1024),
  'security.inter.broker.protocol': { ...choice(...SECURITY_PROTOCOLS), fallback: null },
  'super.users': text(null),
} satisfies Record<string, Setting>;
