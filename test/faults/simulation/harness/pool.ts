import { type ChildProcess, fork } from 'node:child_process';
import type { Job, Outcome } from '../plan.ts';

/** Virtual time stands still in a loop that never waits, so only real time can tell. */
const LONGEST_SEED_MS = 180_000;

function failed(job: Job, failure: string): Outcome {
  return { ...job, failures: [failure], counts: {}, hash: '', events: 0, simulatedMs: 0, cpuMs: 0 };
}

function ask(worker: ChildProcess, job: Job, longestMs: number): Promise<Outcome> {
  return new Promise((resolve) => {
    const finish = (outcome: Outcome): void => {
      clearTimeout(timeout);
      worker.off('message', finish).off('exit', onExit);
      resolve(outcome);
    };
    const onExit = (code: number | null, signal: string | null): void =>
      finish(failed(job, `crash: the worker ended with ${signal ?? code}`));
    const timeout = setTimeout(() => {
      worker.kill('SIGKILL');
      finish(failed(job, 'hang: a loop never waits'));
    }, longestMs);
    worker.on('message', finish).on('exit', onExit).send(job);
  });
}

/** Plays the jobs in worker processes. `onOutcome` ends the run early by returning false. */
export async function playAll(
  bundle: string,
  jobs: readonly Job[],
  workerCount: number,
  onOutcome: (outcome: Outcome) => boolean,
  longestSeedMs: number = LONGEST_SEED_MS,
): Promise<void> {
  // Source maps make every error slow, so only a replay has them.
  const execArgv = jobs.length === 1 ? ['--enable-source-maps'] : ['--max-semi-space-size=64'];
  let next = 0;
  const work = async (): Promise<void> => {
    let worker: ChildProcess | undefined;
    try {
      while (next < jobs.length) {
        if (!worker?.connected || worker.killed) worker = fork(bundle, { execArgv });
        if (!onOutcome(await ask(worker, jobs[next++]!, longestSeedMs))) next = jobs.length;
      }
    } finally {
      if (worker?.connected) worker.disconnect();
    }
  };
  await Promise.all(Array.from({ length: workerCount }, work));
}
