// The figures that cost requests to the log. An outage is when they are wanted most, so none is waited for long.
import type { PartitionDescription, TopicDescription } from '../../core/client/admin-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { describeError, MillraceError } from '../../core/common/errors.ts';
import type { Observed } from '../console/host.ts';
import type { PartitionLag } from '../console/model.ts';
import { stateBytesOf } from './disk.ts';
import { stepLag, sumOf } from './lag.ts';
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

export async function allTopics({ admin }: LogClient): Promise<TopicDescription[]> {
  const names = await admin.listTopics({ internal: true });
  return names.length === 0 ? [] : admin.describeTopics(names, { ifExists: true });
}

/** The work goes on after the time is up. Only the wait for it ends. */
export function within<Result>({ clock }: LogClient, timeoutMs: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const message = `The log has not answered in ${timeoutMs / 1000} seconds.`;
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

  async survey(): Promise<Survey> {
    const { log } = this.#observed;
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
      ask('topics', () => allTopics(log)),
      Promise.all(watchedSteps(this.#observed).map(surveyStep)),
    ]);
    return { steps, topics, error };
  }

  #shared<Result>(question: string, work: () => Promise<Result>): Promise<Result> {
    const answer = this.#inHand.get(question) ?? work().finally(() => this.#inHand.delete(question));
    this.#inHand.set(question, answer);
    return answer as Promise<Result>;
  }
}

export function totalLag(lags: readonly PartitionLag[]): number {
  return sumOf(lags, ({ lag }) => lag);
}
