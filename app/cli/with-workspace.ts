import { maskError } from '../../core/common/secrets.ts';
import type { Pipeline } from '../pipeline/pipeline.ts';
import { openWorkspace, type Place, type Workspace } from '../pipeline/workspace.ts';
import { terminalLogger } from './terminal.ts';

/** For the commands that work on a pipeline and end. What they throw shows none of its secrets. */
export async function withWorkspace(
  { mask }: Pipeline,
  place: Place,
  work: (workspace: Workspace) => Promise<void>,
): Promise<void> {
  const workspace = await openWorkspace(place, terminalLogger);
  try {
    // With a wrong or forgotten flag the command would succeed on a new log, and leave the real one as it was.
    if (workspace.broker && (await workspace.log.admin.listTopics()).every((topic) => topic.startsWith('__'))) {
      const hint = 'If the pipeline has run, give the --data or --bootstrap-server that it ran with.';
      terminalLogger.warn(`The log in ${workspace.directory} holds no topics. ${hint}`);
    }
    await work(workspace);
  } catch (error) {
    throw maskError(error, mask);
  } finally {
    await workspace.close();
  }
}
