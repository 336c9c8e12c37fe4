// What both ends of SCRAM (RFC 5802) compute. As in Kafka, a password is taken as UTF-8 and is not normalised.
import { createHash, createHmac, pbkdf2, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';

/** `code` is the mechanism's number in requests. */
export const SCRAM = {
  'SCRAM-SHA-256': { code: 1, digest: 'sha256', sizeBytes: 32 },
  'SCRAM-SHA-512': { code: 2, digest: 'sha512', sizeBytes: 64 },
} as const;

export type ScramMechanism = keyof typeof SCRAM;
export const SCRAM_MECHANISMS: readonly ScramMechanism[] = ['SCRAM-SHA-256', 'SCRAM-SHA-512'];

export const MIN_ITERATIONS = 4096;
export const MAX_ITERATIONS = 16_384;

export function scramMechanismOf(code: number): ScramMechanism | undefined {
  return SCRAM_MECHANISMS.find((each) => SCRAM[each].code === code);
}

export function hmac(mechanism: ScramMechanism, key: Buffer, data: string): Buffer {
  return createHmac(SCRAM[mechanism].digest, key).update(data).digest();
}

export function hash(mechanism: ScramMechanism, data: Buffer): Buffer {
  return createHash(SCRAM[mechanism].digest).update(data).digest();
}

export function saltPassword(
  mechanism: ScramMechanism,
  password: string,
  { salt, iterations }: { readonly salt: Buffer; readonly iterations: number },
): Promise<Buffer> {
  return promisify(pbkdf2)(password, salt, iterations, SCRAM[mechanism].sizeBytes, SCRAM[mechanism].digest);
}

export interface ScramKeys {
  readonly clientKey: Buffer;
  readonly storedKey: Buffer;
  readonly serverKey: Buffer;
}

export function keysOf(mechanism: ScramMechanism, saltedPassword: Buffer): ScramKeys {
  const clientKey = hmac(mechanism, saltedPassword, 'Client Key');
  const serverKey = hmac(mechanism, saltedPassword, 'Server Key');
  return { clientKey, storedKey: hash(mechanism, clientKey), serverKey };
}

/** Makes a salt of 17 or more random bytes. It looks like those of Kafka's tools, so none shows who made it. */
export function saltOf(randomBytes: Buffer): Buffer {
  return Buffer.from((BigInt(`0x${randomBytes.toString('hex', 0, 17)}`) >> 6n).toString(36));
}

export function xor(left: Buffer, right: Buffer): Buffer {
  return Buffer.from(left.map((byte, index) => byte ^ (right[index] ?? 0)));
}

/** Its time depends only on the lengths. */
export function sameBytes(left: Buffer, right: Buffer): boolean {
  return left.length === right.length && timingSafeEqual(left, right);
}

export function escapeName(name: string): string {
  return name.replaceAll('=', '=3D').replaceAll(',', '=2C');
}

export function unescapeName(name: string): string {
  return name.replaceAll('=2C', ',').replaceAll('=3D', '=');
}
