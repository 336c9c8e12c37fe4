// The figures that cost requests to the log. An outage is when they are wanted most, so none is waited for long.
import type { PartitionDescription, TopicDescription } from '../../core/client/admin-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { describeError, MillraceError } from '../../core/common/errors.ts';
import type { Observed } from '../console/host.ts';
import { type PartitionLag, totalLag } from '../console/model.ts';
import { stateBytesOf } from './disk.ts';
import { stepLag } from './lag.ts';
import type { Sampler } from './sampler.ts';
import { type WatchedStep, watchedSteps } from './steps.ts';

/** Half of Prometheus's default scrape timeout. */
export const PATIENCE_MS: number = 5000;

export interface SurveyedStep extends WatchedStep {
  readonly lags: readonly PartitionLag[] | undefined;
  readonly stateBytes: number | undefined;
}

export interface Survey {
  readonly steps: readonly SurveyedStep[];
  readonly topics: readonly TopicDescription[] | undefined;
  /** Why some of it is missing. */
  readonly error: string | undefined;
}

export function isUnderReplicated({ replicas, inSyncReplicas }: PartitionDescription): boolean {
  return inSyncReplicas.length < replicas.length;
}

export function topicsUsedBy(steps: readonly WatchedStep[]): string[] {
  return [...new Set(steps.flatMap(({ reads, writes }) => [...reads, ...writes]))];
}

async function describeTopics({ admin }: LogClient, names: readonly string[]): Promise<TopicDescription[]> {
  return names.length === 0 ? [] : admin.describeTopics(names, { ifExists: true });
}

export async function allTopics(log: LogClient): Promise<TopicDescription[]> {
  return describeTopics(log, await log.admin.listTopics({ internal: true }));
}

/** The work goes on after the time is up. Only the wait for it ends. */
export function within<Result>(
  { clock }: LogClient,
  timeoutMs: number,
  work: Promise<Result>,
  asked: string = 'The log',
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const message = `${asked} has not answered in ${timeoutMs / 1000} seconds.`;
    const timer = clock.setTimer(timeoutMs, () => reject(new MillraceError('LOG_UNAVAILABLE', { message })));
    work.then(resolve, reject).finally(() => timer.cancel());
  });
}

export class Surveyor {
  readonly #observed: Observed;
  readonly #sampler: Sampler;
  /** Callers share the work in hand, so that requests do not pile up on a log that is slow. */
  readonly #inHand: Map<string, Promise<unknown>> = new Map();

  constructor(observed: Observed, sampler: Sampler) {
    this.#observed = observed;
    this.#sampler = sampler;
  }

  /** A cluster may have thousands of topics, of which the steps use a few. */
  async survey(which: 'all topics' | 'used topics'): Promise<Survey> {
    const { log } = this.#observed;
    const watched = watchedSteps(this.#observed);
    const used = which === 'used topics' ? topicsUsedBy(watched) : undefined;
    let error: string | undefined;
    const ask = <Result>(question: string, work: () => Promise<Result>): Promise<Result | undefined> =>
      within(log, PATIENCE_MS, this.#shared(question, work)).catch((cause: unknown): undefined => {
        error ??= describeError(cause);
      });
    const surveyStep = async (step: WatchedStep): Promise<SurveyedStep> => {
      const { name, kind, stateDirectory } = step;
      const [lags, stateBytes] = await Promise.all([
        kind === 'source' ? undefined : ask(`lag of ${name}`, () => stepLag(log, step)),
        ask(`state of ${name}`, () => stateBytesOf(stateDirectory, this.#observed.current()?.pipeline.threads ?? 1)),
      ]);
      if (lags) this.#sampler.noteLag(name, totalLag(lags));
      return { ...step, lags, stateBytes };
    };
    const [topics, steps] = await Promise.all([
      ask(which, () => (used ? describeTopics(log, used) : allTopics(log))),
      Promise.all(watched.map(surveyStep)),
    ]);
    return { steps, topics, error };
  }

  #shared<Result>(question: string, work: () => Promise<Result>): Promise<Result> {
    const answer = this.#inHand.get(question) ?? work().finally(() => this.#inHand.delete(question));
    this.#inHand.set(question, answer);
    return answer as Promise<Result>;
  }
}
