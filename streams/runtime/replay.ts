import { learnerOf } from '../../core/schema/formats/framing.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import { cannotReplay, cursorOf, type DeadLetter, Replay } from '../../core/steps/dead-letters.ts';
import type { StepContext } from '../../core/steps/step.ts';
import type { Input } from './input.ts';
import { partitionKey } from './resources.ts';
import type { Session } from './session.ts';

/** Gives each dead letter to the input that rejected it, which may be a repartition topic. None may hold a record that it has peeked at. */
export async function replayDeadLetters(
  context: StepContext,
  { producer, effects }: Session,
  inputs: ReadonlyMap<string, Input>,
  commit: () => Promise<void>,
): Promise<void> {
  const take = async (letter: DeadLetter): Promise<void> => {
    const cursor = cursorOf(letter);
    const input = inputs.get(partitionKey(cursor));
    const learn = input && learnerOf(input.plan.serdes.key, input.plan.serdes.value);
    await learn?.(schemasOf(context), cursor.key, cursor.value);
    if (letter.bytesOmitted) effects.reject(cannotReplay('its bytes were too large to keep'), letter);
    else if (!input) effects.reject(cannotReplay('it did not come from an input that the step has now'), letter);
    else if (!input.replay(cursor))
      effects.reject(cannotReplay("the table's later changes have allowed for it"), letter);
  };
  const replay = await Replay.open(context, producer);
  await replay.run(take, async () => (effects.full ? commit() : undefined));
  // The mark must commit even if the letters changed nothing.
  effects.journal.sizeBytes++;
  await commit();
}
