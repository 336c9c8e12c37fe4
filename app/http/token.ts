import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const PEER_SCHEME = 'Millrace-Peer ';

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

/**
 * What one instance shows another. It is good only for a POST to this URL: the address comes from a group's members, and
 * one who may join that group must not be handed the token.
 */
export function peerAuthorization(token: string, { origin, pathname }: URL): string {
  return `${PEER_SCHEME}${createHmac('sha256', token).update(`POST ${origin}${pathname}`).digest('hex')}`;
}

/** `ownUrl` is the one that this server advertises. */
export function isFromPeer({ method, url = '', headers }: IncomingMessage, token: string, ownUrl: string): boolean {
  const { authorization = '' } = headers;
  // The path is a plain one, so that it cannot name another origin, nor a route other than the one that was signed.
  if (method !== 'POST' || !authorization.startsWith(PEER_SCHEME) || !/^(\/[\w-]+)+$/.test(url)) return false;
  if (!URL.canParse(ownUrl)) return false;
  return timingSafeEqual(digestOf(authorization), digestOf(peerAuthorization(token, new URL(url, ownUrl))));
}

/** Judges an Authorization header. Digests are compared, so that time tells neither the token nor its length. */
export function tokenCheck(token: string): (authorization: string | undefined) => boolean {
  const expected = digestOf(token);
  return (authorization = ''): boolean => timingSafeEqual(digestOf(presented(authorization)), expected);
}
