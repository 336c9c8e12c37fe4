import type { Assignor, GroupSubscriber, MemberAssignment, TopicPartition } from '../../../core/client/batch-api.ts';
import { present } from '../../../core/common/errors.ts';
import { affinity, balance, best, type Holder, type TaskOutline } from './balance.ts';
import { type Application, decodeMessage, encodeMessage, type Placement, type Share, taskIdOf } from './messages.ts';

interface Member extends Holder {
  readonly subscriber: GroupSubscriber;
  readonly application: Application;
  readonly active: string[];
  readonly standby: string[];
  readonly warming: string[];
}

interface AssignedTask extends TaskOutline {
  readonly partitions: readonly TopicPartition[];
}

/** Shares out whole tasks, cooperatively: one that changes hands has no owner for a round. */
export function taskAssignor(apply: () => Application): Assignor {
  return { name: 'millrace-tasks', cooperative: true, userData: () => encodeMessage(apply()), assign };
}

function assign(
  subscribers: readonly GroupSubscriber[],
  partitionCounts: ReadonlyMap<string, number>,
): Map<string, MemberAssignment> {
  const applicants = subscribers
    .map((subscriber) => ({ subscriber, application: decodeMessage<Application>(subscriber.userData) }))
    .sort((first, second) => (first.application.instanceId < second.application.instanceId ? -1 : 1));
  const { shape, stages } = present(
    best(applicants, ({ application }) => [Number(application.isAdmitted)]),
    'a member',
  ).application;
  const tasks = stages.flatMap(({ name, taskCount, topics, isStateful }) =>
    Array.from({ length: taskCount }, (_, partition): AssignedTask => {
      const partitions = topics.map((topic) => ({ topic, partition }));
      return { id: taskIdOf(name, partition), stage: name, isStateful, partitions };
    }),
  );
  const stageOf = new Map(stages.flatMap(({ name, topics }) => topics.map((topic) => [topic, name] as const)));
  const members = applicants.map(({ subscriber, application }): Member => {
    const owned = subscriber.ownedPartitions.map(({ topic, partition }) =>
      taskIdOf(stageOf.get(topic) ?? topic, partition),
    );
    const { running, warm, stored } = application;
    const holder = { owned: new Set(owned), running: new Set(running), warm: new Set(warm), stored: new Set(stored) };
    return { subscriber, application, ...holder, active: [], standby: [], warming: [] };
  });
  const admitted = members.filter(({ application }) => application.shape === shape);
  const deferred = deferredAmong(admitted);
  const takers = admitted.filter((member) => !deferred.includes(member));
  const isSettled = placeActive(tasks, takers, members);
  placeStandbys(tasks, takers);
  const grownTopic = stages
    .flatMap(({ sources, taskCount }) => sources.filter((topic) => (partitionCounts.get(topic) ?? 0) > taskCount))
    .at(0);
  const shares = members.map((member): Share => {
    const { application, active, standby, warming } = member;
    const { instanceId, url, shape: own } = application;
    return { instanceId, url, shape: own, active, standby, warming, isDeferred: deferred.includes(member) };
  });
  const userData = encodeMessage({ shape, shares, isSettled, grownTopic } satisfies Placement);
  const partitionsOf = new Map(tasks.map(({ id, partitions }) => [id, partitions]));
  return new Map(
    members.map(({ subscriber, active }) => [
      subscriber.memberId,
      { partitions: active.flatMap((id) => partitionsOf.get(id) ?? []), userData },
    ]),
  );
}

/** A task that moved to a newcomer would stand still until all the steps of that instance had started. */
function deferredAmong(members: readonly Member[]): Member[] {
  if (!members.some(({ application }) => application.isRunning)) return [];
  return members.filter(
    ({ application, owned }) => !application.isRunning && !application.wantsAll && owned.size === 0,
  );
}

/** Returns whether every task is where it belongs. */
function placeActive(tasks: readonly TaskOutline[], admitted: readonly Member[], all: readonly Member[]): boolean {
  const greedy = admitted.find(({ application }) => application.wantsAll);
  const large = new Set(greedy ? [] : admitted.flatMap(({ application }) => application.large));
  let isSettled = true;
  for (const [task, target] of balance(tasks, greedy ? [greedy] : admitted)) {
    const { id } = task;
    const isReady = ({ running, warm }: Member): boolean => running.has(id) || warm.has(id);
    // Large state is copied first, while the task goes on where its state is.
    const standIns = large.has(id) && !isReady(target) ? admitted.filter(isReady) : [];
    const runner = best(standIns, (member) => [affinity(member, task)]) ?? target;
    if (runner !== target) {
      target.standby.push(id);
      target.warming.push(id);
    }
    const owner = best(
      all.filter(({ owned }) => owned.has(id)),
      ({ subscriber }) => [subscriber.generationId],
    );
    const isFree = owner === undefined || owner === runner;
    (isFree ? runner.active : runner.standby).push(id);
    isSettled &&= isFree && runner === target;
  }
  return isSettled;
}

function placeStandbys(tasks: readonly TaskOutline[], members: readonly Member[]): void {
  const wanted = Math.max(...members.map(({ application }) => application.standbyReplicas));
  const stateful = tasks.filter(({ isStateful }) => isStateful);
  const fairCount = Math.ceil((stateful.length * wanted) / members.length);
  for (const task of stateful) {
    const others = new Set(members.filter(({ active, standby }) => ![...active, ...standby].includes(task.id)));
    for (let copies = members.length - others.size; copies <= wanted; copies++) {
      const member = best(others, (each) => {
        const count = each.standby.length;
        return [Number(count < fairCount), affinity(each, task), -count];
      });
      if (!member) break;
      member.standby.push(task.id);
      others.delete(member);
    }
  }
}
