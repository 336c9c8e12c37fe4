// The engine as a protocol or an application sees it. Importing this loads none of the engine.
import type { LogClient } from '../../core/client/log-client.ts';
import type { Relation } from '../../core/schema/types.ts';
import type { StepMeter } from '../../core/steps/meter.ts';
import type { ErrorPolicy, StepContext, StepCounters } from '../../core/steps/step.ts';
import type { SqlFunction } from '../functions/declaration.ts';
import type { Receipt } from './command-log.ts';
import type { Result, Session } from './results.ts';

export interface ConnectorSummary {
  readonly name: string;
  readonly type: 'source' | 'sink';
  readonly className: string;
  readonly state: string;
  readonly tasks: readonly number[];
  readonly topics: readonly string[];
  /** Why it has failed, if it has. */
  readonly trace?: string | undefined;
}

/** Whatever runs connectors. It stores them too, so they are no part of the command topic. */
export interface Connectors {
  list(): Promise<readonly ConnectorSummary[]>;
  plugins(): Promise<readonly Pick<ConnectorSummary, 'className' | 'type'>[]>;
  create(name: string, type: ConnectorSummary['type'], config: Readonly<Record<string, string>>): Promise<void>;
  remove(name: string): Promise<void>;
}

export interface EngineOptions
  extends Pick<
    StepContext,
    'instanceId' | 'schemaRegistry' | 'topicSettings' | 'writersOf' | 'sessionTimeoutMs' | 'standbyReplicas'
  > {
  readonly log: LogClient;
  /** Prefixes topics and groups. Beside a pipeline it is the pipeline's name, so that queries follow its progress. */
  readonly name: string;
  /** Holds a folder for each query and queried table. Losing it loses nothing. */
  readonly stateDirectory: string;
  readonly onError: ErrorPolicy;
  /** Goes before the topics that queries name after themselves, unless the session sets another. */
  readonly topicPrefix?: string | undefined;
  /** The pipeline's streams and tables. They can be read, but not changed. */
  readonly relations: readonly Relation[];
  /** The names of the pipeline's steps, whose topics are never the engine's to remove. */
  readonly stepNames?: readonly string[];
  readonly functions?: readonly SqlFunction[] | undefined;
  readonly connectors?: Connectors | undefined;
  /** Where the other servers reach this one, asked at the start. With no URL it keeps whole tables by itself. */
  readonly advertisedUrl?: StepContext['advertisedUrl'];
  /** Posts JSON to another server and gives its answer. It goes with `advertisedUrl`. */
  readonly askPeer?: ((url: string, path: string, body: unknown, signal: AbortSignal) => Promise<unknown>) | undefined;
}

export interface InsertOutcome {
  /** How many rows are durable. The rest were not written. */
  readonly count: number;
  /** What is wrong with the next one. */
  readonly error?: unknown;
}

export interface QueryStatus {
  readonly id: string;
  readonly name: string;
  readonly sql: string;
  /** Topics. */
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly state: 'running' | 'paused' | 'retrying' | 'failed';
  readonly error?: string | undefined;
  readonly onError: ErrorPolicy;
  readonly stateDirectory: string;
  readonly counters: Readonly<StepCounters>;
  readonly meter: StepMeter | undefined;
}

export interface SqlService {
  /** One statement. A look-up that needs no waiting gives its result without a promise. */
  run(statement: string, session: Session, parameters?: readonly unknown[]): Result | Promise<Result>;
  /** Gives a function that writes JSON objects to a stream or table as rows. */
  inserter(target: string): Promise<(rows: readonly Buffer[]) => Promise<InsertOutcome>>;
  /** Whether there was such a push query. */
  closeQuery(queryId: string): Promise<boolean>;
  /** The persistent queries, as they run on this server. */
  queries(): QueryStatus[];
  relations(): readonly Relation[];
  /** Starts a running query again, and has it first take its pending dead letters. */
  replay(id: string): Promise<void>;
  /** The latest stored statement of each `commandId`. */
  receipts(): Promise<ReadonlyMap<string, Receipt>>;
  /** Answers another server's request for a table's rows. */
  tablePage(request: Readonly<Record<string, unknown>>): Promise<unknown>;
  close(): Promise<void>;
}

export function serverGroup(name: string): string {
  return `${name}.sql.servers`;
}

export function commandTopic(name: string): string {
  return `${name}.sql.commands`;
}
