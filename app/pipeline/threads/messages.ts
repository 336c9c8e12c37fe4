// What the main thread and a worker thread say to each other. All of it is plain data.
import type { MessagePort } from 'node:worker_threads';
import { BadRecordError, codeOf, type FileLocation, MillraceError, UsageError } from '../../../core/common/errors.ts';
import type { LogFields, Logger } from '../../../core/common/logger.ts';
import { KafkaError } from '../../../core/protocol/kafka-error.ts';
import type { StepContext, StepCounters } from '../../../core/steps/step.ts';
import type { Timings } from '../../metrics/timings.ts';
import type { Pipeline, PlannedStep } from '../pipeline.ts';
import type { Workspace } from '../workspace.ts';

export interface ThreadSetup extends Pick<Pipeline, 'recipe' | 'secrets' | 'topics'> {
  readonly steps: readonly Pick<PlannedStep, 'name' | 'kind' | 'writes'>[];
  readonly connection: Workspace['connection'];
  /** Leads to the embedded log. */
  readonly port: MessagePort | undefined;
}

export type PlainContext = Omit<
  StepContext,
  'log' | 'meter' | 'mask' | 'topicSettings' | 'writersOf' | 'advertisedUrl'
>;

export type Order =
  { readonly action: 'start'; readonly context: PlainContext } | { readonly action: 'run' | 'stop' | 'close' };

export type Command = Order & { readonly id: number; readonly step: string };

export type Notice =
  | { readonly id: number; readonly error: PlainError | undefined }
  | { readonly counters: ReadonlyMap<string, StepCounters> }
  | { readonly step: string; readonly timings: Timings }
  | { readonly level: keyof Logger; readonly message: string; readonly fields: LogFields };

const KINDS = { UsageError, BadRecordError, MillraceError } as const;
const DEEPEST_CAUSE = 8;

/** A cloned error would lose its class and its code, which decide whether it is retried. */
export interface PlainError {
  readonly kind: keyof typeof KINDS | undefined;
  readonly message: string;
  readonly stack?: string | undefined;
  readonly code?: string | undefined;
  readonly errorCode?: number | undefined;
  readonly hint?: string | undefined;
  readonly at?: FileLocation | undefined;
  readonly cause?: PlainError | undefined;
}

export function plainError(error: unknown, depth: number = 0): PlainError {
  if (!(error instanceof Error)) return { kind: undefined, message: String(error) };
  return {
    kind: (Object.keys(KINDS) as (keyof typeof KINDS)[]).find((kind) => error instanceof KINDS[kind]),
    ...{ message: error.message, stack: error.stack, code: codeOf(error) },
    ...(error instanceof MillraceError && { hint: error.hint, at: error.at }),
    errorCode: error instanceof KafkaError ? error.errorCode : undefined,
    cause: error.cause === undefined || depth >= DEEPEST_CAUSE ? undefined : plainError(error.cause, depth + 1),
  };
}

export function errorOf({ kind, stack, code, errorCode, ...plain }: PlainError): Error {
  const details = { ...plain, cause: plain.cause && errorOf(plain.cause) };
  if (errorCode !== undefined) return Object.assign(new KafkaError(errorCode, details), { stack });
  if (kind && code) return Object.assign(new KINDS[kind](code, details), { stack });
  return Object.assign(new Error(details.message, { cause: details.cause }), { stack }, code && { code });
}
