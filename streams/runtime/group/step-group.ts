import type { MemberDescription } from '../../../core/client/admin-api.ts';
import type { BatchConsumer, TopicPartition } from '../../../core/client/batch-api.ts';
import { closedError } from '../../../core/client/cluster/router.ts';
import { Signal } from '../../../core/client/signal.ts';
import { MillraceError, UsageError } from '../../../core/common/errors.ts';
import { groupIdOf } from '../../../core/steps/names.ts';
import { POLL_TIMEOUT_MS } from '../../../core/steps/progress-entries.ts';
import { DEFAULT_SESSION_TIMEOUT_MS, type StepContext } from '../../../core/steps/step.ts';
import { taskAssignor } from './assignor.ts';
import {
  type Application,
  decodeMessage,
  type Holdings,
  type Placement,
  type Share,
  type StageOutline,
} from './messages.ts';

const FETCH_BYTES = { maxPartitionFetchBytes: 1024 * 1024, maxFetchBytes: 4 * 1024 * 1024 };
/** Only a heartbeat tells a member of a rebalance, and those that know cannot commit until all have heard. */
const HEARTBEAT_INTERVAL_MS = 500;

/** Called from inside the consumer's polls. They must not throw. */
export interface TaskListener {
  onRevoked(partitions: readonly TopicPartition[]): Promise<void>;
  onLost(): void;
}

/** This instance's place among those that run a step. */
export class StepGroup {
  readonly consumer: BatchConsumer;
  /** Undefined while this instance is not part of one. */
  placement: Placement | undefined;
  share: Share | undefined;
  readonly #context: StepContext;
  readonly #stages: readonly StageOutline[];
  readonly #shape: string;
  readonly #holdings: () => Holdings;
  readonly #changed: Signal = new Signal();
  #listener: TaskListener | undefined;
  #wantsAll: boolean;
  #isAdmitted: boolean = false;
  #askedAfter: Placement | undefined;
  #failure: { readonly error: unknown } | undefined;
  #isIdle: boolean = true;
  #idling: Promise<void> = Promise.resolve();

  constructor(context: StepContext, stages: readonly StageOutline[], shape: string, holdings: () => Holdings) {
    const { log, pipeline, name, instanceId, sessionTimeoutMs = DEFAULT_SESSION_TIMEOUT_MS } = context;
    this.#context = context;
    this.#stages = stages;
    this.#shape = shape;
    this.#holdings = holdings;
    this.#wantsAll = context.replays ?? false;
    this.consumer = log.batchConsumer({
      groupId: groupIdOf(pipeline, name),
      groupInstanceId: instanceId,
      sessionTimeoutMs,
      heartbeatIntervalMs: Math.min(HEARTBEAT_INTERVAL_MS, Math.floor(sessionTimeoutMs / 3)),
      assignors: [taskAssignor(() => this.#apply())],
      ...FETCH_BYTES,
    });
  }

  /** Dead instances count until their sessions end. */
  async hasOthers(): Promise<boolean> {
    return (await this.#members()).some(({ groupInstanceId }) => groupInstanceId !== this.#context.instanceId);
  }

  /** Asks the coordinator, which knows before this member does that it was dropped or replaced. */
  async isMember(): Promise<boolean> {
    if (!this.placement || this.consumer.isJoining) return false;
    return (await this.#members()).some(({ memberId }) => memberId === this.consumer.groupMetadata().memberId);
  }

  /** Until `handTo`, it takes part in rebalances by itself, so that a step that has only started holds up nobody. */
  join(): void {
    this.consumer.subscribe(
      this.#stages.flatMap(({ topics }) => topics),
      {
        onAssigned: (added, userData) => this.#adopt(added, userData),
        onRevoked: (partitions) => this.#listener?.onRevoked(partitions),
        onLost: () => {
          this.placement = this.share = undefined;
          this.#listener?.onLost();
        },
      },
    );
    this.#idling = this.#idle();
  }

  async admitted(): Promise<void> {
    await this.#changed.until(() => this.#isAdmitted || this.#failure !== undefined);
    this.check();
  }

  /** From now on the caller polls. */
  async handTo(listener: TaskListener | undefined): Promise<void> {
    this.#isIdle = false;
    this.consumer.wake();
    await this.#idling;
    this.#listener = listener;
  }

  /** Throws what keeps this instance from running. It also tells the others that it runs, or has a new address. */
  check(): void {
    if (this.#failure) throw this.#failure.error;
    const { share } = this;
    if (share && (share.isDeferred || share.url !== this.#context.advertisedUrl?.())) this.askForTasks();
  }

  /** Starts a rebalance, unless it has done so since the last. */
  askForTasks(): void {
    if (this.#askedAfter === this.placement || this.consumer.isJoining) return;
    this.#askedAfter = this.placement;
    this.consumer.rebalance();
  }

  /** Ends the claim to every task that a replay of dead letters makes. */
  shareAgain(): void {
    this.#wantsAll = false;
    if (this.placement?.shares.length !== 1) this.consumer.rebalance();
  }

  async close(): Promise<void> {
    this.#failure ??= { error: closedError() };
    this.#changed.notify();
    await this.handTo(undefined);
    await this.consumer.close({ leaveGroup: true });
  }

  async #members(): Promise<readonly MemberDescription[]> {
    const { log, pipeline, name } = this.#context;
    return (await log.admin.describeGroups([groupIdOf(pipeline, name)]))[0]?.members ?? [];
  }

  async #idle(): Promise<void> {
    try {
      while (this.#isIdle) await this.consumer.poll(POLL_TIMEOUT_MS);
    } catch (error) {
      this.#failure ??= { error };
      this.#changed.notify();
    }
  }

  #apply(): Application {
    const { instanceId, advertisedUrl, standbyReplicas = 0, mode } = this.#context;
    return {
      ...this.#holdings(),
      instanceId,
      url: advertisedUrl?.(),
      shape: this.#shape,
      stages: this.#stages,
      isAdmitted: this.#isAdmitted,
      isRunning: !this.#isIdle,
      wantsAll: this.#wantsAll,
      standbyReplicas: mode === 'follow' ? standbyReplicas : 0,
    };
  }

  #adopt(added: readonly TopicPartition[], userData: Buffer | null): void {
    const { consumer } = this;
    // A task seeks when it opens. Any position keeps the consumer from looking for one meanwhile.
    for (const partition of added) consumer.seek({ ...partition, offset: 0 });
    consumer.pause(added);
    consumer.wake();
    const isFirst = !this.#isAdmitted;
    const placement = userData ? decodeMessage<Placement>(userData) : undefined;
    const share = placement?.shares.find(({ instanceId }) => instanceId === this.#context.instanceId);
    this.placement = this.share = undefined;
    // A restart inherits the assignment of its earlier self, which may have had another plan, or owed a round.
    if (!placement || share?.shape !== this.#shape) {
      consumer.rebalance();
      return;
    }
    const refusal = this.#refusalOf(placement);
    if (refusal) this.#failure ??= { error: refusal };
    else {
      this.#isAdmitted = true;
      this.placement = placement;
      this.share = share;
      const lacksTasks = this.#wantsAll && placement.shares.length > 1;
      if (isFirst && (!placement.isSettled || lacksTasks)) consumer.rebalance();
    }
    this.#changed.notify();
  }

  #refusalOf({ shape, shares, grownTopic }: Placement): MillraceError | undefined {
    const { name } = this.#context;
    if (shape !== this.#shape) {
      const others = shares.filter((share) => share.shape === shape).map(({ instanceId }) => instanceId);
      return new UsageError('OTHER_PLAN_RUNS', {
        message: `${name} runs with other topics, partitions, state or run mode on the instance ${others.join(' and ')}.`,
        hint: 'Stop every instance before such a change, and before a run with --once.',
      });
    }
    if (grownTopic === undefined) return undefined;
    return new MillraceError('PARTITIONS_CHANGED', {
      message: `The topic ${grownTopic} has gained partitions since ${name} started.`,
      hint: 'Start the pipeline again.',
    });
  }
}
