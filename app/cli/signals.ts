import { printLine } from './terminal.ts';

/** Aborts at the first SIGINT or SIGTERM. The second ends the process at once, which is as safe as any crash. */
export function stopSignal(others: readonly NodeJS.Signals[] = []): AbortSignal {
  const controller = new AbortController();
  const onSignal = (): void => {
    if (controller.signal.aborted) process.exit(1);
    if (process.stderr.isTTY) printLine('Stopping. Press Ctrl-C again to leave the commit in hand to the next run.');
    controller.abort();
  };
  for (const name of ['SIGINT', 'SIGTERM', ...others]) process.on(name, onSignal);
  return controller.signal;
}
