// Workers share out connectors as a consumer group shares out partitions. A connector stands in the group as the one
// partition of its progress topic, which is never read here. A worker subscribes to those that it can run.
import type { Assignor, BatchConsumer, TopicPartition } from '../../../core/client/batch-api.ts';
import { isStaleMember } from '../../../core/client/errors.ts';
import { ASSIGNORS } from '../../../core/client/group/assignors.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { describeError } from '../../../core/common/errors.ts';
import { delay } from '../../../core/platform/clock.ts';
import { groupIdOf } from '../../../core/steps/names.ts';
import { POLL_TIMEOUT_MS } from '../../../core/steps/progress-entries.ts';
import { isOutage } from '../outages.ts';
import { notOwner, type Tenure } from '../ownership.ts';
import type { Board } from './board.ts';

/** A worker hears of a rebalance only with a heartbeat, so this is most of what a hand-over takes. */
const HEARTBEAT_MS = 500;
const REBALANCE_TIMEOUT_MS = 60_000;
const RETRY_MS = 1000;
const ASK_AGAIN_MS = 50;

export function workerGroupId(pipeline: string): string {
  return groupIdOf(pipeline, 'connect.workers');
}

const sticky: Assignor = ASSIGNORS['cooperative-sticky'];

/** Also tells every member who has what. A change of that format takes a new name. */
const ASSIGNOR: Assignor = {
  ...sticky,
  name: 'millrace-connect-1',
  assign(members, counts): ReturnType<Assignor['assign']> {
    const shares = [...sticky.assign(members, counts)];
    const owners = shares.flatMap(([memberId, { partitions }]) => partitions.map(({ topic }) => [topic, memberId]));
    const userData = Buffer.from(JSON.stringify(owners));
    return new Map(shares.map(([memberId, { partitions }]) => [memberId, { partitions, userData }]));
  },
};

export interface GroupOptions {
  readonly log: LogClient;
  readonly pipeline: string;
  readonly instanceId: string;
  readonly sessionTimeoutMs: number;
  readonly board: Board;
  /** Tenures have begun or ended. A connector that is revoked goes to its next owner when this resolves. */
  onChange(topics: readonly string[]): Promise<void>;
}

export class WorkerGroup {
  /** A refusal that trying again will not mend. */
  failure: unknown;
  memberId: string = '';
  /** The member that has each topic's connector, as of the last rebalance. */
  owners: ReadonlyMap<string, string> = new Map();
  readonly #options: GroupOptions;
  readonly #tenures: Map<string, Tenure> = new Map();
  readonly #closing: AbortController = new AbortController();
  #topics: readonly string[] = [];
  #consumer: BatchConsumer | undefined;
  #running: Promise<void> | undefined;

  constructor(options: GroupOptions) {
    this.#options = options;
  }

  tenureOf(topic: string): Tenure | undefined {
    return this.#tenures.get(topic);
  }

  /** The first call joins the group, even with no topic: only a member learns who has what. */
  offer(topics: readonly string[]): void {
    if (this.#closing.signal.aborted || (this.#running !== undefined && topics.join() === this.#topics.join())) return;
    this.#topics = topics;
    this.#running ??= this.#run();
    if (this.#consumer) this.#subscribe(this.#consumer);
  }

  /** Leaves the group, so that the others take over at once. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#consumer?.wake();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { log } = this.#options;
    const { signal } = this.#closing;
    while (!signal.aborted && this.failure === undefined) {
      try {
        await this.#belong();
      } catch (error) {
        if (isOutage(error)) log.logger.warn(`The workers' group cannot be reached: ${describeError(error)}`);
        else this.failure = error;
        await this.#options.onChange(this.#topics);
        await delay(log.clock, RETRY_MS, signal);
      }
    }
  }

  async #belong(): Promise<void> {
    const { log, pipeline, instanceId, sessionTimeoutMs } = this.#options;
    const groupId = workerGroupId(pipeline);
    // A static member that only took its earlier self's place would get that one's share, whatever it can run now.
    const [group] = await log.admin.describeGroups([groupId]);
    const earlier = group?.members.find(({ groupInstanceId }) => groupInstanceId === instanceId);
    if (earlier) await log.admin.removeGroupMembers(groupId, [earlier.memberId]);
    const consumer = log.batchConsumer({
      groupId,
      groupInstanceId: instanceId,
      sessionTimeoutMs,
      heartbeatIntervalMs: Math.min(HEARTBEAT_MS, Math.floor(sessionTimeoutMs / 3)),
      rebalanceTimeoutMs: REBALANCE_TIMEOUT_MS,
      assignors: [ASSIGNOR],
    });
    try {
      this.#consumer = consumer;
      this.#subscribe(consumer);
      while (!this.#closing.signal.aborted) await consumer.poll(POLL_TIMEOUT_MS);
    } finally {
      this.#consumer = undefined;
      await consumer.close({ leaveGroup: true });
    }
  }

  #subscribe(consumer: BatchConsumer): void {
    consumer.subscribe(this.#topics, {
      onAssigned: (partitions, userData): void => {
        this.memberId = consumer.groupMetadata().memberId;
        this.owners = new Map(JSON.parse(userData?.toString() ?? '[]'));
        consumer.pause(partitions);
        for (const partition of partitions) {
          consumer.seek({ ...partition, offset: 0 });
          const tenure: Tenure = { confirm: () => this.#confirm(consumer, partition.topic, tenure) };
          this.#tenures.set(partition.topic, tenure);
        }
        void this.#options.onChange(partitions.map(({ topic }) => topic));
      },
      onRevoked: (partitions): Promise<void> => this.#giveUp(partitions),
      onLost: (partitions): void => {
        // A consumer that is being closed loses them too, for a reason that is told elsewhere.
        if (this.#consumer === consumer) this.#warnOfLoss();
        void this.#giveUp(partitions);
      },
    });
  }

  #warnOfLoss(): void {
    const { log, sessionTimeoutMs } = this.#options;
    log.logger.warn(
      `This instance's session of ${sessionTimeoutMs} ms has timed out, or its group has gone on without it. ` +
        'Its connectors start again from their last commits, here or on another instance. ' +
        'If it or the broker was only slow, raise sessionTimeout.',
    );
  }

  #giveUp(partitions: readonly TopicPartition[]): Promise<void> {
    const topics = partitions.map(({ topic }) => topic);
    for (const topic of topics) this.#tenures.delete(topic);
    this.owners = new Map([...this.owners].filter(([topic]) => !topics.includes(topic)));
    return this.#options.onChange(topics);
  }

  /** The coordinator takes an offset only from a member of the current generation. */
  async #confirm(consumer: BatchConsumer, topic: string, tenure: Tenure): Promise<void> {
    const { log, board } = this.#options;
    const lasts = (): boolean => this.#tenures.get(topic) === tenure;
    while (lasts()) {
      try {
        await consumer.commit([{ topic: board.topic, partition: 0, offset: board.position }]);
        if (lasts()) return;
      } catch (error) {
        if (lasts() && !isStaleMember(error)) throw error;
        // The next heartbeat or join shows which it is: a new generation, or the end of the tenure.
        await delay(log.clock, ASK_AGAIN_MS);
      }
    }
    throw notOwner(topic);
  }
}
