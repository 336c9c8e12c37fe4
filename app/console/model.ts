// What the console's private routes give to its page. It imports nothing, since both programs compile it.

export type StepKind = 'source' | 'query' | 'job' | 'sink';

export interface Snapshot {
  readonly table: string;
  readonly state: 'waiting' | 'copying' | 'done';
  readonly rows: number;
  readonly estimatedRows?: number | undefined;
}

export interface StepView {
  readonly name: string;
  /** What the user calls it. A stored query's name is its id. */
  readonly label: string;
  readonly kind: StepKind;
  /** A connector's. */
  readonly type: string | undefined;
  readonly sql: string | undefined;
  readonly state: string;
  readonly error: string | undefined;
  /** The other instance that has the connector. Of its figures only the lag is known here. */
  readonly elsewhere: string | undefined;
  readonly onError: string;
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly groupId: string;
  readonly read: number;
  readonly written: number;
  readonly late: number;
  readonly skipped: number;
  readonly deadLettered: number;
  readonly unmatched: number;
  /** Unknown for a source, and while the log cannot be reached. */
  readonly lag: number | undefined;
  readonly stateBytes: number | undefined;
  readonly retainedLogBytes: number | undefined;
  readonly snapshots: readonly Snapshot[];
}

/** One step over one interval. */
export interface Point {
  readonly atMs: number;
  readonly readPerSecond: number;
  readonly writtenPerSecond: number;
  readonly rejectedPerSecond: number;
  readonly latePerSecond: number;
  /** Means, where there was a commit. */
  readonly latencyMs: number | undefined;
  readonly commitMs: number | undefined;
  /** Only while something asks for it. */
  lag?: number | undefined;
}

export interface TopicNode {
  readonly topic: string;
  readonly kind: 'stream' | 'table' | 'topic';
  readonly partitions: number | undefined;
}

export interface Overview {
  /** Nothing under `serve`. */
  readonly pipeline: string | undefined;
  readonly nowMs: number;
  readonly steps: readonly (StepView & { readonly latest: Point | undefined })[];
  readonly topics: readonly TopicNode[];
  /** Why the log's figures are missing. */
  readonly logError: string | undefined;
}

export interface History {
  readonly nowMs: number;
  readonly spanMs: number;
  readonly points: readonly Point[];
}

/** The first items of a list, and how many there are. */
export interface Listing<Item> {
  readonly items: readonly Item[];
  readonly total: number;
}

export interface TopicSummary {
  readonly topic: string;
  readonly internal: boolean;
  readonly partitions: number;
  readonly replicas: number;
  readonly underReplicated: number;
  readonly offline: number;
  /** Between the first and the last. Markers and compacted records count. */
  readonly offsets: number | undefined;
  readonly sizeBytes: number | undefined;
}

export interface PartitionView {
  readonly partition: number;
  readonly leader: number;
  readonly replicas: readonly number[];
  readonly inSyncReplicas: readonly number[];
  readonly startOffset: number | undefined;
  readonly endOffset: number | undefined;
  readonly sizeBytes: number | undefined;
}

export interface Setting {
  readonly name: string;
  readonly value: string | null;
  readonly source: string;
}

export interface TopicDetail {
  readonly topic: string;
  readonly partitions: readonly PartitionView[];
  readonly settings: readonly Setting[];
}

export const READ_FORMATS = ['auto', 'text', 'hex', 'base64', 'int', 'long', 'double'] as const;
export const WRITE_FORMATS = ['json', 'text', 'schema', 'base64', 'null'] as const;

export type ReadFormat = (typeof READ_FORMATS)[number];
export type WriteFormat = (typeof WRITE_FORMATS)[number];

/** A key or a value. It travels as text, so that no digit is lost. */
export interface Datum {
  readonly text: string;
  readonly format: string;
  readonly isJson: boolean;
  readonly sizeBytes: number;
  readonly truncated: boolean;
  /** Why it is not shown in the format that was asked for, or that it seems to have. */
  readonly problem?: string | undefined;
  readonly window?: { readonly startMs: number; readonly endMs: number } | undefined;
}

export interface RecordView {
  readonly partition: number;
  readonly offset: number;
  readonly timestampMs: number;
  readonly key: Datum | null;
  readonly value: Datum | null;
  readonly headers: readonly { readonly name: string; readonly value: string | null }[];
}

export interface RecordPage {
  readonly records: readonly RecordView[];
  /** Where to go on, as `partition:offset,…`. */
  readonly next: string;
  /** Where the topic ends now, in the same form. */
  readonly end: string;
  readonly atEnd: boolean;
  readonly scanned: number;
}

export interface RegistryView {
  /** With no login in it. Nothing for the built-in registry. */
  readonly url: string | undefined;
}

export interface GroupSummary {
  readonly groupId: string;
  readonly state: string;
  readonly topics: readonly string[];
  readonly lag: number | undefined;
}

export interface PartitionLag {
  readonly topic: string;
  readonly partition: number;
  /** Nothing before the first commit. */
  readonly offset: number | undefined;
  /** This and the lag are unknown while the partition has no leader. */
  readonly endOffset: number | undefined;
  readonly lag: number | undefined;
}

export interface GroupDetail {
  readonly groupId: string;
  readonly state: string;
  readonly assignor: string;
  readonly members: readonly {
    readonly memberId: string;
    readonly clientId: string;
    readonly clientHost: string;
    readonly partitions: number;
  }[];
  readonly partitions: readonly PartitionLag[];
}

export interface ClusterView {
  readonly clusterId: string | null;
  readonly brokers: readonly {
    readonly nodeId: number;
    /** Nothing for one that has replicas and is down. */
    readonly address: string | undefined;
    readonly controller: boolean;
    readonly leaders: number;
    readonly replicas: number;
    readonly outOfSync: number;
  }[];
  readonly partitions: number;
  readonly underReplicated: number;
  readonly offline: number;
  /** Only where this process holds a broker. */
  readonly logBytes: number | undefined;
  readonly disk: { readonly availableBytes: number; readonly sizeBytes: number } | undefined;
}

export interface LetterQueue {
  readonly step: string;
  readonly kind: StepKind;
  readonly topic: string;
  readonly pending: number;
}

export interface LetterView extends Pick<RecordView, 'offset' | 'timestampMs' | 'key' | 'value'> {
  readonly origin: Readonly<Record<string, string | number>>;
  readonly code: string;
  readonly error: string;
}

export interface LetterPage {
  readonly letters: readonly LetterView[];
  readonly more: boolean;
}

export interface RelationView {
  readonly name: string;
  readonly kind: 'stream' | 'table';
  readonly windowed: boolean;
  readonly columns: readonly { readonly name: string; readonly type: string; readonly key: boolean }[];
}

export interface Catalog {
  readonly relations: readonly RelationView[];
  readonly functions: readonly string[];
  readonly keywords: readonly string[];
}

/** A sum with a part missing would pass for good news. */
export function totalLag(parts: readonly { readonly lag: number | undefined }[]): number | undefined {
  return parts.some(({ lag }) => lag === undefined) ? undefined : parts.reduce((sum, { lag = 0 }) => sum + lag, 0);
}
