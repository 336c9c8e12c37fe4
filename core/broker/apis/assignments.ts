// Requests that move leaders and replicas. Any broker serves them, since each is a compare-and-swap.
import type { TopicPartition } from '../../client/batch-api.ts';
import { byTopic, flatten, flattenNumbers } from '../../client/partitions.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import {
  AlterPartitionReassignments,
  ElectLeaders,
  ListPartitionReassignments,
} from '../../protocol/messages/cluster.ts';
import * as steps from '../metadata/partition-state.ts';
import { checkReplicas } from '../metadata/topic-rules.ts';
import type { Topic } from '../metadata/topic-view.ts';
import { type Refusal, refusalOf, routineError } from '../refusal.ts';
import { distinctPartitions } from './distinct.ts';
import { type BrokerParts, type Handler, handler } from './handler.ts';

const UNCLEAN_ELECTION = 1;

type Outcome = TopicPartition & Partial<Refusal>;

function allPartitions({ topics }: BrokerParts): TopicPartition[] {
  return topics.all().flatMap(({ name, partitions }) => partitions.map((_, partition) => ({ topic: name, partition })));
}

/** Takes a step, which may throw a refusal, on each partition. A single broker's steps never change anything. */
async function changeEach<Asked extends TopicPartition>(
  { topics, cluster }: BrokerParts,
  asked: readonly Asked[],
  step: (state: steps.PartitionState, asked: Asked, topic: Topic) => steps.PartitionState,
): Promise<Outcome[]> {
  const outcomes = new Map<Asked, Partial<Refusal>>();
  const attempt = (each: Asked): steps.PartitionState | undefined => {
    try {
      const next = step(topics.requirePartition(each.topic, each.partition), each, topics.require(each.topic));
      outcomes.set(each, {});
      return next;
    } catch (error) {
      outcomes.set(each, refusalOf(error));
      return undefined;
    }
  };
  const changing = asked.filter((each) => attempt(each) !== undefined);
  const byPlace = new Map(changing.map((each) => [`${each.topic}-${each.partition}`, each]));
  const places = changing.map(({ topic, partition }) => ({ topicId: topics.require(topic).id, index: partition }));
  try {
    await cluster?.changes.apply(
      places,
      (state, { name }, index) => attempt(byPlace.get(`${name}-${index}`) as Asked) ?? state,
    );
  } catch (error) {
    for (const each of changing) outcomes.set(each, refusalOf(error));
  }
  return asked.map((each) => ({ topic: each.topic, partition: each.partition, ...outcomes.get(each) }));
}

function elect(state: steps.PartitionState, isUnclean: boolean, isReady: steps.IsReady): steps.PartitionState {
  if (isUnclean ? state.leader !== steps.NO_LEADER : state.leader === state.replicas[0]) {
    throw routineError(ErrorCode.ElectionNotNeeded, 'The partition has that leader already.');
  }
  const next = isUnclean ? steps.withUncleanLeader(state, isReady) : steps.withPreferredLeader(state, isReady);
  if (next !== state) return next;
  if (isUnclean) throw routineError(ErrorCode.EligibleLeadersNotAvailable, 'None of its replicas is running.');
  throw routineError(ErrorCode.PreferredLeaderNotAvailable, `Broker ${state.replicas[0]} is not in sync.`);
}

export const electLeaders: Handler = handler(ElectLeaders, async (request, { broker }) => {
  await broker.members.catchUp();
  const isReady = (nodeId: number): boolean => broker.members.get(nodeId)?.status === 'ready';
  const isUnclean = request.electionType === UNCLEAN_ELECTION;
  const asked = request.topics ? flattenNumbers(distinctPartitions(request.topics)) : allPartitions(broker);
  const outcomes = await changeEach(broker, asked, (state, _, { config }) => {
    // A replica that has lost nothing comes first, even if the controller has yet to say so.
    const clean =
      isUnclean && state.leader === steps.NO_LEADER
        ? steps.withReadyLeader(state, isReady, config.minInSyncReplicas)
        : state;
    return clean === state ? elect(state, isUnclean, isReady) : clean;
  });
  const told = outcomes.filter(({ errorCode }) => request.topics || errorCode !== ErrorCode.ElectionNotNeeded);
  return { topics: byTopic(told, (each) => each) };
});

export const alterPartitionReassignments: Handler = handler(
  AlterPartitionReassignments,
  async (request, { broker }) => {
    await broker.members.catchUp();
    const knownIds = broker.members.knownIds();
    const outcomes = await changeEach(broker, flatten(distinctPartitions(request.topics)), (state, { replicas }) => {
      if (replicas) checkReplicas(replicas, knownIds);
      const to = replicas ?? state.reassignment?.from;
      if (!to) throw new KafkaError(ErrorCode.NoReassignmentInProgress, 'The partition is not being reassigned.');
      return steps.withReassignment(state, to);
    });
    return { topics: byTopic(outcomes, (each) => each) };
  },
);

export const listPartitionReassignments: Handler = handler(ListPartitionReassignments, async (request, { broker }) => {
  await broker.members.catchUp();
  const asked = request.topics ? flattenNumbers(distinctPartitions(request.topics)) : allPartitions(broker);
  const moving = asked.flatMap((each) => {
    const { replicas = [], reassignment } = broker.topics.partition(each.topic, each.partition) ?? {};
    if (!reassignment) return [];
    const { from, to } = reassignment;
    return [{ ...each, replicas, adding: steps.without(to, from), removing: steps.without(replicas, to) }];
  });
  return { topics: byTopic(moving, (each) => each) };
});
