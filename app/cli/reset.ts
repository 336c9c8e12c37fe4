import { loadPipeline } from '../pipeline/load.ts';
import { findStep, resetStep } from '../pipeline/reset.ts';
import { openWorkspace } from '../pipeline/workspace.ts';
import { type LogFlags, placeOf } from './log-flags.ts';
import { withStoredQueries } from './sql/stored-steps.ts';
import { printLine, terminalLogger } from './terminal.ts';

export async function reset(
  file: string,
  name: string,
  flags: LogFlags & { readonly topics?: boolean },
): Promise<void> {
  const pipeline = await loadPipeline(file, { environment: process.env, offline: false });
  const workspace = await openWorkspace(await placeOf(pipeline, flags), terminalLogger);
  try {
    const whole = await withStoredQueries(pipeline, workspace);
    const steps = await resetStep(whole, workspace, findStep(whole, name), flags.topics);
    printLine(`The next run rebuilds: ${steps.map((each) => each.name).join(', ')}.`);
  } finally {
    await workspace.close();
  }
}
