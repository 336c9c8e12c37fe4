import { present } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Random } from '../../platform/random.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import {
  keysOf,
  MAX_ITERATIONS,
  MIN_ITERATIONS,
  SCRAM,
  type ScramMechanism,
  scramMechanismOf,
} from '../../protocol/security/scram.ts';
import type { MetadataStore } from '../metadata/metadata-store.ts';
import { Mirror } from './mirror.ts';

const MAX_USERS = 10_000;
const MAX_NAME_BYTES = 512;
const MAX_SALT_BYTES = 512;

/** Enough to check a password, and not enough to log in. Bytes are in base64. */
export interface Credential {
  readonly salt: string;
  readonly iterations: number;
  readonly storedKey: string;
  readonly serverKey: string;
}

export type Credentials = Readonly<Partial<Record<ScramMechanism, Credential>>>;

export interface Salted {
  readonly salt: Buffer;
  readonly iterations: number;
  readonly saltedPassword: Buffer;
}

/** Sets a credential, or with no password deletes it. */
export type CredentialChange = { readonly mechanism: number } & (Salted | { readonly saltedPassword?: undefined });

export function credentialOf(mechanism: ScramMechanism, { salt, iterations, saltedPassword }: Salted): Credential {
  const { storedKey, serverKey } = keysOf(mechanism, saltedPassword);
  return {
    salt: salt.toString('base64'),
    iterations,
    storedKey: storedKey.toString('base64'),
    serverKey: serverKey.toString('base64'),
  };
}

function unacceptable(message: string): KafkaError {
  return new KafkaError(ErrorCode.UnacceptableCredential, message);
}

function checkSalted(mechanism: ScramMechanism, { salt, iterations, saltedPassword }: Salted): void {
  if (iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
    throw unacceptable(`iterations is ${iterations}, but must be from ${MIN_ITERATIONS} to ${MAX_ITERATIONS}.`);
  }
  if (salt.length === 0 || salt.length > MAX_SALT_BYTES) throw unacceptable(`A salt has 1 to ${MAX_SALT_BYTES} bytes.`);
  if (saltedPassword.length !== SCRAM[mechanism].sizeBytes) {
    throw unacceptable(`A salted password of ${mechanism} has ${SCRAM[mechanism].sizeBytes} bytes.`);
  }
}

function changed(old: Credentials, changes: readonly CredentialChange[]): Credentials {
  if (new Set(changes.map(({ mechanism }) => mechanism)).size < changes.length) {
    throw new KafkaError(ErrorCode.DuplicateResource, 'A request may change a credential only once.');
  }
  const credentials = { ...old };
  for (const change of changes) {
    const mechanism = scramMechanismOf(change.mechanism);
    if (!mechanism) throw new KafkaError(ErrorCode.UnsupportedSaslMechanism, 'That is no mechanism of SCRAM.');
    if (change.saltedPassword) {
      checkSalted(mechanism, change);
      credentials[mechanism] = credentialOf(mechanism, change);
    } else if (credentials[mechanism]) delete credentials[mechanism];
    else throw new KafkaError(ErrorCode.ResourceNotFound, `The user has no credential for ${mechanism}.`);
  }
  return credentials;
}

/** The SCRAM users that are stored with the metadata. */
export class Users {
  readonly #users: Mirror<Credentials>;
  readonly #secrets: Mirror<string>;

  constructor(metadata: MetadataStore) {
    this.#users = new Mirror(metadata, 'security/users/');
    this.#secrets = new Mirror(metadata, 'security/secrets/');
  }

  get all(): ReadonlyMap<string, Credentials> {
    return this.#users.values;
  }

  async open(logger: Logger): Promise<void> {
    await this.#users.open(logger);
    await this.#secrets.open(logger);
  }

  /** All of one user's changes, or none. */
  alter(name: string, changes: readonly CredentialChange[]): Promise<void> {
    return this.#users.edit(name, (old) => {
      if (!/^\P{Cc}+$/u.test(name) || Buffer.byteLength(name) > MAX_NAME_BYTES) {
        throw unacceptable(`A user's name has 1 to ${MAX_NAME_BYTES} bytes, and no control characters.`);
      }
      const credentials = changed(old ?? {}, changes);
      if (!old && this.all.size >= MAX_USERS) {
        throw new KafkaError(ErrorCode.PolicyViolation, `A cluster stores up to ${MAX_USERS} users.`);
      }
      return Object.keys(credentials).length > 0 ? credentials : undefined;
    });
  }

  /** Salts of unknown users are made from it. It is stored, since a salt that differed by broker or run would tell. */
  async saltSecret(random: Random): Promise<Buffer> {
    await this.#secrets.edit('salt', (old) => old ?? random.bytes(32).toString('base64'));
    return Buffer.from(present(this.#secrets.values.get('salt'), 'the secret of salts'), 'base64');
  }

  close(): void {
    this.#users.close();
    this.#secrets.close();
  }
}
