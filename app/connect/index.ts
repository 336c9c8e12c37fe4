/// <reference types="node" preserve="true" />
// The entry point `millrace/connect`. Whatever is exported here must keep working.
export { z } from 'zod';
export {
  ConfigError,
  type ConnectorSetup,
  type ConnectorState,
  defineSink,
  defineSource,
  OutageError,
  type PollResult,
  type RowShape,
  type SinkCommit,
  type SinkConnector,
  type SinkContext,
  type SinkRecord,
  type SinkTask,
  type SourceConnector,
  type SourceContext,
  type SourceSetup,
  type SourceTable,
  type SourceTask,
  type TableOutput,
} from '../../connect/connector.ts';
export type { StepState, StepStatus } from '../../connect/runtime/supervisor.ts';
export { type Change, defineTransform, type Transform, type TransformPlan } from '../../connect/transform.ts';
export type { RowFunction } from '../../connect/transforms/row-function.ts';
export type { ByteSpan } from '../../core/common/bytes.ts';
export { BadRecordError } from '../../core/common/errors.ts';
export { Decimal } from '../../core/schema/decimal.ts';
export type { Column, ColumnType, Row, Value } from '../../core/schema/types.ts';
export type { RejectedRecord } from '../../core/steps/rejects.ts';
export { type PipelineOptions, type RunningPipeline, startPipeline } from './start-pipeline.ts';
