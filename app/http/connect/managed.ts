// One connector, as the Connect API knows it.
import { type Command, type Commandable, perform } from '../../../connect/runtime/commands.ts';
import { makeSourceTopics } from '../../../connect/runtime/source-step.ts';
import { Supervisor, type Target } from '../../../connect/runtime/supervisor.ts';
import { SharedSupervisor } from '../../../connect/runtime/workers/shared-supervisor.ts';
import { type Mask, maskOf } from '../../../core/common/secrets.ts';
import type { Relation } from '../../../core/schema/types.ts';
import { progressTopic } from '../../../core/steps/names.ts';
import type { Step, StepContext } from '../../../core/steps/step.ts';
import { ensureTopics } from '../../../core/steps/topics.ts';
import { destroyStep } from '../../pipeline/destroy.ts';
import type { PlannedConnector, PlannedStep } from '../../pipeline/pipeline.ts';
import type { StartedStep } from '../../pipeline/run.ts';
import type { ConnectHost } from './host.ts';
import { type ConnectorPlan, maskFor } from './plan.ts';
import { CLASS_KEY, classOf, type Properties } from './properties.ts';

export interface Managed {
  readonly name: string;
  readonly supervisor: Supervisor;
  readonly properties: Properties;
  readonly mask: Mask;
  /** Missing until the connector's keys have passed their checks in this run. */
  readonly step?: PlannedStep | undefined;
  /** Has the connector's owner carry it out. */
  ask(command: Command): Promise<void>;
}

export function taskNumbers({ step, supervisor }: Managed): number[] {
  const length = supervisor.overallStatus.state === 'stopped' ? 0 : (step?.connector?.taskCount ?? 1);
  return Array.from({ length }, (_, task) => task);
}

export function topicsOf({ step }: Managed): string[] {
  return step ? [...step.reads, ...step.writes] : [];
}

function ask(supervisor: Supervisor, connector: Commandable, command: Command): Promise<void> {
  return supervisor instanceof SharedSupervisor ? supervisor.ask(command) : perform(supervisor, connector, command);
}

export function ofPipeline({ planned, step: supervisor }: StartedStep, connector: PlannedConnector): Managed {
  const { type: _, ...keys } = connector.keys as Properties;
  const { name, kind, create, reads } = planned;
  const className = /^[a-z-]+$/.test(connector.type) ? `${connector.type}-${kind}` : connector.type;
  return {
    name,
    supervisor,
    properties: { [CLASS_KEY]: className, ...keys, name },
    mask: supervisor.context.mask ?? maskOf([]),
    step: planned,
    ask: (command) => ask(supervisor, { create, reads: () => reads }, command),
  };
}

export interface HttpConnectorOptions {
  readonly host: ConnectHost;
  readonly context: StepContext;
  readonly properties: Properties;
  readonly target: Target;
  /** The end of an earlier connector of this name. */
  readonly after: Promise<void> | undefined;
  plan(properties: Properties): Promise<ConnectorPlan>;
}

/** One that was made over HTTP. It is planned again at each start, as its system may have changed. */
export class HttpConnector implements Managed {
  readonly name: string;
  readonly supervisor: Supervisor;
  properties: Properties;
  mask: Mask;
  step: PlannedStep | undefined;
  offers: readonly Relation[] | undefined;
  /** The latest `check` has ended. */
  checked: Promise<void> = Promise.resolve();
  readonly #options: HttpConnectorOptions;
  readonly #commandable: Commandable;
  readonly #stopper: AbortController = new AbortController();
  readonly #running: Promise<void>;

  constructor(options: HttpConnectorOptions) {
    const { host, properties, target, after } = options;
    this.#options = options;
    this.name = options.context.name;
    this.properties = properties;
    this.mask = maskFor(this.name, properties, host);
    this.#commandable = {
      create: async (context: StepContext): Promise<Step> => {
        const step = await this.#plan();
        return step.create({ ...context, onError: step.onError });
      },
      reads: async () => (this.step ?? (await this.#plan())).reads,
      destroy: async (context: StepContext): Promise<void> => {
        await this.checked;
        await destroyStep(this.step ?? (await this.#plan()), context, false);
      },
    };
    const context = { ...options.context, mask: (text: string): string => this.mask(text) };
    const shared = { ...this.#commandable, context, survivesFailure: true };
    const usesFiles = classOf(properties).type === 'file';
    this.supervisor = host.worker?.supervise({ ...shared, usesFiles }) ?? new Supervisor({ ...shared, target });
    void this.supervisor.reopen();
    this.#running = Promise.resolve(after).then(() => this.supervisor.run(this.#stopper.signal));
  }

  /** Plans it for the sake of its readers, as it may be paused or run elsewhere. Its mistakes show when it starts. */
  check(): Promise<void> {
    this.checked = this.#plan().then(
      (): void => {},
      (): void => {},
    );
    return this.checked;
  }

  configure(properties: Properties): void {
    this.properties = properties;
    this.mask = maskFor(this.name, properties, this.#options.host);
    this.step = undefined;
    this.offers = undefined;
    void this.supervisor.reopen();
  }

  ask(command: Command): Promise<void> {
    return ask(this.supervisor, this.#commandable, command);
  }

  async stop(): Promise<void> {
    this.#stopper.abort();
    await Promise.all([this.#running, this.checked]);
  }

  async #plan(): Promise<PlannedStep> {
    const { properties } = this;
    const { context } = this.#options;
    const { step, offers } = await this.#options.plan(properties);
    // A sink follows the progress of its sources, so that must exist before they have ever run.
    await ensureTopics(context, [{ topic: progressTopic(context.pipeline, this.name), role: 'progress' }]);
    if (step.kind === 'source') await makeSourceTopics(await step.create(context));
    if (properties === this.properties) Object.assign(this, { step, offers });
    return step;
  }
}
