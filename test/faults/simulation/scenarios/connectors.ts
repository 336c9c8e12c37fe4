// The systems at both ends of the simulated pipeline, and their connectors. They keep the same contract with the
// runtime as the connectors for Postgres and files do.
import { z } from 'zod';
import {
  defineSink,
  defineSource,
  OutageError,
  type SinkConnector,
  type SinkRecord,
  type SourceConnector,
  type SourceTable,
} from '../../../../connect/connector.ts';
import type { PartitionOffset } from '../../../../core/client/batch-api.ts';
import type { ByteSpan } from '../../../../core/common/bytes.ts';
import { delay } from '../../../../core/platform/clock.ts';
import type { Delivery, Payment } from '../checker/pipeline.ts';
import type { Process } from '../world/process.ts';

export const LANES = 3;
const NO_KEYS = z.unknown();

const PAYMENTS: SourceTable = {
  name: 'payments',
  topic: 'payments',
  kind: 'stream',
  key: ['lane'],
  timestamp: 'atMs',
  columns: [
    { name: 'id', type: { kind: 'INTEGER' } },
    { name: 'lane', type: { kind: 'INTEGER' } },
    { name: 'account', type: { kind: 'STRING' } },
    { name: 'amount', type: { kind: 'INTEGER' } },
    { name: 'atMs', type: { kind: 'BIGINT' } },
  ],
};

/** A call to another system takes time, and under faults it can fail. */
class OutsideSystem {
  outageRate = 0;

  protected async call(process: Process): Promise<void> {
    await process.sleep(process.random.scaled(0.1, 5));
    if (!process.random.chance(this.outageRate)) return;
    process.world.note('connector outage', process.name);
    throw new OutageError('The other system is down.');
  }
}

/** Like a replication slot, it forgets what has been confirmed. */
export class Bank extends OutsideSystem {
  readonly payments: Payment[] = [];
  readonly #confirmed: number[] = Array(LANES).fill(0);
  readonly #waiting = new Set<() => void>();

  add(payment: Omit<Payment, 'id'>): void {
    this.payments.push({ id: this.payments.length, ...payment });
    for (const wake of [...this.#waiting]) wake();
  }

  connector(process: Process): SourceConnector {
    return defineSource({
      config: NO_KEYS,
      parallel: true,
      describe: async () => [PAYMENTS],
      open: async ({ state, task, output: outputOf, clock }) => {
        const output = await outputOf(PAYMENTS);
        const lanes = this.#confirmed.map((_, lane) => lane).filter((lane) => lane % task.count === task.index);
        const positions = new Map(lanes.map((lane) => [lane, Number(state.get(`lane-${lane}`) ?? 0)]));
        let stored = new Map(positions);
        const unread = (): Payment[] =>
          this.payments.filter(
            ({ id, lane }) => id >= Math.max(positions.get(lane) ?? Infinity, this.#confirmed[lane]!),
          );
        return {
          poll: async () => {
            await this.call(process);
            for (const { id, lane, account, amount, atMs } of unread().slice(0, process.random.between(1, 6))) {
              output.write([id, lane, account, amount, BigInt(atMs)]);
              positions.set(lane, id + 1);
            }
            return unread().length > 0 ? 'more' : 'caughtUp';
          },
          checkpoint: () => {
            for (const [lane, position] of positions)
              if (position !== stored.get(lane)) state.put(`lane-${lane}`, position);
            stored = new Map(positions);
          },
          committed: async () => {
            await this.call(process);
            for (const [lane, position] of stored) this.#confirmed[lane] = Math.max(this.#confirmed[lane]!, position);
          },
          wait: async (signal) => {
            const woken = new AbortController();
            const wake = (): void => void process.after(1, () => woken.abort());
            this.#waiting.add(wake);
            signal.addEventListener('abort', wake);
            if (unread().length === 0 && !signal.aborted) await delay(clock, 5000, woken.signal);
            signal.removeEventListener('abort', wake);
            this.#waiting.delete(wake);
          },
          close: async () => {},
        };
      },
    });
  }
}

function deliveryOf({ shape, key, value }: SinkRecord): Delivery {
  const textOf = (span: ByteSpan | null): string => span?.bytes.toString('utf8', span.start, span.end) ?? 'null';
  return { topic: shape.input.topic, key: textOf(key), value: textOf(value) };
}

export abstract class Destination extends OutsideSystem {
  /** What its readers can rely on. */
  abstract get deliveries(): Delivery[];
  abstract connector(process: Process): SinkConnector;
}

/** Commits rows, offsets and a fencing epoch together, as Postgres does. */
export class Database extends Destination {
  readonly deliveries: Delivery[] = [];
  #offsets: readonly PartitionOffset[] = [];
  #epoch = 0;

  connector(process: Process): SinkConnector {
    return defineSink({
      config: NO_KEYS,
      open: async () => {
        await this.call(process);
        const epoch = ++this.#epoch;
        const pending: Delivery[] = [];
        return {
          offsets: this.#offsets,
          write: (record) => void pending.push(deliveryOf(record)),
          prepare: async ({ offsets }) => {
            await this.call(process);
            if (epoch !== this.#epoch) throw new OutageError('Another instance has taken the database.');
            this.deliveries.push(...pending.splice(0));
            this.#offsets = offsets;
            process.world.count('pipeline commits');
            await this.call(process);
          },
          close: async () => {},
        };
      },
    });
  }
}

/** Is appended to under a lock, and cut back to the length that the log has committed, as a file is. */
export class Archive extends Destination {
  readonly #lines: Delivery[] = [];
  #committedLength = 0;
  #lock: { readonly process: Process } | undefined;

  get deliveries(): Delivery[] {
    return this.#lines.slice(0, this.#committedLength);
  }

  connector(process: Process): SinkConnector {
    return defineSink({
      config: NO_KEYS,
      open: async ({ state, confirmOwnership }) => {
        await this.call(process);
        if (this.#lock?.process.alive) throw new OutageError('Another instance has locked the archive.');
        const lock = { process };
        this.#lock = lock;
        const close = async (): Promise<void> => {
          if (this.#lock === lock) this.#lock = undefined;
        };
        await confirmOwnership?.().catch((error: unknown) => close().then(() => Promise.reject(error)));
        const length = Number(state.get('length') ?? 0);
        if (length < this.#committedLength || length > this.#lines.length) {
          const sizes = `${this.#committedLength} committed lines of ${this.#lines.length}`;
          process.world.fail(`lost write: ${process.name} is told to cut the archive to ${length}, which has ${sizes}`);
        }
        this.#lines.length = length;
        return {
          write: (record) => void (process.alive && this.#lines.push(deliveryOf(record))),
          prepare: async () => {
            await this.call(process);
            state.put('length', this.#lines.length);
          },
          committed: async () => {
            this.#committedLength = this.#lines.length;
            process.world.count('pipeline commits');
          },
          close,
        };
      },
    });
  }
}
