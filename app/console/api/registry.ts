// Reads a pipeline's outside registry for the page, which may call no other origin and must not have the login.
import { z } from 'zod';
import { addressesOf } from '../../../core/schema/registry/remote.ts';
import { HttpError } from '../../http/api.ts';
import type { RegistryView } from '../model.ts';
import { type Call, inputOf } from './call.ts';

const TIMEOUT_MS = 5000;

function addressesFor({ observed }: Call): ReturnType<typeof addressesOf> {
  const options = observed.current()?.pipeline.schemaRegistry;
  return options ? addressesOf(options) : [];
}

/** The text of a refusal is not passed on, since a gateway may quote the login. */
async function read(call: Call, path: string): Promise<unknown> {
  let failure = new HttpError(404, 'No outside schema registry is in use.');
  for (const { base, authorization: headers } of addressesFor(call)) {
    const response = await fetch(base + path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {});
    const answer: unknown = await response?.json().catch(() => {});
    if (response?.ok && answer !== undefined) return answer;
    const what = response
      ? `answered ${response.status}${response.ok ? ', but not in JSON' : ''}`
      : 'cannot be reached';
    failure = new HttpError(response?.status === 404 ? 404 : 502, `The schema registry at ${base} ${what}.`);
  }
  throw failure;
}

export function describeRegistry(call: Call): RegistryView {
  return { url: addressesFor(call)[0]?.base };
}

export function listSchemas(call: Call): Promise<unknown> {
  const filter = inputOf(z.object({ limit: z.string().regex(/^\d{1,3}$/), subjectPrefix: z.string() }), call);
  return read(call, `/schemas?${new URLSearchParams({ latestOnly: 'true', ...filter })}`);
}

export function listVersions(call: Call): Promise<unknown> {
  return read(call, `/subjects/${encodeURIComponent(call.name)}/versions`);
}

export function getVersion(call: Call): Promise<unknown> {
  const { version } = inputOf(z.object({ version: z.string().regex(/^(\d+|latest)$/) }), call);
  return read(call, `/subjects/${encodeURIComponent(call.name)}/versions/${version}`);
}

export function getConfig(call: Call): Promise<unknown> {
  return read(call, `/config/${encodeURIComponent(call.name)}?defaultToGlobal=true`);
}
