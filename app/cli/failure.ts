import { readFileSync } from 'node:fs';
import { codeOf, describeError, MillraceError, UsageError } from '../../core/common/errors.ts';
import { caretUnder } from '../../sql/errors.ts';
import { PipelineMistakes } from '../pipeline/mistakes.ts';
import { logsAreJson, printLine, terminalLogger } from './terminal.ts';

/** A mistake in SQL also shows its line, as the file has it: with no variable of the environment filled in. */
function printMistake(mistake: UsageError): void {
  printLine(describeError(mistake));
  const { file, line, column } = mistake.at ?? {};
  if (!mistake.code.startsWith('SQL_') || !file || !line || !column) return;
  for (const shown of caretUnder(linesOf(file)[line - 1] ?? '', column - 1)) printLine(shown.replaceAll('\t', ' '));
}

function linesOf(file: string): string[] {
  try {
    return readFileSync(file, 'utf8')
      .replace(/^\ufeff/, '')
      .split(/\r\n?|\n/);
  } catch {
    return [];
  }
}

/** Prints the error and returns the exit status. */
export function reportFailure(error: unknown): number {
  const mistakes = error instanceof PipelineMistakes ? error.mistakes : [];
  const unexpected = error instanceof MillraceError ? (error.code === 'STEP_FAILED' ? error.cause : undefined) : error;
  // A system error explains itself. Anything else is a bug, and its report needs the stack.
  const stack = unexpected instanceof Error && !('code' in unexpected) ? unexpected.stack : undefined;
  if (logsAreJson()) {
    for (const each of [...mistakes, error]) terminalLogger.error(describeError(each), { code: codeOf(each), stack });
  } else {
    for (const mistake of mistakes) printMistake(mistake);
    printLine(describeError(error));
    for (const line of stack?.split('\n') ?? []) printLine(line);
  }
  return error instanceof UsageError ? 2 : 1;
}
