// Every instance has one of these for each connector. It runs the connector only while the group says so.
import { isDeepStrictEqual } from 'node:util';
import { Signal } from '../../../core/client/signal.ts';
import { describeError, present } from '../../../core/common/errors.ts';
import { Serial } from '../../../core/common/serial.ts';
import { delay } from '../../../core/platform/clock.ts';
import { progressTopic } from '../../../core/steps/names.ts';
import { readProgress } from '../../../core/steps/progress-log.ts';
import type { Step } from '../../../core/steps/step.ts';
import { ensureTopics } from '../../../core/steps/topics.ts';
import { OutageError } from '../../connector.ts';
import { type Command, type Commandable, perform } from '../commands.ts';
import { TALLY_KEY } from '../cuts.ts';
import { isOutage } from '../outages.ts';
import { notOwner, type OwnedContext, type Tenure } from '../ownership.ts';
import { type StepStatus, Supervisor, type SupervisorOptions, type Target } from '../supervisor.ts';
import { statusKey, targetKey } from './board.ts';
import { Home } from './home.ts';
import { Requests } from './requests.ts';
import type { Worker } from './worker.ts';

const RETRY_MS = 1000;

export interface SharedOptions extends Omit<SupervisorOptions, 'target' | 'tenure'>, Commandable {
  readonly usesFiles: boolean;
}

/** It counts only while its writer is the owner, so one that a dead or former owner left is ignored. */
interface StoredStatus extends Pick<StepStatus, 'state' | 'error' | 'owner'> {
  readonly memberId: string;
}

export class SharedSupervisor extends Supervisor {
  /** The topic that stands for the connector in the group. */
  readonly topic: string;
  readonly #worker: Worker;
  readonly #options: SharedOptions;
  readonly #requests: Requests;
  readonly #statusKey: string;
  readonly #statusWrites: Serial = new Serial();
  readonly #changed: Signal = new Signal();
  readonly #stopper: AbortController = new AbortController();
  #home: Home | undefined;
  #running: Promise<void> | undefined;
  #isSeated: boolean = false;
  #toldOfHome: boolean = false;

  constructor(worker: Worker, options: SharedOptions) {
    const topic = progressTopic(options.context.pipeline, options.context.name);
    super({
      ...options,
      create: (context: OwnedContext): Promise<Step> => this.#create(context),
      tenure(): Tenure | undefined {
        if (worker.group.failure) throw worker.group.failure;
        return worker.group.tenureOf(topic);
      },
      onStatus: (status: StepStatus): void => {
        options.onStatus?.(status);
        this.#changed.notify();
        void this.#publish();
      },
    });
    this.topic = topic;
    this.#worker = worker;
    this.#options = options;
    this.#requests = new Requests(options.context.log, worker.board, options.context.name);
    this.#statusKey = statusKey(options.context.name);
  }

  /** Whether this instance offers to run it. */
  get isEligible(): boolean {
    return this.#isSeated && this.#filesElsewhere === undefined;
  }

  override get overallStatus(): StepStatus {
    const { group, board, label } = this.#worker;
    const { name, kind } = this.context;
    if (group.tenureOf(this.topic) || group.failure) return { ...this.status, owner: label };
    const { memberId, ...stored } = (board.get(this.#statusKey) ?? {}) as StoredStatus;
    if (memberId && memberId === group.owners.get(this.topic)) return { name, kind, ...stored };
    const error = group.owners.has(this.topic) ? undefined : this.#whereFilesAre();
    return { name, kind, state: this.target === 'running' ? 'waiting' : this.target, ...(error && { error }) };
  }

  /** Later steps need a source's topics and row types, so this waits until an owner has opened it. */
  override async start(signal: AbortSignal): Promise<void> {
    const stop = (): void => this.#stopper.abort();
    if (signal.aborted) return;
    signal.addEventListener('abort', stop);
    try {
      const running = this.#begin();
      if (this.context.kind === 'source') await Promise.race([running, this.#untilStarted()]);
    } finally {
      signal.removeEventListener('abort', stop);
    }
  }

  override async run(signal: AbortSignal): Promise<void> {
    const stop = (): void => this.#stopper.abort();
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    await this.#begin().finally(() => signal.removeEventListener('abort', stop));
  }

  override async end(): Promise<void> {
    this.#stopper.abort();
    await this.#running?.catch((): void => {});
    await super.end();
  }

  /** The target is stored, so that it holds for every later owner. */
  override async aim(target: Target): Promise<void> {
    await this.#worker.board.put({ [targetKey(this.context.name)]: target });
    await this.ask({ kind: 'settle' });
  }

  override restart(): Promise<void> {
    return this.ask({ kind: 'restart' });
  }

  override replay(): Promise<void> {
    return this.ask({ kind: 'replay' });
  }

  /** Has the owner carry out the command, wherever that is. */
  async ask(command: Command): Promise<void> {
    const hasOwner = this.#worker.group.owners.has(this.topic);
    // A removal that broke off may have deleted the topic, without which the group gives the connector to nobody.
    if (!hasOwner && this.#isSeated) await this.#ensureTopic();
    if (command.kind !== 'settle' || hasOwner || this.#filesElsewhere === undefined) await this.#requests.ask(command);
  }

  /** Brings this instance in line with the board and the group. */
  follow(): void {
    const { board, group } = this.#worker;
    if (!this.#isSeated) return;
    const target = (board.get(targetKey(this.context.name)) ?? 'running') as Target;
    if (target !== this.target) void super.aim(target);
    if (this.#filesElsewhere !== undefined && !this.#toldOfHome) {
      this.#toldOfHome = true;
      this.context.log.logger.warn(`${this.context.name} does not run here. ${this.#whereFilesAre()}`);
    }
    this.#changed.notify();
    const tenure = group.tenureOf(this.topic);
    if (!tenure) return;
    void this.#publish();
    this.#requests.serve(async (command) => {
      await tenure.confirm();
      await perform(this, { ...this.#options, create: (context) => this.#create(context) }, command).catch(
        async (error: unknown) => tenure.confirm().then(() => Promise.reject(error)),
      );
      await this.#publish();
    });
  }

  get #filesElsewhere(): string | undefined {
    return this.#worker.sharesFiles ? undefined : this.#home?.elsewhere;
  }

  #whereFilesAre(): string | undefined {
    const advice = 'If its paths lead to the same files here, start this instance with --shared-files.';
    return this.#filesElsewhere && `It stays with the instance ${this.#filesElsewhere}, whose files it uses. ${advice}`;
  }

  /** It runs from `start` on, since the group may move it before the steps after it have started. */
  #begin(): Promise<void> {
    if (this.#running !== undefined) return this.#running;
    const { signal } = this.#stopper;
    this.#running = this.#patiently(() => this.#takeSeat())
      .then(() => super.run(signal))
      .finally(() => {
        this.#stopper.abort();
        this.#isSeated = false;
        this.#worker.forget(this);
      });
    // `run` reports it.
    this.#running.catch((): void => {});
    return this.#running;
  }

  async #takeSeat(): Promise<void> {
    const { log, name } = this.context;
    await this.#worker.board.open();
    await this.#ensureTopic();
    if (this.#options.usesFiles) this.#home = await this.#findHome();
    this.#isSeated = true;
    this.#worker.seat(this);
    if (this.target !== 'running') log.logger.warn(`${name} is ${this.target} until it is resumed.`, { step: name });
  }

  async #ensureTopic(): Promise<void> {
    await ensureTopics(this.context, [{ topic: this.topic, role: 'progress' }]);
  }

  async #findHome(): Promise<Home> {
    const { log, name, instanceId } = this.context;
    const [described] = await log.admin.describeTopics([this.topic], { ifExists: true });
    if (!described) throw new OutageError(`The topic ${this.topic} is not known to every broker yet.`);
    return new Home(this.#worker.board, name, instanceId, described.topicId);
  }

  async #create(context: OwnedContext): Promise<Step> {
    const { name } = context;
    if (this.#home) {
      await present(context.tenure, `tenure of ${name}`).confirm();
      // The connector may have been destroyed and made again since this instance took its seat.
      await this.#ensureTopic();
      this.#home = await this.#findHome();
      await this.#home.claim(this.#worker.label, this.#worker.sharesFiles);
      if (this.#home.elsewhere !== undefined) throw new OutageError(`Another instance has the files of ${name}.`);
    }
    if (!context.tenure) throw notOwner(name);
    return this.#options.create(context);
  }

  async #untilStarted(): Promise<void> {
    const { log, pipeline, name } = this.context;
    const hasEverRun = async (): Promise<boolean> => (await readProgress(log, pipeline, name)).has(TALLY_KEY);
    await this.#patiently(async () => {
      while (!this.#stopper.signal.aborted) {
        const { state, error } = this.overallStatus;
        const isStuck = this.#isSeated && (error !== undefined || state === 'paused' || state === 'stopped');
        if (state === 'running' || (isStuck && state !== 'failed' && (await hasEverRun()))) break;
        await this.#changed.next({ clock: log.clock, afterMs: RETRY_MS });
      }
      // The owner may run an older version of the pipeline, with fewer tables.
      if (this.status.state === 'running' || this.#stopper.signal.aborted) return;
      await (await import('../source-step.ts')).makeSourceTopics(await this.#options.create(this.context));
    });
  }

  async #patiently(work: () => Promise<void>): Promise<void> {
    const { log, name, mask = String } = this.context;
    for (let tries = 0; !this.#stopper.signal.aborted; tries++) {
      try {
        return await work();
      } catch (error) {
        if (!isOutage(error) && !this.#options.survivesFailure) throw error;
        if (tries === 0) log.logger.warn(`${name} will try again: ${mask(describeError(error))}`, { step: name });
        await delay(log.clock, RETRY_MS, this.#stopper.signal);
      }
    }
  }

  /** Never fails: what is not written now is written after the next change. */
  #publish(): Promise<void> {
    const { board, group } = this.#worker;
    const write = async (): Promise<void> => {
      const tenure = group.tenureOf(this.topic);
      const { state, error } = this.status;
      const { memberId } = group;
      const status: StoredStatus = {
        memberId,
        owner: this.#worker.label,
        state,
        ...(error !== undefined && { error }),
      };
      const isLeaving = this.#stopper.signal.aborted;
      if (!tenure || isLeaving || isDeepStrictEqual(board.get(this.#statusKey), status)) return;
      await tenure.confirm();
      await board.put({ [this.#statusKey]: status });
    };
    return this.#statusWrites.run(write).catch((): void => {});
  }
}
