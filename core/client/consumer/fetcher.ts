import { MillraceError, messageOf, present } from '../../common/errors.ts';
import type { Timer } from '../../platform/clock.ts';
import { Codec, loadCodec } from '../../protocol/compression.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { Metadata } from '../../protocol/messages/cluster.ts';
import { Fetch, Isolation } from '../../protocol/messages/records.ts';
import type { ResponseOf } from '../../protocol/wire/api.ts';
import type { Connection } from '../cluster/connection.ts';
import { Router } from '../cluster/router.ts';
import { check, isRetriable, KafkaError } from '../errors.ts';
import { byTopic, flatten, groupBy, partitionName } from '../partitions.ts';
import type { Assignment, PartitionState } from './assignment.ts';
import { FetchedRecords } from './fetched-records.ts';
import { validatePositions } from './leader-change.ts';
import type { ConsumerSettings } from './settings.ts';

const LONG_POLL_MS = 500;
/** A long poll that leaves out a partition which is now wanted gets this long to return by itself. */
const INTERRUPT_AFTER_MS = 5;
/** A partition that went unfetched for this long may be of a topic that was deleted and filled again meanwhile. */
const UNWATCHED_MS = 250;
const WARN_AFTER_FAILURES = 8;

type Answer = ResponseOf<typeof Fetch>['topics'][number]['partitions'][number];

interface Flight {
  readonly connection: Connection;
  /** The version of each partition when it was asked for. */
  readonly asked: ReadonlyMap<PartitionState, number>;
  readonly waits: boolean;
  interrupt?: Timer;
  interrupted?: boolean;
}

export interface FetcherHost {
  readonly settings: ConsumerSettings;
  readonly assignment: Assignment;
  /** For metadata, which must not queue behind a long poll. */
  readonly router: Router;
  /** `isNews` says that a poll should return even with no records, as an end offset has become known. */
  onChange(isNews: boolean): void;
}

/** Keeps one fetch going to each leader, a step ahead of the polls. It outlasts any outage. */
export class Fetcher {
  readonly #host: FetcherHost;
  readonly #router: Router;
  readonly #flights: Map<number, Flight> = new Map();
  /** Leaders that are left alone until metadata has been read again. -1 stands for partitions with none. */
  readonly #resting: Set<number> = new Set();
  readonly #failures: Map<number, number> = new Map();
  #scheduled: Timer | undefined;
  #turn: number = 0;

  constructor(host: FetcherHost) {
    this.#host = host;
    this.#router = new Router(host.router.cluster);
  }

  /** Fetching in a later turn of the event loop lets timers and other steps run between polls. */
  schedule(): void {
    if (!this.#router.closed) this.#scheduled ??= this.#router.cluster.settings.clock.setTimer(0, () => this.#start());
  }

  close(): void {
    this.#scheduled?.cancel();
    this.#router.close();
  }

  #start(): void {
    this.#scheduled = undefined;
    const { cluster } = this.#router;
    const wanted = this.#host.assignment
      .all()
      .filter((each) => !each.paused && each.position !== undefined && !each.error);
    for (const [leader, states] of groupBy(wanted, (state) => cluster.leaderOf(state) ?? -1)) {
      if (this.#resting.has(leader) || states.some((state) => state.ready)) continue;
      const flight = this.#flights.get(leader);
      if (leader < 0)
        void this.#rest(leader, states, `${partitionName(present(states[0], 'a partition'))} has no leader.`);
      else if (!flight) {
        const unchecked = states.filter((state) => this.#hasNewLeader(state));
        void (unchecked.length > 0 ? this.#validate(leader, unchecked) : this.#fetch(leader, states));
      } else if (flight.waits && states.some((state) => flight.asked.get(state) !== state.version)) {
        flight.interrupt ??= cluster.settings.clock.setTimer(INTERRUPT_AFTER_MS, () => {
          flight.interrupted = true;
          flight.connection.close('other partitions are wanted');
        });
      }
    }
  }

  #leaderEpochOf({ topic, partition }: PartitionState): number {
    return this.#router.cluster.topics.get(topic)?.leaderEpochs[partition] ?? -1;
  }

  /** A topic that was made anew has other epochs, and its fetch tells. */
  #hasNewLeader(state: PartitionState): boolean {
    const isSameTopic = state.topicId === this.#router.cluster.topics.get(state.topic)?.topicId;
    return state.recordEpoch >= 0 && isSameTopic && this.#leaderEpochOf(state) > state.checkedEpoch;
  }

  async #validate(leader: number, states: readonly PartitionState[]): Promise<void> {
    const connection = this.#router.broker(leader);
    this.#flights.set(leader, { connection, asked: new Map(), waits: false });
    try {
      const epochs = new Map(states.map((state) => [state, this.#leaderEpochOf(state)]));
      await validatePositions(connection, epochs, this.#host.settings);
    } catch (error) {
      if (isRetriable(error)) void this.#rest(leader, states, messageOf(error));
      else for (const state of states) state.error ??= error;
    }
    this.#flights.delete(leader);
    this.#host.onChange(false);
  }

  async #fetch(leader: number, wanted: readonly PartitionState[]): Promise<void> {
    const { isolationLevel, maxFetchBytes, maxPartitionFetchBytes: maxBytes } = this.#host.settings;
    // The broker fills the response from the front, so each partition gets its turn there.
    const split = this.#turn++ % wanted.length;
    const states = [...wanted.slice(split), ...wanted.slice(0, split)];
    const waits = states.every((state) => state.endOffset !== undefined);
    const connection = this.#router.broker(leader);
    const flight: Flight = { connection, asked: new Map(states.map((state) => [state, state.version])), waits };
    for (const state of states) if (state.recordEpoch < 0) state.checkedEpoch = this.#leaderEpochOf(state);
    const request = {
      maxWaitMs: waits ? LONG_POLL_MS : 0,
      minBytes: 1,
      maxBytes: maxFetchBytes,
      isolationLevel: Isolation[isolationLevel],
      topics: byTopic(states, (state) => ({
        partition: state.partition,
        // With it, a leader of any other epoch refuses, so that no change of leader goes unnoticed.
        currentLeaderEpoch: this.#leaderEpochOf(state),
        offset: state.position ?? 0,
        maxBytes,
      })),
    };
    const nowMs = this.#router.cluster.settings.clock.monotonicMs();
    const unwatched = states.filter(
      (state) => state.topicId !== undefined && nowMs - state.answeredAtMs > UNWATCHED_MS,
    );
    this.#flights.set(leader, flight);
    try {
      const response = check(await connection.send(Fetch, request, { waitMs: LONG_POLL_MS }), 'Fetching');
      if (unwatched.length > 0) await this.#learnTopicIds(connection, unwatched);
      flight.interrupt?.cancel();
      await this.#receive(flight, response);
      this.#failures.delete(leader);
    } catch (error) {
      flight.interrupt?.cancel();
      if (!isRetriable(error)) for (const state of states) state.error ??= error;
      else if (!flight.interrupted) void this.#rest(leader, states, messageOf(error));
    }
    this.#flights.delete(leader);
    this.#host.onChange(!waits && !this.#resting.has(leader));
  }

  /** A fetch goes by name, so only metadata tells which topic has answered it. */
  async #learnTopicIds(connection: Connection, states: readonly PartitionState[]): Promise<void> {
    const topics = Array.from(new Set(states.map(({ topic }) => topic)), (name) => ({ name }));
    this.#router.cluster.learn(
      await connection.send(Metadata, { topics, allowAutoCreation: false }, { minVersion: 4 }),
    );
  }

  /** Takes in every partition's answer, and then throws if one of them should be asked again. */
  async #receive(flight: Flight, response: ResponseOf<typeof Fetch>): Promise<void> {
    let passing: unknown;
    for (const answer of flatten(response.topics)) {
      const state = this.#host.assignment.find(answer);
      if (!state || flight.asked.get(state) !== state.version) continue;
      try {
        const records = this.#recordsOf(state, answer);
        if (records?.usesZstd) await loadCodec(Codec.zstd);
        if (flight.asked.get(state) === state.version) state.ready = records;
      } catch (error) {
        if (isRetriable(error)) passing = error;
        else state.error = error;
      }
    }
    if (passing) throw passing;
  }

  #recordsOf(state: PartitionState, answer: Answer): FetchedRecords | undefined {
    const { isolationLevel, onOutOfRange } = this.#host.settings;
    const position = present(state.position, 'a position');
    const topicId = this.#router.cluster.topics.get(state.topic)?.topicId;
    state.topicId ??= topicId;
    state.answeredAtMs = this.#router.cluster.settings.clock.monotonicMs();
    const isAnotherTopic = topicId !== undefined && topicId !== state.topicId && position > 0;
    if (answer.errorCode === ErrorCode.OffsetOutOfRange || isAnotherTopic) {
      if (onOutOfRange === 'fail') {
        throw new KafkaError(ErrorCode.OffsetOutOfRange, {
          message: `Offset ${position} of ${partitionName(state)} is not in the log.`,
          hint: 'Retention has removed it, or the topic was made anew. Move to an offset that exists.',
        });
      }
      const isRetried = isAnotherTopic || state.refused?.offset === position;
      const refused = { offset: position, topicId: state.topicId, isRetried };
      state.moveTo(undefined);
      state.refused = refused;
      state.startsAt = 'reset';
      return undefined;
    }
    check(answer, `Reading ${partitionName(state)} at offset ${position}`);
    state.topicId = topicId;
    const isCommitted = isolationLevel === 'read_committed';
    state.endOffset = isCommitted ? answer.lastStableOffset : answer.highWatermark;
    if (!answer.records?.length) return undefined;
    const records = new FetchedRecords(
      state,
      position,
      answer.records,
      (isCommitted && answer.abortedTransactions) || [],
    );
    return records.nextOffset > position ? records : undefined;
  }

  async #rest(leader: number, states: readonly PartitionState[], reason: string): Promise<void> {
    const failures = this.#failures.get(leader) ?? 0;
    this.#failures.set(leader, failures + 1);
    this.#resting.add(leader);
    if (failures === WARN_AFTER_FAILURES) this.#router.cluster.settings.logger.warn(`${reason} Trying again.`);
    if (failures > 0) await this.#router.backOff(failures);
    try {
      const { topics } = await this.#host.router.metadata(states.map(({ topic }) => topic));
      for (const topic of topics) check(topic, `Finding the topic ${topic.name}`);
      if (states.every((state) => this.#router.cluster.leaderOf(state) !== undefined)) this.#failures.delete(-1);
    } catch (error) {
      if (error instanceof MillraceError && !isRetriable(error)) for (const state of states) state.error ??= error;
    }
    this.#resting.delete(leader);
    this.#host.onChange(false);
  }
}
