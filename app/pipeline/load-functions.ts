import { dirname, resolve } from 'node:path';
import { type FileLocation, MillraceError, messageOf } from '../../core/common/errors.ts';
import type { SqlFunction } from '../../sql/functions/declaration.ts';
import type { Draft } from './draft.ts';
import { importUserModule } from './user-module.ts';

/** The SQL functions that a file's default export holds: one, or a list. Undefined after a mistake. */
export async function loadFunctions(draft: Draft, file: string, at: FileLocation): Promise<SqlFunction[] | undefined> {
  draft.recipe.functionFiles.push(file);
  try {
    const { declareOwn } = await import('../../sql/functions/own.ts');
    const path = resolve(draft.directory, file);
    const { default: exported } = await importUserModule(path, dirname(path));
    // What a compiler has made CommonJS of keeps its default export one level down.
    return [Object(exported).default ?? exported].flat().map(declareOwn);
  } catch (error) {
    const message = `Cannot load the functions in ${file}: ${messageOf(error).trim().replace(/\.?$/, '.')}`;
    draft.report('INVALID_FUNCTION', at, message, error instanceof MillraceError ? error.hint : undefined);
    return undefined;
  }
}
