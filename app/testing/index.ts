/// <reference types="node" preserve="true" />
import type { LogOptions } from '../../core/client/api.ts';
import { refuseUnknownOptions, wholeNumber } from '../../core/client/options.ts';
import { present, UsageError } from '../../core/common/errors.ts';
import { openEmbeddedBroker } from '../../core/open-log.ts';
import { formatAddress } from '../../core/protocol/transport.ts';

export {
  type SqlTest,
  type SqlTestRecord,
  type SqlTestResult,
  type SqlTestSchema,
  type TestSqlOptions,
  testSql,
} from '../../sql/testing/test-sql.ts';
export { type JobTest, type TestJobOptions, testJob } from '../../streams/testing/test-job.ts';

export interface TestBrokerOptions extends Pick<LogOptions, 'properties' | 'logger'> {
  /** Default: a free one. */
  readonly port?: number;
  /** A folder that outlives the broker. Default: a temporary one, which is never synced and is removed on close. */
  readonly data?: string;
}

export interface TestBroker {
  /** `127.0.0.1:PORT`, for any Kafka client. */
  readonly bootstrap: string;
  readonly port: number;
  /** Closes its connections, files and timers. */
  close(): Promise<void>;
}

/** Starts a Kafka broker in this process, on loopback. It serves every request as soon as this resolves. */
export async function startBroker(options: TestBrokerOptions = {}): Promise<TestBroker> {
  refuseUnknownOptions('test broker', options, ['port', 'data', 'properties', 'logger']);
  const listeners = `PLAINTEXT://127.0.0.1:${wholeNumber('port', options.port ?? 0, 0, 65_535)}`;
  const properties = { listeners, 'group.min.session.timeout.ms': 100, ...options.properties };
  const open = (await import('../../core/broker/network/endpoints.ts')).openEndpointOf(properties);
  if (open) {
    throw new UsageError('INSECURE_LISTENER', {
      message: `The listener ${open.name}://${formatAddress(open)} can be reached from other machines, and asks for no login.`,
      hint: 'Keep it on loopback, or use `millrace serve --insecure`.',
    });
  }
  const broker = await openEmbeddedBroker({ ...options, properties });
  try {
    const { advertised, port } = present((await broker.listen())[0], 'a listener');
    return { bootstrap: formatAddress(advertised), port, close: broker.close };
  } catch (error) {
    await broker.close();
    throw error;
  }
}
