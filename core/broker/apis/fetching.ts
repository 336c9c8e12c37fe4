// What the fetches of consumers and of followers share.
import type { PartitionLog, ReadOptions, ReadResult } from '../../storage/api.ts';
import type { RequestContext } from './handler.ts';

/** Steps over stretches that compaction has emptied, where a client would ask for the same offset for ever. */
export function readPastGaps(log: PartitionLog, options: ReadOptions): ReadResult {
  for (let { offset } = options; ; ) {
    const read = log.read({ ...options, offset });
    if (read.records.length > 0 || read.nextOffset <= offset) return read;
    offset = read.nextOffset;
  }
}

/** Resolves when a listener calls `finish`, at the timeout, or on close. `listen` returns the ways to stop them. */
export function awaitChange(
  { broker, connection }: RequestContext,
  timeoutMs: number,
  listen: (finish: () => void) => (() => void)[],
): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      timer.cancel();
      connection.closed.removeEventListener('abort', finish);
      for (const stop of stops) stop();
      resolve();
    };
    const timer = broker.clock.setTimer(timeoutMs, finish);
    connection.closed.addEventListener('abort', finish);
    const stops = listen(finish);
  });
}
