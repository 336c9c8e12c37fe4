import type { Logger } from '../../common/logger.ts';
import type { Clock, Timer } from '../../platform/clock.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { INTERNAL_TOPICS } from '../metadata/internal-topics.ts';
import { MAX_CHANGES } from '../metadata/metadata-store.ts';
import * as steps from '../metadata/partition-state.ts';
import { placeReplicas } from '../metadata/placement.ts';
import { PARTITION_PREFIX, type Topic, type TopicView, topicIdIn } from '../metadata/topic-view.ts';
import { Chore } from './chore.ts';
import type { Member } from './members.ts';
import type { Mirror } from './mirror.ts';
import { type PartitionChanges, placesOf } from './partition-changes.ts';
import type { Session } from './session.ts';

export interface ControllerParts {
  readonly mirror: Mirror;
  readonly session: Session;
  readonly topics: TopicView;
  readonly changes: PartitionChanges;
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
}

/**
 * Acts while this broker holds the controller's key. It keeps nothing of its own: each round works out from the
 * metadata what should change, so a successor has nothing to take over.
 */
export class Controller {
  readonly #parts: ControllerParts;
  readonly #chore: Chore;
  readonly #stopWatching: () => void;
  #timer: Timer | undefined;
  #isRebalanceDue: boolean = false;
  /** The last line that it logged of the cluster. */
  #report: string = '';

  constructor(parts: ControllerParts) {
    this.#parts = parts;
    this.#chore = new Chore(parts, 'elect leaders', () => this.#round());
    this.#stopWatching = parts.mirror.watch('', () => this.#chore.request());
    this.#chore.request();
    if (parts.config.flag('auto.leader.rebalance.enable')) this.#scheduleRebalance();
  }

  close(): void {
    this.#stopWatching();
    this.#timer?.cancel();
    this.#chore.stop();
  }

  #scheduleRebalance(): void {
    const { clock, config } = this.#parts;
    this.#timer = clock.setTimer(config.number('leader.imbalance.check.interval.seconds') * 1000, () => {
      this.#isRebalanceDue = true;
      this.#chore.request();
      this.#scheduleRebalance();
    });
  }

  async #round(): Promise<void> {
    const { mirror, session, topics, changes } = this.#parts;
    const [guard, rebalances] = [session.controllerGuard, this.#isRebalanceDue];
    this.#isRebalanceDue = false;
    if (!guard) return;
    const brokers = session.ready();
    const step = (state: steps.PartitionState, topic: Topic, index: number): steps.PartitionState =>
      this.#settle(this.#spread(state, topic, index, brokers), topic, rebalances);
    await changes.apply(placesOf(topics.all()), step, guard);
    this.#tell();
    const orphans = mirror.entriesUnder(PARTITION_PREFIX).filter(({ key }) => !topics.withId(topicIdIn(key)));
    const removals = orphans.slice(0, MAX_CHANGES).map(({ key }) => ({ ...mirror.unchanged(key), value: undefined }));
    if (removals.length > 0) await mirror.compareAndSwap(removals, [guard]);
  }

  #tell(): void {
    const { session, topics, logger } = this.#parts;
    const states = topics.all().flatMap(({ partitions }) => partitions);
    const offline = states.filter(({ leader }) => leader === steps.NO_LEADER).length;
    const brokers = session.ready().map(({ nodeId }) => nodeId);
    const report = `This broker controls a cluster of the brokers ${brokers.join(', ')}.${offline > 0 ? ` Partitions with no leader: ${offline}.` : ''}`;
    if (report !== this.#report) logger[offline > 0 ? 'warn' : 'info'](report);
    this.#report = report;
  }

  #settle(state: steps.PartitionState, { name, config }: Topic, rebalances: boolean): steps.PartitionState {
    const isReady = (nodeId: number): boolean => this.#parts.session.get(nodeId)?.status === 'ready';
    const clean = steps.withReadyLeader(state, isReady, config.minInSyncReplicas);
    const led = config.allowsUncleanElection ? steps.withUncleanLeader(clean, isReady) : clean;
    if (led !== clean) this.#parts.logger.warn(`A partition of ${name} gets a leader that may lack committed records.`);
    const moved = steps.withReassignmentDone(led, isReady, config.minInSyncReplicas);
    const isSpread = moved !== led && INTERNAL_TOPICS.some(([internal]) => internal === name);
    return isSpread || (rebalances && !moved.reassignment) ? steps.withPreferredLeader(moved, isReady) : moved;
  }

  /** Gives the coordinators' partitions more replicas as brokers join, up to their factor. */
  #spread(state: steps.PartitionState, topic: Topic, index: number, brokers: readonly Member[]): steps.PartitionState {
    const stem = INTERNAL_TOPICS.find(([name]) => name === topic.name)?.[1];
    if (!stem) return state;
    const factor = Math.min(this.#parts.config.number(`${stem}.replication.factor`), brokers.length);
    const isShort = (state.reassignment?.to ?? state.replicas).length < factor;
    return isShort ? steps.withReassignment(state, placeReplicas(brokers, index, factor)) : state;
  }
}
