import { present } from '../../common/errors.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { isInternalTopic } from '../../protocol/messages/internal-topics.ts';
import { CreatePartitions, CreateTopics, DeleteTopics } from '../../protocol/messages/topics.ts';
import type { RequestOf } from '../../protocol/wire/api.ts';
import { NO_UUID } from '../../protocol/wire/fields.ts';
import { checkOverrides } from '../config/check.ts';
import { TOPIC_SETTINGS } from '../config/topic-settings.ts';
import { placeReplicas } from '../metadata/placement.ts';
import { checkReplicas } from '../metadata/topic-rules.ts';
import type { Topic } from '../metadata/topic-view.ts';
import type { Assignment } from '../metadata/topics.ts';
import { orRefusal } from '../refusal.ts';
import { describeTopicConfig } from './configs.ts';
import { type BrokerParts, type Handler, handler, mapInTurn, type RequestContext } from './handler.ts';

const BROKER_DEFAULT = -1;
/** The answer repeats every setting for each topic. */
const MAX_TOPICS_PER_REQUEST = 10_000;

function assignmentOf(topic: RequestOf<typeof CreateTopics>['topics'][number], broker: BrokerParts): Assignment {
  const { partitionCount, replicationFactor, assignments } = topic;
  if (assignments.length === 0) {
    const count = partitionCount === BROKER_DEFAULT ? broker.config.number('num.partitions') : partitionCount;
    broker.topics.checkNew(topic.name, count);
    return broker.topics.place(count, replicationFactor);
  }
  if (partitionCount !== BROKER_DEFAULT || replicationFactor !== BROKER_DEFAULT) {
    throw new KafkaError(ErrorCode.InvalidRequest, 'Give either a replica assignment or the two counts.');
  }
  const sorted = assignments.toSorted((a, b) => a.partition - b.partition);
  const missing = sorted.findIndex(({ partition }, index) => partition !== index);
  if (missing >= 0) throw new KafkaError(ErrorCode.InvalidReplicaAssignment, `Partition ${missing} is missing.`);
  broker.topics.checkNew(topic.name, sorted.length);
  return checked(sorted, broker);
}

function checked(assignments: readonly { readonly replicas: readonly number[] }[], broker: BrokerParts): Assignment {
  const knownIds = broker.members.knownIds();
  for (const { replicas } of assignments) checkReplicas(replicas, knownIds);
  return assignments.map(({ replicas }) => replicas);
}

/** Goes on round the brokers from where the topic's first partition is. */
function placeMore({ partitions }: Topic, added: number, { topics, members }: BrokerParts): Assignment {
  const { reassignment, replicas } = present(partitions[0], 'a partition');
  const first = reassignment?.to ?? replicas;
  const brokers = members.ready();
  const start = brokers.findIndex((_, turn) => placeReplicas(brokers, turn, 1)[0] === first[0]);
  return topics.place(added, first.length, Math.max(start, 0) + partitions.length);
}

/** Answers each topic in turn, by metadata that has every change made through other brokers. */
async function eachTopic<Item, Result>(
  items: readonly Item[],
  context: RequestContext,
  answer: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  await context.broker.members.catchUp();
  return mapInTurn(items, context, answer);
}

/** The coordinators find their state by partition number, so these topics must stay as they are. */
export function refuseInternal(name: string): void {
  if (isInternalTopic(name)) throw new KafkaError(ErrorCode.InvalidRequest, `The topic ${name} is the broker's own.`);
}

export const createTopics: Handler = handler(CreateTopics, async (request, context) => ({
  topics: await eachTopic(request.topics, context, async (topic) => ({
    name: topic.name,
    ...(await orRefusal(async () => {
      if (request.topics.length > MAX_TOPICS_PER_REQUEST) {
        throw new KafkaError(ErrorCode.PolicyViolation, `A request creates up to ${MAX_TOPICS_PER_REQUEST} topics.`);
      }
      const replicas = assignmentOf(topic, context.broker);
      const overrides = checkOverrides(TOPIC_SETTINGS, topic.configs);
      const made = request.validateOnly
        ? undefined
        : await context.broker.topics.create(topic.name, replicas, overrides);
      const configs = describeTopicConfig(context.broker.config, overrides).map(({ synonyms: _, ...entry }) => entry);
      return {
        topicId: made?.id ?? NO_UUID,
        partitionCount: replicas.length,
        replicationFactor: replicas[0]?.length ?? 0,
        configs,
      };
    })),
  })),
}));

export const deleteTopics: Handler = handler(DeleteTopics, async (request, context) => ({
  topics: await eachTopic(
    [...request.topics, ...request.names.map((name) => ({ name, topicId: NO_UUID }))],
    context,
    async (asked) => ({
      ...asked,
      ...(await orRefusal(async () => {
        if (!context.broker.config.flag('delete.topic.enable')) {
          throw new KafkaError(ErrorCode.TopicDeletionDisabled, 'delete.topic.enable is false.');
        }
        const topic =
          asked.name === null ? context.broker.topics.withId(asked.topicId) : context.broker.topics.require(asked.name);
        if (!topic) throw new KafkaError(ErrorCode.UnknownTopicId, `No topic has the id ${asked.topicId}.`);
        refuseInternal(topic.name);
        await context.broker.topics.delete(topic.name);
        return { name: topic.name, topicId: topic.id };
      })),
    }),
  ),
}));

export const createPartitions: Handler = handler(CreatePartitions, async (request, context) => ({
  topics: await eachTopic(request.topics, context, async ({ name, count, assignments }) => ({
    name,
    ...(await orRefusal(async () => {
      refuseInternal(name);
      const assign = (topic: Topic): Assignment => {
        const added = count - topic.partitions.length;
        if (!assignments) return placeMore(topic, added, context.broker);
        if (assignments.length === added) return checked(assignments, context.broker);
        throw new KafkaError(ErrorCode.InvalidReplicaAssignment, `${added} partitions need as many assignments.`);
      };
      if (request.validateOnly) assign(context.broker.topics.checkGrowth(name, count));
      else await context.broker.topics.grow(name, count, assign);
      return {};
    })),
  })),
}));
