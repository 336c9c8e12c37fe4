import { z } from 'zod';
import type { LogClient } from '../../../core/client/log-client.ts';
import { codeOf, messageOf } from '../../../core/common/errors.ts';
import { readDeadLetters } from '../../../core/steps/dead-letters.ts';
import { deadLetterTopic } from '../../../core/steps/names.ts';
import { HttpError } from '../../http/api.ts';
import { countOne, readableRanges } from '../../metrics/ranges.ts';
import { type WatchedStep, watchedSteps } from '../../metrics/steps.ts';
import { refuseUnsafeReplay } from '../../pipeline/replay.ts';
import type { LetterPage, LetterQueue, LetterView } from '../model.ts';
import { type Call, inputOf, relationsOf, schemasFor, stepOf } from './call.ts';
import { DatumDecoder, keep, SchemaLookup } from './decode.ts';

const MAX_LETTERS = 50;

async function pendingCount(log: LogClient, { pipeline, name }: WatchedStep): Promise<number> {
  for await (const { offset } of readDeadLetters({ log, pipeline, name }, 'pending')) {
    const [range] = await readableRanges(log, [{ topic: deadLetterTopic(pipeline, name), partition: 0 }]);
    return range ? await countOne(log, { ...range, from: offset }) : 0;
  }
  return 0;
}

export async function listQueues({ observed }: Call): Promise<LetterQueue[]> {
  const { log } = observed;
  const topics = new Set(await log.admin.listTopics());
  const queues = watchedSteps(observed).map(async (step): Promise<LetterQueue[]> => {
    const topic = deadLetterTopic(step.pipeline, step.name);
    if (!topics.has(topic)) return [];
    return [{ step: step.name, kind: step.kind, topic, pending: await pendingCount(log, step) }];
  });
  return (await Promise.all(queues)).flat();
}

/** The oldest that have not been replayed. */
export async function listLetters(call: Call): Promise<LetterPage> {
  const { observed } = call;
  const { pipeline, name } = stepOf(call);
  const [schemas, relations] = [new SchemaLookup(observed.log, schemasFor(observed)), relationsOf(observed)];
  const letters: LetterView[] = [];
  for await (const letter of readDeadLetters({ log: observed.log, pipeline, name }, 'pending')) {
    if (letters.length === MAX_LETTERS) return { letters, more: true };
    const { offset, timestampMs, origin, code, error } = letter;
    const schema = relations.find(({ topic }) => topic === origin.topic)?.schema;
    const key = await new DatumDecoder(schemas, 'auto', schema?.key, schema?.window).decode(keep(letter.key));
    const value = await new DatumDecoder(schemas, 'auto', schema?.value).decode(keep(letter.value));
    letters.push({ offset, timestampMs, origin, code, error, key, value });
  }
  return { letters, more: false };
}

/** Status 409 with the code 40901 means that it can be done with `overwrite`. */
export async function replay(call: Call): Promise<{ replayed: number }> {
  const { overwrite } = inputOf(z.object({ overwrite: z.boolean().default(false) }), call);
  const { log } = call.observed;
  const step = stepOf(call);
  if (step.overall.state !== 'running') {
    throw new HttpError(409, `${step.name} is ${step.overall.state}. Only a running step can replay its dead letters.`);
  }
  await refuseUnsafeReplay(step, log, overwrite).catch((error: unknown) => {
    if (codeOf(error) !== 'CANNOT_REPLAY') throw error;
    throw new HttpError(step.onError === 'deadLetter' ? 40901 : 409, messageOf(error));
  });
  const replayed = await pendingCount(log, step);
  if (replayed > 0) await step.replay();
  const { error } = stepOf(call).overall;
  if (error !== undefined) throw new HttpError(409, `${step.name} did not start again: ${error}`);
  return { replayed };
}
