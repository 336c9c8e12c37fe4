import { MillraceError } from '../../common/errors.ts';
import { type Clock, delay } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { ApiVersions } from '../../protocol/messages/cluster.ts';
import { SaslAuthenticate, SaslHandshake } from '../../protocol/messages/sasl.ts';
import type { Identity } from '../../protocol/transport.ts';
import type { Api, RequestOf, ResponseInput } from '../../protocol/wire/api.ts';
import type { Fields, WrittenStruct } from '../../protocol/wire/fields.ts';
import type { Conversation, Mechanisms } from '../security/mechanisms.ts';
import { ANONYMOUS } from '../security/security.ts';
import type { Verdict } from './tls.ts';

export const LOGIN_TIMEOUT_MS = 15_000;

/** The same for every cause, so that it tells nothing of which users there are. */
const REFUSAL = {
  errorCode: ErrorCode.SaslAuthenticationFailed,
  errorMessage: 'Authentication failed: the username or the password is wrong.',
} as const;

export interface LoginRules {
  readonly clock: Clock;
  readonly hasTls: boolean;
  /** None if the listener has no SASL. */
  readonly mechanisms: Mechanisms | undefined;
  /** 0 for no end. */
  readonly sessionLifetimeMs: number;
  readonly failureDelayMs: number;
  readonly maxRequestBytes: number;
}

type State =
  | { readonly is: 'securing' | 'awaiting handshake' }
  | { readonly is: 'awaiting token'; readonly converse: Conversation; readonly isBare: boolean }
  | { readonly is: 'logged in'; readonly untilMs: number }
  /** Its first request is told so, since Node has no way to send the alert of TLS. */
  | { readonly is: 'untrusted'; readonly reason: string }
  | { readonly is: 'failed'; readonly reason: string };

function refused(message: string): MillraceError {
  return new MillraceError('NOT_LOGGED_IN', { message });
}

/** Who is at the other end of one connection. No request reaches the dispatcher but through `admit`. */
export class Login implements Identity {
  principal: string = ANONYMOUS;
  readonly #rules: LoginRules;
  #state: State;
  #user: string | undefined;
  #deadlineMs: number;

  constructor(rules: LoginRules) {
    this.#rules = rules;
    this.#state = { is: rules.hasTls ? 'securing' : 'awaiting handshake' };
    this.#deadlineMs = rules.clock.monotonicMs() + LOGIN_TIMEOUT_MS;
  }

  get isOverdue(): boolean {
    return this.#state.is !== 'logged in' && this.#rules.clock.monotonicMs() >= this.#deadlineMs;
  }

  /** Set once the connection is to close, which it does after its replies. */
  get failure(): string | undefined {
    return this.#state.is === 'failed' ? this.#state.reason : undefined;
  }

  /** After version 0 of the handshake, a frame is a token and no request. */
  get awaitsBareToken(): boolean {
    return this.#state.is === 'awaiting token' && this.#state.isBare;
  }

  secured(verdict: Verdict): void {
    if ('refusal' in verdict) this.#state = { is: 'untrusted', reason: verdict.refusal };
    else if (this.#rules.mechanisms) this.#state = { is: 'awaiting handshake' };
    else {
      if (verdict.user !== undefined) this.principal = `User:${verdict.user}`;
      this.#state = { is: 'logged in', untilMs: Number.POSITIVE_INFINITY };
    }
  }

  /** Throws if a stranger has sent more than a login takes. */
  checkBuffered(sizeBytes: number): void {
    const { maxRequestBytes } = this.#rules;
    if (sizeBytes <= maxRequestBytes || this.#user !== undefined || this.#state.is === 'logged in') return;
    throw refused(`it sent over ${maxRequestBytes} bytes before its login.`);
  }

  /** Throws if the request may not be made now. Says whether it is for the dispatcher, or for `answer`. */
  admit({ key, name }: Api): boolean {
    const state = this.#state;
    if (state.is === 'logged in') {
      if (key === SaslHandshake.key && this.#rules.mechanisms) return false;
      if (state.untilMs === Number.POSITIVE_INFINITY || this.#rules.clock.monotonicMs() < state.untilMs) return true;
      throw refused('its session ended, and it did not log in again.');
    }
    if (state.is === 'awaiting handshake' && key === ApiVersions.key) return true;
    if (state.is === 'awaiting handshake' && key === SaslHandshake.key) return false;
    if (state.is === 'awaiting token' && key === SaslAuthenticate.key) return false;
    if (state.is === 'untrusted' && (key === ApiVersions.key || key === SaslHandshake.key)) return false;
    throw refused('reason' in state ? state.reason : `it sent ${name} before its login.`);
  }

  async answer({ key }: Api, version: number, request: unknown): Promise<WrittenStruct<Fields>> {
    if (this.#state.is === 'untrusted') {
      this.#state = { is: 'failed', reason: this.#state.reason };
      return { errorCode: ErrorCode.SaslAuthenticationFailed, apis: [] };
    }
    if (key === SaslHandshake.key) return this.#handshake(request as RequestOf<typeof SaslHandshake>, version);
    const token = await this.take((request as RequestOf<typeof SaslAuthenticate>).token);
    if (!token) return REFUSAL;
    return { token, sessionLifetimeMs: this.#state.is === 'logged in' ? this.#rules.sessionLifetimeMs : 0 };
  }

  /** Gives the token to send back, or nothing if the login has failed. */
  async take(token: Buffer): Promise<Buffer | undefined> {
    const { clock, failureDelayMs, sessionLifetimeMs, maxRequestBytes } = this.#rules;
    const state = this.#state;
    const startMs = clock.monotonicMs();
    const isReadable = state.is === 'awaiting token' && token.length <= maxRequestBytes;
    const step = isReadable ? await state.converse(token.toString()) : undefined;
    if (step && 'next' in step) {
      this.#state = { is: 'awaiting token', converse: step.next, isBare: this.awaitsBareToken };
    } else if (step && step.user === (this.#user ?? step.user)) {
      this.#user = step.user;
      this.principal = `User:${step.user}`;
      const untilMs = sessionLifetimeMs > 0 ? clock.monotonicMs() + sessionLifetimeMs : Number.POSITIVE_INFINITY;
      this.#state = { is: 'logged in', untilMs };
    } else {
      // Counted from the start, so that it also hides how long the check took.
      await delay(clock, startMs + failureDelayMs - clock.monotonicMs());
      this.#state = { is: 'failed', reason: step ? 'it logged in again as another user.' : 'its login was refused.' };
      return undefined;
    }
    return Buffer.from(step.reply);
  }

  #handshake({ mechanism }: RequestOf<typeof SaslHandshake>, version: number): ResponseInput<typeof SaslHandshake> {
    const { mechanisms, clock } = this.#rules;
    const converse = mechanisms?.start(mechanism);
    if (this.#user !== undefined) this.#deadlineMs = clock.monotonicMs() + LOGIN_TIMEOUT_MS;
    this.#state = converse
      ? { is: 'awaiting token', converse, isBare: version === 0 }
      : { is: 'failed', reason: 'it asked for a mechanism that is not enabled.' };
    return {
      errorCode: converse ? ErrorCode.None : ErrorCode.UnsupportedSaslMechanism,
      mechanisms: mechanisms?.enabled,
    };
  }
}
