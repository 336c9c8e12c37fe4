import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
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
import { contextOf, openWorkspace, type Workspace } from '../pipeline/workspace.ts';
import { type LogFlags, placeOf } from './log-flags.ts';
import { stopSignal } from './signals.ts';
import { printSummary } from './summary.ts';
import { printLine, terminalLogger } from './terminal.ts';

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

export async function list(file: string, flags: DeadLetterFlags): Promise<void> {
  const [pipeline, steps] = await loadSteps(file, flags);
  const place = await placeOf(pipeline, flags);
  // A reader of a cluster needs no state, so it must not wait for the folder that a running pipeline has locked.
  const data = place.connection.bootstrap ? await mkdtemp(join(tmpdir(), 'millrace-')) : undefined;
  let workspace: Workspace | undefined;
  let count = 0;
  try {
    workspace = await openWorkspace({ ...place, dataDirectory: data ?? place.dataDirectory }, terminalLogger);
    for (const step of steps) {
      const letters = readDeadLetters(contextOf(pipeline, workspace, step, 'once'), flags.all ? 'all' : 'pending');
      for await (const { offset, origin, code, error, key, value } of letters) {
        const facts = { step: step.name, offset, origin, code, error, ...shown('key', key), ...shown('value', value) };
        if (!process.stdout.write(`${JSON.stringify(facts)}\n`)) await once(process.stdout, 'drain');
        count++;
      }
    }
  } finally {
    await workspace?.close();
    if (data) await rm(data, { recursive: true, force: true });
  }
  printLine(count === 1 ? '1 dead letter.' : `${count} dead letters.`);
}

async function hasPending(context: StepContext): Promise<boolean> {
  for await (const _letter of readDeadLetters(context, 'pending')) return true;
  return false;
}

export async function replay(file: string, flags: DeadLetterFlags): Promise<void> {
  const signal = stopSignal();
  const [pipeline, steps] = await loadSteps(file, flags);
  const workspace = await openWorkspace(await placeOf(pipeline, flags), terminalLogger);
  try {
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
  } finally {
    await workspace.close();
  }
}
