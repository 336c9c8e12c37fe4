#!/usr/bin/env node
import { CommanderError } from 'commander';
import { hasImportedUserModule } from '../pipeline/user-module.ts';
import { reportFailure } from './failure.ts';
import { createProgram } from './program.ts';

/** How long users' code may go on once the command is done. */
const GRACE_MS = 2000;

// A reader that leaves, as `head` does, must not end a pipeline. A command that prints data hears of it by its writes.
for (const stream of [process.stdout, process.stderr]) stream.on('error', (): void => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  // Commander has printed its own message.
  process.exitCode = error instanceof CommanderError ? (error.exitCode === 0 ? 0 : 2) : reportFailure(error);
}

// A job has no moment at which to close its timers and connections, and they would keep the process for ever.
if (hasImportedUserModule()) {
  const exitOnceWritten = (): unknown => process.stdout.write('', () => process.stderr.write('', () => process.exit()));
  setTimeout(exitOnceWritten, GRACE_MS).unref();
}
