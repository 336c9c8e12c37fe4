import { present } from '../../../../core/common/errors.ts';
import type { ChangeStream } from './change-stream.ts';
import { type Begin, formatLsn, type Message, parseLsn } from './pgoutput.ts';
import type { StoredPosition } from './position.ts';
import type { RowChange } from './row-change.ts';
import type { TableSet } from './table-set.ts';

/** A turn ends at the first commit after the one bound, and in any case at the other. */
const TURN_BYTES = 128 * 1024;
const MOST_TURN_BYTES = 1024 * 1024;
const REST_OF_TRANSACTION_MS = 50;

/** Applies the stream's messages to the tables, and knows the position after them. */
export class ChangeReader {
  /** Every transaction that committed before this has been written. */
  lsn: bigint;
  /** Where the last transaction that was begun commits. */
  lastCommitLsn: bigint = 0n;
  /** The stream has shown columns that the catalog did not. */
  sawNewColumns: boolean = false;
  readonly #stream: ChangeStream;
  readonly #tables: TableSet;
  #transaction: Begin | undefined;
  /** Changes of this transaction that have been read. */
  #ordinal: number = 0;
  /** The change that is being written. */
  #unfinished: RowChange | undefined;
  /** What an earlier run wrote of the first transaction. */
  #written: StoredPosition['within'];

  constructor(stream: ChangeStream, tables: TableSet, { lsn, within }: StoredPosition) {
    this.#stream = stream;
    this.#tables = tables;
    this.lsn = parseLsn(lsn);
    this.#written = within;
  }

  get isInTransaction(): boolean {
    return this.#transaction !== undefined || this.#written !== undefined;
  }

  get within(): StoredPosition['within'] {
    if (!this.#transaction || this.#ordinal < (this.#written?.changes ?? 0)) return this.#written;
    const whole = { commitLsn: formatLsn(this.#transaction.commitLsn), changes: this.#ordinal };
    return this.#unfinished?.isRemovalWritten || this.#wasRemovalWritten ? { ...whole, isRemovalWritten: true } : whole;
  }

  get #wasRemovalWritten(): boolean {
    return this.#written?.isRemovalWritten === true && this.#ordinal === this.#written.changes;
  }

  /** Reads what has arrived, up to a bound, and no transaction that commits at `limit` or later. Long work pauses. */
  async *turn(limit?: bigint): AsyncIterable<void> {
    const stream = this.#stream;
    const start = stream.takenBytes;
    while (stream.takenBytes - start < (this.#transaction ? MOST_TURN_BYTES : TURN_BYTES)) {
      if (this.#transaction && !stream.peek()) await stream.arrival(REST_OF_TRANSACTION_MS);
      const message = stream.peek();
      if (!message) return;
      if (message.tag === 'begin' && limit !== undefined && message.commitLsn >= limit) {
        this.#moveTo(limit);
        return;
      }
      if (message.tag === 'change' || message.tag === 'truncate') {
        if (this.#ordinal >= (this.#written?.changes ?? 0)) {
          const transaction = present(this.#transaction, 'transaction of a change');
          if (message.tag === 'truncate') yield* this.#truncate(message.oids, transaction);
          else {
            if (this.#wasRemovalWritten) message.isRemovalWritten = true;
            this.#unfinished = message;
            const slow = this.#tables.find(message.oid)?.change(message, transaction);
            if (slow !== undefined) await slow;
            this.#unfinished = undefined;
          }
        }
        this.#ordinal++;
      } else {
        this.#note(message);
      }
      stream.take();
    }
  }

  #note(message: Message): void {
    if (message.tag === 'begin') {
      this.#transaction = message;
      this.#ordinal = 0;
      this.lastCommitLsn = message.commitLsn;
      if (this.#written && this.#written.commitLsn !== formatLsn(message.commitLsn)) this.#written = undefined;
    } else if (message.tag === 'relation') {
      if (this.#tables.find(message.oid)?.describe(message)) this.sawNewColumns = true;
    } else if (message.tag === 'commit') {
      this.#transaction = undefined;
      this.#written = undefined;
      this.#moveTo(message.lsn);
    } else if (message.tag === 'keepalive' && !this.isInTransaction) {
      this.#moveTo(message.lsn);
    }
  }

  #moveTo(lsn: bigint): void {
    if (lsn > this.lsn) this.lsn = lsn;
  }

  /** Children first, so that a target's foreign keys hold. */
  async *#truncate(oids: readonly number[], transaction: Begin): AsyncIterable<void> {
    for (const table of this.#tables.all.toReversed()) {
      if (oids.some((oid) => this.#tables.find(oid) === table)) yield* table.truncate(transaction);
    }
  }
}
