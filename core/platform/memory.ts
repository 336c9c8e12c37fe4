// Left to itself, V8 collects a small heap in full for every 32 MB of buffers, which costs more than filling them.
import { setTimeout } from 'node:timers';
import { MessageChannel, type MessagePort } from 'node:worker_threads';

/** Allocations from this size on are whole multiples of it, and are used again. */
const UNIT_BYTES: number = 128 * 1024;
const MAX_SPARE_BYTES: number = 64 * 2 ** 20;
const SPARE_MS = 1000;

const spares: ArrayBuffer[] = [];
let spareBytes = 0;
let expiry: NodeJS.Timeout | undefined;
let closedPort: MessagePort | undefined;

/** Like `Buffer.allocUnsafe`, but from what was released if that fits. */
export function allocate(sizeBytes: number): Buffer {
  if (sizeBytes < UNIT_BYTES) return Buffer.allocUnsafe(sizeBytes);
  const index = spares.findLastIndex(({ byteLength }) => byteLength >= sizeBytes && byteLength <= 2 * sizeBytes);
  const [found] = index < 0 ? [] : spares.splice(index, 1);
  spareBytes -= found?.byteLength ?? 0;
  return Buffer.from(
    found ?? Buffer.allocUnsafeSlow(Math.ceil(sizeBytes / UNIT_BYTES) * UNIT_BYTES).buffer,
    0,
    sizeBytes,
  );
}

/**
 * Gives up the whole allocation that `bytes` is a view of. The caller must be its only user. Every view of it is left
 * empty, so none can show what the memory holds next.
 */
export function release(bytes: Buffer): void {
  // An empty one may have been released already, and a small one may lie in Node's shared pool.
  if (bytes.length === 0 || bytes.length < Buffer.poolSize / 2) return;
  const memory = bytes.buffer as ArrayBuffer;
  if (memory.byteLength < UNIT_BYTES) free(memory);
  else spare(memory);
}

function spare(memory: ArrayBuffer): void {
  spareBytes += memory.byteLength;
  spares.push(structuredClone(memory, { transfer: [memory] }));
  keepSpares(MAX_SPARE_BYTES);
  // The spares belong to the whole thread, and no caller can tell when they go, so no caller's clock times them.
  expiry ??= setTimeout(() => keepSpares(0), SPARE_MS).unref();
  expiry.refresh();
}

function keepSpares(maxBytes: number): void {
  while (spareBytes > maxBytes) {
    const oldest = spares.shift() as ArrayBuffer;
    spareBytes -= oldest.byteLength;
    free(oldest);
  }
}

function free(memory: ArrayBuffer): void {
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  // What is transferred to a closed port is detached and dropped. Node 20 has no `ArrayBuffer.transfer`.
  closedPort.postMessage(undefined, [memory]);
}
