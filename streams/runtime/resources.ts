import type { TopicPartition } from '../../core/client/batch-api.ts';
import type { StepContext, StepCounters } from '../../core/steps/step.ts';
import type { Upstream } from '../../core/steps/upstream.ts';
import type { GraphSettings } from '../graph-options.ts';
import type { StoreSet } from '../stores/store-set.ts';
import type { Fencer } from './group/fencer.ts';
import type { StepGroup } from './group/step-group.ts';
import type { OwnProgress } from './own-progress.ts';
import type { PreparedGraph } from './prepare.ts';

/** What a started step holds for as long as it runs, whichever tasks it is given. */
export interface Resources extends PreparedGraph {
  readonly context: StepContext;
  readonly settings: GraphSettings;
  readonly counters: StepCounters;
  readonly group: StepGroup;
  readonly fencer: Fencer;
  readonly progress: OwnProgress;
  readonly upstream: Upstream;
  readonly stores: StoreSet;
}

export function partitionKey({ topic, partition }: TopicPartition): string {
  return `${topic}:${partition}`;
}
