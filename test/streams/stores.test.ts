import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { PartitionWriter } from '../../core/client/batch-api.ts';
import { present } from '../../core/common/errors.ts';
import { LmdbStore } from '../../core/state/lmdb-store.ts';
import { MemoryStore } from '../../core/state/memory-store.ts';
import { Journal } from '../../streams/stores/journal.ts';
import { LoggedStore } from '../../streams/stores/logged-store.ts';
import { SAVE_BYTES, StoreSet } from '../../streams/stores/store-set.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { seededRandom } from '../support/seeded.ts';
import { stepContext } from '../support/step-context.ts';
import { type Build, harness, named, number, numbers, text } from './harness.ts';

const MEBIBYTE = 'x'.repeat(1024 * 1024);
const COMMITS_TO_SAVE = SAVE_BYTES / MEBIBYTE.length;

/** Stores on the real log, timed by a clock that the test moves. */
async function stored() {
  const { log, folder } = await harness({});
  await log.admin.createTopics([{ topic: 'changes', partitions: 1, config: { 'max.message.bytes': '4000000' } }]);
  const producer = log.batchProducer({ transactionalId: 'stores', maxRecordBytes: 4_000_000 });
  await producer.init();
  const changelog = present((await producer.topic('changes')).partitions[0], 'changelog');
  const clock = new ManualClock();
  const timed = new Proxy(log, { get: (target, name: keyof typeof log) => (name === 'clock' ? clock : target[name]) });
  const context = stepContext(timed, { name: 'step', kind: 'job', stateDirectory: join(folder, 'state') });
  const saves = vi.spyOn(LmdbStore.prototype, 'write');
  let stores: StoreSet | undefined;
  onTestFinished(async () => {
    saves.mockRestore();
    await stores?.close();
    await producer.close();
  });
  /** Drops what is not saved, as a crash does. */
  const restart = async () => {
    await stores?.close();
    const tasks = [{ id: 'task', changelogs: new Map([['store', changelog]]) }];
    const set = await StoreSet.open(context, tasks, () => stores?.replay());
    stores = set;
    await set.hold(tasks, { changes: 'id' }, () => changelog);
    set.replay();
    await vi.waitUntil(() => set.hasReached('task', () => changelog.endOffset), 60_000);
    const store = set.activate('task', () => changelog, new Journal()).get('store')!;
    const commit = async (value: string) => {
      producer.begin();
      store.put('key', value);
      set.writeChangelogs();
      await producer.commit();
      set.markCommitted();
    };
    return { set, store, commit };
  };
  return { clock, saves, restart };
}

test('a long changelog tail is saved though it has one key, but after a crash only once work has gone on', async () => {
  const { saves, restart } = await stored();
  const first = await restart();
  for (let count = 0; count < COMMITS_TO_SAVE; count++) await first.commit(MEBIBYTE);
  const { set, store, commit } = await restart();
  await set.saveIfDue();
  expect([saves.mock.calls.length, store.get('key') === MEBIBYTE]).toEqual([0, true]);
  for (let count = 0; count < COMMITS_TO_SAVE / 4; count++) {
    await commit(MEBIBYTE);
    await set.saveIfDue();
  }
  expect(saves).toHaveBeenCalledOnce();
}, 120_000);

test('a store that is slow to save is saved less often', async () => {
  const { clock, saves, restart } = await stored();
  const { set, commit } = await restart();
  saves.mockImplementation(async () => void clock.advance(2000));
  const savesAfter = async (waitMs: number) => {
    await commit('value');
    clock.advance(waitMs);
    await set.saveIfDue();
    return saves.mock.calls.length;
  };
  expect([await savesAfter(5000), await savesAfter(5000), await savesAfter(35_000)]).toEqual([1, 1, 2]);
});

test.each([1, 2, 3])('ranges agree with a map through undoing, commits and saves (seed %i)', async (seed) => {
  const { below } = seededRandom(seed);
  const journal = new Journal();
  const changelog = { topic: 'changes', endOffset: 0 };
  const store = new LoggedStore(new MemoryStore(), changelog as PartitionWriter, 'id', journal);
  let [kept, committed] = [new Map<string, string>(), new Map<string, string>()];
  const inOrder = (map: Map<string, string>) => [...map].sort(([first], [second]) => (first < second ? -1 : 1));
  for (let round = 0; round < 150; round++) {
    const current = new Map(kept);
    const [first, deletes] = [below(1000), below(2) === 0];
    for (let index = first; index < first + below(4000); index++) {
      const key = String(index).padStart(4, '0');
      store.put(key, deletes ? null : String(round));
      if (deletes) current.delete(key);
      else current.set(key, String(round));
    }
    if (below(4) === 0) journal.undo();
    else kept = current;
    journal.keep();
    if (below(2) === 0) {
      changelog.endOffset++;
      store.markCommitted();
      committed = kept;
      if (below(10) === 0) await store.save(0);
    }
    expect(store.entries('0', ':').join()).toBe(inOrder(kept).join());
    expect(store.committedEntries('0', ':', 5000).join()).toBe(inOrder(committed).join());
  }
});

test.each([1, 2])('a foreign-key join remembers a deleted row only across tasks (%i partitions)', async (left) => {
  const { send, run, read, values } = await harness({ left, right: 1 });
  const joining: Build = (graph) =>
    graph
      .table('left', { ...numbers, store: named('left') })
      .joinForeign(graph.table('right', { ...numbers, store: named('right') }), {
        kind: 'inner',
        store: named('joined'),
        key: text,
        rightKey: text,
        leftValue: number,
        rightValue: number,
        foreignKey: String,
        join: (left, right) => left + (right ?? 0),
      })
      .to('out', numbers);
  await send('right', [{ key: '1', value: 10 }]);
  await run(joining);
  for (const value of [1, null, 1, null]) {
    await send('left', [{ key: 'a', value }]);
    await run(joining);
  }
  expect(await values('out')).toEqual([11, null, 11, null]);
  const last = (await read('test.changelog.step.joined.resolve')).at(-1);
  expect(last).toMatchObject({ key: 'a', raw: left === 1 ? null : expect.any(String) });
});
