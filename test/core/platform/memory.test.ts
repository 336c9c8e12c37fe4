import { MessagePort } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { allocate, release } from '../../../core/platform/memory.ts';

test.each([50_000, 300_000])('releasing %i bytes empties every view, and can be repeated', (sizeBytes) => {
  const bytes = allocate(sizeBytes);
  const view = bytes.subarray(10);
  release(bytes);
  release(view);
  expect([bytes.length, view.length]).toEqual([0, 0]);
});

test('a release can be repeated in a program that has turned the shared pool off', () => {
  const { poolSize } = Buffer;
  onTestFinished(() => {
    Buffer.poolSize = poolSize;
  });
  Buffer.poolSize = 0;
  const bytes = allocate(50_000);
  release(bytes);
  // Node 20 lets memory be transferred twice, and later versions throw.
  const transfer = vi.spyOn(MessagePort.prototype, 'postMessage');
  onTestFinished(() => transfer.mockRestore());
  release(bytes);
  expect(transfer.mock.calls.length).toBe(0);
});

test('released memory is given out again, once', () => {
  release(allocate(1_000_000).fill(7));
  const [first, second] = [allocate(900_000), allocate(900_000).fill(1)];
  expect(first.equals(Buffer.alloc(900_000, 7))).toBe(true);
  expect(second.buffer).not.toBe(first.buffer);
});

test("Node's shared pool is left alone", () => {
  const [small, neighbour] = [allocate(10), Buffer.from('kept')];
  release(small);
  expect(neighbour.toString()).toBe('kept');
});
