// One client's traffic, in a process of its own: `traffic.ts CLIENT PEERS_FOLDER BOOTSTRAP TOPIC RECORDS`.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Sample } from '../support/benchmark.ts';

const BUILT = new URL('../../dist/core/index.js', import.meta.url).href;
const VALUE_BYTES = 100;
const PARTITIONS = 4;
const RECORDS_PER_CALL = 2000;
const WARM_UP_RECORDS = 200_000;
const FETCH_BYTES = 1024 * 1024;

interface Outgoing {
  readonly topic: string;
  readonly partition: number;
  readonly value: Buffer;
}

/** Every client is idempotent with acks=all, and reads committed records in a group. */
interface Client {
  send(records: Outgoing[]): Promise<unknown>;
  consume(topic: string, onRecord: (partition: number, value: Buffer) => void): Promise<unknown>;
}

const [name = '', peers = '', bootstrap = '', topic = '', records = ''] = process.argv.slice(2);
const peer = (specifier: string) => import(pathToFileURL(createRequire(join(peers, 'peer')).resolve(specifier)).href);

const CLIENTS: Record<string, () => Promise<Client>> = {
  async millrace() {
    const { openLog }: typeof import('../../core/index.ts') = await import(BUILT);
    const log = await openLog({ bootstrap });
    const producer = log.producer();
    return {
      send: (batch) => producer.sendBatch(batch),
      async consume(from, onRecord) {
        for await (const batch of log.consumer({ groupId: from, topics: [from] }).batches()) {
          for (const { partition, value } of batch) onRecord(partition, value as Buffer);
        }
      },
    };
  },

  async kafkajs() {
    const { Kafka, logLevel, Partitioners }: typeof import('kafkajs') = (await peer('kafkajs')).default;
    const kafka = new Kafka({ brokers: [bootstrap], logLevel: logLevel.NOTHING });
    const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    return {
      send: (messages) => producer.send({ topic: messages[0]?.topic ?? '', messages }),
      async consume(from, onRecord) {
        const consumer = kafka.consumer({ groupId: from, maxBytesPerPartition: FETCH_BYTES });
        await consumer.subscribe({ topic: from, fromBeginning: true });
        await consumer.run({
          async eachBatch({ batch }) {
            for (const { value } of batch.messages) onRecord(batch.partition, value as Buffer);
          },
        });
      },
    };
  },

  async '@platformatic/kafka'() {
    const { Producer, Consumer } = await peer('@platformatic/kafka');
    const options = { clientId: 'bench', bootstrapBrokers: [bootstrap] };
    const producer = new Producer({ ...options, idempotent: true });
    return {
      send: (messages) => producer.send({ messages }),
      async consume(from, onRecord) {
        const consumer = new Consumer({ ...options, groupId: from, maxBytes: FETCH_BYTES * PARTITIONS });
        const stream = await consumer.consume({ topics: [from], mode: 'earliest', autocommit: 5000 });
        stream.on('data', ({ partition, value }: Outgoing) => onRecord(partition, value));
      },
    };
  },
};

async function measured(count: number, work: () => Promise<void>): Promise<Sample> {
  const [beganMs, before] = [performance.now(), process.cpuUsage()];
  await work();
  const { user, system } = process.cpuUsage(before);
  const peakMegabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
  return { value: (count * 1000) / (performance.now() - beganMs), cpuSeconds: (user + system) / 1e6, peakMegabytes };
}

/** The next call is made ready while the last is on its way. */
async function produce(client: Client, to: string, count: number): Promise<void> {
  let sent: Promise<unknown> = Promise.resolve();
  for (let first = 0; first < count; first += RECORDS_PER_CALL) {
    const bytes = Buffer.alloc(RECORDS_PER_CALL * VALUE_BYTES);
    const batch = Array.from({ length: RECORDS_PER_CALL }, (_, index) => {
      const value = bytes.subarray(index * VALUE_BYTES, (index + 1) * VALUE_BYTES);
      value.writeUInt32BE(first + index);
      return { topic: to, partition: index % PARTITIONS, value };
    });
    await sent;
    sent = client.send(batch);
    await nextTurn();
  }
  await sent;
}

function consume(client: Client, from: string, count: number): Promise<void> {
  const expected = Array.from({ length: PARTITIONS }, (_, partition) => partition);
  let read = 0;
  return new Promise((resolve, reject) => {
    const onRecord = (partition: number, value: Buffer): void => {
      const number = value.readUInt32BE(0);
      if (number !== expected[partition]) reject(new Error(`Partition ${partition} gave ${number} out of turn.`));
      expected[partition] = number + PARTITIONS;
      if (++read === count) resolve();
    };
    client.consume(from, onRecord).catch(reject);
  });
}

const client = await (CLIENTS[name] as () => Promise<Client>)();
await produce(client, `${topic}-warm-up`, WARM_UP_RECORDS);
await consume(client, `${topic}-warm-up`, WARM_UP_RECORDS);
const count = Number(records);
const samples = {
  produce: await measured(count, () => produce(client, topic, count)),
  consume: await measured(count, () => consume(client, topic, count)),
};
process.stdout.write(JSON.stringify(samples), () => process.exit(0));
