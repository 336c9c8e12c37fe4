import { randomUUID } from 'node:crypto';
import { ByteWriter, copyOf } from '../../../core/common/bytes.ts';
import { BadRecordError, present } from '../../../core/common/errors.ts';
import { orderedSerde } from '../../../core/schema/ordered-serde.ts';
import type { Row, Serde } from '../../../core/schema/types.ts';
import { openStore, type Store, type StoreChange } from '../../../core/state/store.ts';
import type { RowShape, SinkContext, SinkRecord } from '../../connector.ts';
import type { RowPrinter } from './row-printer.ts';
import type { FilePlan } from './sink-config.ts';

export const ROWS_KEY: string = 'rows';

/** The same in the log and in the store, except that a crash can leave the store one write ahead. */
interface Checkpoint {
  /** New at each rebuild, so that a store left from another log is never trusted. */
  readonly generation: string;
  readonly writes: number;
  /** What the stored text depends on. */
  readonly signature: string;
}

/**
 * The current row of each key, printed, in a store on disk. The store is written before the offsets commit: a record
 * that is applied again after a crash only sets its key to the same row again.
 */
export class TableRows {
  /** The store was missing or stale, so the inputs must be read from their start. */
  readonly rebuilding: boolean;
  readonly #context: SinkContext<unknown>;
  readonly #store: Store;
  readonly #printer: RowPrinter;
  readonly #keyWriters: Map<RowShape, (record: SinkRecord) => void> = new Map();
  readonly #key: ByteWriter = new ByteWriter();
  readonly #text: ByteWriter = new ByteWriter();
  /** By the key's bytes as Latin-1, which sort as the bytes do. */
  readonly #changes: Map<string, Buffer | null> = new Map();
  #checkpoint: Checkpoint;

  private constructor(context: SinkContext<unknown>, store: Store, printer: RowPrinter, checkpoint: Checkpoint) {
    this.rebuilding = store.checkpoint === undefined;
    this.#context = context;
    this.#store = store;
    this.#printer = printer;
    this.#checkpoint = checkpoint;
  }

  static async open(context: SinkContext<unknown>, plan: FilePlan, printer: RowPrinter): Promise<TableRows> {
    // A transform can choose other columns of the same types for the key.
    const inputs = context.shapes.map(({ input, key, columns, transformed }) => [
      input.topic,
      key.map((at) => (transformed ? [columns[at]?.name, columns[at]?.type] : columns[at]?.type)),
    ]);
    const signature = JSON.stringify([plan, inputs]);
    const store = await openStore(context.stateDirectory);
    const committed = context.state.get(ROWS_KEY) as Checkpoint | undefined;
    const saved = JSON.parse(store.checkpoint ?? 'null') as Checkpoint | null;
    if (
      committed?.signature === signature &&
      saved?.generation === committed.generation &&
      saved.writes >= committed.writes
    ) {
      return new TableRows(context, store, printer, saved);
    }
    if (saved) await store.clear();
    if (committed?.writes && context.shapes.some(({ input }) => input.relation?.schema.kind !== 'table')) {
      context.logger.warn(
        `${context.name} rebuilds its table from a stream. Keys whose records have expired drop out.`,
      );
    }
    return new TableRows(context, store, printer, { generation: randomUUID(), writes: 0, signature });
  }

  /** Differs whenever the saved rows may. */
  get version(): string {
    return `${this.#checkpoint.generation}/${this.#checkpoint.writes}`;
  }

  apply(record: SinkRecord): void {
    this.#keyWriterFor(record.shape)(record);
    if (record.value) this.#printer.print(record, this.#text.reset());
    this.#changes.set(this.#key.bytes.toString('latin1', 0, this.#key.end), record.value && copyOf(this.#text));
  }

  async save(): Promise<void> {
    if (this.#changes.size > 0 || this.#store.checkpoint === undefined) {
      this.#checkpoint = { ...this.#checkpoint, writes: this.#checkpoint.writes + (this.#changes.size > 0 ? 1 : 0) };
      await this.#store.write(this.#sortedChanges(), JSON.stringify(this.#checkpoint));
      this.#changes.clear();
    }
    this.#context.state.put(ROWS_KEY, this.#checkpoint);
  }

  /** The saved rows, by input and then by key. */
  *texts(): Iterable<Buffer> {
    for (const { value } of this.#store.range()) yield value;
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  *#sortedChanges(): Iterable<StoreChange> {
    for (const key of [...this.#changes.keys()].sort()) {
      yield { key: Buffer.from(key, 'latin1'), value: this.#changes.get(key) ?? null };
    }
  }

  #keyWriterFor(shape: RowShape): (record: SinkRecord) => void {
    const known = this.#keyWriters.get(shape);
    if (known) return known;
    const input = this.#context.shapes.findIndex((declared) => declared.input.topic === shape.input.topic);
    const serde: Serde<Row> = orderedSerde(shape.key.map((at) => present(shape.columns[at], 'key column').type));
    const isTable = shape.input.relation?.schema.kind === 'table';
    // After a transform, the record's bytes may be those of another key.
    const hasKey = (record: SinkRecord): boolean =>
      shape.transformed && shape.key.length > 0
        ? shape.key.length > 1 || shape.key.some((at) => (record.row()[at] ?? null) !== null)
        : record.key !== null;
    const write = (record: SinkRecord): void => {
      const key = this.#key.reset();
      key.end = key.bytes.writeUInt16BE(input);
      if (!isTable && !hasKey(record)) {
        throw new BadRecordError('NULL_KEY', { message: 'The record has no key, so it is no row of a table.' });
      }
      if (shape.key.length > 0) {
        const row = record.row();
        serde.encode(
          shape.key.map((at) => row[at]),
          key,
        );
      } else if (record.key) key.writeSpan(record.key);
    };
    this.#keyWriters.set(shape, write);
    return write;
  }
}
