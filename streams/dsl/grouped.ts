import { invalidOption } from '../../core/client/options.ts';
import { checkWindows } from '../check-windows.ts';
import type {
  AggregateOptions,
  AnyWindows,
  Callback,
  Table as GraphTable,
  RecordContext,
  SessionWindows,
  StateName,
} from '../graph.ts';
import { pack, unpack } from '../stores/coding.ts';
import { storedKey } from './coding/stored-key.ts';
import { storedValue } from './coding/stored-value.ts';
import { type JobDraft, PARTS, type StateOptions, stateOf, type TYPES } from './draft.ts';
import { guard } from './guard.ts';
import { Stream, type StreamParts } from './stream.ts';
import { Table, WindowedTable } from './table.ts';
import type { TimeWindows } from './windows.ts';

/** May change `state` and return it: each call gets a copy of its own. */
export type Fold<K, V, State> = (state: State, value: V, key: K, record: RecordContext) => State;

export interface FoldOptions<K, V, State> extends StateOptions {
  readonly init: () => State;
  readonly add: Fold<K, V, State>;
}

export interface LateOptions<K, V> {
  /** Is given the stream of the records that missed a window, to build on. They are counted in any case. */
  readonly onLate?: (late: Stream<K, V>) => void;
}

interface MergeOptions<K, State> {
  /** Combines the states of two sessions that a record has bridged. */
  readonly merge: (earlier: State, later: State, key: K) => State;
}

interface Folding<K, V, State>
  extends Pick<FoldOptions<K, V, State>, 'init' | 'add'>,
    Partial<MergeOptions<K, State>> {}

const COUNTING: Folding<unknown, unknown, number> = {
  init: () => 0,
  add: (count) => count + 1,
  merge: (earlier, later) => earlier + later,
};

/** The state is null until the first value. */
function reducing<K, V>(reduce: (sum: V, value: V) => V): Folding<K, V, V> {
  return {
    init: () => null as V,
    add: (sum, value) => (sum === null ? value : reduce(sum, value)),
    merge: (earlier, later) => reduce(earlier, later),
  };
}

/** `init` may give the same object each time, and `add` may change it. */
function ownCopy<State>(state: State): State {
  if (typeof state !== 'object' || state === null) return state;
  return unpack(storedValue<State>(), pack(storedValue(), state));
}

function isNothing(state: unknown): boolean {
  return state === null || state === undefined;
}

/** A session whose state is null was deleted, so there is nothing of it to merge. */
function skippingNulls<K, State>(merge: MergeOptions<K, State>['merge']): MergeOptions<K, State>['merge'] {
  return (earlier, later, key) =>
    isNothing(earlier) || isNothing(later) ? (earlier ?? later) : merge(earlier, later, key);
}

function lower<K, V, State>(store: StateName, { init, add }: Folding<K, V, State>): AggregateOptions<K, V, State> {
  const [initial, fold] = [guard(store.name, init), guard(store.name, add)];
  const start = (): State => ownCopy(initial());
  return {
    store,
    key: storedKey(),
    input: storedValue(),
    state: storedValue(),
    init: start,
    add: (state, value, key, record) => fold(state ?? start(), value, key, record),
  };
}

/** Records by key. A null key is a bad record, and a null value is left out. */
export class GroupedStream<K, V> {
  declare readonly [TYPES]: { readonly kind: 'grouped'; readonly key: K; readonly value: V };
  /** @internal */
  readonly [PARTS]: StreamParts<K, V>;

  /** @internal */
  constructor(parts: StreamParts<K, V>) {
    this[PARTS] = parts;
  }

  count(options: StateOptions = {}): Table<K, number> {
    return this.#fold('count', stateOf('count', options), COUNTING);
  }

  reduce(reduce: (sum: V, value: V) => V, options: StateOptions = {}): Table<K, V> {
    return this.#fold('reduce', stateOf('reduce', options), reducing(reduce));
  }

  aggregate<State>(options: FoldOptions<K, V, State>): Table<K, State> {
    return this.#fold('aggregate', stateOf('aggregate', options, ['init', 'add']), options);
  }

  windowedBy(windows: SessionWindows): WindowedStream<K, V, true>;
  windowedBy(windows: TimeWindows): WindowedStream<K, V, false>;
  windowedBy(windows: AnyWindows): WindowedStream<K, V, boolean> {
    return new WindowedStream(this[PARTS], windows);
  }

  #fold<State>(operator: string, store: StateName, folding: Folding<K, V, State>): Table<K, State> {
    const { draft, stream, readBy } = this[PARTS];
    const options = { ...lower<NonNullable<K>, NonNullable<V>, State>(store, folding), isEmpty: isNothing };
    const table = draft.label(operator, stream.aggregate<State>(options));
    return new Table<K, State>({
      draft,
      table,
      readBy: { key: readBy.key },
      stored: { name: store.name, layout: 'folded' },
    });
  }
}

export class WindowedStream<K, V, InSessions extends boolean> {
  readonly #parts: StreamParts<K, V>;
  readonly #windows: AnyWindows;

  /** @internal */
  constructor(parts: StreamParts<K, V>, windows: AnyWindows) {
    this.#parts = parts;
    this.#windows = windows;
  }

  count(options: StateOptions & LateOptions<K, V> = {}): WindowedTable<K, number> {
    return this.#fold('count', stateOf('count', options, ['onLate']), COUNTING, options);
  }

  reduce(reduce: (sum: V, value: V) => V, options: StateOptions & LateOptions<K, V> = {}): WindowedTable<K, V> {
    return this.#fold('reduce', stateOf('reduce', options, ['onLate']), reducing(reduce), options);
  }

  aggregate<State>(
    options: FoldOptions<K, V, State> &
      LateOptions<K, V> &
      (InSessions extends true ? MergeOptions<K, State> : unknown),
  ): WindowedTable<K, State> {
    const all: FoldOptions<K, V, State> & LateOptions<K, V> & Partial<MergeOptions<K, State>> = options;
    return this.#fold('aggregate', stateOf('aggregate', all, ['init', 'add', 'merge', 'onLate']), all, all);
  }

  #fold<State>(
    operator: string,
    store: StateName,
    folding: Folding<K, V, State>,
    { onLate }: LateOptions<K, V>,
  ): WindowedTable<K, State> {
    const { draft, stream } = this.#parts;
    const layout = checkWindows(this.#windows);
    if (layout.kind === 'session' && !folding.merge) {
      throw invalidOption(`${store.name} aggregates sessions, and cannot merge them.`, 'Give it a merge function.');
    }
    const merge = folding.merge && skippingNulls(guard(store.name, folding.merge));
    const options = { ...lower<NonNullable<K>, NonNullable<V>, State>(store, folding), windows: this.#windows, merge };
    const table = draft.label(operator, stream.aggregateWindows(options));
    onLate?.(new Stream({ ...this.#parts, stream: stream.lateFor(table) }));
    return new WindowedTable<K, State>({ draft, table, readBy: {}, stored: { name: store.name, layout } });
  }
}

/** A table's rows by group. A row that changes is taken out of its old group and put into its new one. */
export class GroupedTable<K, V> {
  readonly #draft: JobDraft;
  readonly #table: GraphTable<unknown, V>;
  readonly #groupBy: Callback<unknown, V, K | null>;

  /** @internal */
  constructor(draft: JobDraft, table: GraphTable<unknown, V>, groupBy: Callback<unknown, V, K | null>) {
    this.#draft = draft;
    this.#table = table;
    this.#groupBy = groupBy;
  }

  count(options: StateOptions = {}): Table<K, number> {
    return this.#fold('count', stateOf('count', options), COUNTING, (count) => count - 1);
  }

  reduce(
    options: StateOptions & { readonly add: (sum: V, value: V) => V; readonly subtract: (sum: V, value: V) => V },
  ): Table<K, V> {
    const store = stateOf('reduce', options, ['add', 'subtract']);
    return this.#fold('reduce', store, reducing(options.add), (sum, value) => options.subtract(sum, value));
  }

  aggregate<State>(options: FoldOptions<K, V, State> & { readonly subtract: Fold<K, V, State> }): Table<K, State> {
    return this.#fold(
      'aggregate',
      stateOf('aggregate', options, ['init', 'add', 'subtract']),
      options,
      options.subtract,
    );
  }

  #fold<State>(
    operator: string,
    store: StateName,
    folding: Folding<K, V, State>,
    subtract: Fold<K, V, State>,
  ): Table<K, State> {
    const draft = this.#draft;
    const options = {
      ...lower(store, folding),
      groupBy: this.#groupBy,
      subtract: guard(store.name, subtract),
      isEmpty: isNothing,
    };
    const table = draft.label(operator, this.#table.aggregate<K, State>(options));
    return new Table({ draft, table, readBy: {}, stored: { name: store.name, layout: 'regrouped' } });
  }
}
