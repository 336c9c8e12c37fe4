import { Cells } from '../cells.ts';
import type { TextRow } from '../text-to-json.ts';

const NEW_ROW = 0x4e;
const WHOLE_OLD_ROW = 0x4f;
const TEXT = 0x74;
const NULL = 0x6e;
const NO_ROW = -1;

const cells: Cells = new Cells();

/** Gives the position after the row. */
function readTexts(bytes: Buffer, start: number, row: TextRow): number {
  let at = start + 2;
  for (let left = bytes.readUInt16BE(start); left > 0; left--) {
    const kind = bytes[at++];
    if (kind === TEXT) {
      const end = at + 4 + bytes.readUInt32BE(at);
      row.push(bytes.toString('utf8', at + 4, end));
      at = end;
    } else {
      row.push(kind === NULL ? null : undefined);
    }
  }
  return at;
}

/** An insert, update or delete. Its new row stays bytes until its texts are asked for. */
export class RowChange {
  readonly tag = 'change' as const;
  readonly oid: number;
  /** Sent for a delete, for an update that changes the key, and for every update under REPLICA IDENTITY FULL. */
  readonly before: TextRow | undefined;
  /** Otherwise its NULLs only stand for columns outside the key. */
  isBeforeWhole: boolean;
  readonly isInsert: boolean;
  /** Set once the old row's removal is written, since the new row can still stop the run. */
  isRemovalWritten: boolean = false;
  readonly #bytes: Buffer;
  #afterStart: number;
  #after: TextRow | undefined;

  /** The message's rows begin at `start`, each after a letter that says which it is. */
  constructor(action: 'I' | 'U' | 'D', oid: number, bytes: Buffer, start: number) {
    this.oid = oid;
    this.before = bytes[start] === NEW_ROW ? undefined : [];
    this.isBeforeWhole = bytes[start] === WHOLE_OLD_ROW;
    this.isInsert = action === 'I';
    this.#bytes = bytes;
    const next = this.before ? readTexts(bytes, start + 1, this.before) : start;
    this.#afterStart = action === 'D' ? NO_ROW : next + 1;
  }

  get after(): TextRow | undefined {
    if (this.#afterStart === NO_ROW) return undefined;
    if (!this.#after) {
      this.#after = [];
      readTexts(this.#bytes, this.#afterStart, this.#after);
    }
    return this.#after;
  }

  /** Valid until the next call on any change. Undefined unless there is a new row, with all its values. */
  afterCells(): Cells | undefined {
    if (this.#afterStart === NO_ROW) return undefined;
    const bytes = this.#bytes;
    let at = this.#afterStart + 2;
    cells.reset(bytes);
    for (let left = bytes.readUInt16BE(this.#afterStart); left > 0; left--) {
      const kind = bytes[at++];
      if (kind === TEXT) {
        const end = at + 4 + bytes.readUInt32BE(at);
        cells.add(at + 4, end);
        at = end;
      } else if (kind === NULL) {
        cells.addNull();
      } else {
        return undefined;
      }
    }
    return cells;
  }

  dropAfter(): void {
    this.#afterStart = NO_ROW;
  }
}
