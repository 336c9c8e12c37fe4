// What a step's stored state depends on. It is kept in the progress topic, and compared at every start.
import { UsageError } from '../../core/common/errors.ts';
import type { PlacedColumn } from '../graph-options.ts';
import type { GraphNode } from '../nodes.ts';

export const LAYOUT_KEY: string = 'graph/layout';

/** Covers the records of changelogs and repartition topics, and the tasks' progress entries. */
export const LAYOUT_VERSION: number = 1;

export interface InternalTopicLayout {
  /** How messages name it, such as `store "totals"`. */
  readonly label: string;
  readonly signature: string;
  readonly partitions: number;
}

/** For each side of an operator, the topics and stores that its records come from. */
type Sides = readonly (readonly string[])[];

export interface Layout {
  readonly version: number;
  readonly inputs: readonly string[];
  /** By topic. */
  readonly internal: Readonly<Record<string, InternalTopicLayout>>;
  /** By the name of a store. */
  readonly origins?: Readonly<Record<string, Sides>>;
  /** By topic, for the outputs that state one. */
  readonly formats?: Readonly<Record<string, string>>;
  /** Likewise. */
  readonly columns?: Readonly<Record<string, readonly string[]>>;
  /** Likewise. */
  readonly places?: Readonly<Record<string, readonly PlacedColumn[]>>;
  /** Of the inputs and the internal topics that exist. */
  readonly topicIds: Readonly<Record<string, string>>;
}

export function originsOf(nodes: readonly GraphNode[]): Record<string, Sides> {
  const reaching = new Map<GraphNode, readonly string[]>();
  const stores = new Map<string, Sides>();
  for (const node of nodes) {
    if (node.kind === 'source') {
      reaching.set(node, [`topic ${node.topic}`]);
      continue;
    }
    const sides = ('other' in node ? [node.parent, node.other] : [node.parent]).map((side) => reaching.get(side) ?? []);
    const origins = new Set(sides.flat());
    // A regroup shares the options of the aggregate after it.
    if (node.kind !== 'regroup' && 'options' in node && 'store' in node.options) {
      stores.set(node.options.store.name, sides);
      origins.add(`store ${node.options.store.name}`);
    }
    reaching.set(node, [...origins].sort());
  }
  return Object.fromEntries(stores);
}

/** A merge may add or remove an origin. But each side must keep one, and none may cross to the other side. */
function isRewired(before: Sides, now: Sides): boolean {
  return before.some((origins, side) => {
    const [own = [], opposite = [], earlierOpposite = []] = [now[side], now[1 - side], before[1 - side]];
    const gone = origins.filter((origin) => !own.includes(origin));
    const crossed = gone.some((origin) => opposite.includes(origin) && !earlierOpposite.includes(origin));
    return crossed || gone.length === origins.length;
  });
}

/** A column is known by its name or its expression, so that either can be edited. */
function isSameColumn({ name, expression }: PlacedColumn, other: PlacedColumn | undefined): boolean {
  return other?.expression === expression || (name !== undefined && other?.name?.toLowerCase() === name.toLowerCase());
}

function movedColumn(before: readonly PlacedColumn[], now: readonly PlacedColumn[]): PlacedColumn | undefined {
  const left = before.filter((column, place) => !isSameColumn(column, now[place]));
  const arrived = now.filter((column, place) => !isSameColumn(column, before[place]));
  return arrived.find((column) => left.some((earlier) => isSameColumn(column, earlier)));
}

/** What both layouts say of each topic or store that both have. */
function pairsOf<Fact>(
  stored: Readonly<Record<string, Fact>> = {},
  wanted: Readonly<Record<string, Fact>> = {},
): [name: string, before: Fact, now: Fact][] {
  const shared = Object.entries(wanted).filter(([name]) => Object.hasOwn(stored, name));
  return shared.map(([name, now]) => [name, stored[name] as Fact, now]);
}

/** Why the state that was built under one layout would be wrong under the other, if it would. */
function conflictOf(stored: Layout, wanted: Layout, keepsInputs: boolean): string | undefined {
  if (stored.version !== wanted.version) {
    return `it has format ${stored.version}, and this Millrace reads format ${wanted.version}`;
  }
  for (const [topic, before, now] of pairsOf(stored.formats, wanted.formats)) {
    if (before !== now) return `it has written ${topic} with ${before}, and would go on with ${now}`;
  }
  for (const [topic, before, now] of pairsOf(stored.places, wanted.places)) {
    const moved = movedColumn(before, now);
    if (moved)
      return `the column ${moved.name ?? moved.expression} has another place in the earlier records of ${topic}`;
  }
  const topics = new Set([...Object.keys(stored.internal), ...Object.keys(wanted.internal)]);
  if ((topics.size > 0 || keepsInputs) && stored.inputs.join() !== wanted.inputs.join()) {
    return `it was built from ${stored.inputs.join(' and ')}, and the step now reads ${wanted.inputs.join(' and ')}`;
  }
  if (topics.size === 0) return undefined;
  for (const topic of [...topics].sort()) {
    const [before, now] = [stored.internal[topic], wanted.internal[topic]];
    if (!now) return `the step no longer has the ${before?.label}`;
    if (!before) return `the ${now.label} is new, and would miss all that the step has read already`;
    if (before.signature !== now.signature) return `what the ${now.label} holds has changed`;
    if (before.partitions !== now.partitions) {
      return `the partition count of the ${now.label} was ${before.partitions}, and would now be ${now.partitions}`;
    }
  }
  for (const [name, before, now] of pairsOf(stored.origins, wanted.origins)) {
    if (!isRewired(before, now)) continue;
    const [earlier, later] = [before, now].map((sides) => sides.map((side) => side.join(' and ')).join(', joined to '));
    return `the store "${name}" was filled from ${earlier}, and would now be from ${later}`;
  }
  const replaced = Object.entries(stored.topicIds).find(([topic, id]) => wanted.topicIds[topic] !== id);
  return replaced && `the topic ${replaced[0]} has been deleted since`;
}

/** The columns that the rows written so far do not have. Readers match names in any case. */
export function newColumnsOf(stored: Layout, wanted: Layout): string[] {
  const before = new Map(Object.entries(stored.columns ?? {}));
  return Object.entries(wanted.columns ?? {}).flatMap(([topic, names]) => {
    const known = new Set((before.get(topic) ?? names).map((name) => name.toLowerCase()));
    return names.filter((name) => !known.has(name.toLowerCase()));
  });
}

export function refuseConflict(step: string, stored: Layout, wanted: Layout, keepsInputs: boolean = false): void {
  const conflict = conflictOf(stored, wanted, keepsInputs);
  if (conflict === undefined) return;
  throw new UsageError('INCOMPATIBLE_STATE', {
    message: `The state of ${step} does not fit the step as it is now: ${conflict}.`,
    hint: `Undo the change, or rebuild the state from the step's inputs with \`millrace reset FILE ${step}\`.`,
  });
}
