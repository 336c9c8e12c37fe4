import { HANDLERS } from '../../../../core/broker/apis/handlers.ts';
import { readClientId, responseHeaderHasTags } from '../../../../core/protocol/wire/frames.ts';
import { WireReader } from '../../../../core/protocol/wire/wire-reader.ts';

function show(message: unknown): string {
  return JSON.stringify(message, function (this: Record<string, unknown>, key, value) {
    const original = this[key];
    if (Buffer.isBuffer(original)) return `${original.length} bytes`;
    if (value === null || (key === 'errorCode' && value === 0) || key === 'throttleTimeMs') return undefined;
    return typeof value === 'bigint' ? String(value) : value;
  }).replaceAll('"', '');
}

/** A request and its reply, as the trace shows them. */
export function describeRequest(frame: Buffer): [string, (reply: Buffer) => string] {
  const reader = new WireReader(frame.subarray(4));
  const [key, version] = [reader.int16(), reader.int16(), reader.int32()];
  const api = HANDLERS.get(key)?.api;
  if (!api) return [`API ${key}`, () => `API ${key}`];
  if (api.name === 'ApiVersions') return [api.name, () => api.name];
  readClientId(reader, api, version);
  const describeReply = (reply: Buffer): string => {
    const body = new WireReader(reply.subarray(8));
    if (responseHeaderHasTags(api, version)) body.tags();
    return `${api.name} ${show(api.response.at(version).read(body))}`;
  };
  return [`${api.name} ${show(api.request.at(version).read(reader))}`, describeReply];
}
