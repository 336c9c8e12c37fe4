// How a source with transactions tells sinks the order of its records across topics, and where transactions end.
import { MillraceError } from '../../core/common/errors.ts';
import type { Header } from '../../core/protocol/header.ts';

/** A version byte, then the record's number among all that its source ever wrote, in 48 bits. */
export const STAMP_HEADER: string = 'millrace.stamp';
export const CUTS_KEY: string = 'cuts';
/** Every commit of a source has this entry, but for the one that only confirms its ownership. */
export const TALLY_KEY: string = 'tally';

const STAMP_VERSION = 1;
const STAMP_BYTES = 6;

/** All that a source had written at one of its commits. */
export interface Cut {
  /** The next record's stamp. */
  readonly stamp: number;
  /** By topic and partition. */
  readonly ends: Readonly<Record<string, readonly number[]>>;
  /** Records written in all runs, by topic. A reader that counts fewer knows that some were compacted away. */
  readonly rows: Readonly<Record<string, number>>;
}

/** An entry of the source's progress topic. */
export interface Cuts {
  /** The last one that lay between two transactions. */
  readonly whole?: Cut | undefined;
  /** A later one, inside a transaction. */
  readonly partial?: Cut | undefined;
}

/** Numbers one source's records. */
export class Stamper {
  #next: number;
  readonly #value: Buffer = Buffer.alloc(1 + STAMP_BYTES, STAMP_VERSION);
  readonly #headers: readonly Header[] = [{ key: STAMP_HEADER, value: this.#value }];
  #whole: Cut | undefined;

  constructor(stored: Cuts | undefined) {
    this.#whole = stored?.whole;
    this.#next = (stored?.partial ?? stored?.whole)?.stamp ?? 0;
  }

  /** Valid until the next call. */
  stamp(others: readonly Header[] | undefined): readonly Header[] {
    this.#value.writeUIntBE(this.#next++, 1, STAMP_BYTES);
    return others ? [...this.#headers, ...others] : this.#headers;
  }

  cut(written: Omit<Cut, 'stamp'>, isPartial: boolean): Cuts {
    const cut: Cut = { stamp: this.#next, ...written };
    if (isPartial) return { whole: this.#whole, partial: cut };
    this.#whole = cut;
    return { whole: cut };
  }
}

/** -1 for a record that something else wrote. */
export function stampOf(headers: readonly Header[]): number {
  for (const { key, value } of headers) {
    if (key !== STAMP_HEADER || !value?.length) continue;
    if (value[0] !== STAMP_VERSION) {
      throw new MillraceError('UNSUPPORTED_DATA_FORMAT', {
        message: `A record's header ${STAMP_HEADER} has format version ${value[0]}, not ${STAMP_VERSION}.`,
        hint: 'If a newer Millrace wrote it, upgrade. Nothing else may set this header.',
      });
    }
    let stamp = 0;
    for (let index = 1; index < value.length; index++) stamp = stamp * 256 + (value[index] as number);
    return stamp;
  }
  return -1;
}
