// Writes answers. A streamed one waits for each write, which is what holds a query back behind a slow reader.
import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { ByteWriter, copyOf, textOf } from '../../../core/common/bytes.ts';
import type { ResultRow, Rows } from '../../../sql/engine/results.ts';
import type { Layout } from './layouts.ts';

/** How JSON values follow each other: as lines, or as the items of one array. */
export interface Framing {
  readonly contentType: string;
  readonly start: string;
  readonly between: string;
  readonly after: string;
  readonly end: string;
}

const LINES = { start: '', between: '', after: '\n', end: '' };
export const DELIMITED: Framing = { ...LINES, contentType: 'application/vnd.ksqlapi.delimited.v1' };
export const JSON_LINES: Framing = { ...LINES, contentType: 'application/x-ndjson' };
export const JSON_ARRAY: Framing = { contentType: 'application/json', start: '[', between: ',\n', after: '', end: ']' };

const CHUNK_BYTES = 64 * 1024;
const SCRATCH_BYTES = 1024 * 1024;

let scratch: ByteWriter = new ByteWriter();

function sendText(response: ServerResponse, status: number, type: string, text: string, sizeBytes: number): void {
  response.writeHead(status, { 'content-type': type, 'content-length': sizeBytes }).end(text);
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  const text = JSON.stringify(body);
  sendText(response, status, 'application/json', text, Buffer.byteLength(text));
}

/** Over HTTP/2 a response has no `destroyed`, but its stream has. */
function isGone(response: ServerResponse): boolean {
  return response.destroyed || (response as { stream?: { destroyed: boolean } }).stream?.destroyed === true;
}

/** Resolves once the chunk has left this process, or the reader has gone. */
export function write(response: ServerResponse, chunk: Buffer | string): Promise<void> {
  return new Promise((resolve) => {
    if (isGone(response)) return resolve();
    const done = (): void => {
      response.off('close', done);
      resolve();
    };
    response.on('close', done).write(chunk, done);
  });
}

export function sendRows(response: ServerResponse, rows: Rows, layout: Layout, framing: Framing): Promise<void> {
  if (!Array.isArray(rows.batches)) return streamRows(response, rows, layout, framing);
  const writer = scratch.reset();
  const writeRow = layout.rowWriter(rows.columns);
  for (const batch of rows.batches as ResultRow[][]) {
    for (const row of batch) {
      writer.writeText(framing.between);
      writeRow(row, writer);
      writer.writeText(framing.after);
    }
  }
  if (writer.bytes.length > SCRATCH_BYTES) scratch = new ByteWriter();
  const head = `${framing.start}${layout.header(rows)}${framing.after}`;
  const tail = closingOf(layout.ending(rows), framing);
  const sizeBytes = Buffer.byteLength(head) + writer.end + Buffer.byteLength(tail);
  const text = `${head}${textOf(writer)}${tail}`;
  // Waking a client costs more than a look-up does, so the answers of one turn of the event loop leave back to back.
  return setImmediate().then(() => sendText(response, 200, framing.contentType, text, sizeBytes));
}

function closingOf(last: string | undefined, { between, after, end }: Framing): string {
  return last === undefined ? end : `${between}${last}${after}${end}`;
}

async function streamRows(response: ServerResponse, rows: Rows, layout: Layout, framing: Framing): Promise<void> {
  // Some clients of ksqlDB take each HTTP/2 frame for one line.
  const chunkBytes = framing === DELIMITED && response.req.httpVersionMajor === 2 ? 0 : CHUNK_BYTES;
  const writer = new ByteWriter();
  let last: string | undefined;
  try {
    const gone = new Promise<void>((resolve) => response.on('close', resolve));
    // A failure to close is reported by the call below.
    gone.then(() => rows.close()).catch(() => {});
    const writeRow = layout.rowWriter(rows.columns);
    if (isGone(response)) return;
    response.writeHead(200, { 'content-type': framing.contentType });
    await write(response, `${framing.start}${layout.header(rows)}${framing.after}`);
    for await (const batch of rows.batches) {
      for (const row of batch) {
        if (row.deleted && layout.dropsDeletions) continue;
        writer.writeText(framing.between);
        writeRow(row, writer);
        writer.writeText(framing.after);
        if (writer.end < chunkBytes) continue;
        await write(response, copyOf(writer));
        writer.reset();
      }
      if (writer.end > 0) await write(response, copyOf(writer));
      writer.reset();
    }
    last = layout.ending(rows);
  } catch (error) {
    if (!response.headersSent) throw error;
    last = layout.failure(error);
  } finally {
    await rows.close();
  }
  if (!isGone(response)) response.end(closingOf(last, framing));
}
