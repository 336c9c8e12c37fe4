import { groupIdOf } from '../../../core/steps/names.ts';
import { HISTORY_MS } from '../../metrics/sampler.ts';
import { type SurveyedStep, topicsUsedBy } from '../../metrics/survey.ts';
import { type History, type Overview, type StepView, type TopicNode, totalLag } from '../model.ts';
import { type Call, relationsOf, stepOf } from './call.ts';

function viewOf(step: SurveyedStep): StepView {
  const { pipeline, name, label, kind, type, sql, onError, reads, writes, stateBytes, lags, elsewhere } = step;
  const { state, error } = step.overall;
  const { read, written, late, skipped, deadLettered, unmatched } = step.counters;
  const { retainedLogBytes, snapshots = [] } = step.report;
  return {
    ...{
      name,
      label,
      kind,
      type,
      sql,
      state,
      error,
      elsewhere,
      onError,
      reads,
      writes,
      groupId: groupIdOf(pipeline, name),
    },
    ...{ read, written, late, skipped, deadLettered, unmatched },
    ...{ lag: lags && totalLag(lags), stateBytes, retainedLogBytes, snapshots },
  };
}

export async function overview({ observed, surveyor, sampler }: Call): Promise<Overview> {
  const { steps, topics = [], error } = await surveyor.survey('used topics');
  const counts = new Map(topics.map(({ topic, partitions }) => [topic, partitions.length]));
  const kinds = new Map(relationsOf(observed).map(({ topic, schema }) => [topic, schema.kind]));
  return {
    pipeline: observed.current()?.pipeline.name,
    nowMs: observed.log.clock.nowMs(),
    steps: steps.map((step) => ({
      ...viewOf(step),
      latest: step.elsewhere ? undefined : sampler.pointsOf(step.name).at(-1),
    })),
    topics: topicsUsedBy(steps).map((topic): TopicNode => {
      return { topic, kind: kinds.get(topic) ?? 'topic', partitions: counts.get(topic) };
    }),
    logError: error,
  };
}

export function history(call: Call): History {
  const nowMs = call.observed.log.clock.nowMs();
  return { nowMs, spanMs: HISTORY_MS, points: call.sampler.pointsOf(stepOf(call).name) };
}
