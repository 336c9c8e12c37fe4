import { createHash, timingSafeEqual } from 'node:crypto';

/** Basic makes a browser ask for the password, and then send it with every request of the console. */
export const CHALLENGE = 'Basic realm="Millrace", charset="UTF-8"';

function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

function presented(authorization: string): string {
  const [, scheme = '', value = ''] = /^(bearer|basic) +(\S+)$/i.exec(authorization) ?? [];
  if (scheme.toLowerCase() !== 'basic') return value;
  return /^[^:]*:(.*)$/s.exec(Buffer.from(value, 'base64').toString())?.[1] ?? '';
}

/** Judges an Authorization header. Digests are compared, so that time tells neither the token nor its length. */
export function tokenCheck(token: string): (authorization: string | undefined) => boolean {
  const expected = digestOf(token);
  return (authorization = ''): boolean => timingSafeEqual(digestOf(presented(authorization)), expected);
}
