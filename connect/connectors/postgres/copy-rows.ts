// COPY's text format, out of Postgres and into it.
import type pg from 'pg';
import { Cells } from './cells.ts';
import type { CopyConnection, Database, Text } from './database.ts';

export const TAB: number = 0x09;
export const LINE_FEED: number = 0x0a;
const BACKSLASH = 0x5c;
const LETTER_N = 0x4e;
const ESCAPES: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const ESCAPED: Readonly<Record<string, string>> = { '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function unescaped(cell: string): Text {
  return cell === '\\N' ? null : cell.replace(/\\(.)/gs, (_, sign: string) => ESCAPES[sign] ?? sign);
}

export function escaped(text: Text): string {
  return text === null ? '\\N' : text.replace(/[\\\n\r\t]/g, (sign) => ESCAPED[sign] as string);
}

/** A cursor over whole lines. */
export class CopiedRows {
  readonly #cells: Cells = new Cells();
  readonly #bytes: Buffer;
  #hasEscapes: boolean = false;
  /** Where the current row starts, and where the next does. */
  start: number = 0;
  #next: number = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  next(): boolean {
    const bytes = this.#bytes;
    if (this.#next === bytes.length) return false;
    const cells = this.#cells.reset(bytes);
    this.start = this.#next;
    this.#hasEscapes = false;
    for (let start = this.start, index = start, isNull = false; ; index++) {
      const byte = bytes[index] as number;
      if (byte === BACKSLASH) {
        isNull = bytes[++index] === LETTER_N;
        this.#hasEscapes ||= !isNull;
      } else if (byte === TAB || byte === LINE_FEED) {
        if (isNull) cells.addNull();
        else cells.add(start, index);
        isNull = false;
        start = index + 1;
        if (byte === TAB) continue;
        this.#next = start;
        return true;
      }
    }
  }

  /** Undefined where the row's bytes are not its values. */
  get cells(): Cells | undefined {
    return this.#hasEscapes ? undefined : this.#cells;
  }

  /** Of the current row, or of the one that starts elsewhere. */
  texts(start: number = this.start): Text[] {
    const line = this.#bytes.toString('utf8', start, this.#bytes.indexOf(LINE_FEED, start));
    const cells = line.split('\t');
    return line.includes('\\') ? cells.map(unescaped) : cells;
  }
}

/** A query's rows, as they arrive and no faster than they are taken. To stop early, close the connection. */
export async function* copyOut(database: Database, query: string): AsyncIterable<CopiedRows> {
  const { to } = (await import('pg-copy-streams')).default;
  let unfinished: Buffer[] = [];
  try {
    const stream = database.client.query(to(`COPY (${query}\n) TO STDOUT`));
    // Closing the connection after an early stop makes the stream fail when no one reads it any more.
    stream.on('error', () => {});
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      const end = chunk.lastIndexOf(LINE_FEED) + 1;
      if (end > 0) {
        yield new CopiedRows(Buffer.concat([...unfinished, chunk.subarray(0, end)]));
        unfinished = [];
      }
      unfinished.push(chunk.subarray(end));
    }
  } catch (error) {
    throw database.failure(error);
  }
}

/** The same, as texts. */
export async function* copyRows(database: Database, query: string): AsyncIterable<Text[][]> {
  for await (const rows of copyOut(database, query)) {
    const texts: Text[][] = [];
    while (rows.next()) texts.push(rows.texts());
    yield texts;
  }
}

/**
 * `into` is a table and its columns. Postgres works on each piece while the next is made. The library's stream is not
 * used, because it can throw outside any promise when Postgres refuses a row while later ones wait to be sent.
 */
export function copyIn(database: Database, into: string, pieces: Iterable<Buffer>): Promise<void> {
  return new Promise((resolve, reject) => {
    let ownFailure: unknown;
    const query = {
      submit: (connection: pg.Connection): void => connection.query(`COPY ${into} FROM STDIN`),
      handleCopyInResponse(connection: CopyConnection): void {
        try {
          for (const piece of pieces) connection.sendCopyFromChunk(piece);
          connection.endCopyFrom();
        } catch (error) {
          ownFailure = error;
          connection.sendCopyFail('A value does not fit its column.');
        }
      },
      handleCommandComplete(): void {},
      handleReadyForQuery: (): void => resolve(),
      handleError: (error: unknown): void => reject(ownFailure ?? database.failure(error)),
    };
    database.client.query(query);
  });
}
