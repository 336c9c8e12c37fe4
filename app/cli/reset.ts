import { loadPipeline } from '../pipeline/load.ts';
import { findStep, resetStep } from '../pipeline/reset.ts';
import { type LogFlags, placeByFlags } from './log-flags.ts';
import { withStoredQueries } from './sql/stored-steps.ts';
import { printLine } from './terminal.ts';
import { withWorkspace } from './with-workspace.ts';

export async function reset(
  file: string,
  name: string,
  flags: LogFlags & { readonly topics?: boolean },
): Promise<void> {
  const pipeline = await loadPipeline(file, { environment: process.env, offline: false });
  await withWorkspace(pipeline, await placeByFlags(pipeline, flags), async (workspace) => {
    const whole = await withStoredQueries(pipeline, workspace);
    const steps = await resetStep(whole, workspace, findStep(whole, name), flags.topics);
    printLine(`The next run rebuilds: ${steps.map((each) => each.name).join(', ')}.`);
  });
}
