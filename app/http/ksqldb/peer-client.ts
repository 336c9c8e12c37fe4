// How one instance calls another.
import { MillraceError, messageOf } from '../../../core/common/errors.ts';
import { peerAuthorization } from '../token.ts';

export type AskPeer = (url: string, path: string, body: unknown, signal: AbortSignal) => Promise<unknown>;

/** All instances share one token, which none sends to another. */
export function peerClient(token: string | undefined): AskPeer {
  return async (base, path, body, signal) => {
    const url = new URL(path, new URL(base).origin);
    const headers: Record<string, string> = token === undefined ? {} : { authorization: peerAuthorization(token, url) };
    const response = await fetch(url, {
      method: 'POST',
      headers: { ...headers, 'content-type': 'application/json' },
      body: JSON.stringify(body),
      redirect: 'error',
      signal,
    }).catch((cause: unknown) => {
      const reason = messageOf((cause as Error).cause ?? cause);
      const hint = 'Each instance must reach the others at their --advertised-host.';
      throw new MillraceError('CANNOT_CONNECT', { message: `${url.origin} does not answer: ${reason}.`, hint, cause });
    });
    const answer = (await response.json()) as { readonly message?: string };
    if (response.ok) return answer;
    throw new MillraceError('UNEXPECTED_ANSWER', {
      message: `${url.origin} answered with status ${response.status}: ${answer.message}`,
      hint: response.status === 401 ? 'Give every instance the same --http-token.' : undefined,
    });
  };
}
