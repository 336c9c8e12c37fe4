// Queries and jobs hold functions, which cannot cross threads. A thread plans them again from what they were made of.
import { MillraceError } from '../../core/common/errors.ts';
import type { Relation } from '../../core/schema/types.ts';
import type { ScriptSchemas } from '../../sql/plan-script.ts';
import { Draft } from './draft.ts';
import { loadFunctions } from './load-functions.ts';
import { loadJob } from './load-jobs.ts';
import { loadScripts, scriptOf } from './load-sql.ts';
import type { PlannedStep } from './pipeline.ts';

export interface Recipe {
  readonly directory: string;
  /** What the sources offer. */
  relations: readonly Relation[];
  scripts: readonly string[];
  /** What an outside registry gave the scripts. */
  schemas?: ScriptSchemas | undefined;
  readonly functionFiles: string[];
  readonly jobFiles: string[];
}

export async function stepsOfRecipe(recipe: Recipe): Promise<PlannedStep[]> {
  const draft = new Draft(recipe.directory, 'stop', []);
  draft.relations = recipe.relations;
  draft.recipe.schemas = recipe.schemas;
  const functions = await Promise.all(recipe.functionFiles.map((file) => loadFunctions(draft, file, { file })));
  const scripts = recipe.scripts.map((text) => scriptOf('sql', text));
  await loadScripts(
    draft,
    scripts,
    functions.flatMap((own) => own ?? []),
  );
  for (const file of recipe.jobFiles) await loadJob(draft, file, { file });
  const [cause] = draft.mistakes;
  if (cause) throw new MillraceError('THREAD_FAILED', { message: cause.message, cause });
  return draft.steps;
}
