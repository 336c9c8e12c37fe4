import { type PartitionState, without } from '../metadata/partition-state.ts';
import { partitionKey, type Topic, type TopicView } from '../metadata/topic-view.ts';
import { BROKER_PREFIX } from './members.ts';
import type { Mirror } from './mirror.ts';
import type { Condition, Write } from './shared-store.ts';

/** Each may need a guard as well, and etcd takes 128 conditions. */
const STATES_PER_CHANGE = 50;

export interface PartitionPlace {
  readonly topicId: string;
  readonly index: number;
}

export type StateStep = (state: PartitionState, topic: Topic, index: number) => PartitionState;

export function placesOf(topics: readonly Topic[]): PartitionPlace[] {
  return topics.flatMap(({ id, partitions }) => partitions.map((_, index) => ({ topicId: id, index })));
}

/** The one way in which a partition's state is written. */
export class PartitionChanges {
  readonly #mirror: Mirror;
  readonly #topics: TopicView;

  constructor(mirror: Mirror, topics: TopicView) {
    this.#mirror = mirror;
    this.#topics = topics;
  }

  /** Takes the step on each partition, and again on a newer state after a conflict. It ends if `guard` fails. */
  async apply(places: readonly PartitionPlace[], step: StateStep, guard?: Condition): Promise<void> {
    for (let done = 0; done < places.length && (!guard || this.#mirror.holds(guard)); ) {
      const changes: (Condition & Write)[] = [];
      const trusted = new Set<number>();
      let end = done;
      for (; end < places.length && changes.length < STATES_PER_CHANGE; end++) {
        const { topicId, index } = places[end] as PartitionPlace;
        const topic = this.#topics.withId(topicId);
        const state = topic?.partitions[index];
        const next = topic && state && step(state, topic, index);
        if (!state || !next || next === state) continue;
        changes.push({ ...this.#mirror.unchanged(partitionKey(topicId, index)), value: next });
        for (const nodeId of without(next.inSync, state.inSync)) trusted.add(nodeId);
        if (next.leader !== state.leader && next.leader >= 0) trusted.add(next.leader);
      }
      // A broker that has restarted since this one last saw it may have lost what made it fit.
      const guards = [
        ...Array.from(trusted, (id) => this.#mirror.unchanged(BROKER_PREFIX + id)),
        ...(guard ? [guard] : []),
      ];
      if (changes.length === 0 || (await this.#mirror.compareAndSwap(changes, guards))) done = end;
    }
  }
}
