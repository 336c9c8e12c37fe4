import { codeOf } from '../../common/errors.ts';
import type { Clock } from '../../platform/clock.ts';
import type { Random } from '../../platform/random.ts';
import { disconnected } from '../disconnected.ts';
import { ErrorCode, errorName } from '../error-codes.ts';
import { SaslAuthenticate, SaslHandshake } from '../messages/sasl.ts';
import type { Call, Channel } from '../transport.ts';
import type { Fields, ReadStruct } from '../wire/fields.ts';
import { logIn, loginFailed } from './client-mechanisms.ts';
import type { SaslOptions } from './options.ts';
import { certificateRefused } from './tls-failure.ts';

/** The share of a session's lifetime after which the next request logs in again first. */
const RENEWAL_POINT = 0.8;

export interface SaslSettings {
  readonly sasl: SaslOptions;
  readonly clock: Clock;
  readonly random: Random;
}

/** Holds requests back, in their order, while it logs in. */
export class SaslChannel implements Channel {
  readonly #channel: Channel;
  readonly #name: string;
  readonly #settings: SaslSettings;
  #login: Promise<void> | undefined;
  #renewAtMs: number = Number.POSITIVE_INFINITY;
  #abandon: ((error: Error) => void) | undefined;

  constructor(channel: Channel, name: string, settings: SaslSettings) {
    this.#channel = channel;
    this.#name = name;
    this.#settings = settings;
  }

  get closed(): boolean {
    return this.#channel.closed;
  }

  send<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<ReadStruct<Response>> {
    return this.#loggedIn().then(() => this.#channel.send(call));
  }

  post<Request extends Fields, Response extends Fields>(call: Call<Request, Response>): Promise<void> {
    return this.#loggedIn().then(() => this.#channel.post(call));
  }

  close(reason: string): void {
    this.#channel.close(reason);
    // A token provider that never answers must not hold the callers.
    this.#abandon?.(disconnected(this.#name, reason));
  }

  #loggedIn(): Promise<void> {
    if (this.#login !== undefined && this.#settings.clock.monotonicMs() < this.#renewAtMs) return this.#login;
    const isRenewal = this.#login !== undefined;
    this.#renewAtMs = Number.POSITIVE_INFINITY;
    this.#login = new Promise((resolve, reject) => {
      this.#abandon = reject;
      this.#logIn().then(resolve, (error: unknown) => {
        this.#channel.close('the login failed');
        // Requests under way end as disconnected and are sent again. A new connection shows if the refusal lasts.
        reject(isRenewal && codeOf(error) !== 'DISCONNECTED' ? disconnected(this.#name, 'its session ended') : error);
      });
    });
    return this.#login;
  }

  async #logIn(): Promise<void> {
    const { sasl, clock, random } = this.#settings;
    const { mechanism } = sasl;
    const offer = await this.#channel.send({ api: SaslHandshake, version: 1, request: { mechanism } });
    this.#checkOffer(offer.errorCode, offer.mechanisms);
    let renewAtMs = Number.POSITIVE_INFINITY;
    const exchange = async (text: string): Promise<string> => {
      const sentMs = clock.monotonicMs();
      const answer = await this.#channel.send({
        api: SaslAuthenticate,
        version: 1,
        request: { token: Buffer.from(text) },
      });
      if (answer.errorCode !== ErrorCode.None) {
        const [who, hint] =
          'username' in sasl ? [` as ${sasl.username}`, 'Check the username and password.'] : ['', 'Check the token.'];
        const reason = (answer.errorMessage ?? errorName(answer.errorCode)).replace(/\.$/, '');
        throw loginFailed(`${this.#name} refused the ${mechanism} login${who}: ${reason}.`, hint);
      }
      if (answer.sessionLifetimeMs > 0) renewAtMs = sentMs + answer.sessionLifetimeMs * RENEWAL_POINT;
      return answer.token.toString();
    };
    await logIn(sasl, exchange, random);
    this.#renewAtMs = renewAtMs;
  }

  #checkOffer(errorCode: number, offered: readonly string[]): void {
    if (errorCode === ErrorCode.None) return;
    if (errorCode === ErrorCode.UnsupportedSaslMechanism) {
      const message = `${this.#name} does not offer ${this.#settings.sasl.mechanism}.`;
      throw loginFailed(message, `Use one of ${offered.join(', ')}.`);
    }
    if (errorCode === ErrorCode.SaslAuthenticationFailed) throw certificateRefused(this.#name);
    throw loginFailed(`${this.#name} asks for no SASL login.`, 'Leave sasl out, or connect to a SASL listener.');
  }
}
