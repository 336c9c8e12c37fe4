import { isUtf8 } from 'node:buffer';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ByteSpan } from '../../core/common/bytes.ts';
import { readDeadLetters } from '../../core/steps/dead-letters.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { loadPipeline } from '../pipeline/load.ts';
import type { Pipeline, PlannedStep } from '../pipeline/pipeline.ts';
import { refuseUnsafeReplay } from '../pipeline/replay.ts';
import { findStep } from '../pipeline/reset.ts';
import { PipelineRun } from '../pipeline/run.ts';
import { contextOf, type Workspace } from '../pipeline/workspace.ts';
import { type LogFlags, placeByFlags } from './log-flags.ts';
import { writeLines } from './output.ts';
import { stopSignal } from './signals.ts';
import { printSummary } from './summary.ts';
import { printLine } from './terminal.ts';
import { withWorkspace } from './with-workspace.ts';

export interface DeadLetterFlags extends LogFlags {
  readonly step?: string;
  readonly all?: boolean;
  readonly overwrite?: boolean;
}

async function loadSteps(file: string, { step }: DeadLetterFlags): Promise<[Pipeline, readonly PlannedStep[]]> {
  const pipeline = await loadPipeline(file, { environment: process.env, offline: false });
  return [pipeline, step === undefined ? pipeline.steps : [findStep(pipeline, step)]];
}

function shown(name: string, span: ByteSpan | null): Record<string, string | null> {
  const bytes = span?.bytes.subarray(span.start, span.end);
  if (!bytes) return { [name]: null };
  return isUtf8(bytes) ? { [name]: bytes.toString() } : { [`${name}Base64`]: bytes.toString('base64') };
}

async function print(
  pipeline: Pipeline,
  steps: readonly PlannedStep[],
  workspace: Workspace,
  all: boolean,
): Promise<void> {
  let count = 0;
  for (const step of steps) {
    const letters = readDeadLetters(contextOf(pipeline, workspace, step, 'once'), all ? 'all' : 'pending');
    for await (const { offset, origin, code, error, key, value } of letters) {
      const facts = { step: step.name, offset, origin, code, error, ...shown('key', key), ...shown('value', value) };
      if (!(await writeLines([JSON.stringify(facts)]))) return;
      count++;
    }
  }
  printLine(count === 1 ? '1 dead letter.' : `${count} dead letters.`);
}

export async function list(file: string, flags: DeadLetterFlags): Promise<void> {
  const [pipeline, steps] = await loadSteps(file, flags);
  const place = await placeByFlags(pipeline, flags);
  const printFrom = (dataDirectory: string): Promise<void> =>
    withWorkspace(pipeline, { ...place, dataDirectory }, (workspace) =>
      print(pipeline, steps, workspace, flags.all ?? false),
    );
  if (place.connection.bootstrap === undefined) return printFrom(place.dataDirectory);
  // A reader of a cluster needs no state, so it must not wait for the folder that a running pipeline has locked.
  const scratch = await mkdtemp(join(tmpdir(), 'millrace-'));
  await printFrom(scratch).finally(() => rm(scratch, { recursive: true, force: true }));
}

async function hasPending(context: StepContext): Promise<boolean> {
  for await (const _letter of readDeadLetters(context, 'pending')) return true;
  return false;
}

export async function replay(file: string, flags: DeadLetterFlags): Promise<void> {
  const signal = stopSignal();
  const [pipeline, steps] = await loadSteps(file, flags);
  await withWorkspace(pipeline, await placeByFlags(pipeline, flags), async (workspace) => {
    const replaying: string[] = [];
    for (const step of steps) {
      if (!(await hasPending(contextOf(pipeline, workspace, step, 'once')))) continue;
      await refuseUnsafeReplay(step, workspace.log, flags.overwrite ?? false);
      replaying.push(step.name);
    }
    if (replaying.length === 0) return printLine('There are no dead letters to replay.');
    const running = new PipelineRun(pipeline, workspace, 'once', { replaying });
    await running.run(signal, () => printLine(`Replaying the dead letters of ${replaying.join(', ')}.`));
    printSummary(running.report(), pipeline.name);
  });
}
