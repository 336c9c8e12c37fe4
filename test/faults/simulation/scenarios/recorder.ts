import type { ConsumerRecord, Producer, Sender, Transaction } from '../../../../core/client/api.ts';
import { codeOf } from '../../../../core/common/errors.ts';
import type * as Seen from '../checker/history.ts';
import type { Process } from '../world/process.ts';

export const RETENTION_MS = 3_600_000;

export type Draft = Pick<Seen.Write, 'topic' | 'partition' | 'key' | 'value' | 'isExpired' | 'copyOf'>;
export type Send = (draft: Draft) => Promise<unknown>;

export function idOf({ headers }: ConsumerRecord): number {
  return Number(headers[0]?.value?.toString());
}

/** Makes the clients' calls, and writes down what they were told while their process lived. */
export class Recorder {
  readonly history: Seen.LogHistory;
  #ticks = 0;

  constructor(topics: Seen.LogHistory['topics']) {
    this.history = { topics, transactions: [], writes: [], readings: [], marks: [], deletions: {} };
  }

  async send(process: Process, sender: Sender, draft: Draft, transaction?: number): Promise<void> {
    if (!process.alive) return;
    const { writes } = this.history;
    const write: Seen.Write = {
      ...draft,
      id: writes.length,
      session: process.name,
      sentAt: ++this.#ticks,
      transaction,
    };
    writes.push(write);
    const { topic, partition, key, value, id } = write;
    const timestampMs = process.clock.nowMs() - (draft.isExpired ? 2 * RETENTION_MS : 0);
    const { offset } = await sender.send({ topic, partition, key, value, timestampMs, headers: { id: String(id) } });
    if (!process.alive) return;
    write.acknowledged = { offset, at: ++this.#ticks };
    process.world.count('records acknowledged');
    process.world.trace?.(process.name, `write ${id} is at ${topic}-${partition}@${offset}`);
  }

  /** Commits if `work` resolves. Throws what the producer throws. */
  async transact(
    process: Process,
    producer: Producer,
    transactionalId: string,
    work: (send: Send, transaction: Transaction) => Promise<void>,
  ): Promise<void> {
    const { world } = process;
    const seen: Seen.Transaction = { transactionalId, session: process.name, begunAt: ++this.#ticks, outcome: 'open' };
    const index = this.history.transactions.push(seen) - 1;
    const end = (outcome: Seen.Transaction['outcome']): void => {
      if (!process.alive) return;
      Object.assign(seen, { outcome, endedAt: ++this.#ticks });
      if (outcome !== 'unknown')
        world.count(outcome === 'committed' ? 'transactions committed' : 'transactions aborted');
      world.trace?.(process.name, `transaction ${index} is ${outcome}`);
    };
    try {
      await producer.transaction(async (transaction) => {
        await work((draft) => this.send(process, transaction, draft, index).catch(() => {}), transaction);
        if (process.alive) Object.assign(seen, { outcome: 'unknown', commitAskedAt: ++this.#ticks });
      });
    } catch (error) {
      end(codeOf(error) === 'COMMIT_UNKNOWN' ? 'unknown' : 'aborted');
      throw error;
    }
    end('committed');
  }

  /** Gives what takes one consumer's records. `restart` says that its positions may have moved back. */
  reader(process: Process, kind: Seen.Reading['kind'], isolation: Seen.Reading['isolation']) {
    const readings = new Map<string, Seen.Reading>();
    const readingOf = ({ topic, partition }: { topic: string; partition: number }): Seen.Reading => {
      let reading = readings.get(`${topic}-${partition}`);
      if (!reading) {
        reading = { reader: process.name, topic, partition, isolation, kind, records: [] };
        readings.set(`${topic}-${partition}`, reading);
        this.history.readings.push(reading);
      }
      return reading;
    };
    const take = (records: readonly ConsumerRecord[]): void => {
      for (const record of process.alive ? records : []) {
        const [key, value] = [record.key?.toString() ?? null, record.value?.toString() ?? null];
        readingOf(record).records.push({ id: idOf(record), offset: record.offset, key, value, at: ++this.#ticks });
      }
    };
    return { take, readingOf, restart: (): void => readings.clear() };
  }
}
