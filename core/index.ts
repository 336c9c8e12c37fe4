/// <reference types="node" preserve="true" />
import type { Log, LogOptions } from './client/api.ts';
import { clientOf, publicLog } from './client/log-client.ts';
import { refuseUnknownOptions } from './client/options.ts';
import { openLogClient } from './open-log.ts';
import type { SchemaRegistry } from './schema/formats/serializers.ts';
import type { RemoteOptions } from './schema/registry/remote.ts';

export type * from './client/admin-api.ts';
export type * from './client/api.ts';
export type {
  Assignor,
  GroupMetadata,
  GroupSubscriber,
  MemberAssignment,
  PartitionOffset,
  RebalanceListener,
  TopicPartition,
} from './client/batch-api.ts';
export { MillraceError } from './common/errors.ts';
export type { LogFields, Logger } from './common/logger.ts';
export type { Header } from './protocol/header.ts';
export { Decimal } from './schema/decimal.ts';
export type { SchemaOptions, SchemaRegistry, SerializerOptions } from './schema/formats/serializers.ts';
export type { SchemaReference } from './schema/registry/api.ts';
export type { RemoteOptions as SchemaRegistryOptions } from './schema/registry/remote.ts';

/** The registry that is built into the log, or with options an outside one. */
export async function openSchemaRegistry(log: Log, options?: RemoteOptions): Promise<SchemaRegistry> {
  const client = clientOf(log);
  if (options) refuseUnknownOptions('schema registry', options, ['url', 'username', 'password', 'retryTimeoutMs']);
  const { schemasOf } = await import('./schema/registry/cache.ts');
  const { serializersOn } = await import('./schema/formats/serializers.ts');
  return serializersOn(schemasOf({ log: client, schemaRegistry: options }));
}

/** Opens the embedded log in `data`, a cluster at `bootstrap`, or with neither a throwaway log. */
export async function openLog(options: LogOptions = {}): Promise<Log> {
  const known = [
    'data',
    'bootstrap',
    'ssl',
    'sasl',
    'properties',
    'clientId',
    'logger',
    'requestTimeoutMs',
    'retryTimeoutMs',
  ] as const;
  refuseUnknownOptions('log', options, known);
  return publicLog(await openLogClient(options));
}
