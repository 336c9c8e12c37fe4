import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { createClient } from '../../core/client/client.ts';
import { MillraceError } from '../../core/common/errors.ts';
import { silentLogger } from '../../core/common/logger.ts';
import type { Admin, Consumer, ConsumerRecord, Log } from '../../core/index.ts';
import { openEmbeddedBroker } from '../../core/open-log.ts';
import { type Clock, systemClock } from '../../core/platform/clock.ts';
import { systemNetwork } from '../../core/platform/network.ts';
import { systemRandom } from '../../core/platform/random.ts';
import { inProcessTransport } from '../../core/protocol/in-process-transport.ts';
import { parseBootstrap, tcpTransport } from '../../core/protocol/tcp-transport.ts';
import type { Channel, Transport } from '../../core/protocol/transport.ts';

/** A request on its way, as a test may hold, drop or repeat it. */
export interface Exchange {
  name: string;
  version: number;
  request: Record<string, unknown>;
  /** Sends it on its own connection, or on another. */
  deliver(channel?: Channel): Promise<Record<string, unknown>>;
  /** Ends the client's connection, and so loses any reply. */
  disconnect(): never;
}

export interface ClientOptions {
  intercept?(exchange: Exchange): Promise<unknown>;
  /** Hides transactions v2 from the client. */
  v1?: boolean;
  retryTimeoutMs?: number;
  clock?: Clock;
}

export interface BackEnd {
  /** A client that is closed when the test ends. */
  connect(options?: ClientOptions): Log;
  /** A connection of the test's own. */
  channel(): Channel;
}

function intercepted(transport: Transport, { intercept, v1 }: ClientOptions): Transport {
  return {
    bootstrap: transport.bootstrap,
    connect(address, clientId) {
      const channel = transport.connect(address, clientId);
      const send = async (call: Parameters<Channel['send']>[0]) => {
        const deliver = async (through = channel) => {
          const response = await through.send(call);
          return v1 && call.api.name === 'ApiVersions' ? { ...response, finalizedFeatures: [] } : response;
        };
        const disconnect = (): never => {
          channel.close('the test cut it');
          throw new MillraceError('DISCONNECTED', { message: 'The test cut the connection.' });
        };
        const exchange = { name: call.api.name, version: call.version, request: call.request, deliver, disconnect };
        return intercept ? intercept(exchange) : deliver();
      };
      return {
        send: send as Channel['send'],
        post: (call) => channel.post(call),
        close: (reason) => channel.close(reason),
        get closed() {
          return channel.closed;
        },
      };
    },
  };
}

const PROPERTIES = { listeners: 'PLAINTEXT://127.0.0.1:0', 'group.min.session.timeout.ms': 100 };

async function start(name: string): Promise<{ transport: Transport; close(): Promise<void> }> {
  if (name === 'Apache Kafka') {
    const bootstrap = parseBootstrap(process.env.MILLRACE_TEST_KAFKA!);
    return { transport: tcpTransport(systemNetwork, bootstrap), close: async () => {} };
  }
  const broker = await openEmbeddedBroker({ properties: PROPERTIES });
  const transport =
    name === 'in-process' ? inProcessTransport(broker.dispatcher) : tcpTransport(systemNetwork, await broker.listen());
  return { transport, close: broker.close };
}

/** Runs one suite on Millrace's two transports, or on the Apache Kafka that MILLRACE_TEST_KAFKA names. */
export function onEachBackEnd(suite: (backEnd: BackEnd) => void) {
  describe.each(process.env.MILLRACE_TEST_KAFKA ? ['Apache Kafka'] : ['in-process', 'TCP'])('%s', (name) => {
    let started: Awaited<ReturnType<typeof start>>;
    beforeAll(async () => {
      started = await start(name);
    });
    afterAll(() => started.close());
    suite({
      connect(options = {}) {
        const log = createClient({
          transport: intercepted(started.transport, options),
          clientId: 'test',
          requestTimeoutMs: 30_000,
          retryTimeoutMs: options.retryTimeoutMs ?? 40_000,
          clock: options.clock ?? systemClock,
          random: systemRandom,
          logger: silentLogger,
        });
        onTestFinished(() => log.close());
        return log;
      },
      channel() {
        const channel = started.transport.connect(started.transport.bootstrap[0]!, 'test');
        onTestFinished(() => channel.close('the test ended'));
        return channel;
      },
    });
  });
}

export const uniqueName = (prefix: string) => `${prefix}-${randomUUID().slice(0, 8)}`;

export async function newTopic(admin: Admin, partitions = 1, config = {}) {
  const topic = uniqueName('topic');
  await admin.createTopics([{ topic, partitions, config }]);
  return topic;
}

/** Polls until there are that many. */
export async function take<Key, Value>(consumer: Consumer<Key, Value>, count: number) {
  const records: ConsumerRecord<Key, Value>[] = [];
  while (records.length < count) records.push(...(await consumer.poll(1000)));
  return records;
}

export const valuesOf = (records: readonly ConsumerRecord<unknown, unknown>[]) =>
  records.map(({ value }) => `${value}`);

/** All that a topic holds now, by partition and offset. */
export async function readAll(
  log: Log,
  topic: string,
  isolationLevel: 'read_committed' | 'read_uncommitted' = 'read_committed',
) {
  const [description] = await log.admin.describeTopics([topic]);
  const partitions = description!.partitions.map(({ partition }) => ({ topic, partition }));
  const ends = await log.admin.listOffsets(partitions, 'latest', { isolationLevel: 'read_uncommitted' });
  const consumer = log.consumer({ partitions, isolationLevel });
  const records: ConsumerRecord[] = [];
  while (ends.some((end) => (consumer.position(end) ?? 0) < end.offset)) records.push(...(await consumer.poll(20)));
  await consumer.close();
  return records.sort((left, right) => left.partition - right.partition || left.offset - right.offset);
}

export const numbered = (count: number, from = 0) => Array.from({ length: count }, (_, index) => String(from + index));
