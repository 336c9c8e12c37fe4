import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Broker } from '../../test/interop/support/brokers.ts';
import { installFromMaven, java } from '../../test/interop/support/peers.ts';
import { Program } from '../../test/interop/support/program.ts';
import { freePort } from '../../test/support/postgres.ts';
import { COLLECTOR, startTunedKafka } from '../support/kafka.ts';
import { until } from './follower.ts';
import type { TopicFollower } from './into-topics.ts';
import type { Orders } from './orders.ts';

const POM = fileURLToPath(new URL('pom.xml', import.meta.url));
/** The heap of Kafka Connect's own start script. */
const WORKER_JAVA_OPTIONS = ['-Xms256M', '-Xmx2G', ...COLLECTOR];

/** JSON with no schema in each record, and batches far larger than the defaults. */
const TUNING = {
  'key.converter.schemas.enable': false,
  'value.converter.schemas.enable': false,
  'max.batch.size': 8192,
  'max.queue.size': 32_768,
  'poll.interval.ms': 20,
  'snapshot.fetch.size': 10_240,
  'producer.override.batch.size': 512 * 1024,
  'producer.override.linger.ms': 20,
};

/** One Kafka Connect worker with Debezium's Postgres connector, and one node of Apache Kafka. */
export class Debezium {
  readonly #kafka: Broker;
  readonly #worker: Program;
  readonly #url: string;

  private constructor(kafka: Broker, worker: Program, url: string) {
    this.#kafka = kafka;
    this.#worker = worker;
    this.#url = url;
  }

  static async start(folder: string): Promise<Debezium> {
    const libraries = await installFromMaven('debezium', POM);
    const kafka = await startTunedKafka();
    const url = `http://127.0.0.1:${await freePort()}`;
    const file = join(folder, 'worker.properties');
    const properties = [
      `bootstrap.servers=${kafka.bootstrap}`,
      `listeners=${url}`,
      `plugin.path=${dirname(libraries)}`,
      'plugin.discovery=service_load',
      `offset.storage.file.filename=${join(folder, 'worker.offsets')}`,
      'key.converter=org.apache.kafka.connect.json.JsonConverter',
      'value.converter=org.apache.kafka.connect.json.JsonConverter',
    ];
    writeFileSync(file, properties.join('\n'));
    const worker = new Program(java('org.apache.kafka.connect.cli.ConnectStandalone', [file], WORKER_JAVA_OPTIONS));
    const debezium = new Debezium(kafka, worker, url);
    const isHealthy = async (): Promise<boolean> => (await fetch(`${url}/health`).catch(() => {}))?.ok === true;
    try {
      await until('Kafka Connect', { check: async () => worker.requireRunning() }, isHealthy);
    } catch (error) {
      await debezium.stop();
      throw error;
    }
    return debezium;
  }

  async follow({ name, server }: Orders): Promise<TopicFollower> {
    const config = {
      'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
      'database.hostname': '127.0.0.1',
      'database.port': server.port,
      'database.user': 'postgres',
      'database.dbname': name,
      'plugin.name': 'pgoutput',
      'slot.name': name,
      'topic.prefix': name,
      'table.include.list': 'public.orders',
      'decimal.handling.mode': 'string',
      'tombstones.on.delete': false,
      'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
      'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
      ...TUNING,
    };
    await this.#request('PUT', `${name}/config`, config);
    return {
      bootstrap: this.#kafka.bootstrap,
      topic: `${name}.public.orders`,
      hasEnvelope: true,
      processIds: [this.#kafka.program.processId, this.#worker.processId],
      check: async (): Promise<void> => {
        const status = await this.#request('GET', `${name}/status`);
        if (status.includes('"FAILED"')) throw new Error(`Debezium failed: ${status}`);
      },
      stop: async (): Promise<void> => void (await this.#request('DELETE', name)),
    };
  }

  async stop(): Promise<void> {
    await this.#worker.kill();
    await this.#kafka.remove();
  }

  async #request(method: string, path: string, body?: object): Promise<string> {
    this.#worker.requireRunning();
    const content = body && { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
    const response = await fetch(`${this.#url}/connectors/${path}`, { method, ...content });
    const text = await response.text();
    if (!response.ok) throw new Error(`Kafka Connect refused ${method} ${path}: ${text}`);
    return text;
  }
}
