import { codeOf } from '../../common/errors.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { Metadata } from '../../protocol/messages/cluster.ts';
import { isInternalTopic } from '../../protocol/messages/internal-topics.ts';
import type { ResponseInput } from '../../protocol/wire/api.ts';
import { NO_LEADER } from '../metadata/partition-state.ts';
import { checkTopicName } from '../metadata/topic-rules.ts';
import type { Topic } from '../metadata/topic-view.ts';
import { refusalOf } from '../refusal.ts';
import { describeBroker, describeBrokers, refuseWhileCutOff } from './brokers.ts';
import { distinctBy } from './distinct.ts';
import { type Handler, handler, mapInTurn, type RequestContext } from './handler.ts';

type TopicAnswer = ResponseInput<typeof Metadata>['topics'][number];

/** The other topics of a request are told to ask again. */
const MAX_AUTO_CREATIONS = 100;

function describeTopic({ name, id, partitions: states }: Topic, context: RequestContext): TopicAnswer {
  const { config, replicas, members } = context.broker;
  const partitions = states.map((state, partition) => {
    const isOffline = (nodeId: number): boolean =>
      nodeId === config.nodeId ? replicas.find(name, partition)?.log.failure !== undefined : !members.get(nodeId);
    const isLed = !isOffline(state.leader) && describeBroker(context, state.leader) !== undefined;
    return {
      partition,
      ...(isLed ? { leader: state.leader } : { errorCode: ErrorCode.LeaderNotAvailable, leader: NO_LEADER }),
      leaderEpoch: state.leaderEpoch,
      replicas: state.replicas,
      inSyncReplicas: state.inSync,
      offlineReplicas: state.replicas.filter(isOffline),
    };
  });
  return { name, topicId: id, internal: isInternalTopic(name), partitions };
}

async function describeNamed(name: string, mayCreate: boolean, context: RequestContext): Promise<TopicAnswer> {
  const { topics, config } = context.broker;
  try {
    checkTopicName(name);
    if (mayCreate && !topics.get(name)) {
      await topics.create(name, topics.place(config.number('num.partitions')), {}).catch((error: unknown) => {
        if (codeOf(error) !== 'TOPIC_ALREADY_EXISTS') throw error;
      });
    }
    return describeTopic(topics.require(name), context);
  } catch (error) {
    const { errorCode } = refusalOf(error);
    // Clients do not expect a timeout of Metadata, and would give up.
    const told = errorCode === ErrorCode.RequestTimedOut ? ErrorCode.LeaderNotAvailable : errorCode;
    return { name, errorCode: told, partitions: [] };
  }
}

export const metadata: Handler = handler(Metadata, async (request, context) => {
  refuseWhileCutOff(context);
  const { broker, version } = context;
  const mayCreate = request.allowAutoCreation && broker.config.flag('auto.create.topics.enable');
  const asked = version === 0 && request.topics?.length === 0 ? null : request.topics;
  const distinct = asked && distinctBy(asked, ({ name, topicId }) => name || topicId);
  // A topic may have just been made through another broker.
  if (broker.cluster && (distinct?.some(({ name }) => !broker.topics.get(name ?? '')) ?? true))
    await broker.members.catchUp();
  let creations = 0;
  const topics = distinct
    ? await mapInTurn(distinct, context, async ({ name, topicId }): Promise<TopicAnswer> => {
        const identified = name ? undefined : broker.topics.withId(topicId);
        if (identified) return describeTopic(identified, context);
        if (!name && version >= 12) return { errorCode: ErrorCode.UnknownTopicId, topicId, partitions: [] };
        if (mayCreate && name && !broker.topics.get(name) && ++creations > MAX_AUTO_CREATIONS) {
          return { name, errorCode: ErrorCode.LeaderNotAvailable, partitions: [] };
        }
        return describeNamed(name ?? '', mayCreate, context);
      })
    : broker.topics.all().map((topic) => describeTopic(topic, context));
  return {
    brokers: describeBrokers(context),
    clusterId: broker.clusterId,
    controllerId: broker.members.controllerId,
    topics,
  };
});
