// Kafka's client properties, as options of Millrace's client.
import type { LogOptions, ProducerOptions } from '../../../core/client/api.ts';
import type { BatchConsumerOptions } from '../../../core/client/batch-api.ts';
import { ASSIGNORS } from '../../../core/client/group/assignors.ts';
import { givenProperties, type Properties, PropertySet, simpleName } from './property-set.ts';
import { securityOptions } from './security-properties.ts';
import { itemsIn, wrongCall } from './usage.ts';

export interface ClientFlags {
  readonly bootstrapServer?: string;
  readonly commandConfig?: string;
  readonly commandProperty?: readonly string[];
}

/** `fromFlags` wins over what the user gave as properties, and that wins over `defaults`. */
export async function clientProperties(
  flags: ClientFlags,
  defaults: Properties = {},
  fromFlags: Properties = {},
): Promise<PropertySet> {
  const given = await givenProperties(flags.commandConfig, flags.commandProperty);
  return new PropertySet('client', defaults, given, fromFlags, { 'bootstrap.servers': flags.bootstrapServer });
}

/** For the commands that run pipelines: where and how a file of client properties says to connect. */
export async function readCommandConfig(file: string): Promise<LogOptions> {
  const properties = new PropertySet('client', await givenProperties(file));
  const options = Object.entries(readConnection(properties)).filter(([, value]) => value !== undefined);
  properties.warnOfUnread();
  return Object.fromEntries(options);
}

function readConnection(properties: PropertySet): LogOptions {
  return {
    ...securityOptions(properties),
    bootstrap: properties.text('bootstrap.servers'),
    clientId: properties.text('client.id'),
    requestTimeoutMs: properties.number('request.timeout.ms'),
    retryTimeoutMs: properties.number('default.api.timeout.ms'),
  };
}

export function connectionOptions(properties: PropertySet): LogOptions & Required<Pick<LogOptions, 'bootstrap'>> {
  const { bootstrap, ...options } = readConnection(properties);
  if (bootstrap !== undefined) return { ...options, bootstrap };
  throw wrongCall('No broker is named.', 'Add --bootstrap-server, such as --bootstrap-server localhost:9092.');
}

export function producerOptions(properties: PropertySet): ProducerOptions {
  const acks = properties.choice('acks', { all: 'all', '-1': 'all', 0: 0, 1: 1 } as const) ?? 'all';
  // In Millrace's client, idempotence follows acks.
  const isIdempotent = properties.boolean('enable.idempotence');
  if (isIdempotent && acks !== 'all') throw wrongCall('enable.idempotence=true needs acks=all.');
  if (isIdempotent === false && acks === 'all') properties.disregard('enable.idempotence');
  const codecs = { none: 'none', gzip: 'gzip', snappy: 'snappy', lz4: 'lz4', zstd: 'zstd' } as const;
  const partitioners = { RoundRobinPartitioner: 'round-robin', DefaultPartitioner: 'sticky' } as const;
  return {
    acks,
    compression: properties.choice('compression.type', codecs),
    partitioner: properties.javaClass('partitioner.class', partitioners),
    batchSizeBytes: properties.number('batch.size') ?? 16_384,
    lingerMs: properties.number('linger.ms') ?? 5,
    bufferMemoryBytes: properties.number('buffer.memory'),
    maxRecordBytes: properties.number('max.request.size'),
    maxBlockMs: properties.number('max.block.ms'),
    deliveryTimeoutMs: properties.number('delivery.timeout.ms'),
    transactionalId: properties.text('transactional.id'),
    transactionTimeoutMs: properties.number('transaction.timeout.ms'),
  };
}

export function consumerOptions(properties: PropertySet): BatchConsumerOptions {
  const assignors = {
    RangeAssignor: ASSIGNORS.range,
    RoundRobinAssignor: ASSIGNORS['round-robin'],
    CooperativeStickyAssignor: ASSIGNORS['cooperative-sticky'],
  };
  const strategies = itemsIn(properties.text('partition.assignment.strategy') ?? '').map((name) =>
    properties.pick('partition.assignment.strategy', simpleName(name), assignors),
  );
  const levels = { read_committed: 'read_committed', read_uncommitted: 'read_uncommitted' } as const;
  const starts = { earliest: 'earliest', latest: 'latest', none: 'none' } as const;
  const autoOffsetReset = properties.choice('auto.offset.reset', starts) ?? 'latest';
  return {
    groupId: properties.text('group.id'),
    groupInstanceId: properties.text('group.instance.id'),
    sessionTimeoutMs: properties.number('session.timeout.ms'),
    heartbeatIntervalMs: properties.number('heartbeat.interval.ms'),
    rebalanceTimeoutMs: properties.number('max.poll.interval.ms'),
    assignors: strategies.length > 0 ? strategies : undefined,
    autoOffsetReset,
    onOutOfRange: autoOffsetReset === 'none' ? 'fail' : 'reset',
    isolationLevel: properties.choice('isolation.level', levels) ?? 'read_uncommitted',
    maxPartitionFetchBytes: properties.number('max.partition.fetch.bytes'),
    maxFetchBytes: properties.number('fetch.max.bytes'),
  };
}
