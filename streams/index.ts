/// <reference types="node" preserve="true" />
// The entry point `millrace/streams`.
export type { Duration } from '../core/common/duration.ts';
export { Decimal } from '../core/schema/decimal.ts';
export type { JobBuilder } from './dsl/builder.ts';
export { describeJob } from './dsl/describe.ts';
export { type Format, formats } from './dsl/formats.ts';
export type { GroupedStream, GroupedTable, WindowedStream } from './dsl/grouped.ts';
export { defineJob, type Job, type JobOptions } from './dsl/job.ts';
export type { TableLookUp, WindowLookUp } from './dsl/look-ups.ts';
export type { FiredTimer, ProcessorContext } from './dsl/processor.ts';
export { type KeyValueStore, type SessionStore, stores, type WindowStore } from './dsl/processor-stores.ts';
export type { InputRecord, OutputRecord } from './dsl/records.ts';
export { type RunningJob, type RunOptions, runJob } from './dsl/run-job.ts';
export type { Stream } from './dsl/stream.ts';
export type { GlobalTable, Table, WindowedTable } from './dsl/table.ts';
export { windows } from './dsl/windows.ts';
export type { RecordContext } from './graph-options.ts';
export type { Windowed } from './windowed.ts';
