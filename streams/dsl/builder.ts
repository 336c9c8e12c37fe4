import { invalidOption, oneOf, refuseUnknownOptions } from '../../core/client/options.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import { isRealDate } from '../../core/schema/calendar.ts';
import type { Callback, Stream as GraphStream, StreamSourceOptions } from '../graph.ts';
import { checkTopic, type JobDraft, PARTS, type ReadBy, type StateOptions, stateOf, type Typed } from './draft.ts';
import { serdeOf, type TopicFormats } from './formats.ts';
import type { GroupedStream } from './grouped.ts';
import { guard } from './guard.ts';
import { isStandardSchema } from './standard-schema.ts';
import { Stream } from './stream.ts';
import { GlobalTable, Table } from './table.ts';

export interface InputOptions<K, V> extends TopicFormats<K, V> {
  /** Event time, in place of the record's timestamp: milliseconds, a Date, or ISO 8601 (UTC unless it has a zone). */
  readonly timestamp?: Callback<K | null, V, number | Date | string>;
}

type KeyOf<Grouped> = Grouped extends Typed<'grouped', infer K, unknown> ? K : never;

/** A value of one of the cogrouped streams, with that stream's name. */
export type Cogrouped<Streams> = {
  [Name in keyof Streams]: Streams[Name] extends Typed<'grouped', unknown, infer V>
    ? { readonly from: Name; readonly value: V }
    : never;
}[keyof Streams];

const ISO_TIME = /^(\d{4})-(\d\d)-(\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;
const SHOWN_LENGTH = 64;

function millisecondsOf(time: number | Date | string): number {
  if (typeof time !== 'string') return time instanceof Date ? time.getTime() : time;
  const [, year, month, day, zone] = ISO_TIME.exec(time) ?? [];
  // Date.parse would read a time with no zone as local, take 30 February for a day in March, and guess at anything else.
  const timeMs = Date.parse(time.includes('T') && !zone ? `${time}Z` : time);
  if (year && isRealDate(Number(year), Number(month), Number(day)) && !Number.isNaN(timeMs)) return timeMs;
  throw new BadRecordError('BAD_TIMESTAMP', {
    message: `The event time ${JSON.stringify(time.slice(0, SHOWN_LENGTH))} is not a real time in ISO 8601.`,
    hint: 'Have the timestamp callback give text such as 2025-03-25T14:30:00Z, a Date, or milliseconds.',
  });
}

/** What a job's function is given. */
export class JobBuilder {
  readonly #draft: JobDraft;

  /** @internal */
  constructor(draft: JobDraft) {
    this.#draft = draft;
  }

  /** A topic's records as events. One with no value is a bad record, unless `tombstones` says otherwise. */
  stream<K = unknown, V = unknown>(
    topic: string,
    options: InputOptions<K, V> & { readonly tombstones: 'keep' },
  ): Stream<K | null, V | null>;
  stream<K = unknown, V = unknown>(
    topic: string,
    options?: InputOptions<K, V> & { readonly tombstones?: 'skip' },
  ): Stream<K | null, V>;
  stream<K, V>(
    topic: string,
    options: InputOptions<K, V> & { readonly tombstones?: 'keep' | 'skip' } = {},
  ): Stream<K | null, V | null> {
    const draft = this.#draft;
    const { tombstones, ...shared } = options;
    if (tombstones !== undefined) oneOf('tombstones', tombstones, ['keep', 'skip']);
    const { source, readBy } = this.#input(topic, shared);
    const all = draft.graph.stream(topic, source);
    const hasValue = (value: V | null): boolean => {
      if (value !== null || tombstones === 'skip') return value !== null;
      throw new BadRecordError('NULL_VALUE', {
        message: 'The record has no value.',
        hint: `Read ${topic} as a table, or give its stream { tombstones: 'skip' } or 'keep'.`,
      });
    };
    const stream: GraphStream<K | null, V | null> = tombstones === 'keep' ? all : draft.label('', all.filter(hasValue));
    return new Stream({ draft, stream, readBy });
  }

  /** A topic's records as the latest row of each key. A null value deletes; a null key is a bad record. */
  table<K = unknown, V = unknown>(topic: string, options: InputOptions<K, V> = {}): Table<NonNullable<K>, V> {
    const draft = this.#draft;
    const { source, readBy } = this.#input(topic, options);
    const table = draft.graph.table(topic, {
      ...source,
      store: stateOf('table', { name: `table-${topic.replaceAll('.', '_')}` }),
    });
    return new Table({ draft, table, readBy }) as Table<NonNullable<K>, V>;
  }

  globalTable<K = unknown, V = unknown>(
    topic: string,
    options: InputOptions<K, V> = {},
  ): GlobalTable<NonNullable<K>, V> {
    return new GlobalTable(this.table(topic, options));
  }

  /** Groups several streams as one, so that a single aggregate with a single store can fold them all. */
  cogroup<const Streams extends Readonly<Record<string, Typed<'grouped', unknown, unknown>>>>(
    streams: Streams,
    { name = 'cogroup', ...options }: StateOptions = {},
  ): GroupedStream<KeyOf<Streams[keyof Streams]>, Cogrouped<Streams>> {
    let merged: Stream<unknown, unknown> | undefined;
    for (const [from, grouped] of Object.entries(streams).sort(([first], [second]) => (first < second ? -1 : 1))) {
      const stream = new Stream((grouped as GroupedStream<unknown, unknown>)[PARTS]);
      const tagged = stream.mapValues<unknown>((value) => (value === null ? null : { from, value }));
      merged = merged ? merged.merge(tagged, { ...options, name: `${name}-${from}` }) : tagged;
    }
    if (!merged) throw invalidOption('cogroup needs at least one grouped stream.');
    return merged.groupByKey() as unknown as GroupedStream<KeyOf<Streams[keyof Streams]>, Cogrouped<Streams>>;
  }

  #input<K, V>(topic: string, options: InputOptions<K, V>): { source: StreamSourceOptions<K, V>; readBy: ReadBy } {
    refuseUnknownOptions('topic to read', options, ['key', 'value', 'timestamp']);
    if (this.#draft.inputs.has(checkTopic(topic))) {
      throw invalidOption(
        `The job reads the topic ${topic} twice.`,
        'Keep its stream or table in a variable, and use that again.',
      );
    }
    const [key, value] = [serdeOf(options.key, 'key'), serdeOf(options.value, 'value')];
    const timeOf = options.timestamp && guard('timestamp', options.timestamp);
    const timestamp: StreamSourceOptions<K, V>['timestamp'] =
      timeOf && ((...record) => millisecondsOf(timeOf(...record)));
    this.#draft.inputs.set(topic, { key, value });
    this.#draft.formats.set(key, options.key).set(value, options.value);
    // A schema can drop and change fields, so the bytes that it read do not stand for its result.
    const readBy = {
      key: isStandardSchema(options.key) ? undefined : key,
      value: isStandardSchema(options.value) ? undefined : value,
    };
    return { source: { key, value, timestamp }, readBy };
  }
}
