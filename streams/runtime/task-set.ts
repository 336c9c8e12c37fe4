import type { TopicPartition } from '../../core/client/batch-api.ts';
import { latestOffsets } from '../../core/steps/topics.ts';
import { type Claim, claimTasks } from './claim.ts';
import type { Share } from './group/messages.ts';
import type { Input } from './input.ts';
import { openTask } from './open-task.ts';
import type { TaskPlan } from './outline.ts';
import type { OwnedTask } from './owned-task.ts';
import { partitionKey, type Resources } from './resources.ts';
import type { Session } from './session.ts';

/** A claim that is being made, or made while the stores catch up. */
interface Claiming {
  claim?: Claim;
  failure?: { readonly error: unknown };
  /** When to look again for a transaction that holds the restore up. */
  sweepAtMs: number;
}

const RESTORE_SWEEP_MS = 2000;

/** Takes tasks from being assigned to running, a little at each call, so that those that run never wait for it. */
export class TaskSet {
  /** In the order of the plan. It is another list after every change. */
  running: readonly OwnedTask[] = [];
  /** By topic and partition. */
  inputs: ReadonlyMap<string, Input> = new Map();
  readonly #resources: Resources;
  readonly #running: Map<TaskPlan, OwnedTask> = new Map();
  readonly #claims: Map<TaskPlan, Claiming> = new Map();
  /** The share for which stores were last opened and closed. */
  #storedFor: Share | undefined;
  #assigned: readonly TaskPlan[] = [];

  constructor(resources: Resources) {
    this.#resources = resources;
  }

  /** Wherever they ran. Those that run here may have yet to commit it. */
  get haveAllFinished(): boolean {
    return this.#resources.tasks.every((plan) => this.#running.get(plan)?.finished ?? this.#hasFinished(plan));
  }

  /** Every task runs here, or has nothing left to do. */
  get hasAll(): boolean {
    return this.#resources.tasks.every((plan) => this.#running.has(plan) || this.#hasFinished(plan));
  }

  async update(session: Session): Promise<void> {
    const { group, stores } = this.#resources;
    const { share } = group;
    const isNew = share !== undefined && share !== this.#storedFor;
    if (isNew) this.#assigned = this.#resources.tasks.filter(({ id }) => share.active.includes(id));
    stores.replay();
    if (!share) return;
    const waiting = this.#assigned.filter((plan) => !this.#running.has(plan) && !this.#hasFinished(plan));
    this.#claim(waiting.filter((plan) => !this.#claims.has(plan)));
    if (isNew) await this.#holdStores(share, session);
    await this.#open(waiting, session);
    if (share.warming.length > 0 && share.warming.every((id) => stores.isWarm(id))) group.askForTasks();
  }

  /** Stops the tasks that read these partitions, or all, and drops what they have not committed. */
  suspend(partitions?: readonly TopicPartition[]): void {
    const { tasks, stores, group } = this.#resources;
    const keys = partitions && new Set(partitions.map(partitionKey));
    const held = new Set(group.consumer.assignment().map(partitionKey));
    for (const plan of tasks) {
      if (keys && !plan.inputs.some((input) => keys.has(partitionKey(input)))) continue;
      this.#claims.delete(plan);
      this.#running.get(plan)?.task.stop();
      if (!this.#running.delete(plan)) continue;
      group.consumer.pause(plan.inputs.filter((input) => held.has(partitionKey(input))));
      stores.deactivate(plan.id);
    }
    this.#list();
  }

  #hasFinished({ stage, partition }: TaskPlan): boolean {
    return this.#resources.progress.manifestOfThisRun(stage.name, partition)?.finished ?? false;
  }

  async #holdStores(share: Share, session: Session): Promise<void> {
    const { tasks, stores, layout, fencer } = this.#resources;
    // A rebalance can mean that an instance has gone.
    fencer.sweep();
    const [active, standby] = [new Set(share.active), new Set(share.standby)];
    const held = tasks.filter(({ id }) => active.has(id) || standby.has(id));
    await stores.hold(held, layout.topicIds, (changelog) => session.writerOf(changelog));
    stores.replay();
    this.#storedFor = share;
  }

  #claim(plans: readonly TaskPlan[]): void {
    if (plans.length === 0) return;
    const { fencer, group, context } = this.#resources;
    const claiming: Claiming = { sweepAtMs: context.log.clock.monotonicMs() + RESTORE_SWEEP_MS };
    for (const plan of plans) this.#claims.set(plan, claiming);
    void fencer
      .during(claimTasks(this.#resources, plans))
      .then(
        (claim) => Object.assign(claiming, { claim }),
        (error: unknown) => Object.assign(claiming, { failure: { error } }),
      )
      .then(() => group.consumer.wake());
  }

  async #open(waiting: readonly TaskPlan[], session: Session): Promise<void> {
    const { context, stores, fencer } = this.#resources;
    const { log, mode } = context;
    const restored = waiting.flatMap((plan) => {
      const claiming = this.#claims.get(plan);
      if (claiming?.failure) throw claiming.failure.error;
      const claim = claiming?.claim;
      if (!claim) return [];
      if (stores.hasReached(plan.id, (changelog) => claim.ends.get(partitionKey(changelog)) ?? 0)) {
        return { plan, claim };
      }
      if (log.clock.monotonicMs() >= claiming.sweepAtMs) {
        claiming.sweepAtMs = log.clock.monotonicMs() + RESTORE_SWEEP_MS;
        fencer.sweep();
      }
      return [];
    });
    if (restored.length === 0) return;
    // Until its first fetch, a partition with a backlog would pass for a quiet one, and time would run ahead of it.
    const inputs = mode === 'follow' ? restored.flatMap(({ plan }) => plan.inputs) : [];
    const ends = await latestOffsets(log, inputs, 'read_committed');
    for (const { plan, claim } of restored) {
      this.#claims.delete(plan);
      this.#running.set(plan, openTask(this.#resources, session, plan, claim));
    }
    this.#list();
    for (const end of ends) this.inputs.get(partitionKey(end))?.noteEnd(end.offset);
  }

  #list(): void {
    this.running = this.#resources.tasks.flatMap((plan) => this.#running.get(plan) ?? []);
    this.inputs = new Map(this.running.flatMap(({ task }) => task.inputs.map((input) => [partitionKey(input), input])));
  }
}
