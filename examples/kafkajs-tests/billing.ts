// The service under test. It uses kafkajs, and knows nothing of Millrace.
import type { Kafka } from 'kafkajs';

/** Writes an invoice for each order, exactly once. Gives the function that stops it. */
export async function startBilling(kafka: Kafka): Promise<() => Promise<void>> {
  const groupId = 'billing';
  const producer = kafka.producer({ transactionalId: 'billing', idempotent: true, maxInFlightRequests: 1 });
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 100 });
  await Promise.all([producer.connect(), consumer.connect()]);
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({
    autoCommit: false,
    async eachMessage({ topic, partition, message }): Promise<void> {
      const { netCents }: { netCents: number } = JSON.parse(String(message.value));
      const value = JSON.stringify({ grossCents: Math.round(netCents * 1.19) });
      const offset = String(BigInt(message.offset) + 1n);
      const transaction = await producer.transaction();
      try {
        await transaction.send({ topic: 'invoices', messages: [{ key: message.key, value }] });
        await transaction.sendOffsets({
          consumerGroupId: groupId,
          topics: [{ topic, partitions: [{ partition, offset }] }],
        });
        await transaction.commit();
      } catch (error) {
        await transaction.abort();
        throw error;
      }
    },
  });
  return async (): Promise<void> => {
    await consumer.disconnect();
    await producer.disconnect();
  };
}
