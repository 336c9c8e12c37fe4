import { isUtf8 } from 'node:buffer';
import { buffer } from 'node:stream/consumers';
import { codeOf, UsageError } from '../../../core/common/errors.ts';
import { Connection, DEFAULT_URL } from '../../../sql/client/connection.ts';
import { StatementError } from '../../../sql/client/text.ts';
import { readTextFile } from '../../pipeline/text-file.ts';
import { stopSignal } from '../signals.ts';
import type { OutputFormat } from './printers.ts';
import { runScript } from './script.ts';
import { printError } from './statement.ts';

export interface SqlFlags {
  readonly execute?: string;
  readonly file?: string;
  readonly output: OutputFormat;
  readonly url?: string;
  readonly httpToken?: string;
}

async function readInput(): Promise<string> {
  const bytes = await buffer(process.stdin);
  if (isUtf8(bytes)) return bytes.toString();
  throw new UsageError('NOT_UTF8', { message: 'The input is not UTF-8.', hint: 'Convert it first.' });
}

async function runAndExit(connection: Connection, text: string, { file, output }: SqlFlags): Promise<void> {
  const readerGone = new AbortController();
  process.stdout.on('error', (error) => readerGone.abort(error));
  const signal = AbortSignal.any([stopSignal(), readerGone.signal]);
  try {
    await runScript(connection, { text, file }, { output, interactive: false }, signal);
  } catch (error) {
    if (!(error instanceof StatementError)) throw error;
    printError(error);
    process.exitCode = 2;
    return;
  }
  // A reader such as `head` has simply had enough.
  if (readerGone.signal.aborted && codeOf(readerGone.signal.reason) !== 'EPIPE') throw readerGone.signal.reason;
}

export async function sql(flags: SqlFlags): Promise<void> {
  const connection = new Connection(flags.url ?? DEFAULT_URL, { token: flags.httpToken });
  try {
    const script = flags.execute ?? (flags.file === undefined ? undefined : await readTextFile(flags.file));
    if (script !== undefined || !process.stdin.isTTY) {
      await runAndExit(connection, script ?? (await readInput()), flags);
      return;
    }
    // A wrong address is better heard of before the first statement is typed.
    for await (const _ of (await connection.run('SHOW VARIABLES;', [])).batches);
    await new (await import('./shell.ts')).Shell(connection, flags.output).run();
  } finally {
    connection.close();
  }
}
