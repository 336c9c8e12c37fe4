// Runs the statements of a script, and those of the files that RUN SCRIPT names. The server never reads a file.
import { dirname, isAbsolute, join } from 'node:path';
import { UsageError } from '../../../core/common/errors.ts';
import type { Connection } from '../../../sql/client/connection.ts';
import { placeOf, StatementError, splitStatements } from '../../../sql/client/text.ts';
import { readTextFile } from '../../pipeline/text-file.ts';
import { type Printing, runStatement } from './statement.ts';

const RUN_SCRIPT = /^RUN\s+SCRIPT\b/i;
const MAX_DEPTH = 16;

export interface Script {
  readonly text: string;
  readonly file?: string | undefined;
}

async function included(statement: string, { file: parent }: Script, depth: number): Promise<Script> {
  const path = /^RUN\s+SCRIPT\s*'((?:[^']|'')+)'\s*;?\s*$/i.exec(statement)?.[1]?.replaceAll("''", "'");
  if (path === undefined) {
    throw new UsageError('SQL_SYNTAX', { message: 'RUN SCRIPT takes one file.', hint: "Write RUN SCRIPT 'file.sql';" });
  }
  if (depth >= MAX_DEPTH) {
    const hint = 'Check that no script runs itself.';
    throw new UsageError('SQL_LIMIT', { message: `Scripts can run each other ${MAX_DEPTH} deep.`, hint });
  }
  const file = parent === undefined || isAbsolute(path) ? path : join(dirname(parent), path);
  return { file, text: await readTextFile(file) };
}

/** The server counts from the statement's start. */
function placedIn({ text, file }: Script, offset: number, error: unknown): unknown {
  if (!(error instanceof UsageError)) return error;
  const [start, { line = 1, column = 1 }] = [placeOf(text, offset), error.at ?? {}];
  const at = { file, line: start.line + line - 1, column: line === 1 ? start.column + column - 1 : column };
  const details = { message: error.message, hint: error.hint, at };
  if (error instanceof StatementError) return new StatementError(error.code, details, error.excerpt);
  return new UsageError(error.code, details);
}

/** Stops at the first statement that fails. */
export async function runScript(
  connection: Connection,
  script: Script,
  printing: Printing,
  signal: AbortSignal,
  depth: number = 0,
): Promise<void> {
  for (const { text, offset } of splitStatements(script.text)) {
    if (signal.aborted) return;
    let inner: Script | undefined;
    try {
      if (RUN_SCRIPT.test(text)) inner = await included(text, script, depth);
      else await runStatement(connection, text, printing, signal);
    } catch (error) {
      throw placedIn(script, offset, error);
    }
    if (inner) await runScript(connection, inner, printing, signal, depth + 1);
  }
}
