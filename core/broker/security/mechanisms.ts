// The broker's half of PLAIN and SCRAM. An unknown user takes the same path as a wrong password.
import { Serial } from '../../common/serial.ts';
import type { Random } from '../../platform/random.ts';
import { jaasOptionsOf } from '../../protocol/security/properties.ts';
import {
  hash,
  hmac,
  keysOf,
  MIN_ITERATIONS,
  SCRAM_MECHANISMS,
  type ScramMechanism,
  saltOf,
  saltPassword,
  sameBytes,
  unescapeName,
  xor,
} from '../../protocol/security/scram.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { type Credential, credentialOf, type Users } from './users.ts';

const USER_OPTION = 'user_';

/** What a token leads to. Undefined stands for a refusal, of which the client learns no more. */
export type Step = { readonly reply: string } & ({ readonly user: string } | { readonly next: Conversation });
export type Conversation = (token: string) => Promise<Step | undefined> | Step | undefined;

function bytesOf(base64: string): Buffer {
  return Buffer.from(base64, 'base64');
}

function scramOf(mechanism: string): ScramMechanism | undefined {
  return SCRAM_MECHANISMS.find((each) => each === mechanism);
}

/** The logins of one listener. */
export class Mechanisms {
  readonly enabled: readonly string[];
  readonly #users: Users;
  readonly #random: Random;
  readonly #secret: Buffer;
  /** The users of the properties, by mechanism and name. PLAIN's are kept as for SCRAM-SHA-256. */
  readonly #configured: Map<string, Map<string, Credential>> = new Map();
  /** Hashing shares Node's few threads with the disk, so strangers get only one of them. */
  readonly #hashing: Serial = new Serial();

  private constructor(enabled: readonly string[], users: Users, random: Random, secret: Buffer) {
    this.enabled = enabled;
    this.#users = users;
    this.#random = random;
    this.#secret = secret;
  }

  static async open(
    listener: string,
    enabled: readonly string[],
    { config, users, random }: { readonly config: BrokerConfig; readonly users: Users; readonly random: Random },
  ): Promise<Mechanisms> {
    const mechanisms = new Mechanisms(enabled, users, random, await users.saltSecret(random));
    for (const mechanism of enabled) {
      const jaas = config.ofListener(listener, 'sasl.jaas.config', mechanism);
      const scram = scramOf(mechanism) ?? 'SCRAM-SHA-256';
      const credentials = new Map<string, Credential>();
      for (const [option, password] of jaas ? jaasOptionsOf(jaas) : []) {
        if (!option.startsWith(USER_OPTION) || password === '') continue;
        const name = option.slice(USER_OPTION.length);
        const salting = { salt: mechanisms.#saltOf(scram, name), iterations: MIN_ITERATIONS };
        const saltedPassword = await saltPassword(scram, password, salting);
        credentials.set(name, credentialOf(scram, { ...salting, saltedPassword }));
      }
      mechanisms.#configured.set(mechanism, credentials);
    }
    return mechanisms;
  }

  get hasUsers(): boolean {
    return this.#users.all.size > 0 || [...this.#configured.values()].some(({ size }) => size > 0);
  }

  /** Gives nothing for a mechanism that is not enabled. */
  start(mechanism: string): Conversation | undefined {
    if (!this.enabled.includes(mechanism)) return undefined;
    const scram = scramOf(mechanism);
    return (token) => (scram ? this.#scram(scram, token) : this.#plain(token));
  }

  #saltOf(mechanism: ScramMechanism, name: string): Buffer {
    return saltOf(hmac(mechanism, this.#secret, name));
  }

  /** No key is empty, so no password fits it. */
  #decoy(mechanism: ScramMechanism, name: string): Credential {
    const salt = this.#saltOf(mechanism, name).toString('base64');
    return { salt, iterations: MIN_ITERATIONS, storedKey: '', serverKey: '' };
  }

  async #plain(token: string): Promise<Step | undefined> {
    const [actingAs, user, password, ...more] = token.split('\0');
    if (!user || !password || more.length > 0 || (actingAs && actingAs !== user)) return undefined;
    const configured = this.#configured.get('PLAIN')?.get(user);
    const stored = configured ? undefined : this.#users.all.get(user);
    const scram = SCRAM_MECHANISMS.find((each) => stored?.[each]) ?? 'SCRAM-SHA-256';
    const decoy = this.#decoy(scram, user);
    const { salt, iterations, storedKey } = configured ?? stored?.[scram] ?? decoy;
    const salted = await this.#hashing.run(() => saltPassword(scram, password, { salt: bytesOf(salt), iterations }));
    return sameBytes(keysOf(scram, salted).storedKey, bytesOf(storedKey)) ? { reply: '', user } : undefined;
  }

  #scram(mechanism: ScramMechanism, token: string): Step | undefined {
    const [, header, actingAs, first, name, clientNonce] =
      /^([ny],(?:a=([^,]+))?,)(n=([^,]+),r=([^,]+)(?:,.*)?)$/s.exec(token) ?? [];
    if (!header || !name || (actingAs !== undefined && actingAs !== name)) return undefined;
    const user = unescapeName(name);
    const decoy = this.#decoy(mechanism, user);
    const credential = this.#configured.get(mechanism)?.get(user) ?? this.#users.all.get(user)?.[mechanism] ?? decoy;
    const nonce = clientNonce + this.#random.bytes(18).toString('hex');
    const challenge = `r=${nonce},s=${credential.salt},i=${credential.iterations}`;
    const next: Conversation = (answer) => {
      const [, final, binding, echoed, proof = ''] = /^(c=([^,]+),r=([^,]+)(?:,[^,]+)*),p=([^,]+)$/.exec(answer) ?? [];
      // librdkafka before 2.6.1 puts its own nonce in front a second time.
      if (binding !== Buffer.from(header).toString('base64') || !echoed?.endsWith(nonce)) return undefined;
      const transcript = `${first},${challenge},${final}`;
      const storedKey = bytesOf(credential.storedKey);
      const clientKey = xor(bytesOf(proof), hmac(mechanism, storedKey, transcript));
      if (!sameBytes(hash(mechanism, clientKey), storedKey)) return undefined;
      return { reply: `v=${hmac(mechanism, bytesOf(credential.serverKey), transcript).toString('base64')}`, user };
    };
    return { reply: challenge, next };
  }
}
