// Runs each step of a pipeline once over, with no supervisor and no group, and says how it ends.
import { loadPipeline } from '../../../app/pipeline/load.ts';
import { contextOf } from '../../../app/pipeline/workspace.ts';
import { describeError } from '../../../core/common/errors.ts';
import { openLogClient } from '../../../core/open-log.ts';

const [file, bootstrap, directory] = process.argv.slice(2) as [string, string, string];
const log = await openLogClient({ bootstrap });
const pipeline = await loadPipeline(file, { environment: {}, offline: false });
const workspace = { log, directory, instanceId: `owner-${process.pid}`, close: async () => {} };
for (const planned of pipeline.steps) {
  const step = await planned.create(contextOf(pipeline, workspace, planned, 'follow'));
  await step.start();
  step.run(new AbortController().signal).catch(async (error) => {
    await step.close();
    console.log(`${planned.name} ended: ${describeError(error)}`);
  });
}
console.log('Started.');
