// How Millrace's own HTTP clients present the server's token.
import { UsageError } from './errors.ts';

/** A token has to fit in a header. The error never shows it. */
export function checkHttpToken(token: string): string {
  if (/^[!-~]{1,1024}$/.test(token)) return token;
  throw new UsageError('INVALID_TOKEN', {
    message: 'The HTTP token must be 1 to 1024 characters of ASCII, with no spaces.',
    hint: 'Check --http-token and MILLRACE_HTTP_TOKEN. This makes one: openssl rand -hex 32',
  });
}

/** The token is the one given, or else the URL's password. The URL comes back with no login, so it can be shown. */
export function withHttpToken(url: string | URL, token?: string): { url: URL; headers: Record<string, string> } {
  const bare = new URL(url);
  const password = bare.password.replace(/%([\da-f]{2})/gi, (_, hex: string) =>
    Buffer.from(hex, 'hex').toString('latin1'),
  );
  const chosen = token || password;
  bare.username = '';
  bare.password = '';
  return { url: bare, headers: chosen ? { authorization: `Bearer ${checkHttpToken(chosen)}` } : {} };
}
