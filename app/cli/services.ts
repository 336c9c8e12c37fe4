// What `run` and `serve` offer over HTTP, and the connectors and queries that are made there.
import type { Broker } from '../../core/broker/broker.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import type { RemoteOptions } from '../../core/schema/registry/remote.ts';
import { type Observed, type Operations, operationsOf } from '../console/host.ts';
import { logApis } from '../http/apis.ts';
import { type ConnectHost, type ConnectService, connectService } from '../http/connect/host.ts';
import { peerClient } from '../http/ksqldb/peer-client.ts';
import type { SqlServer } from '../http/ksqldb/sql-server.ts';
import type { HttpServer } from '../http/server.ts';
import { type ConnectFlags, surroundingsOf } from './connect-flags.ts';
import { listenForHttp } from './http.ts';
import type { ListenerFlags } from './listeners.ts';
import type { Peers } from './sql/servers.ts';

export interface ServicesSetup
  extends Pick<ConnectHost, 'pipeline' | 'instanceId' | 'steps' | 'worker'>,
    Pick<Observed, 'current'> {
  readonly log: LogClient;
  readonly broker: Broker | undefined;
  readonly directory: string;
  readonly schemaRegistry?: RemoteOptions | undefined;
  readonly sessionTimeoutMs?: number | undefined;
  readonly topicPrefix: string;
  sqlServer(connect: ConnectService, peers: Peers): SqlServer;
}

export class Services {
  http: HttpServer | undefined;
  readonly #setup: ServicesSetup;
  readonly #connect: ConnectService;
  readonly #sql: SqlServer;
  readonly #operations: Operations;
  #isReady: boolean = false;

  constructor(setup: ServicesSetup, flags: ConnectFlags & ListenerFlags) {
    const { directory, broker, current, sqlServer, ...host } = setup;
    this.#setup = setup;
    this.#connect = connectService({ ...host, ...surroundingsOf(flags), dataDirectory: directory });
    this.#sql = sqlServer(this.#connect, { advertisedUrl: () => this.http?.url, askPeer: peerClient(flags.httpToken) });
    this.#operations = operationsOf({
      log: setup.log,
      broker,
      directory,
      current,
      connect: this.#connect,
      sql: this.#sql,
    });
  }

  async listen(flags: ListenerFlags): Promise<void> {
    const { log, schemaRegistry } = this.#setup;
    const apis = [this.#connect.api, this.#sql, ...logApis(log, schemaRegistry), ...this.#operations.apis];
    this.http = await listenForHttp(flags, apis, () => this.#isReady);
  }

  /** The instance is ready from now until the signal. */
  start(signal: AbortSignal): void {
    this.#connect.start();
    this.#sql.start();
    this.#isReady = !signal.aborted;
    signal.addEventListener('abort', () => {
      this.#isReady = false;
    });
  }

  async close(): Promise<void> {
    await this.http?.close();
    await this.#operations.close();
    await Promise.all([this.#sql.close(), this.#connect.close()]);
  }
}
