// Millrace's counterpart of the warm JVM. For each line on stdin it does what `millrace run FILE --once` does.
import { createInterface } from 'node:readline';

export interface Order {
  readonly file: string;
  readonly data: string;
  /** Left out for the embedded log. */
  readonly bootstrapServer?: string | undefined;
}

/** What users run is the build, so only the types come from the source. */
const built = (path: string): string => new URL(`../../dist/app/${path}.js`, import.meta.url).href;
const { loadPipeline }: typeof import('../../app/pipeline/load.ts') = await import(built('pipeline/load'));
const { PipelineRun }: typeof import('../../app/pipeline/run.ts') = await import(built('pipeline/run'));
const { openWorkspace }: typeof import('../../app/pipeline/workspace.ts') = await import(built('pipeline/workspace'));
const { placeByFlags }: typeof import('../../app/cli/log-flags.ts') = await import(built('cli/log-flags'));
const { terminalLogger }: typeof import('../../app/cli/terminal.ts') = await import(built('cli/terminal'));
const { StepMeter }: typeof import('../../core/steps/meter.ts') = await import(built('../core/steps/meter'));

// As for Kafka Streams, the clock runs from the first record to the last commit. A step tells its meter of both.
let firstFetchMs: number | undefined;
let lastCommitMs = 0;
StepMeter.prototype.took = (): void => {
  firstFetchMs ??= performance.now();
};
StepMeter.prototype.committed = (): void => {
  lastCommitMs = performance.now();
};

for await (const line of createInterface({ input: process.stdin })) {
  const { file, ...flags }: Order = JSON.parse(line);
  const pipeline = await loadPipeline(file, { environment: {}, offline: false });
  const properties = flags.bootstrapServer ? undefined : { 'log.sync': 'none' };
  const workspace = await openWorkspace(await placeByFlags(pipeline, flags), terminalLogger, properties);
  [firstFetchMs, lastCommitMs] = [undefined, 0];
  await new PipelineRun(pipeline, workspace, 'once').run(new AbortController().signal, () => {});
  console.log(`${pipeline.name} took ${(lastCommitMs - (firstFetchMs ?? Number.NaN)) / 1000}`);
  await workspace.close();
  console.log(`${pipeline.name} closed`);
}
