// Where simulated pipelines deliver. Their sinks keep the same contract with the runtime as the built-in ones do.
import { z } from 'zod';
import { defineSink, OutageError, type SinkConnector, type SinkRecord } from '../../../../connect/connector.ts';
import type { PartitionOffset } from '../../../../core/client/batch-api.ts';
import type { ByteSpan } from '../../../../core/common/bytes.ts';
import type { Delivery } from '../checker/history.ts';
import type { Process } from '../world/process.ts';
import { OutsideSystem } from './outside-system.ts';

function deliveryOf({ shape, key, value }: SinkRecord): Delivery {
  const textOf = (span: ByteSpan | null): string => span?.bytes.toString('utf8', span.start, span.end) ?? 'null';
  return { topic: shape.input.topic, key: textOf(key), value: textOf(value) };
}

/** Commits rows, offsets and a fencing epoch together, as Postgres does. */
export class Database extends OutsideSystem {
  readonly deliveries: Delivery[] = [];
  /** How many deliveries there were after each commit. */
  readonly commits: number[] = [];
  #offsets: readonly PartitionOffset[] = [];
  #epoch = 0;

  connector(process: Process, transactions = false): SinkConnector {
    return defineSink({
      transactions,
      config: z.unknown(),
      open: async () => {
        await this.call(process);
        const epoch = ++this.#epoch;
        const pending: Delivery[] = [];
        return {
          offsets: this.#offsets,
          write: (record) => void pending.push(deliveryOf(record)),
          prepare: async ({ offsets, partial }) => {
            await this.call(process);
            if (partial) return;
            if (epoch !== this.#epoch) throw new OutageError('Another instance has taken the database.');
            this.commits.push(this.deliveries.push(...pending.splice(0)));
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
export class Archive extends OutsideSystem {
  readonly #lines: Delivery[] = [];
  #committedLength = 0;
  #lock: { readonly process: Process } | undefined;

  /** What its readers can rely on. */
  get deliveries(): Delivery[] {
    return this.#lines.slice(0, this.#committedLength);
  }

  connector(process: Process): SinkConnector {
    return defineSink({
      config: z.unknown(),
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
