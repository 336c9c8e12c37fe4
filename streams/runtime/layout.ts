// What a step's stored state depends on. It is kept in the progress topic, and compared at every start.
import { UsageError } from '../../core/common/errors.ts';

export const LAYOUT_KEY: string = 'graph/layout';

/** Covers the records of changelogs and repartition topics, and the tasks' progress entries. */
export const LAYOUT_VERSION: number = 1;

export interface InternalTopicLayout {
  /** How messages name it, such as `store "totals"`. */
  readonly label: string;
  readonly signature: string;
  readonly partitions: number;
}

export interface Layout {
  readonly version: number;
  readonly inputs: readonly string[];
  /** By topic. */
  readonly internal: Readonly<Record<string, InternalTopicLayout>>;
  /** By topic, for the outputs that state one. */
  readonly formats?: Readonly<Record<string, string>>;
  /** Likewise. */
  readonly columns?: Readonly<Record<string, readonly string[]>>;
  /** Of the inputs and the internal topics that exist. */
  readonly topicIds: Readonly<Record<string, string>>;
}

/** Why the state that was built under one layout would be wrong under the other, if it would. */
function conflictOf(stored: Layout, wanted: Layout, keepsInputs: boolean): string | undefined {
  if (stored.version !== wanted.version) {
    return `it has format ${stored.version}, and this Millrace reads format ${wanted.version}`;
  }
  for (const [topic, now] of Object.entries(wanted.formats ?? {})) {
    const before = stored.formats && Object.hasOwn(stored.formats, topic) ? stored.formats[topic] : now;
    if (before !== now) return `it has written ${topic} with ${before}, and would go on with ${now}`;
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
