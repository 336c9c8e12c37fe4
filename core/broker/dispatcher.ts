import { describeError, MillraceError, present } from '../common/errors.ts';
import { delay } from '../platform/clock.ts';
import type { Dispatcher, Peer, Session } from '../protocol/transport.ts';
import type { Api } from '../protocol/wire/api.ts';
import type { Fields, ReadStruct, WrittenStruct } from '../protocol/wire/fields.ts';
import { type BrokerParts, type Connection, type Handler, TURN_MS } from './apis/handler.ts';
import { HANDLERS } from './apis/handlers.ts';
import { Access } from './security/access.ts';
import { RefusalLog } from './security/refusal-log.ts';
import type { Rule } from './security/rules/rule.ts';
import { RULES } from './security/rules/rules.ts';

/** Runs one connection's requests in order. Each starts when the one before has been answered or released. */
class BrokerSession implements Session {
  readonly #dispatcher: BrokerDispatcher;
  readonly #closing: AbortController = new AbortController();
  readonly #connection: Connection;
  /** None if its requests need no rights. */
  readonly #access: Access | undefined;
  #turn: Promise<void> | undefined;
  /** The time that its requests have taken since it last let other connections go first. */
  #busyMs: number = 0;

  constructor(dispatcher: BrokerDispatcher, peer: Peer, id: number) {
    this.#dispatcher = dispatcher;
    this.#connection = { ...peer, id, closed: this.#closing.signal };
    const { authorizer } = dispatcher.broker.security;
    this.#access =
      authorizer && peer.listener !== undefined ? new Access(authorizer, peer, dispatcher.denials) : undefined;
  }

  async handle<Request extends Fields, Response extends Fields>(
    api: Api<Request, Response>,
    version: number,
    clientId: string,
    request: ReadStruct<Request>,
  ): Promise<WrittenStruct<Response> | undefined> {
    const { broker } = this.#dispatcher;
    const previous = this.#turn;
    let startMs: number | undefined;
    let release = (): void => {};
    const turn = new Promise<void>((resolve) => {
      release = (): void => {
        if (startMs !== undefined) this.#busyMs += broker.clock.monotonicMs() - startMs;
        startMs = undefined;
        if (this.#turn === turn) this.#turn = undefined;
        resolve();
      };
    });
    this.#turn = turn;
    try {
      if (previous !== undefined) await previous;
      if (this.#busyMs > TURN_MS) {
        this.#busyMs = 0;
        await delay(broker.clock, 0);
      }
      startMs = broker.clock.monotonicMs();
      if (this.#dispatcher.closed) throw new MillraceError('CLOSED', { message: 'the broker is closed' });
      const handler = present(HANDLERS.get(api.key), api.name) as unknown as Handler<Request, Response>;
      const context = { broker, connection: this.#connection, version, clientId, release };
      if (!this.#access) return await handler.handle(request, context);
      const rule = RULES.get(api.key) as Rule<Request, Response> | undefined;
      if (!rule) throw new MillraceError('NO_RULE', { message: `no right allows ${api.name}.` });
      // Only Produce can go unanswered, and its rule knows.
      const handle = async (allowed: ReadStruct<Request>): Promise<WrittenStruct<Response>> =>
        (await handler.handle(allowed, context)) as WrittenStruct<Response>;
      return await rule.apply(request, { access: this.#access, broker, version, handle });
    } catch (error) {
      if (!(error instanceof MillraceError) && !this.#dispatcher.closed) {
        broker.logger.error(`${api.name} failed: ${describeError(error)}`, { error });
      }
      throw error;
    } finally {
      release();
    }
  }

  close(): void {
    this.#dispatcher.sessions.delete(this);
    this.#closing.abort();
  }
}

export class BrokerDispatcher implements Dispatcher {
  readonly broker: BrokerParts;
  readonly denials: RefusalLog;
  readonly sessions: Set<Session> = new Set();
  closed: boolean = false;

  constructor(broker: BrokerParts) {
    this.broker = broker;
    this.denials = new RefusalLog(broker);
  }

  apiOf(key: number): Api | undefined {
    return HANDLERS.get(key)?.api;
  }

  openSession(peer: Peer): Session {
    const session = new BrokerSession(this, peer, ++this.broker.connections.lastId);
    this.sessions.add(session);
    return session;
  }

  /** Refuses further requests, and ends long polls. */
  close(): void {
    this.closed = true;
    for (const session of [...this.sessions]) session.close();
  }
}
