// Version 1 of Postgres's logical replication protocol, with values as text.
import { copySpan } from '../../../../core/common/bytes.ts';
import type { TypeUse } from '../column-types.ts';
import { RowChange } from './row-change.ts';

/** From 1970 to 2000, where Postgres's clock starts. */
export const POSTGRES_EPOCH_MS: number = 946_684_800_000;
const BLOCK_BYTES = 64 * 1024;

export interface Begin {
  readonly tag: 'begin';
  readonly commitLsn: bigint;
  readonly committedMs: number;
  readonly transactionId: number;
}

export interface RelationMessage {
  readonly tag: 'relation';
  readonly oid: number;
  readonly columns: readonly (TypeUse & { readonly name: string; readonly isIdentity: boolean })[];
}

export type Message =
  | Begin
  | RelationMessage
  | RowChange
  | { readonly tag: 'truncate'; readonly oids: readonly number[] }
  /** After either, every transaction that committed before `lsn` has been sent. */
  | { readonly tag: 'commit' | 'keepalive'; readonly lsn: bigint };

export function parseLsn(text: string): bigint {
  const [high, low] = text.split('/');
  return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
}

export function formatLsn(lsn: bigint): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffff_ffffn).toString(16)}`.toUpperCase();
}

/** Its results share no memory with the bytes, which the driver uses again. */
export class MessageReader {
  #bytes: Buffer = Buffer.alloc(0);
  #position: number = 0;
  /** Changes are copied into this one after another, since a buffer for each would cost more than reading it. */
  #block: Buffer = Buffer.alloc(0);
  #blockEnd: number = 0;

  /** Undefined for messages of no use here, such as those that name a type or an origin. */
  read(bytes: Buffer, start: number): Message | undefined {
    this.#bytes = bytes;
    this.#position = start;
    const tag = this.#letter();
    switch (tag) {
      case 'B':
        return {
          tag: 'begin',
          commitLsn: bytes.readBigUInt64BE(start + 1),
          committedMs: Number(bytes.readBigInt64BE(start + 9) / 1000n) + POSTGRES_EPOCH_MS,
          transactionId: bytes.readUInt32BE(start + 17),
        };
      case 'C':
        return { tag: 'commit', lsn: bytes.readBigUInt64BE(start + 10) };
      case 'R':
        return this.#relation();
      case 'I':
      case 'U':
      case 'D':
        return this.#change(tag);
      case 'T': {
        const length = this.#number(4);
        this.#position++;
        return { tag: 'truncate', oids: Array.from({ length }, () => this.#number(4)) };
      }
      default:
        return undefined;
    }
  }

  #relation(): RelationMessage {
    const oid = this.#number(4);
    // The schema, the table's name and its kind of replica identity.
    this.#name();
    this.#name();
    this.#position++;
    const columns = Array.from({ length: this.#number(2) }, () => ({
      isIdentity: (this.#number(1) & 1) === 1,
      name: this.#name(),
      typeOid: this.#number(4),
      modifier: this.#number(4) | 0,
    }));
    return { tag: 'relation', oid, columns };
  }

  #change(tag: 'I' | 'U' | 'D'): RowChange {
    const oid = this.#number(4);
    const rows = { bytes: this.#bytes, start: this.#position, end: this.#bytes.length };
    if (this.#blockEnd + rows.end - rows.start > this.#block.length) {
      this.#block = Buffer.allocUnsafe(Math.max(BLOCK_BYTES, rows.end - rows.start));
      this.#blockEnd = 0;
    }
    const start = this.#blockEnd;
    this.#blockEnd = copySpan(rows, this.#block, start);
    return new RowChange(tag, oid, this.#block, start);
  }

  #letter(): string {
    return String.fromCharCode(this.#bytes[this.#position++] as number);
  }

  #number(sizeBytes: number): number {
    this.#position += sizeBytes;
    return this.#bytes.readUIntBE(this.#position - sizeBytes, sizeBytes);
  }

  #name(): string {
    const start = this.#position;
    this.#position = this.#bytes.indexOf(0, start) + 1;
    return this.#bytes.toString('utf8', start, this.#position - 1);
  }
}
