import { delay } from '../../platform/clock.ts';
import { Codec, loadCodec } from '../../protocol/compression.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { isInternalTopic } from '../../protocol/messages/internal-topics.ts';
import { Produce } from '../../protocol/messages/records.ts';
import { TRANSACTIONS_V2_SINCE } from '../../protocol/messages/transactions.ts';
import { BatchFlag, type BatchHeader } from '../../protocol/record-batch.ts';
import type { RequestOf, ResponseInput } from '../../protocol/wire/api.ts';
import { checkBatchHeader, checkRecords } from '../check-batch.ts';
import type { TopicConfig } from '../config/topic-config.ts';
import { refusalOf } from '../refusal.ts';
import type { Leadership } from '../replication/leadership.ts';
import { type Admission, admit } from '../transactions/admission.ts';
import type { TransactionalProducer } from '../transactions/coordinator.ts';
import { type Handler, handler, mapPartitions, type RequestContext, TURN_MS } from './handler.ts';
import { awaitsStart, noteRefusal } from './missed-starts.ts';

const ZSTD_SINCE = 7;

type Request = RequestOf<typeof Produce>;
type Answer = ResponseInput<typeof Produce>['topics'][number]['partitions'][number];

/** One partition's batch on its way in. Once `answer` has an error, nothing more happens to it. */
class Write {
  answer: Answer;
  batch: Buffer;
  target: { readonly leadership: Leadership; readonly config: TopicConfig; readonly header: BatchHeader } | undefined;
  endOffset: number = 0;
  readonly topic: string;

  constructor(topic: string, partition: number, batch: Buffer | null) {
    this.topic = topic;
    this.answer = { partition };
    this.batch = batch ?? Buffer.alloc(0);
  }

  attempt(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.refuse(error);
    }
  }

  refuse(error: unknown): void {
    const { errorCode, errorMessage } = refusalOf(error);
    const code = errorCode === ErrorCode.ProducerFenced ? ErrorCode.InvalidProducerEpoch : errorCode;
    // Producers retry this one, where trouble with a coordinator is not something they expect of Produce.
    const isPassing = code === ErrorCode.CoordinatorNotAvailable || code === ErrorCode.ConcurrentTransactions;
    this.answer = {
      partition: this.answer.partition,
      errorCode: isPassing ? ErrorCode.NotEnoughReplicas : code,
      errorMessage,
    };
    this.target = undefined;
  }
}

function locate(write: Write, request: Request, { broker, version }: RequestContext): void {
  if (request.acks < -1 || request.acks > 1)
    throw new KafkaError(ErrorCode.InvalidRequiredAcks, 'acks must be -1, 0 or 1.');
  const leadership = broker.replicas.leadership(write.topic, write.answer.partition);
  if (isInternalTopic(write.topic)) throw new KafkaError(ErrorCode.InvalidTopicException, 'The topic is internal.');
  const { config } = broker.topics.require(write.topic);
  const header = checkBatchHeader(write.batch, config);
  if ((header.attributes & BatchFlag.codecMask) === Codec.zstd && version < ZSTD_SINCE) {
    throw new KafkaError(ErrorCode.UnsupportedCompressionType, `zstd needs version ${ZSTD_SINCE} of Produce.`);
  }
  if (header.attributes & BatchFlag.transactional && request.transactionalId === null) {
    throw new KafkaError(
      ErrorCode.TransactionalIdAuthorizationFailed,
      'A transactional batch needs a transactional id.',
    );
  }
  const inSyncCount = leadership.inSync?.state.inSync.length ?? 1;
  if (request.acks === -1 && (inSyncCount < config.minInSyncReplicas || !leadership.canCommit)) {
    throw new KafkaError(
      ErrorCode.NotEnoughReplicas,
      `The topic's min.insync.replicas is ${config.minInSyncReplicas}, and the replicas in sync number ${inSyncCount}.`,
    );
  }
  write.target = { leadership, config, header };
}

function producerOf(write: Write, { transactionalId }: Request): TransactionalProducer | undefined {
  const header = write.target?.header;
  if (!header || !(header.attributes & BatchFlag.transactional) || transactionalId === null) return undefined;
  return { transactionalId, producerId: header.producerId, producerEpoch: header.producerEpoch };
}

async function check(writes: readonly Write[], request: Request, context: RequestContext): Promise<void> {
  const { clock } = context.broker;
  const cost = { decompressedBytes: 0 };
  let turnEndMs = clock.monotonicMs() + TURN_MS;
  for (const write of writes) {
    write.attempt(() => locate(write, request, context));
    if (!write.target) continue;
    const { header, config } = write.target;
    const loading = loadCodec(header.attributes & BatchFlag.codecMask) ?? loadCodec(config.codec ?? Codec.none);
    if (loading) await loading;
    write.attempt(() => {
      write.batch = checkRecords(write.batch, header, config, clock.nowMs(), cost);
    });
    if (writes.length > 1 && clock.monotonicMs() > turnEndMs) {
      await delay(clock, 0);
      turnEndMs = clock.monotonicMs() + TURN_MS;
    }
  }
}

function append(write: Write, request: Request, context: RequestContext, admission?: Admission): void {
  if (!write.target) return;
  const { leadership, header } = write.target;
  const { broker, connection, version } = context;
  const { log } = leadership;
  const producer = producerOf(write, request);
  if (producer) admission?.(leadership, producer);
  const requireFirstSequence =
    awaitsStart(connection, write.topic, log.index, header) ||
    (producer !== undefined && version >= TRANSACTIONS_V2_SINCE.Produce);
  const { baseOffset, lastOffset, logAppendTimeMs, duplicate } = leadership.append(write.batch, {
    requireFirstSequence,
  });
  write.answer = { partition: log.index, baseOffset, logAppendTimeMs, logStartOffset: log.logStartOffset };
  write.endOffset = lastOffset + 1;
  for (const counters of duplicate ? [] : [leadership.intake, broker.traffic]) {
    counters.recordsIn += header.recordCount;
    counters.bytesIn += write.batch.length;
  }
}

function acknowledge(
  { target, endOffset }: Write,
  request: Request,
  { broker }: RequestContext,
): Promise<void> | undefined {
  // With no lease, another broker may be leading already, and only the followers can show that none is.
  if (request.acks === 1 && broker.members.isLeaseValid()) return target?.leadership.log.whenSynced(endOffset);
  return target?.leadership.whenCommitted(endOffset, request.timeoutMs);
}

export const produce: Handler = handler(Produce, async (request, context) => {
  const topics = mapPartitions(request.topics, (name, { partition, records }) => new Write(name, partition, records));
  const writes = topics.flatMap(({ partitions }) => partitions);
  await check(writes, request, context);

  const transactional = writes.filter((write) => producerOf(write, request));
  const producer = transactional[0] && producerOf(transactional[0], request);
  let admission: Admission | undefined;
  if (producer) {
    const leaderships = transactional.flatMap(({ target }) => target?.leadership ?? []);
    const enlists = context.version >= TRANSACTIONS_V2_SINCE.Produce;
    try {
      admission = await admit(context.broker, producer, leaderships, enlists);
    } catch (error) {
      for (const write of transactional) write.refuse(error);
    }
  }
  for (const write of writes) {
    write.attempt(() => append(write, request, context, admission));
    if (!write.target) noteRefusal(context.connection, write.topic, write.answer.partition, write.batch);
  }
  context.release();

  if (request.acks === 0) {
    // With no response, closing the connection is the only way to tell the producer.
    const failed = writes.find((write) => !write.target)?.answer;
    if (failed) throw new KafkaError(failed.errorCode ?? ErrorCode.UnknownServerError, failed.errorMessage ?? '');
    return undefined;
  }
  await Promise.all(
    writes.map((write) => acknowledge(write, request, context)?.catch((error: unknown) => write.refuse(error))),
  );
  return { topics: mapPartitions(topics, (_, write) => write.answer) };
});
