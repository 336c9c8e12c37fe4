// Where each mirrored record went. Markers, aborted records and compaction make the two clusters' offsets drift apart,
// so every stretch is written down, in the transaction that copies it. A local store makes that topic searchable.
import { join } from 'node:path';
import { copyOf, spanOf } from '../../../core/common/bytes.ts';
import { MillraceError, present } from '../../../core/common/errors.ts';
import { openStore, type Store, type StoreChange } from '../../../core/state/store.ts';
import { internalTopic } from '../../../core/steps/names.ts';
import type { RecordOutput, SourceContext } from '../../connector.ts';

const FORMAT_VERSION = 1;
const OFFSET_DIGITS = 16;
const MOST_TRIMMED = 10_000;

/** Records that lie one after another in the copy. */
export interface Stretch {
  /** The copy's offset of the first. */
  readonly first: number;
  /** The copy's offset after the last. */
  readonly end: number;
  /** Each run of consecutive offsets in the original: the first, and how many. */
  readonly runs: readonly (readonly [number, number])[];
}

interface Checkpoint {
  readonly topicId: string;
  offset: number;
}

/** A place is a partition of a copy. Its stretches are sorted by their last offset in the original. */
const keyOf = (place: string, offset: number): Buffer =>
  Buffer.from(`${place}/${String(offset).padStart(OFFSET_DIGITS, '0')}`);
const afterKeysOf = (place: string): Buffer => Buffer.from(`${place}/~`);

function stretchOf(value: Buffer): Stretch {
  const stored: Stretch & { readonly version: number } = JSON.parse(value.toString());
  if (stored.version === FORMAT_VERSION) return stored;
  const message = "The mirror's offsets were written by a newer Millrace.";
  throw new MillraceError('UNKNOWN_VERSION', { message, hint: 'Run that version.' });
}

export class OffsetMap {
  readonly #context: SourceContext<unknown>;
  readonly #output: RecordOutput;
  readonly #store: Store;
  readonly #checkpoint: Checkpoint;
  #isBehind: boolean = true;

  private constructor(context: SourceContext<unknown>, output: RecordOutput, store: Store, checkpoint: Checkpoint) {
    this.#context = context;
    this.#output = output;
    this.#store = store;
    this.#checkpoint = checkpoint;
  }

  static async open(context: SourceContext<unknown>): Promise<OffsetMap> {
    const topic = internalTopic(context.pipeline, context.name, 'offsets', 'changelog');
    const table = { name: topic, topic, kind: 'table', columns: [], key: [] } as const;
    const output = await context.records(table, { internal: true });
    const { topicId } = present((await context.admin.describeTopics([topic]))[0], topic);
    const store = await openStore(join(context.stateDirectory, 'offsets'));
    const stored: Checkpoint | undefined = store.checkpoint ? JSON.parse(store.checkpoint) : undefined;
    if (stored?.topicId === topicId) return new OffsetMap(context, output, store, stored);
    await store.clear();
    return new OffsetMap(context, output, store, { topicId, offset: 0 });
  }

  add(place: string, stretch: Stretch): void {
    const [start, count] = present(stretch.runs.at(-1), 'run of a stretch');
    this.#write(keyOf(place, start + count - 1), JSON.stringify({ version: FORMAT_VERSION, ...stretch }));
  }

  /** Commits the step, so that all that `find` tells of is in the log for good. */
  async catchUp(): Promise<void> {
    if (this.#isBehind) await this.commit();
  }

  /** The same, also where only the step's state has changed. */
  async commit(): Promise<void> {
    const checkpoint = this.#checkpoint;
    for await (const cursor of this.#output.readBack([checkpoint.offset])) {
      const changes: StoreChange[] = [];
      while (cursor.next()) {
        if (cursor.key) changes.push({ key: copyOf(cursor.key), value: cursor.value && copyOf(cursor.value) });
      }
      checkpoint.offset = cursor.nextOffset;
      // The sort is stable, so the later of two changes to a key still wins.
      changes.sort((left, right) => left.key.compare(right.key));
      await this.#store.write(changes, JSON.stringify(checkpoint));
    }
    this.#isBehind = false;
  }

  /** The copy's offset of the first record that the original has at or after `offset`, if that is mirrored yet. */
  find(place: string, offset: number): number | undefined {
    const [entry] = this.#store.range({ from: keyOf(place, offset), to: afterKeysOf(place) });
    if (!entry) return undefined;
    const { first, runs } = stretchOf(entry.value);
    return runs.reduce((sum, [start, count]) => sum + Math.min(Math.max(offset - start, 0), count), first);
  }

  /** Forgets the stretches that lie before the first offset that their copy still has. */
  trim(firstOffsetOf: (place: string) => number): void {
    let left = MOST_TRIMMED;
    for (let from: Buffer | undefined = Buffer.alloc(0); from && left > 0; ) {
      const entries = this.#store.range({ from });
      from = undefined;
      for (const { key, value } of entries) {
        const place = key.toString().slice(0, -OFFSET_DIGITS - 1);
        if (left === 0 || stretchOf(value).end > firstOffsetOf(place)) {
          from = afterKeysOf(place);
          break;
        }
        this.#write(key, null);
        left--;
      }
    }
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #write(key: Buffer, value: string | null): void {
    const timestampMs = this.#context.clock.nowMs();
    this.#output.append(0, { timestampMs, key: spanOf(key), value: value === null ? null : spanOf(value) });
    this.#isBehind = true;
  }
}
