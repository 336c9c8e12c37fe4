// A step is a source, query, job or sink. This is all that a pipeline knows of one, and all that it is told.

import type { LogClient } from '../client/log-client.ts';
import type { Mask } from '../common/secrets.ts';
import type { RemoteOptions } from '../schema/registry/remote.ts';
import type { Store } from '../state/store.ts';
import type { StepMeter } from './meter.ts';

export type StepKind = 'source' | 'query' | 'job' | 'sink';

/** `once` stops at the bounds that the inputs have at the start; `finish` also closes every open window. */
export type RunMode = 'follow' | 'once' | 'finish';

export type ErrorPolicy = 'stop' | 'deadLetter' | 'skip';

export const DEFAULT_SESSION_TIMEOUT_MS: number = 10_000;

/** The instance that shares its steps with no other: it holds the log, or was given no id. */
export const LONE_INSTANCE_ID: string = 'local';
/** Nobody waits to take over from it, so a busy thread must not cost it its place. */
export const LONE_SESSION_TIMEOUT_MS: number = 45_000;

export interface TopicSettings {
  readonly partitions?: number;
  readonly config?: Readonly<Record<string, string>>;
}

export interface TopicWriterStep {
  readonly name: string;
  readonly kind: StepKind;
}

export interface StepContext {
  readonly log: LogClient;
  /** Default: the one built into the log. */
  readonly schemaRegistry?: RemoteOptions | undefined;
  readonly pipeline: string;
  /** Unique in the pipeline, and made only of the characters that a topic's name may have. */
  readonly name: string;
  readonly kind: StepKind;
  readonly mode: RunMode;
  readonly onError: ErrorPolicy;
  /** The step's own folder for local state. It may not exist yet, and losing it loses nothing. */
  readonly stateDirectory: string;
  /** Stays the same across restarts of this instance, so that a restart fences its earlier self at once. */
  readonly instanceId: string;
  /** How long an instance may be silent before the others take its work. Default: `DEFAULT_SESSION_TIMEOUT_MS`. */
  readonly sessionTimeoutMs?: number | undefined;
  /** How many other instances keep a copy of each task's state up to date. Default: 0. */
  readonly standbyReplicas?: number | undefined;
  /** Where the other instances reach this one over HTTP, if they can. It may become known after the start. */
  readonly advertisedUrl?: (() => string | undefined) | undefined;
  /** Opens a local store in a folder under `stateDirectory`. Default: lmdb. A simulation passes its own. */
  readonly openStore?: (directory: string) => Promise<Store>;
  /** Where the step notes its timings, if anything watches it. */
  readonly meter?: StepMeter | undefined;
  /** Hides the pipeline's secrets in a text that will be shown or stored. */
  readonly mask?: Mask;
  /** The step takes its pending dead letters again before anything else. */
  readonly replays?: boolean;
  /** What the user asked of a topic. */
  topicSettings(topic: string): TopicSettings | undefined;
  /** The pipeline's steps that write a topic: none for an outside topic. */
  writersOf(topic: string): readonly TopicWriterStep[];
}

/** Counts of this run. */
export interface StepCounters {
  read: number;
  written: number;
  late: number;
  skipped: number;
  deadLettered: number;
  /** Stream rows for which a join found no row in the table. */
  unmatched: number;
}

export function newCounters(): StepCounters {
  return { read: 0, written: 0, late: 0, skipped: 0, deadLettered: 0, unmatched: 0 };
}

export function sumCounters(parts: readonly (Readonly<StepCounters> | undefined)[]): StepCounters {
  const sum = newCounters();
  for (const part of parts) {
    for (const key of Object.keys(sum) as (keyof StepCounters)[]) sum[key] += part?.[key] ?? 0;
  }
  return sum;
}

export interface Step {
  readonly counters: Readonly<StepCounters>;
  /**
   * Makes the step's topics, fences earlier instances, and takes back what an earlier run said of being loaded
   * or finished. Steps start in order, so no step can mistake an earlier run's manifest for this one's.
   */
  start(): Promise<void>;
  /** Works until the step has finished, or until the signal aborts and what is in hand is committed. */
  run(signal: AbortSignal): Promise<void>;
  /** Releases whatever `start` and `run` took, however far they got. */
  close(): Promise<void>;
}
