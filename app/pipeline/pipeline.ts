import type { LogOptions } from '../../core/client/api.ts';
import type { FileLocation } from '../../core/common/errors.ts';
import type { Mask } from '../../core/common/secrets.ts';
import type { RemoteOptions } from '../../core/schema/registry/remote.ts';
import type { Relation } from '../../core/schema/types.ts';
import type { ErrorPolicy, Step, StepContext, StepKind, TopicSettings } from '../../core/steps/step.ts';
import type { SqlFunction } from '../../sql/functions/declaration.ts';
import type { Recipe } from './recipe.ts';

/** With no `bootstrap`, the log is the embedded one. */
export type Connection = Omit<LogOptions, 'data' | 'properties' | 'logger'>;

export interface NewTables {
  readonly intervalMs: number;
  /** What the source offers now and does not write yet. */
  find(): Promise<Relation[]>;
  /** Counts them among what the step writes. */
  add(relations: readonly Relation[]): void;
}

/** What only a source or sink has. */
export interface PlannedConnector {
  readonly type: string;
  /** Its keys as given, with variables filled in. They may hold secrets. */
  readonly keys: unknown;
  readonly taskCount: number;
  readonly files?: readonly string[] | undefined;
  readsFile?(path: string): Promise<boolean>;
  /** For a source that looks for new tables while it runs. */
  readonly newTables?: NewTables | undefined;
  /** For a sink: takes a source's new tables if it reads that source whole, and says so. Throws ConfigError. */
  addInputs?(source: string, relations: readonly Relation[]): boolean;
}

export interface PlannedStep {
  readonly name: string;
  readonly kind: StepKind;
  readonly onError: ErrorPolicy;
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly at: FileLocation | undefined;
  readonly connector?: PlannedConnector;
  create(context: StepContext): Step | Promise<Step>;
  /** Undoes what the step did outside the log. It may be called again after a crash. */
  reset?(context: StepContext): Promise<void>;
  /** Removes what the step made for itself outside the log. It may be called again too. */
  destroy?(context: StepContext): Promise<void>;
}

/** A topic that SQL declares and no step writes. */
export interface DeclaredTopic {
  readonly topic: string;
  readonly role: 'stream' | 'table';
  readonly partitions?: number | undefined;
  readonly config?: Readonly<Record<string, string>>;
}

/** A pipeline that has passed every check that needs no log. */
export interface Pipeline {
  readonly file: string;
  /** With the prefix. */
  readonly name: string;
  readonly topicPrefix: string;
  readonly threads: number;
  readonly sessionTimeoutMs: number | undefined;
  readonly standbyReplicas: number | undefined;
  readonly recipe: Recipe;
  readonly secrets: readonly string[];
  readonly dataDirectory: string;
  readonly connection: Connection;
  readonly schemaRegistry?: RemoteOptions | undefined;
  /** Hides the pipeline's secrets in a text. */
  readonly mask: Mask;
  readonly topics: ReadonlyMap<string, TopicSettings>;
  readonly onError: ErrorPolicy;
  /** What its sources offer and its SQL defines. */
  readonly relations: readonly Relation[];
  /** The user's own, for SQL. */
  readonly functions: readonly SqlFunction[];
  readonly declaredTopics: readonly DeclaredTopic[];
  /** Declared by SQL as the outside's, and also written by a step. */
  readonly sharedTopics: readonly string[];
  /** Sources whose tables are unknown, because loading was offline. What reads them was not checked. */
  readonly unreadSources: readonly string[];
  /** Each comes after the steps that write what it reads. */
  readonly steps: readonly PlannedStep[];
}
