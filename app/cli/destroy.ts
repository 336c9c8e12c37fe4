import { destroyPipeline } from '../pipeline/destroy.ts';
import { loadPipeline } from '../pipeline/load.ts';
import { type LogFlags, placeByFlags } from './log-flags.ts';
import { forgetStoredStatements, withStoredQueries } from './sql/stored-steps.ts';
import { printLine } from './terminal.ts';
import { withWorkspace } from './with-workspace.ts';

export async function destroy(file: string, flags: LogFlags & { readonly topics?: boolean }): Promise<void> {
  const pipeline = await loadPipeline(file, { environment: process.env, offline: false });
  await withWorkspace(pipeline, await placeByFlags(pipeline, flags), async (workspace) => {
    const kept = await destroyPipeline(await withStoredQueries(pipeline, workspace), workspace, flags.topics ?? false);
    if (flags.topics) await forgetStoredStatements(pipeline, workspace);
    printLine(`Removed the progress and state of ${pipeline.name}. What its sinks wrote stays.`);
    if (kept.length === 0) return;
    printLine(`Kept the topics ${kept.join(', ')}.`);
    printLine('A new run would add all its records to them again. To remove them too, repeat this with --topics.');
  });
}
