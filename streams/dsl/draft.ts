import { invalidOption, refuseUnknownOptions, wholeNumber } from '../../core/client/options.ts';
import { TOPIC_NAME } from '../../core/common/topic-name.ts';
import type { Serde } from '../../core/schema/types.ts';
import type { Graph, Serdes, SinkOptions, StateName } from '../graph.ts';
import type { GraphNode } from '../nodes.ts';
import { type FormatOrSchema, formats, type Part, serdeOf, type TopicFormats } from './formats.ts';

/** Covers the codings in coding/, and how the operators here lay out their stores. */
const STATE_FORMAT = 1;
const MAX_PARTITIONS = 10_000;

/** Keeps what streams and tables know of each other out of their public shape. */
export const PARTS: unique symbol = Symbol('parts');

/** Exists only for the compiler. */
export declare const TYPES: unique symbol;

/** How one stream or table is passed to another's method: only its kind, keys and values are compared. */
export interface Typed<Kind extends 'stream' | 'table' | 'windowed' | 'global' | 'grouped', K, V> {
  readonly [TYPES]: { readonly kind: Kind; readonly key: K; readonly value: V };
}

export type AnyTable<K, V> = Typed<'table' | 'windowed', K, V>;

export interface StateOptions {
  /** Names the state for good. Default: the operator's name, which serves once in a job. */
  readonly name?: string;
  /** Change it when an edit makes the stored state wrong: the job is then refused until it has been reset. */
  readonly version?: number | string;
}

export interface OutputOptions<K, V> extends TopicFormats<K, V> {
  /** For a new topic. Default: as many as the input has. */
  readonly partitions?: number;
}

/** `mixed` follows a merge of streams that would each be written in another format. */
type Reader = Serde<unknown> | 'mixed' | undefined;

/** The serdes that read the key and the value, while no operator has replaced them. Output defaults to them. */
export interface ReadBy {
  readonly key?: Reader;
  readonly value?: Reader;
}

/** A job while its function runs. */
export class JobDraft {
  readonly graph: Graph;
  /** What a topology calls each node where its kind would mislead. An empty one hides it. */
  readonly labels: Map<GraphNode, string> = new Map();
  readonly inputs: Map<string, Serdes<unknown, unknown>> = new Map();
  readonly outputs: Map<string, Serdes<unknown, unknown>> = new Map();
  /** What each input's serdes were made from. Inputs that share a format still have serdes of their own. */
  readonly formats: Map<Serde<unknown> | undefined, unknown> = new Map();

  constructor(graph: Graph) {
    this.graph = graph;
  }

  label<Made extends { readonly node: GraphNode }>(label: string, made: Made): Made {
    this.labels.set(made.node, label);
    return made;
  }

  merged(first: Reader, second: Reader): Reader {
    if (first === 'mixed' || second === 'mixed') return 'mixed';
    const [ours, theirs] = [first, second].map((serde) => this.formats.get(serde) ?? formats.json());
    return ours === theirs ? second && first : 'mixed';
  }

  output<K, V>(topic: string, options: OutputOptions<K, V>, readBy: ReadBy): SinkOptions<K, V> {
    refuseUnknownOptions('call of to', options, ['key', 'value', 'partitions']);
    const key = writerOf(topic, 'key', options.key, readBy.key);
    const value = writerOf(topic, 'value', options.value, readBy.value);
    this.outputs.set(checkTopic(topic), { key, value });
    return { key, value, partitions: checkPartitions(options.partitions) };
  }
}

function writerOf<T>(topic: string, part: Part, given: FormatOrSchema<T> | undefined, reader: Reader): Serde<T> {
  if (given || !reader) return serdeOf(given, part, true);
  if (reader !== 'mixed') return reader as Serde<T>;
  throw invalidOption(
    `The ${part}s for ${topic} come from merged streams that have different formats.`,
    `Say which to write, as in .to('${topic}', { ${part}: formats.json() }).`,
  );
}

export function checkTopic(topic: string): string {
  if (typeof topic === 'string' && TOPIC_NAME.test(topic)) return topic;
  throw invalidOption(`"${topic}" cannot name a topic.`, 'Use up to 249 letters, digits, ".", "_" and "-".');
}

export function checkPartitions(partitions: number | undefined): number | undefined {
  return partitions === undefined ? undefined : wholeNumber('partitions', partitions, 1, MAX_PARTITIONS);
}

/** `known` are the operator's other options, and `facts` what else its state depends on. */
export function stateOf<Options extends StateOptions>(
  operator: string,
  options: Options,
  known: readonly (keyof Options & string)[] = [],
  facts: unknown = null,
): StateName {
  refuseUnknownOptions(`call of ${operator}`, options, ['name', 'version', ...known]);
  return {
    name: options.name ?? operator,
    signature: JSON.stringify([STATE_FORMAT, operator, options.version ?? null, facts]),
  };
}
