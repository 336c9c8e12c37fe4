// On a socket, each message is a frame: its size in four bytes, a header and a body.
import { allocate, release } from '../../platform/memory.ts';
import type { Api } from './api.ts';
import { malformedMessage, type WireReader } from './wire-reader.ts';
import { WireWriter } from './wire-writer.ts';

const API_VERSIONS_KEY = 18;
const SIZE_BYTES = 4;

/** Cuts a stream of chunks into frames. Memory is taken as bytes arrive, never for a size that is only declared. */
export class FrameSplitter {
  /** Whether the last frame has memory of its own, and is no view of a chunk. */
  isFrameCopied: boolean = false;
  readonly #maxFrameBytes: number;
  #ownsChunks: boolean;
  /** A frame that was given out is a view of the first chunk. */
  #isFirstShared: boolean = false;
  #chunks: Buffer[] = [];
  #sizeBytes: number = 0;
  #frameBytes: number | undefined;

  /** Chunks that it owns are freed once they have been copied. */
  constructor(maxFrameBytes: number, ownsChunks: boolean = false) {
    this.#ownsChunks = ownsChunks;
    this.#maxFrameBytes = maxFrameBytes;
  }

  /** Bytes that have arrived and are in no frame given out yet. */
  get bufferedBytes(): number {
    return this.#sizeBytes;
  }

  get isInsideFrame(): boolean {
    return this.#sizeBytes > 0 || this.#frameBytes !== undefined;
  }

  push(chunk: Buffer): void {
    // The rest of its allocation could be another's.
    if (chunk.length !== chunk.buffer.byteLength) this.#ownsChunks = false;
    this.#chunks.push(chunk);
    this.#sizeBytes += chunk.length;
    // A peer that sends a byte at a time would otherwise cost an object for each.
    if (this.#chunks.length % 64 === 0) {
      const tail = this.#chunks.slice(-64);
      if (tail.reduce((total, each) => total + each.length, 0) < 65_536) {
        this.#chunks.splice(-64, 64, Buffer.concat(tail));
      }
    }
  }

  next(): Buffer | undefined {
    if (this.#frameBytes === undefined) {
      if (this.#sizeBytes < SIZE_BYTES) return undefined;
      this.#frameBytes = this.#take(SIZE_BYTES).readInt32BE(0);
      if (this.#frameBytes <= 0 || this.#frameBytes > this.#maxFrameBytes) {
        throw malformedMessage(`it claims ${this.#frameBytes} bytes, and the limit is ${this.#maxFrameBytes}`);
      }
    }
    if (this.#sizeBytes < this.#frameBytes) return undefined;
    const firstBytes = (this.#chunks[0] as Buffer).length;
    const frame = this.#take(this.#frameBytes);
    this.isFrameCopied = firstBytes < frame.length;
    this.#isFirstShared = firstBytes > frame.length;
    this.#frameBytes = undefined;
    return frame;
  }

  #take(sizeBytes: number): Buffer {
    let count = 0;
    let covered = 0;
    while (covered < sizeBytes) covered += (this.#chunks[count++] as Buffer).length;
    const used = this.#chunks.splice(0, count);
    const last = used[count - 1] as Buffer;
    if (covered > sizeBytes) this.#chunks.unshift(last.subarray(last.length - (covered - sizeBytes)));
    this.#sizeBytes -= sizeBytes;
    if (count === 1) return last.subarray(0, sizeBytes);
    const copy = allocate(sizeBytes);
    let position = 0;
    for (const chunk of used) position += chunk.copy(copy, position);
    if (this.#ownsChunks) used.slice(this.#isFirstShared ? 1 : 0, covered > sizeBytes ? -1 : count).forEach(release);
    return copy;
  }
}

export function encodeFrame(write: (writer: WireWriter) => void): Buffer[] {
  const writer = new WireWriter();
  writer.int32(0);
  write(writer);
  const chunks = writer.finish();
  (chunks[0] as Buffer).writeInt32BE(chunks.reduce((total, chunk) => total + chunk.length, -SIZE_BYTES));
  return chunks;
}

type Versioned = Pick<Api, 'key' | 'flexibleSince'>;

export function writeRequestHeader(
  writer: WireWriter,
  api: Versioned,
  header: { readonly version: number; readonly correlationId: number; readonly clientId: string },
): void {
  writer.int16(api.key);
  writer.int16(header.version);
  writer.int32(header.correlationId);
  writer.string(header.clientId, false);
  if (header.version >= api.flexibleSince) writer.int8(0);
}

/** Reads what follows the key, the version and the correlation id. */
export function readClientId(reader: WireReader, api: Versioned, version: number): string {
  const sizeBytes = reader.int16();
  const clientId = sizeBytes === -1 ? '' : reader.string(sizeBytes);
  if (version >= api.flexibleSince) reader.tags();
  return clientId;
}

/** That of ApiVersions never does, since the client cannot know yet what the broker speaks. */
export function responseHeaderHasTags(api: Versioned, version: number): boolean {
  return version >= api.flexibleSince && api.key !== API_VERSIONS_KEY;
}
