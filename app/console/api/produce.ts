import { z } from 'zod';
import type { RecordMetadata } from '../../../core/client/api.ts';
import { spanOf } from '../../../core/common/bytes.ts';
import { BadRecordError, describeError } from '../../../core/common/errors.ts';
import { parseJsonData } from '../../../core/schema/formats/framed-data.ts';
import { bufferEncoder, noSchemaFor } from '../../../core/schema/formats/serializers.ts';
import { checkJson } from '../../../core/schema/row-serde.ts';
import { HttpError } from '../../http/api.ts';
import { encodeBinary } from '../../http/rest/formats.ts';
import { WRITE_FORMATS } from '../model.ts';
import { type Call, inputOf, internalAmong, schemasFor, topicOf } from './call.ts';

const datum = z.object({ format: z.enum(WRITE_FORMATS), text: z.string().default('') });
const request = z.object({
  key: datum,
  value: datum,
  partition: z.int().min(0).optional(),
  headers: z
    .array(z.object({ key: z.string(), value: z.string() }))
    .max(100)
    .default([]),
});

/** JSON is checked and then sent as it was typed, with every digit. */
async function encode(call: Call, part: string, { format, text }: z.infer<typeof datum>): Promise<Buffer | null> {
  try {
    if (format === 'null') return null;
    if (format === 'base64') return encodeBinary(text);
    if (format === 'json') checkJson(spanOf(text));
    if (format !== 'schema') return Buffer.from(text);
    const subject = `${call.name}-${part}`;
    const schema = await schemasFor(call.observed).version(subject, 'latest');
    if (!schema) throw noSchemaFor(subject);
    return bufferEncoder(schema, { json: true })(parseJsonData(text));
  } catch (error) {
    if (!(error instanceof BadRecordError)) throw error;
    throw new HttpError(400, `The ${part} cannot be written: ${describeError(error)}`);
  }
}

export async function produce(call: Call): Promise<RecordMetadata> {
  const { partition, headers, ...data } = inputOf(request, call);
  const { topic, partitions } = await topicOf(call);
  if (internalAmong(await call.observed.log.admin.listTopics())(topic)) {
    throw new HttpError(403, `${topic} is Millrace's own, and a record from elsewhere could stop what reads it.`);
  }
  if ((partition ?? 0) >= partitions.length) throw new HttpError(404, `${topic} has no partition ${partition}.`);
  const [key, value] = [await encode(call, 'key', data.key), await encode(call, 'value', data.value)];
  const producer = call.observed.log.producer();
  try {
    return await producer.send({ topic, key, value, headers, partition });
  } finally {
    await producer.close();
  }
}
