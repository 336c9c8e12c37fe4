import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { routineError } from '../refusal.ts';

export const MAX_PARTITIONS = 50_000;
/** Their folders are made in one go, while other requests wait. */
const MAX_ADDED_PARTITIONS = 10_000;
export const MAX_NAME_LENGTH = 249;

export function checkTopicName(name: string): void {
  if (/^[a-zA-Z0-9._-]+$/.test(name) && name.length <= MAX_NAME_LENGTH && name !== '.' && name !== '..') return;
  throw new KafkaError(ErrorCode.InvalidTopicException, {
    message: `"${name.slice(0, 300)}" cannot name a topic.`,
    hint: `Use up to ${MAX_NAME_LENGTH} ASCII letters, digits, dots, underscores and hyphens.`,
  });
}

export function checkPartitionCount(added: number, existing: number): void {
  if (added > MAX_ADDED_PARTITIONS) {
    throw new KafkaError(ErrorCode.InvalidPartitions, `Up to ${MAX_ADDED_PARTITIONS} partitions can be added at once.`);
  }
  if (added >= 1 && existing + added <= MAX_PARTITIONS) return;
  throw new KafkaError(
    ErrorCode.InvalidPartitions,
    added < 1
      ? 'A topic needs at least one partition.'
      : `A broker or cluster holds up to ${MAX_PARTITIONS} partitions. It has ${existing}, and ${added} more were asked for.`,
  );
}

export function checkReplicationFactor(factor: number, brokerCount: number): void {
  if (factor >= 1 && factor <= brokerCount) return;
  const brokers = brokerCount === 1 ? 'one broker' : `${brokerCount} brokers`;
  throw new KafkaError(ErrorCode.InvalidReplicationFactor, `The replication factor is ${factor}, with ${brokers}.`);
}

export function checkReplicas(replicas: readonly number[], knownIds: readonly number[]): void {
  const isDistinct = replicas.length > 0 && new Set(replicas).size === replicas.length;
  if (isDistinct && replicas.every((nodeId) => knownIds.includes(nodeId))) return;
  throw new KafkaError(ErrorCode.InvalidReplicaAssignment, {
    message: `A partition cannot be placed on the brokers [${replicas.slice(0, 20)}].`,
    hint: `Name one or more of the brokers [${knownIds.toSorted((left, right) => left - right)}], each once.`,
  });
}

export function unknownTopic(name: string, partition?: number): KafkaError {
  const shown = name.slice(0, MAX_NAME_LENGTH);
  const what = partition === undefined ? `The topic ${shown}` : `Partition ${partition} of the topic ${shown}`;
  return routineError(ErrorCode.UnknownTopicOrPartition, `${what} does not exist.`);
}
