import { stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { codeOf, type FileLocation, MillraceError, messageOf, UsageError } from '../../core/common/errors.ts';
import type { Job } from '../../streams/dsl/job.ts';
import type { Draft } from './draft.ts';
import { importUserModule, missingFileOf, noteOwnFile } from './user-module.ts';

export function isJobFile(file: string): boolean {
  return /\.[cm]?[jt]s$/i.test(file);
}

async function importJob(path: string): Promise<Job> {
  noteOwnFile(path);
  if (!(await stat(path).catch(() => undefined))?.isFile()) {
    throw new UsageError('UNREADABLE_FILE', { message: 'There is no such file.', hint: 'Check the path.' });
  }
  const { isJob } = await import('../../streams/dsl/job.ts');
  const { default: exported } = await importUserModule(path, dirname(path));
  // What a compiler has made CommonJS of keeps its default export one level down.
  const job = [exported, Object(exported).default].find(isJob);
  if (job) return job;
  throw new UsageError('NOT_A_JOB', {
    message: 'Its default export is not a job.',
    hint: "Write: export default defineJob('name', (job) => { ... })",
  });
}

/** Runs the file and its job's function. Gives the job's name, or nothing after a mistake. */
export async function loadJob(draft: Draft, file: string, at: FileLocation): Promise<string | undefined> {
  draft.recipe.jobFiles.push(file);
  try {
    const job = await importJob(resolve(draft.directory, file));
    const { compileJob } = await import('../../streams/dsl/job.ts');
    const { graph, inputs, outputs } = compileJob(job).draft;
    draft.add({
      name: job.name,
      kind: 'job',
      onError: job.options.onError ?? draft.onError,
      reads: [...inputs.keys()],
      writes: [...outputs.keys()],
      at,
      create: async (context) => (await import('../../streams/runtime/graph-step.ts')).createGraphStep(context, graph),
    });
    return job.name;
  } catch (error) {
    const isMissing = codeOf(error)?.endsWith('MODULE_NOT_FOUND') && !missingFileOf(error);
    const hint =
      error instanceof MillraceError ? error.hint : isMissing ? "Install it in the job's project." : undefined;
    const code = error instanceof MillraceError ? error.code : 'INVALID_JOB';
    draft.report(code, at, `Cannot load the job in ${file}: ${messageOf(error).trim().replace(/\.?$/, '.')}`, hint);
    return undefined;
  }
}
