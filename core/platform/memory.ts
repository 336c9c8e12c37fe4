import { MessageChannel, type MessagePort } from 'node:worker_threads';

let closedPort: MessagePort | undefined;

/**
 * Frees the whole allocation that `bytes` is a view of, and leaves every view of it empty. The caller must be its only
 * user. Left to itself, V8 collects a small heap in full for every 32 MB of buffers, which costs more than filling them.
 */
export function release(bytes: Buffer): void {
  // A smaller one may lie in Node's shared pool.
  if (bytes.length < Buffer.poolSize / 2) return;
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  // What is transferred to a closed port is detached and dropped. Node 20 has no `ArrayBuffer.transfer`.
  closedPort.postMessage(undefined, [bytes.buffer as ArrayBuffer]);
}
