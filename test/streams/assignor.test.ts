import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { LogClient } from '../../core/client/log-client.ts';
import { taskAssignor } from '../../streams/runtime/group/assignor.ts';
import {
  type Application,
  decodeMessage,
  encodeMessage,
  type Placement,
} from '../../streams/runtime/group/messages.ts';
import { StoreFolders, UNUSED_STORE_MS } from '../../streams/stores/store-folders.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { seededRandom } from '../support/seeded.ts';
import { stepContext } from '../support/step-context.ts';
import { temporaryFolder } from '../support/temporary.ts';

const stagesOf = (counts: number[]) =>
  counts.map((taskCount, index) => {
    const name = `s${index}`;
    return { name, taskCount, topics: [name], sources: [name], isStateful: true };
  });

type Member = Partial<Application> & { instanceId: string };

function place(counts: number[], members: Member[], partitionCounts = new Map<string, number>()) {
  const defaults = { shape: 'same', stages: stagesOf(counts), isAdmitted: true, wantsAll: false, standbyReplicas: 0 };
  const subscribers = members.map((member) => {
    const application = { ...defaults, isRunning: true, running: [], warm: [], stored: [], large: [], ...member };
    const ownedPartitions = application.running.map((id) => ({
      topic: id.split('/')[0]!,
      partition: +id.split('/')[1]!,
    }));
    const userData = encodeMessage(application);
    return {
      memberId: member.instanceId,
      groupInstanceId: null,
      topics: [],
      generationId: 1,
      ownedPartitions,
      userData,
    };
  });
  const assignor = taskAssignor(() => expect.unreachable());
  const [assignment] = assignor.assign(subscribers, partitionCounts).values();
  return decodeMessage<Placement>(assignment!.userData!);
}

const spread = (counts: number[]) => Math.max(...counts) - Math.min(...counts);

test.each([1, 2, 3, 4, 5])('tasks end up balanced, stay put, and never have two owners (seed %i)', (seed) => {
  const { below } = seededRandom(seed);
  const counts = Array.from({ length: 1 + below(5) }, () => 1 + below(12));
  const total = counts.reduce((sum, count) => sum + count);
  let members: Member[] = [];
  const round = () => {
    const placement = place(counts, members);
    const owners = new Map(members.flatMap(({ instanceId, running = [] }) => running.map((id) => [id, instanceId])));
    members = placement.shares.map(({ instanceId, active, standby }) => {
      for (const id of active) expect(owners.get(id) ?? instanceId).toBe(instanceId);
      return { instanceId, running: active, warm: [...active, ...standby], standbyReplicas: 1 };
    });
    return placement;
  };
  for (let change = 0; change < 30; change++) {
    if (members.length > 1 && below(3) === 0) members.splice(below(members.length), 1);
    else members.push({ instanceId: `${below(1000)}-${change}` });
    round();
    const { shares, isSettled } = round();
    expect(isSettled).toBe(true);
    expect(new Set(shares.flatMap(({ active }) => active)).size).toBe(total);
    for (const prefix of ['s', ...counts.map((_, index) => `s${index}/`)]) {
      expect(spread(shares.map(({ active }) => active.filter((id) => id.startsWith(prefix)).length))).toBeLessThan(2);
    }
    expect(shares.flatMap(({ standby }) => standby)).toHaveLength(shares.length > 1 ? total : 0);
    expect(round().shares.map(({ active }) => active.toSorted())).toEqual(
      shares.map(({ active }) => active.toSorted()),
    );
  }
});

test('a free task goes to a warm copy before a stale one, and to that before none', () => {
  const members = [
    { instanceId: 'a' },
    { instanceId: 'b', stored: ['s0/0', 's0/1'] },
    { instanceId: 'c', stored: ['s0/0'], warm: ['s0/0'] },
  ];
  expect(place([3], members).shares.map(({ active }) => active)).toEqual([['s0/2'], ['s0/1'], ['s0/0']]);
});

test('the plan that runs prevails over a newcomer, and a partition that it lacks is reported', () => {
  const newcomer = { instanceId: 'a', shape: 'new', isAdmitted: false, stages: stagesOf([2]) };
  expect(place([1], [newcomer, { instanceId: 'b' }], new Map([['s0', 2]]))).toMatchObject({
    shape: 'same',
    grownTopic: 's0',
    shares: [{ active: [] }, { active: ['s0/0'] }],
  });
});

test('local state that has long been unused is removed, also that of an earlier run', async () => {
  const clock = new ManualClock();
  const stateDirectory = temporaryFolder();
  const context = stepContext({ clock } as unknown as LogClient, { name: 'step', kind: 'job', stateDirectory });
  const names = ['gone-0', 'kept-0'];
  for (const name of names) await (await new StoreFolders(context).open(name)).close();
  const folders = new StoreFolders(context);
  await folders.find();
  const kept = await folders.open('kept-0');
  const leftAfter = async (waitMs: number) => {
    clock.advance(waitMs);
    await folders.removeUnused();
    return names.filter((name) => existsSync(join(stateDirectory, 'stores', name)));
  };
  expect([await leftAfter(UNUSED_STORE_MS - 1), await leftAfter(1)]).toEqual([names, ['kept-0']]);
  await kept.close();
});
