import { readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Broker, type BrokerOptions, startKafka } from '../../test/interop/support/brokers.ts';
import { build, installKafka, KAFKA_LIBRARIES } from '../../test/interop/support/peers.ts';
import { Program } from '../../test/interop/support/program.ts';

/** The collector of Kafka's own start scripts. */
export const COLLECTOR: readonly string[] = ['-XX:+UseG1GC', '-XX:MaxGCPauseMillis=20'];
const SOURCES = fileURLToPath(new URL('../java', import.meta.url));
const LIBRARIES = join(KAFKA_LIBRARIES, '*');

/** With the heap of Kafka's start script. */
export function startTunedKafka(properties: BrokerOptions['properties'] = {}): Promise<Broker> {
  return startKafka({
    properties: { 'group.initial.rebalance.delay.ms': 0, ...properties },
    javaOptions: ['-Xms1G', '-Xmx1G', ...COLLECTOR],
  });
}

export async function withBroker<Result>(
  starting: Promise<Broker>,
  work: (broker: Broker) => Promise<Result>,
): Promise<Result> {
  const broker = await starting;
  return work(broker).finally(() => broker.remove());
}

/** One of the Kafka Streams applications in bench/java. */
export async function startStreams(mainClass: string, args: readonly string[]): Promise<Program> {
  await installKafka();
  const sources = readdirSync(SOURCES).map((name) => join(SOURCES, name));
  const classes = await build('bench-java', sources, (folder) => [
    ['javac', '-proc:none', '-cp', LIBRARIES, '-d', folder, ...sources],
  ]);
  const options = ['-Xmx2G', '-XX:+UseParallelGC', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'];
  return new Program(['java', ...options, '-cp', [LIBRARIES, classes].join(delimiter), mainClass, ...args]);
}
