// npx vitest run examples/kafkajs-tests
import { Kafka, logLevel } from 'kafkajs';
import { startBroker } from 'millrace/testing';
import { expect, onTestFinished, test } from 'vitest';
import { startBilling } from './billing.ts';

test('each order gets an invoice', async () => {
  // A broker of this test's own, with no container and no JVM.
  const broker = await startBroker();
  onTestFinished(() => broker.close());
  const kafka = new Kafka({ brokers: [broker.bootstrap], logLevel: logLevel.NOTHING });
  onTestFinished(await startBilling(kafka));

  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic: 'orders', messages: [{ key: 'a', value: '{"netCents":1000}' }] });
  await producer.disconnect();

  const invoices: string[] = [];
  const consumer = kafka.consumer({ groupId: 'test', maxWaitTimeInMs: 100 });
  onTestFinished(() => consumer.disconnect());
  await consumer.subscribe({ topic: 'invoices', fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void invoices.push(`${message.key} ${message.value}`) });
  await expect.poll(() => invoices, { timeout: 30_000 }).toEqual(['a {"grossCents":1190}']);
});
