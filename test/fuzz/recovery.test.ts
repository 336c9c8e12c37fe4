import { join } from 'node:path';
import { expect } from 'vitest';
import { consume, Fixture, FOLDER } from '../core/storage/fixture.ts';
import { damageBytes, fuzz, refusalOf } from './fuzzing.ts';

const OUTCOMES = ['whole', 'CORRUPT_MESSAGE', 'KAFKA_STORAGE_ERROR'];

fuzz(
  'a damaged data folder gives all its records or an error, and never other ones',
  300,
  OUTCOMES,
  () => async (dice) => {
    const fixture = await Fixture.start({ segmentBytes: dice.pick([300, 40_000]) });
    for (let index = 0, sequence = 0; index < 12; index++) {
      const records = [`k${index}=${'v'.repeat(dice.pick([1, 50, 6000]))}`];
      if (dice.chance(0.5)) {
        await fixture.write(records);
      } else {
        await fixture.write(records, { producerId: 1, baseSequence: sequence++, transactional: true });
        await fixture.end(1, dice.pick(['commit', 'abort']));
      }
      if (dice.chance(0.15)) await fixture.store.maintain();
    }
    const expected = consume(fixture.log);
    const closes = dice.chance(0.5);
    if (closes) await fixture.store.close();
    // A killed process leaves its segments whole, so that one damaged file never takes both copies of a batch.
    fixture.disk = fixture.disk.killProcess();
    const { disk } = fixture;
    const journals = disk.list(join(FOLDER, 'journal'))!.map((name) => join(FOLDER, 'journal', name));
    const documents = ['checkpoint', 'identity'].map((name) => join(FOLDER, name));
    const path = dice.pick(dice.pick([fixture.files('.log'), fixture.files(''), [...documents, ...journals]]));
    const intact = disk.contentOf(path);
    if (dice.chance(0.1)) await disk.remove(path);
    else disk.overwrite(path, damageBytes(dice, intact));

    let found: string[];
    try {
      await fixture.open();
      found = consume(fixture.log);
    } catch (error) {
      return refusalOf(error, path);
    }
    expect(found, path).toEqual(expected);
    await fixture.write(['later']);
    await fixture.losePower();
    expect(consume(fixture.log), path).toEqual([...expected, expect.stringMatching(/:later$/)]);
    return 'whole';
  },
);
