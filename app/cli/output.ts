// Standard output, whose reader may be slow or may leave.
import { codeOf, MillraceError } from '../../core/common/errors.ts';

let isClosed = false;

/** Resolves once the data has left the process, with false if the reader has gone, as `head` does. */
export function write(data: string | Uint8Array): Promise<boolean> {
  if (isClosed) return Promise.resolve(false);
  return new Promise((resolve, reject) => {
    process.stdout.write(data, (error) => {
      isClosed ||= codeOf(error) === 'EPIPE';
      if (!error || isClosed) resolve(!isClosed);
      else reject(new MillraceError('OUTPUT_FAILED', { message: `Cannot write to stdout: ${error.message}.` }));
    });
  });
}

export function writeLines(lines: readonly string[]): Promise<boolean> {
  return write(lines.map((line) => `${line}\n`).join(''));
}
