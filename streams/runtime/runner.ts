import type { TopicPartition } from '../../core/client/batch-api.ts';
import { isOutage, KafkaError } from '../../core/client/errors.ts';
import { BadRecordError, messageOf } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { ErrorCode } from '../../core/protocol/error-codes.ts';
import { COMMIT_INTERVAL_MS } from '../../core/steps/commit-pace.ts';
import { POLL_TIMEOUT_MS } from '../../core/steps/progress-entries.ts';
import { Committer } from './committer.ts';
import type { OwnedTask } from './owned-task.ts';
import { replayDeadLetters } from './replay.ts';
import { partitionKey, type Resources } from './resources.ts';
import { Session } from './session.ts';
import { isSetback } from './setbacks.ts';
import { TaskSet } from './task-set.ts';
import { Timeline } from './timeline.ts';

/** How long the tasks may keep the thread before other steps and the producer's requests get a turn. */
const SLICE_MS = 10;
const SETBACK_PAUSE_MS = 50;
const LONGEST_SETBACK_PAUSE_MS = 2000;
/** Each is a whole retry timeout of the client. A run that ends gives up at this many in a row. */
const OUTAGES_TO_GIVE_UP = 2;

/** A step's loop: take up tasks, fetch, process, move time, commit. */
export class Runner {
  readonly #resources: Resources;
  readonly #signal: AbortSignal;
  readonly #committer: Committer;
  readonly #tasks: TaskSet;
  /** Undefined from a setback until the group is known to have this member. */
  #session: Session | undefined;
  #timeline: Timeline;
  #turn: number = 0;
  /** When the open transaction got its first change. */
  #changedAtMs: number | undefined;
  /** What went wrong inside a poll, which must run to its end all the same. */
  #interruption: { readonly error: unknown } | undefined;
  /** Since the last commit. */
  #setbacks: number = 0;
  #replays: boolean;
  /** False once a bad record has come up among merged updates. */
  #mayMerge: boolean = true;

  constructor(resources: Resources, session: Session, signal: AbortSignal) {
    this.#resources = resources;
    this.#session = session;
    this.#signal = signal;
    this.#replays = resources.context.replays ?? false;
    this.#committer = new Committer(resources);
    this.#tasks = new TaskSet(resources);
    this.#timeline = new Timeline(resources, []);
  }

  async run(): Promise<void> {
    const { group, stores } = this.#resources;
    await group.handTo({ onRevoked: (partitions) => this.#handOver(partitions), onLost: () => this.#noteLoss() });
    try {
      for (let hasEnded = false; !hasEnded; ) {
        hasEnded = await this.#round().catch((error: unknown) => this.#recover(error));
      }
      await stores.save();
      await this.#committer.trim();
    } finally {
      await this.#goBack();
    }
  }

  /** Returns whether the run is over. */
  async #round(): Promise<boolean> {
    const { context, group, upstream, progress, stores } = this.#resources;
    const { clock } = context.log;
    if (this.#interruption) throw this.#interruption.error;
    for (const part of [group, upstream, progress]) part.check();
    if (this.#signal.aborted) {
      // A join that is under way may end the generation, and what is in hand would then be done again.
      if (group.consumer.isJoining && this.#changedAtMs !== undefined) await this.#fetch(POLL_TIMEOUT_MS);
      await this.#commit();
      return true;
    }
    // A new producer fences whoever else has this instance's id, which only the group's member may do.
    if (!this.#session && (await group.isMember())) this.#session = await Session.open(this.#resources, this.#mayMerge);
    const session = this.#session;
    if (session) await this.#tasks.update(session);
    if (session && this.#replays) await this.#replay(session);
    const busy = session !== undefined && !this.#replays && (await this.#work(session));
    if (session && this.#committer.hasChanges(session, this.#tasks.running)) this.#changedAtMs ??= clock.monotonicMs();
    // A commit that crossed the change of generation would be refused, and cost the tasks that stay their work.
    const mayCommit = this.#changedAtMs !== undefined && !group.consumer.isJoining;
    const leftMs = mayCommit ? (this.#changedAtMs ?? 0) + COMMIT_INTERVAL_MS - clock.monotonicMs() : POLL_TIMEOUT_MS;
    const due = mayCommit && (session?.effects.full || leftMs <= 0 || (!busy && !this.#awaitsFetch()));
    if (due) await this.#commit();
    if (this.#changedAtMs === undefined && this.#tasks.haveAllFinished) return true;
    await stores.saveIfDue();
    await this.#committer.trimIfDue();
    await delay(clock, 0);
    if (!busy || session?.effects.full) await this.#fetch(due ? POLL_TIMEOUT_MS : leftMs);
    return false;
  }

  /** Dead letters can be of any partition, so the group gives this instance every task until they are through. */
  async #replay(session: Session): Promise<void> {
    const { context, group } = this.#resources;
    if (!this.#tasks.hasAll || group.consumer.isJoining) return;
    await replayDeadLetters(context, session, this.#tasks.inputs, () => this.#commit());
    this.#replays = false;
    if (context.mode === 'follow') group.shareAgain();
  }

  /** Returns whether there is more to do with what has been fetched. */
  async #work(session: Session): Promise<boolean> {
    if (this.#timeline.tasks !== this.#tasks.running) {
      this.#timeline.stop();
      this.#timeline = new Timeline(this.#resources, this.#tasks.running);
    }
    try {
      const busy = this.#takeTurns(session);
      return !this.#timeline.advance() || busy;
    } catch (error) {
      // The bad record has been undone, so all before it can be delivered.
      if (error instanceof BadRecordError && !session.effects.hasMerged) await this.#commit();
      throw error;
    }
  }

  #takeTurns({ effects }: Session): boolean {
    const { clock } = this.#resources.context.log;
    const untilMs = clock.monotonicMs() + SLICE_MS;
    const tasks = this.#tasks.running;
    for (let idle = 0; idle < tasks.length; ) {
      this.#turn = (this.#turn + 1) % tasks.length;
      const worked = (tasks[this.#turn] as OwnedTask).task.work();
      idle = worked ? 0 : idle + 1;
      if (effects.full || (worked && clock.monotonicMs() >= untilMs)) return true;
    }
    return false;
  }

  #awaitsFetch(): boolean {
    return [...this.#tasks.inputs.values()].some((input) => input.awaitsFetch);
  }

  async #fetch(timeoutMs: number): Promise<void> {
    const { group, context } = this.#resources;
    for (const input of this.#tasks.inputs.values()) input.pushBack();
    const works = !this.#replays && !this.#session?.effects.full;
    const wakeTimes = this.#tasks.running.flatMap(({ finished, task }) => (works && !finished ? task.wakeAtMs : []));
    const timerMs = Math.min(...wakeTimes) - context.log.clock.nowMs();
    const cursors = await group.consumer.poll(Math.max(Math.min(timeoutMs, timerMs, this.#timeline.idleStepMs), 0));
    if (cursors.some(({ isEmpty }) => isEmpty === false)) context.meter?.took();
    for (const cursor of cursors) this.#tasks.inputs.get(partitionKey(cursor))?.add(cursor);
  }

  async #commit(): Promise<void> {
    if (!this.#session || this.#interruption) return;
    await this.#committer.commit(this.#session, this.#tasks.running);
    this.#changedAtMs = undefined;
    this.#setbacks = 0;
  }

  async #handOver(partitions: readonly TopicPartition[]): Promise<void> {
    try {
      await this.#commit();
      this.#tasks.suspend(partitions);
    } catch (error) {
      this.#interrupt(error);
    }
  }

  #noteLoss(): void {
    const message = "This instance's session has timed out, or its group has gone on without it.";
    if (this.#session) this.#interrupt(new KafkaError(ErrorCode.UnknownMemberId, { message }));
  }

  #interrupt(error: unknown): void {
    this.#interruption ??= { error };
    this.#tasks.suspend();
    this.#resources.group.consumer.wake();
  }

  /** Returns whether the run is over. */
  async #recover(error: unknown): Promise<boolean> {
    const { log, name, mode } = this.#resources.context;
    if (error instanceof BadRecordError && this.#session?.effects.hasMerged) {
      // Only one update at a time shows which record is to blame, and what came before it.
      this.#mayMerge = false;
      await this.#goBack();
      return false;
    }
    this.#setbacks++;
    const givesUp = mode !== 'follow' && isOutage(error) && this.#setbacks >= OUTAGES_TO_GIVE_UP;
    if (givesUp || !isSetback(error)) throw error;
    log.logger.warn(`${name} goes back to its last commit: ${messageOf(error)}`, { step: name });
    await this.#goBack();
    await delay(log.clock, Math.min(SETBACK_PAUSE_MS * this.#setbacks ** 2, LONGEST_SETBACK_PAUSE_MS), this.#signal);
    return this.#signal.aborted;
  }

  async #goBack(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    this.#interruption = undefined;
    this.#changedAtMs = undefined;
    this.#tasks.suspend();
    this.#timeline.stop();
    this.#committer.forgetUncommitted();
    await session?.close();
  }
}
