import { MillraceError, messageOf } from '../../common/errors.ts';
import type { Random } from '../../platform/random.ts';
import type { PasswordLogin, SaslOptions, TokenLogin } from './options.ts';
import {
  escapeName,
  hmac,
  keysOf,
  MIN_ITERATIONS,
  type ScramMechanism,
  saltPassword,
  sameBytes,
  xor,
} from './scram.ts';

/** Sends one token, and gives the broker's. */
export type Exchange = (token: string) => Promise<string>;

/** Far above Kafka's own limit. A broker must not be able to keep the client computing. */
const MAX_ACCEPTED_ITERATIONS = 1_000_000;

export function loginFailed(message: string, hint: string, cause?: unknown): MillraceError {
  return new MillraceError('SASL_AUTHENTICATION_FAILED', { message, hint, cause });
}

async function scram(
  mechanism: ScramMechanism,
  { username, password }: PasswordLogin,
  exchange: Exchange,
  random: Random,
): Promise<void> {
  const impostor = (what: string): MillraceError =>
    loginFailed(`The broker's ${mechanism} ${what}.`, 'Check that this is the address of your broker.');
  const ownNonce = random.bytes(18).toString('hex');
  const first = `n=${escapeName(username)},r=${ownNonce}`;
  const challenge = await exchange(`n,,${first}`);
  const [, nonce = '', salt = '', count] = /^r=([^,]+),s=([^,]+),i=(\d+)(?:,|$)/.exec(challenge) ?? [];
  const iterations = Number(count);
  if (!nonce.startsWith(ownNonce) || !(iterations >= MIN_ITERATIONS && iterations <= MAX_ACCEPTED_ITERATIONS)) {
    throw impostor('challenge is not valid');
  }
  const salted = await saltPassword(mechanism, password, { salt: Buffer.from(salt, 'base64'), iterations });
  const { clientKey, storedKey, serverKey } = keysOf(mechanism, salted);
  const final = `c=biws,r=${nonce}`;
  const transcript = `${first},${challenge},${final}`;
  const proof = xor(clientKey, hmac(mechanism, storedKey, transcript));
  const signature = /^v=([^,]+)/.exec(await exchange(`${final},p=${proof.toString('base64')}`))?.[1] ?? '';
  if (!sameBytes(Buffer.from(signature, 'base64'), hmac(mechanism, serverKey, transcript))) {
    throw impostor('signature shows that it does not know the password');
  }
}

async function tokenOf({ token }: TokenLogin): Promise<string> {
  let value: unknown;
  try {
    value = typeof token === 'string' ? token : await token();
  } catch (cause) {
    if (cause instanceof MillraceError) throw cause;
    // The provider may be back in a moment, so this counts as an outage.
    throw new MillraceError('DISCONNECTED', {
      message: `No OAUTHBEARER token could be had: ${messageOf(cause)}`,
      cause,
    });
  }
  if (typeof value === 'string' && /^[!-~]+$/.test(value)) return value;
  throw loginFailed('The OAUTHBEARER token is empty, or is not ASCII text without spaces.', 'Give the bare token.');
}

async function bearer(login: TokenLogin, exchange: Exchange): Promise<void> {
  const pairs = Object.entries({ auth: `Bearer ${await tokenOf(login)}`, ...login.extensions });
  const complaint = await exchange(`n,,\x01${pairs.map(([name, value]) => `${name}=${value}\x01`).join('')}\x01`);
  if (complaint === '') return;
  // RFC 7628: the client acknowledges the complaint, and the server then fails the login.
  await exchange('\x01');
  throw loginFailed(`The broker refused the token: ${complaint}`, 'Check the token.');
}

export async function logIn(sasl: SaslOptions, exchange: Exchange, random: Random): Promise<void> {
  if (sasl.mechanism === 'OAUTHBEARER') await bearer(sasl, exchange);
  else if (sasl.mechanism === 'PLAIN') await exchange(`\0${sasl.username}\0${sasl.password}`);
  else await scram(sasl.mechanism, sasl, exchange, random);
}
