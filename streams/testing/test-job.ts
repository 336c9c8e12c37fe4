import { oneOf, refuseUnknownOptions } from '../../core/client/options.ts';
import { type Duration, parseDuration } from '../../core/common/duration.ts';
import type { ErrorPolicy, StepCounters } from '../../core/steps/step.ts';
import { compileJob, type Job } from '../dsl/job.ts';
import { type LookUps, lookUpsOf } from '../dsl/look-ups.ts';
import { decodeRecord, encodeRecord, type InputRecord, type OutputRecord, serdesOf } from '../dsl/records.ts';
import { selectRows } from '../stores/queries.ts';
import { GraphDriver } from './graph-driver.ts';

export interface TestJobOptions {
  /** Where the wall clock starts. Default: 0. */
  readonly nowMs?: number;
  /** In place of the job's own. */
  readonly onError?: ErrorPolicy;
}

export interface RejectedRecord {
  readonly error: Error;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
}

/** Each promise resolves once all that the call has set off is done, and rejects if the job stops. */
export interface JobTest<Tables = unknown> {
  send(topic: string, records: InputRecord | readonly InputRecord[]): Promise<void>;
  /** Moves the wall clock, and event time by as much, as if every input had later records. */
  advanceTime(duration: Duration): Promise<void>;
  /** Closes every open window, as `--once --finish` does. */
  finish(): Promise<void>;
  /** Takes the records that an output has gained since it was last read. */
  read<K = unknown, V = unknown>(topic: string): OutputRecord<K, V>[];
  readonly tables: LookUps<Tables>;
  readonly counters: Readonly<StepCounters>;
  /** What `onError` has passed over. */
  readonly rejected: readonly RejectedRecord[];
}

/** Runs a job in memory, with no broker and a clock that only `advanceTime` moves. Every topic has one partition. */
export function testJob<Tables>(job: Job<Tables>, options: TestJobOptions = {}): JobTest<Tables> {
  refuseUnknownOptions('test of a job', options, ['nowMs', 'onError']);
  const { draft, tables } = compileJob(job);
  const onError = oneOf('onError', options.onError ?? job.options.onError ?? 'stop', ['stop', 'deadLetter', 'skip']);
  const driver = new GraphDriver([draft.graph], { nowMs: options.nowMs, onError });
  return {
    async send(topic: string, records: InputRecord | readonly InputRecord[]): Promise<void> {
      const serdes = serdesOf(draft.inputs, topic, 'read');
      for (const record of [records].flat()) driver.send(topic, encodeRecord(serdes, record, driver.nowMs));
      await driver.settle();
    },
    async advanceTime(duration: Duration): Promise<void> {
      driver.advanceTime(parseDuration(duration));
      await driver.settle();
    },
    async finish(): Promise<void> {
      // Windows that close can set off calls, whose results must be in before the windows after them close.
      do {
        await driver.settle();
        driver.finish();
      } while (driver.pending);
    },
    read<K, V>(topic: string): OutputRecord<K, V>[] {
      const serdes = serdesOf(draft.outputs, topic, 'write');
      return driver.read(topic).map((record) => decodeRecord(serdes, record));
    },
    tables: lookUpsOf(tables, async (name, query) =>
      driver.committedStores(name).flatMap((store) => selectRows(store, query)),
    ),
    counters: driver.counters,
    rejected: driver.rejected,
  };
}
