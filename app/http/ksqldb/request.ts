// Reads the bodies of ksqlDB's requests. As there, the content type does not matter.
import { isUtf8 } from 'node:buffer';
import type { IncomingMessage } from 'node:http';
import { messageOf } from '../../../core/common/errors.ts';
import type { Session } from '../../../sql/engine/results.ts';
import { HttpError } from '../api.ts';
import { MAX_BODY_BYTES } from '../router.ts';
import { parseSettings } from '../settings.ts';

const UTF8 = new TextDecoder();

export type Body = Readonly<Record<string, unknown>>;

export function badRequest(message: string): HttpError {
  return new HttpError(40000, message);
}

function isObject(value: unknown): value is Body {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function variablesField(body: Body): string {
  return body.sessionVariables === undefined ? 'variables' : 'sessionVariables';
}

/** A variable becomes part of a statement, so a number keeps its digits. Few bodies need this slower reading. */
function withExactVariables(body: unknown, text: string): unknown {
  if (!isObject(body)) return body;
  const field = variablesField(body);
  const variables = body[field];
  if (!isObject(variables) || !Object.values(variables).some((value) => typeof value === 'number')) return body;
  return { ...body, [field]: (parseSettings(text) as Body)[field] };
}

export function parseBody(bytes: Buffer): Body {
  if (!isUtf8(bytes)) throw badRequest('The body is not UTF-8.');
  let body: unknown;
  try {
    const text = UTF8.decode(bytes);
    body = withExactVariables(JSON.parse(text), text);
  } catch (error) {
    throw badRequest(`The body is not valid JSON: ${messageOf(error)}`);
  }
  if (isObject(body)) return body;
  throw badRequest('The body must be a JSON object.');
}

/** Gives `undefined` for a body over the limit, whose rest is read and dropped so that the refusal can arrive. */
export function readBody(request: IncomingMessage, take: (bytes: Buffer | undefined) => void): void {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  request.on('data', (chunk: Buffer) => {
    sizeBytes += chunk.length;
    if (sizeBytes <= MAX_BODY_BYTES) chunks.push(chunk);
  });
  request.on('end', () => {
    take(sizeBytes > MAX_BODY_BYTES ? undefined : chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
  });
}

export function tooLarge(): HttpError {
  return new HttpError(41300, `The body has more than ${MAX_BODY_BYTES} bytes.`);
}

export function textField(body: Body, name: string): string {
  const value = body[name];
  if (typeof value === 'string') return value;
  throw badRequest(`The body needs the field "${name}", a string.`);
}

function mapField(body: Body, name: string): Map<string, string> {
  const map = new Map<string, string>();
  const field = body[name];
  if (field === undefined || field === null) return map;
  if (!isObject(field)) throw badRequest(`The field "${name}" must be an object.`);
  for (const [key, value] of Object.entries(field)) {
    if (typeof value === 'object') throw badRequest(`"${key}" in "${name}" must be a string, number or boolean.`);
    map.set(key, String(value));
  }
  return map;
}

/** ksqlDB's endpoints differ in what they call these fields, and its clients mix the names up. */
export function sessionOf(body: Body): Session {
  return {
    properties: mapField(body, body.streamsProperties === undefined ? 'properties' : 'streamsProperties'),
    variables: mapField(body, variablesField(body)),
  };
}
