// All that the checker knows: what clients asked for, and what they were told. Nothing in this folder imports the
// product. Times are ticks of one counter, so they order all calls and answers.

/** `kept` loses nothing, `compacted` keeps each key's last record, and `trimmed` drops old records from its start. */
export type TopicKind = 'kept' | 'compacted' | 'trimmed';

export interface Transaction {
  readonly transactionalId: string;
  /** One producer object. */
  readonly session: string;
  readonly begunAt: number;
  commitAskedAt?: number;
  endedAt?: number;
  /** `open` and `unknown` never learnt their end. Only `unknown` had asked to commit. */
  outcome: 'open' | 'unknown' | 'committed' | 'aborted';
}

export interface Write {
  /** The position in `writes`. The record carries it in a header. */
  readonly id: number;
  readonly session: string;
  readonly topic: string;
  readonly partition: number;
  readonly key: string;
  readonly value: string | null;
  readonly sentAt: number;
  /** Its timestamp lies before the topic's retention. */
  readonly isExpired?: boolean;
  /** A position in `transactions`. */
  readonly transaction?: number | undefined;
  /** The write that this one copies, in a transaction that also commits the reader's offset. */
  readonly copyOf?: number;
  acknowledged?: { readonly offset: number; readonly at: number };
}

export interface Sighting {
  readonly id: number;
  readonly offset: number;
  readonly key: string | null;
  readonly value: string | null;
  readonly at: number;
}

/** What one consumer got from one partition without a seek. */
export interface Reading {
  readonly reader: string;
  readonly topic: string;
  readonly partition: number;
  readonly isolation: 'read_committed' | 'read_uncommitted';
  /** `final` follows all writes and goes from the start to the end. `group` resumes at a group's offset. */
  readonly kind: 'tail' | 'group' | 'final';
  /** For `final`: the partition's first offset after the reading. */
  startOffset?: number;
  readonly records: Sighting[];
}

export interface LogHistory {
  readonly topics: Record<string, TopicKind>;
  readonly transactions: Transaction[];
  readonly writes: Write[];
  readonly readings: Reading[];
  /** Offset commits that were acknowledged, and what their groups had in the end. */
  readonly marks: { readonly groupId: string; readonly offset: number; found?: number | undefined }[];
  /** The highest offset before which a client asked to delete, by `topic-partition`. */
  readonly deletions: Record<string, number>;
  /** The topic whose every committed record must be copied once, if there is one. */
  copied?: string;
  /** The topic whose every committed record must reach a member of the reading group, if there is one. */
  grouped?: string;
}

export interface Verdict {
  /** Each starts with the name of the broken promise and a colon. */
  readonly violations: string[];
}

/** A record as the sink got it. Key and value are JSON. */
export interface Delivery {
  readonly topic: string;
  readonly key: string;
  readonly value: string;
}

export interface PipelineVerdict extends Verdict {
  /** What has not arrived yet. In the end that is a violation too. */
  readonly missing: string[];
}

export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
