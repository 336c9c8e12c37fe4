import { onTestFinished } from 'vitest';
import type { BrokerOptions } from '../../../core/broker/broker.ts';
import type { Properties } from '../../../core/broker/config/broker-config.ts';
import type { LogOptions } from '../../../core/client/api.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { openEmbeddedBroker, openLogClient } from '../../../core/open-log.ts';
import { systemClock } from '../../../core/platform/clock.ts';
import { systemNetwork } from '../../../core/platform/network.ts';
import { systemRandom } from '../../../core/platform/random.ts';
import { inProcessTransport } from '../../../core/protocol/in-process-transport.ts';
import {
  type Acl,
  CLUSTER_NAME,
  CreateAcls,
  Operation,
  PatternType,
  Permission,
  ResourceKind,
} from '../../../core/protocol/messages/acls.ts';
import type { PasswordLogin, SecurityOptions } from '../../../core/protocol/security/options.ts';
import { secureTransport } from '../../../core/protocol/security/secure-transport.ts';
import type { Channel } from '../../../core/protocol/transport.ts';
import type { Api } from '../../../core/protocol/wire/api.ts';
import type { Fields, WrittenStruct } from '../../../core/protocol/wire/fields.ts';

export const SASL: Properties = {
  listeners: 'SASL_PLAINTEXT://127.0.0.1:0',
  'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
  'sasl.jaas.config': 'ScramLoginModule required user_admin="admin-secret" user_ann="ann-secret";',
  'connection.failed.authentication.delay.ms': 0,
};

export const ACLS: Properties = { ...SASL, 'authorizer.class.name': 'StandardAuthorizer', 'super.users': 'User:admin' };

export function as(
  username: string,
  mechanism: PasswordLogin['mechanism'] = 'SCRAM-SHA-256',
  password = `${username}-secret`,
) {
  return { sasl: { mechanism, username, password } };
}

/** Written like `Read topic orders`. A name that ends in `…` is a prefix. */
export function acl(text: string, more: Partial<Acl> = {}): Acl {
  const [operation, kind, name = CLUSTER_NAME] = text.split(' ');
  return {
    resourceType: ResourceKind[kind as keyof typeof ResourceKind],
    resourceName: name.replace(/…$/, ''),
    patternType: name.endsWith('…') ? PatternType.prefixed : PatternType.literal,
    principal: 'User:ann',
    host: '*',
    operation: Operation[operation as keyof typeof Operation],
    permission: Permission.allow,
    ...more,
  };
}

export function sender(channel: Channel) {
  onTestFinished(() => channel.close('the test ended'));
  return <Request extends Fields, Response extends Fields>(
    api: Api<Request, Response>,
    request: NoInfer<WrittenStruct<Request>>,
    version = api.maxVersion,
  ) => channel.send({ api, version, request });
}

/** A broker on a free loopback port, which is closed when the test ends. */
export async function startSecured(properties: Properties, options: Partial<BrokerOptions> = {}) {
  const warnings: string[] = [];
  const logger = { ...silentLogger, warn: (message: string) => void warnings.push(message) };
  const broker = await openEmbeddedBroker({ ...options, properties, logger });
  onTestFinished(() => broker.close());
  const addresses = await broker.listen();
  const address = addresses[0]!;
  const trusted = sender(inProcessTransport(broker.dispatcher).connect(address, 'test'));
  const channel = (security: SecurityOptions = {}) =>
    secureTransport(systemNetwork, [], { ...security, clock: systemClock, random: systemRandom }).connect(
      address,
      'test',
    );
  return {
    broker,
    address,
    addresses,
    warnings,
    trusted,
    channel,
    connect: (security: SecurityOptions = {}) => sender(channel(security)),
    async client(clientOptions: Parameters<typeof openLogClient>[0] & LogOptions, { host, port } = address) {
      const log = await openLogClient({ bootstrap: `${host}:${port}`, ...clientOptions });
      onTestFinished(() => log.close().catch(() => {}));
      return log;
    },
    async grant(...acls: (Acl | string)[]) {
      const { results } = await trusted(CreateAcls, {
        acls: acls.map((each) => (typeof each === 'string' ? acl(each) : each)),
      });
      const refused = results.find(({ errorCode }) => errorCode !== 0);
      if (refused) throw new Error(String(refused.errorMessage));
    },
  };
}
