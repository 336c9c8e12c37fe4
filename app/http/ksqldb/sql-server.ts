// Holds the SQL engine of `millrace serve` and `millrace run`. None of it loads until a request, a stored
// definition or another server needs it.
import type { LogClient } from '../../../core/client/log-client.ts';
import { describeError, MillraceError } from '../../../core/common/errors.ts';
import { delay } from '../../../core/platform/clock.ts';
import { commandTopic, type EngineOptions, type SqlService, serverGroup } from '../../../sql/engine/service.ts';
import type { HttpApi, OpenedApi } from '../api.ts';

const WATCH_INTERVAL_MS = 2000;

export type EngineSetting = Omit<EngineOptions, 'log' | 'name'> & {
  /** Called once the engine has closed. */
  release?(): void;
};

export class SqlServer implements HttpApi {
  readonly prefix: string = '/ksqldb';
  readonly log: LogClient;
  readonly name: string;
  readonly #setting: () => Promise<EngineSetting> | EngineSetting;
  readonly #allowed: Promise<void>;
  #allow: () => void = () => {};
  #opening: Promise<SqlService> | undefined;
  #engine: SqlService | undefined;
  #release: (() => void) | undefined;
  readonly #stop: AbortController = new AbortController();

  constructor(log: LogClient, name: string, setting: () => Promise<EngineSetting> | EngineSetting) {
    this.log = log;
    this.name = name;
    this.#setting = setting;
    this.#allowed = new Promise((resolve) => {
      this.#allow = resolve;
    });
  }

  readonly open = async (): Promise<OpenedApi> => (await import('./routes.ts')).ksqldbRoutes(this);

  /** Requests wait until this is called. It resumes the stored queries in the background. */
  start(): void {
    this.#allow();
    void this.#watch();
  }

  /** Nothing until the engine has started. */
  get opened(): SqlService | undefined {
    return this.#engine;
  }

  engine(): SqlService | Promise<SqlService> {
    if (this.#engine) return this.#engine;
    this.#opening ??= this.#openEngine();
    return this.#opening;
  }

  async close(): Promise<void> {
    this.#stop.abort();
    this.#allow();
    await (await this.#opening?.catch((): undefined => undefined))?.close();
    this.#release?.();
  }

  /** Any server may be sent the first statement, so the others keep looking. */
  async #watch(): Promise<void> {
    const { clock, logger } = this.log;
    const { signal } = this.#stop;
    for (let reported = ''; !this.#engine && !signal.aborted; await delay(clock, WATCH_INTERVAL_MS, signal)) {
      try {
        if (await this.#isNeeded()) await this.engine();
      } catch (error) {
        const reason = describeError(error);
        if (reason !== reported && !signal.aborted)
          logger.error(`The stored SQL queries could not be started: ${reason}`);
        reported = reason;
      }
    }
  }

  async #isNeeded(): Promise<boolean> {
    const { admin } = this.log;
    if ((await admin.describeTopics([commandTopic(this.name)], { ifExists: true })).length > 0) return true;
    const [others] = await admin.describeGroups([serverGroup(this.name)]);
    return Boolean(others?.members.length);
  }

  async #openEngine(): Promise<SqlService> {
    await this.#allowed;
    try {
      if (this.#stop.signal.aborted) throw new MillraceError('CLOSED', { message: 'The server is stopping.' });
      const { openEngine } = await import('../../../sql/engine/engine.ts');
      const setting = await this.#setting();
      this.#release = setting.release;
      this.#engine = await openEngine({ ...setting, log: this.log, name: this.name });
      return this.#engine;
    } catch (error) {
      // The next request tries again.
      this.#release?.();
      [this.#opening, this.#release] = [undefined, undefined];
      throw error;
    }
  }
}
