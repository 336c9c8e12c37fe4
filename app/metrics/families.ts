// Every metric by name. Dashboards and alerts are built on these names, so they never change.
import type { PartitionDescription } from '../../core/client/admin-api.ts';
import { groupBy } from '../../core/client/partitions.ts';
import { BUCKET_BOUNDS_MS, type Durations } from '../../core/steps/meter.ts';
import { newCounters, type StepCounters } from '../../core/steps/step.ts';
import type { Observed } from '../console/host.ts';
import { totalLag } from '../console/model.ts';
import { diskOf } from './disk.ts';
import { sumOf } from './lag.ts';
import { isUnderReplicated, type Survey, type SurveyedStep } from './survey.ts';

type Labels = Readonly<Record<string, string | number>>;
type Reading = readonly [labels: Labels, value: number | undefined, suffix?: string];

/** In the form in which prom-client's registry takes a metric's values. */
export interface Family {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  readonly values: readonly { readonly labels: Labels; readonly value: number; readonly metricName: string }[];
}

const STATES = ['starting', 'waiting', 'running', 'retrying', 'paused', 'stopped', 'failed', 'finished'];

/** What is unknown is left out, and never shown as 0. */
function family(type: Family['type'], shortName: string, help: string, readings: readonly Reading[]): Family {
  const name = `millrace_${shortName}`;
  const values = readings.flatMap(([labels, value, suffix = '']) =>
    value === undefined ? [] : { labels, value, metricName: name + suffix },
  );
  return { name, type, help, values };
}

function histogram(durations: Durations | undefined): Reading[] {
  if (!durations) return [];
  let count = 0;
  const buckets = durations.buckets.map((inBucket, index): Reading => {
    const boundMs = BUCKET_BOUNDS_MS[index];
    count += inBucket;
    return [{ le: boundMs === undefined ? '+Inf' : boundMs / 1000 }, count, '_bucket'];
  });
  return [...buckets, [{}, durations.sumMs / 1000, '_sum'], [{}, count, '_count']];
}

const scraped: WeakMap<object, StepCounters> = new WeakMap();

/** An aborted transaction takes a step's counters back. Prometheus would see a restart, and add the whole count again. */
function rising({ counting, counters }: SurveyedStep, name: keyof StepCounters): number {
  const highest = scraped.get(counting) ?? newCounters();
  scraped.set(counting, highest);
  highest[name] = Math.max(highest[name], counters[name]);
  return highest[name];
}

export function stepFamilies(steps: readonly SurveyedStep[]): Family[] {
  const each = (type: Family['type'], name: string, help: string, read: (step: SurveyedStep) => Reading[]): Family => {
    const readings = steps.flatMap((step) =>
      read(step).map(([labels, ...rest]): Reading => {
        return [{ pipeline: step.pipeline, step: step.name, kind: step.kind, ...labels }, ...rest];
      }),
    );
    return family(type, name, help, readings);
  };
  const counter = (name: 'read' | 'written' | 'late' | 'unmatched', help: string): Family =>
    each('counter', `step_records_${name}_total`, help, (step) => [[{}, rising(step, name)]]);
  return [
    each('gauge', 'step_state', '1 for the state that the step is in, and 0 for the others.', (step) =>
      STATES.map((state) => [{ state }, Number(state === step.state)]),
    ),
    counter('read', 'Records that the step has read.'),
    counter('written', 'Records that the step has written.'),
    counter('late', 'Records that came too late for a closed window.'),
    counter('unmatched', 'Stream rows for which a join found no row in the table.'),
    each('counter', 'step_records_rejected_total', 'Bad records, by what was done with them.', (step) => [
      [{ outcome: 'skipped' }, rising(step, 'skipped')],
      [{ outcome: 'dead_lettered' }, rising(step, 'deadLettered')],
    ]),
    each('gauge', 'step_lag_records', 'Committed records that the step has yet to read.', ({ lags = [] }) =>
      Array.from(
        groupBy(lags, ({ topic }) => topic),
        ([topic, partitions]) => [{ topic }, totalLag(partitions)],
      ),
    ),
    each('histogram', 'step_latency_seconds', "From a transaction's first input to its commit.", ({ meter }) =>
      histogram(meter?.latency),
    ),
    each('histogram', 'step_commit_duration_seconds', 'How long commits took.', ({ meter }) =>
      histogram(meter?.commitTime),
    ),
    each('gauge', 'step_state_bytes', "The step's local state on disk.", ({ stateBytes }) => [[{}, stateBytes]]),
    each('gauge', 'source_retained_wal_bytes', 'WAL that the database keeps for the source.', ({ report }) => [
      [{}, report.retainedLogBytes],
    ]),
    each('gauge', 'source_snapshot_pending_tables', 'Tables that the source has yet to copy.', ({ report }) => [
      [{}, report.snapshots?.filter(({ state }) => state !== 'done').length],
    ]),
  ];
}

export async function logFamilies({ broker, directory }: Observed, { topics, error }: Survey): Promise<Family[]> {
  const partitions = topics?.flatMap((topic) => topic.partitions);
  const statistics = broker?.statistics();
  const held = [...groupBy(statistics?.partitions ?? [], ({ topic }) => topic)];
  const disk = await diskOf(directory);
  const gauge = (name: string, help: string, value: number | undefined): Family =>
    family('gauge', name, help, [[{}, value]]);
  const count = (test: (partition: PartitionDescription) => boolean): number | undefined =>
    partitions?.filter(test).length;
  const byTopic = (name: 'recordsIn' | 'bytesIn' | 'sizeBytes'): Reading[] =>
    held.map(([topic, replicas]) => [{ topic }, sumOf(replicas, (each) => each[name])]);
  return [
    gauge('log_up', '1 if the log answered every question of this scrape.', Number(error === undefined)),
    gauge('partitions', 'Partitions in the cluster.', partitions?.length),
    gauge('under_replicated_partitions', 'Partitions with a replica that is out of sync.', count(isUnderReplicated)),
    gauge(
      'offline_partitions',
      'Partitions with no leader.',
      count(({ leader }) => leader < 0),
    ),
    gauge(
      'broker_under_min_isr_partitions',
      'Partitions led here that refuse writes with acks=all.',
      statistics?.underMinInSyncPartitions,
    ),
    family('counter', 'broker_fetched_bytes_total', 'Bytes that consumers have read from this broker.', [
      [{}, statistics?.bytesOut],
    ]),
    family(
      'counter',
      'topic_produced_records_total',
      'Records that producers have written to this broker.',
      byTopic('recordsIn'),
    ),
    family(
      'counter',
      'topic_produced_bytes_total',
      'Bytes that producers have written to this broker.',
      byTopic('bytesIn'),
    ),
    family('gauge', 'topic_size_bytes', "The topic's segments on this broker.", byTopic('sizeBytes')),
    gauge('disk_available_bytes', "Free space on the data folder's file system.", disk?.availableBytes),
    gauge('disk_size_bytes', "Size of the data folder's file system.", disk?.sizeBytes),
  ];
}
