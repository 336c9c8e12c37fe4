import { MillraceError } from '../../common/errors.ts';
import type { Clock } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { ApiVersions, TRANSACTION_FEATURE } from '../../protocol/messages/cluster.ts';
import { certificateRefused } from '../../protocol/security/tls-failure.ts';
import type { Call, Channel } from '../../protocol/transport.ts';
import type { Api, ResponseOf } from '../../protocol/wire/api.ts';
import type { Fields, ReadStruct, WrittenStruct } from '../../protocol/wire/fields.ts';
import { check } from '../errors.ts';

/** A host that drops packets must not use up a whole request timeout before the next is tried. */
const SETUP_TIMEOUT_MS = 10_000;

export interface SendOptions {
  /** How long the broker may hold the request, on top of the request timeout. */
  readonly waitMs?: number;
  readonly minVersion?: number;
  readonly maxVersion?: number;
}

/** One channel, with the versions agreed on it. A request that goes unanswered closes it. */
export class Connection {
  readonly #channel: Channel;
  readonly #clock: Clock;
  readonly #requestTimeoutMs: number;
  #offer: Promise<ResponseOf<typeof ApiVersions>> | undefined;

  constructor(channel: Channel, clock: Clock, requestTimeoutMs: number) {
    this.#channel = channel;
    this.#clock = clock;
    this.#requestTimeoutMs = requestTimeoutMs;
  }

  get closed(): boolean {
    return this.#channel.closed;
  }

  async hasTransactionsV2(): Promise<boolean> {
    const { finalizedFeatures } = await this.#negotiate();
    return finalizedFeatures.some(({ name, maxLevel }) => name === TRANSACTION_FEATURE && maxLevel >= 2);
  }

  /** Requests leave in the order of the calls. */
  async send<Request extends Fields, Response extends Fields>(
    api: Api<Request, Response>,
    request: NoInfer<WrittenStruct<Request>>,
    options: SendOptions = {},
  ): Promise<ReadStruct<Response>> {
    const call = await this.#callOf(api, request, options);
    return this.#within(this.#requestTimeoutMs + (options.waitMs ?? 0), api.name, this.#channel.send(call));
  }

  /** For a request that gets no response. */
  async post<Request extends Fields, Response extends Fields>(
    api: Api<Request, Response>,
    request: NoInfer<WrittenStruct<Request>>,
  ): Promise<void> {
    const call = await this.#callOf(api, request, {});
    return this.#within(this.#requestTimeoutMs, api.name, this.#channel.post(call));
  }

  close(reason: string): void {
    this.#channel.close(reason);
  }

  async #callOf<Request extends Fields, Response extends Fields>(
    api: Api<Request, Response>,
    request: WrittenStruct<Request>,
    { minVersion = api.minVersion, maxVersion = api.maxVersion }: SendOptions,
  ): Promise<Call<Request, Response>> {
    const offered = (await this.#negotiate()).apis.find(({ key }) => key === api.key);
    const version = Math.min(maxVersion, offered?.maxVersion ?? -1);
    if (offered && version >= Math.max(minVersion, offered.minVersion)) return { api, version, request };
    throw new MillraceError('UNSUPPORTED_VERSION', {
      message: `The broker serves no version of ${api.name} from ${minVersion} to ${maxVersion}.`,
      hint: 'Use Apache Kafka 3.0 or newer, or a broker that speaks its protocol.',
    });
  }

  #negotiate(): Promise<ResponseOf<typeof ApiVersions>> {
    this.#offer ??= this.#askVersions(ApiVersions.maxVersion);
    return this.#offer;
  }

  async #askVersions(version: number): Promise<ResponseOf<typeof ApiVersions>> {
    const request = { softwareName: 'millrace', softwareVersion: '1' };
    const sent = this.#channel.send({ api: ApiVersions, version, request });
    const offer = await this.#within(Math.min(SETUP_TIMEOUT_MS, this.#requestTimeoutMs), ApiVersions.name, sent);
    if (offer.errorCode === ErrorCode.SaslAuthenticationFailed) {
      this.close('its certificate was refused');
      throw certificateRefused('The broker');
    }
    if (offer.errorCode !== ErrorCode.UnsupportedVersion || version === 0) return check(offer, 'Agreeing on versions');
    return this.#askVersions(
      Math.min(version - 1, offer.apis.find(({ key }) => key === ApiVersions.key)?.maxVersion ?? 0),
    );
  }

  async #within<Result>(timeoutMs: number, name: string, reply: Promise<Result>): Promise<Result> {
    const timer = this.#clock.setTimer(timeoutMs, () => this.close(`${name} went unanswered for ${timeoutMs} ms`));
    try {
      return await reply;
    } finally {
      timer.cancel();
    }
  }
}
