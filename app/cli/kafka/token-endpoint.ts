// Where the tools get a token for OAUTHBEARER: a file, or OAuth's client credentials grant.
import { fileURLToPath } from 'node:url';
import { loginFailed } from '../../../core/protocol/security/client-mechanisms.ts';
import { invalidProperty } from '../../../core/protocol/security/properties.ts';
import { readTextFile } from '../../pipeline/text-file.ts';

const TIMEOUT_MS = 8000;
/** The share of a token's lifetime for which it is used. */
const USED_LIFETIME = 0.5;

interface Client {
  readonly clientId: string | undefined;
  readonly clientSecret: string | undefined;
  readonly scope: string | undefined;
}

interface Grant {
  readonly token: string;
  readonly usableUntilMs: number;
}

async function requestGrant(endpoint: URL, { clientId, clientSecret, scope }: Client): Promise<Grant> {
  const askedMs = Date.now();
  const response = await fetch(endpoint, {
    method: 'POST',
    headers: { authorization: `Basic ${Buffer.from(`${clientId}:${clientSecret}`).toString('base64')}` },
    body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }),
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = (await response.json().catch(() => null)) as { access_token?: unknown; expires_in?: unknown } | null;
  if (response.ok && typeof answer?.access_token === 'string') {
    return {
      token: answer.access_token,
      usableUntilMs: askedMs + Number(answer.expires_in ?? 0) * 1000 * USED_LIFETIME,
    };
  }
  const message = `${endpoint.origin} gave no token, and answered with status ${response.status}.`;
  if (response.status >= 500 || response.status === 429) throw new Error(message);
  throw loginFailed(message, "Check the endpoint, and the client's id, secret and scope.");
}

export function tokenProvider(url: string, client: Client): () => Promise<string> {
  const endpoint = URL.canParse(url) ? new URL(url) : undefined;
  if (endpoint?.protocol === 'file:') return async () => (await readTextFile(fileURLToPath(endpoint))).trim();
  if ((endpoint?.protocol !== 'https:' && endpoint?.protocol !== 'http:') || endpoint.username || endpoint.password) {
    throw invalidProperty(
      'sasl.oauthbearer.token.endpoint.url must be an https, http or file URL with no login in it.',
    );
  }
  if (client.clientId === undefined || client.clientSecret === undefined) {
    throw invalidProperty(
      "A token endpoint needs the client's id and secret.",
      'Give clientId and clientSecret in sasl.jaas.config.',
    );
  }
  let grant: Grant | undefined;
  return async () => {
    if (!(grant && Date.now() < grant.usableUntilMs)) grant = await requestGrant(endpoint, client);
    return grant.token;
  };
}
