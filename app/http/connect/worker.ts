// The connectors of one server: those of its pipeline's file, and those that were made over HTTP. A change is only
// written to the board. Every server, this one too, acts on it when it reads it there.
import { isDeepStrictEqual } from 'node:util';
import type { Command } from '../../../connect/runtime/commands.ts';
import type { ConnectorOffset } from '../../../connect/runtime/offsets.ts';
import type { Target } from '../../../connect/runtime/supervisor.ts';
import { Board, statusKey, targetKey } from '../../../connect/runtime/workers/board.ts';
import { within } from '../../../core/client/signal.ts';
import { codeOf } from '../../../core/common/errors.ts';
import { secretsIn } from '../../../core/common/secrets.ts';
import { Serial } from '../../../core/common/serial.ts';
import { plainName } from '../../pipeline/declaration.ts';
import type { PlannedStep } from '../../pipeline/pipeline.ts';
import { HttpError } from '../api.ts';
import { type ConnectHost, hostContext } from './host.ts';
import { HttpConnector, type Managed, ofPipeline } from './managed.ts';
import { type ConnectorPlan, planConnector } from './plan.ts';
import { classOf, type Properties, withHiddenRestored } from './properties.ts';
import { connectorKey, type StoredConnector, storedConnectors } from './store.ts';

export type { Managed };

/** While the log is away, a server answers from what it last read. */
const REFRESH_MS = 3000;
const REFERENCE = /\$\{[\w:]+}/;

export class ConnectWorker {
  readonly #host: ConnectHost;
  readonly #board: Board;
  readonly #ofPipeline: Map<string, Managed> = new Map();
  readonly #stored: Map<string, HttpConnector> = new Map();
  /** Removed connectors, until they have committed. */
  readonly #ending: Map<string, Promise<void>> = new Map();
  readonly #shadowed: Set<string> = new Set();
  readonly #changes: Serial = new Serial();
  #closed: boolean = false;

  private constructor(host: ConnectHost) {
    this.#host = host;
    this.#board = host.worker?.board ?? new Board(host.log, host.pipeline);
    for (const started of host.steps) {
      const { name, connector } = started.planned;
      if (connector) this.#ofPipeline.set(name, ofPipeline(started, connector));
    }
  }

  static async open(host: ConnectHost): Promise<ConnectWorker> {
    const worker = new ConnectWorker(host);
    const board = worker.#board;
    try {
      if (host.worker || (await board.exists())) await board.open();
    } catch (error) {
      await worker.close();
      throw error;
    }
    board.onChange(() => worker.#follow());
    worker.#follow();
    return worker;
  }

  all(): Managed[] {
    return [...this.#ofPipeline.values(), ...this.#stored.values()];
  }

  get(name: string): Managed {
    const managed = this.#ofPipeline.get(name) ?? this.#stored.get(name);
    if (!managed) throw new HttpError(404, `Connector ${name} not found`);
    return managed;
  }

  /** Learns what other servers have done so far. */
  async refresh(): Promise<void> {
    if (!this.#host.worker) return;
    const reading = this.#board.catchUp().catch((): void => {});
    await within(this.#host.log.clock, REFRESH_MS, reading);
  }

  async plan(name: string, properties: Properties): Promise<ConnectorPlan> {
    const sources = [...this.#stored.values()].filter(
      (each) => each.name !== name && each.supervisor.context.kind === 'source',
    );
    if (classOf(properties).kind === 'sink') {
      const inputs = JSON.stringify([properties.from, properties.topics]).toLowerCase();
      // A source that runs elsewhere may have found other tables since it was last planned here.
      const isStale = (source: HttpConnector): boolean =>
        source.supervisor.status.state === 'waiting' && inputs.includes(source.name.toLowerCase());
      await Promise.all(sources.map((source) => (isStale(source) ? source.check() : source.checked)));
    }
    return planConnector(name, properties, this.#host, {
      steps: this.#steps().filter((step) => step.name !== name),
      offered: new Map(sources.map((each) => [each.name, each.offers])),
    });
  }

  /** What the given properties stand for: a secret that was shown as hidden is the stored one, and null is unset. */
  meaningOf(name: string, given: Properties, kept: Properties = {}): Properties {
    const old = this.#stored.get(name);
    const properties = { ...kept, ...withHiddenRestored(given, old?.properties ?? {}, old?.mask ?? String) };
    return Object.fromEntries(Object.entries(properties).filter(([, value]) => value !== null));
  }

  /** Gives whether the connector is new. With `merges` it must exist, and keeps the properties that are not given. */
  put(
    name: string,
    given: Properties,
    options: { readonly mayExist: boolean; readonly merges?: boolean; readonly target?: Target },
  ): Promise<boolean> {
    return this.#change(async () => {
      const [problem] = plainName.safeParse(name).error?.issues ?? [];
      if (problem) throw new HttpError(400, `"${name}" cannot be a connector's name: ${problem.message}.`);
      const exists = this.#ofPipeline.has(name) || this.#stored.has(name);
      const old = options.mayExist && exists ? this.#madeOverHttp(name) : undefined;
      const refuseTaken = (): void => {
        if (!old && this.#isTaken(name)) throw new HttpError(409, `Connector ${name} already exists`);
      };
      refuseTaken();
      const kept = options.merges ? this.#madeOverHttp(name).properties : {};
      const properties = { ...this.meaningOf(name, given, kept), name };
      await this.plan(name, properties);
      // Planning can take seconds, in which another server may have been asked for the same name.
      await this.refresh();
      refuseTaken();
      const target = options.target ?? (old ? undefined : 'running');
      const isSame = isDeepStrictEqual(old?.properties, properties);
      await this.#board.put({
        ...(target && { [targetKey(name)]: target }),
        [connectorKey(name)]: { properties } satisfies StoredConnector,
      });
      this.#warnOfSecrets(name, properties);
      const connector = this.#madeOverHttp(name);
      await Promise.all([connector.checked, this.#awaitOwner(connector.ask({ kind: isSame ? 'restart' : 'settle' }))]);
      return !old;
    });
  }

  /** Its offsets stay, as in Kafka Connect, unless it is destroyed. */
  remove(name: string, destroys: boolean): Promise<void> {
    return this.#change(async () => {
      const connector = this.#madeOverHttp(name);
      const { target } = connector.supervisor;
      // Its owner has committed and closed before the caller hears that it is gone.
      await this.#aim(connector, 'stopped');
      if (destroys) {
        await connector.ask({ kind: 'destroy' }).catch(async (error: unknown) => {
          if (codeOf(error) !== 'BUSY') await this.#aim(connector, target);
          throw error;
        });
      }
      await this.#board.put({ [connectorKey(name)]: null, [targetKey(name)]: null, [statusKey(name)]: null });
      await this.#ending.get(name);
      if (destroys || !connector.step?.destroy) return;
      this.#host.log.logger.warn(
        `${name} is removed, but what it made in its source stays, such as a replication slot, which fills the disk. To drop that, create ${name} again and remove it with --destroy.`,
      );
    });
  }

  aim(name: string, target: Target): Promise<void> {
    return this.#change(() => this.#aim(this.get(name), target));
  }

  restart(name: string): Promise<void> {
    return this.#ask(name, { kind: 'restart' });
  }

  alterOffsets(name: string, changes: readonly ConnectorOffset[] | 'reset'): Promise<void> {
    return this.#ask(name, { kind: 'offsets', changes });
  }

  snapshot(name: string, tables: readonly string[]): Promise<void> {
    return this.#ask(name, { kind: 'snapshot', tables });
  }

  async close(): Promise<void> {
    this.#closed = true;
    // In a group, a change may be waiting for another server, and must not hold up the hand-over.
    if (!this.#host.worker) await this.#changes.idle();
    await Promise.all([...Array.from(this.#stored.values(), (each) => each.stop()), ...this.#ending.values()]);
    if (!this.#host.worker) await this.#board.close();
  }

  #change<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new HttpError(503, 'The server is stopping.');
    return this.#changes.run(work);
  }

  #ask(name: string, command: Command): Promise<void> {
    return this.#change(() => this.get(name).ask(command));
  }

  async #aim(managed: Managed, target: Target): Promise<void> {
    const { name, supervisor } = managed;
    if (this.#host.worker || this.#stored.has(name)) await this.#board.put({ [targetKey(name)]: target });
    if (!this.#host.worker) void supervisor.aim(target);
    await this.#awaitOwner(managed.ask({ kind: 'settle' }));
  }

  /** A change that is stored holds, whether or not an owner has answered yet. */
  async #awaitOwner(answer: Promise<void>): Promise<void> {
    await answer.catch((error: unknown) => (codeOf(error) === 'BUSY' ? undefined : Promise.reject(error)));
  }

  #follow(): void {
    if (this.#closed) return;
    const wanted = storedConnectors(this.#board);
    const changed: HttpConnector[] = [];
    for (const [name, connector] of this.#stored) {
      const properties = wanted.get(name);
      if (!properties || !isDeepStrictEqual(classOf(properties), classOf(connector.properties))) this.#drop(connector);
      else if (!isDeepStrictEqual(properties, connector.properties)) {
        connector.configure(properties);
        changed.push(connector);
      }
    }
    for (const [name, properties] of wanted) {
      if (this.#stored.has(name) || this.#shadowed.has(name)) continue;
      if (!this.#isTaken(name)) changed.push(this.#launch(name, properties));
      else if (this.#shadowed.add(name))
        this.#host.log.logger.warn(`The connector ${name} that was made over HTTP does not run: a step has its name.`);
    }
    // Sources come first, so that every sink finds those that it reads.
    for (const kind of ['source', 'sink']) {
      for (const connector of changed) if (connector.supervisor.context.kind === kind) void connector.check();
    }
  }

  #launch(name: string, properties: Properties): HttpConnector {
    const writersOf = (topic: string): PlannedStep[] => this.#steps().filter(({ writes }) => writes.includes(topic));
    const connector = new HttpConnector({
      host: this.#host,
      context: { ...hostContext(this.#host, name, classOf(properties).kind), writersOf },
      properties,
      target: (this.#board.get(targetKey(name)) ?? 'running') as Target,
      after: this.#ending.get(name),
      plan: (latest) => this.plan(name, latest),
    });
    this.#stored.set(name, connector);
    return connector;
  }

  #drop(connector: HttpConnector): void {
    const { name } = connector;
    const ending: Promise<void> = connector.stop().finally(() => {
      if (this.#ending.get(name) === ending) this.#ending.delete(name);
    });
    this.#stored.delete(name);
    this.#ending.set(name, ending);
  }

  #warnOfSecrets(name: string, properties: Properties): void {
    if (secretsIn(properties).every((secret) => REFERENCE.test(secret))) return;
    this.#host.log.logger.warn(
      `${name} has a secret that is written out, so whoever may read the topic ${this.#board.topic} can see it. Write \${NAME} in its place, and start the server with --allow-env NAME.`,
    );
  }

  #steps(): PlannedStep[] {
    const stored = [...this.#stored.values()].flatMap(({ step }) => step ?? []);
    return [...this.#host.steps.map(({ planned }) => planned), ...stored];
  }

  /** In any case, since the name is also a folder's. */
  #isTaken(name: string): boolean {
    const names = [...this.#stored.keys(), ...this.#host.steps.map(({ planned }) => planned.name)];
    return names.some((each) => each.toLowerCase() === name.toLowerCase());
  }

  #madeOverHttp(name: string): HttpConnector {
    const managed = this.get(name);
    if (managed instanceof HttpConnector) return managed;
    throw new HttpError(409, `${name} belongs to the pipeline's file. Change it there, and start the pipeline again.`);
  }
}
