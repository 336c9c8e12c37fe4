import { createRequire } from 'node:module';
import type { Observable } from 'rxjs';
import type { Log, ProducerRecord } from '../../core/client/api.ts';
import { clientOf } from '../../core/client/log-client.ts';
import { invalidOption, oneOf, refuseUnknownOptions, wholeNumber } from '../../core/client/options.ts';
import { type Duration, parseDuration } from '../../core/common/duration.ts';
import { MillraceError } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import type { RemoteOptions } from '../../core/schema/registry/remote.ts';
import {
  DEFAULT_SESSION_TIMEOUT_MS,
  LONE_INSTANCE_ID,
  LONE_SESSION_TIMEOUT_MS,
  type RunMode,
  type StepContext,
  type StepCounters,
} from '../../core/steps/step.ts';
import type { AskPeer } from '../runtime/look-up-routes.ts';
import { compileJob, type Job } from './job.ts';
import { type LookUps, lookUpsOf, type StoreReader } from './look-ups.ts';
import { decodeRecord, encodeRecord, type InputRecord, type OutputRecord, serdesOf } from './records.ts';

const RESTORE_POLL_MS = 10;
/** With the session timeout, how long a look-up waits for the tasks of a peer that does not answer to move. */
const FAILOVER_MS = 5000;
const PEER_RETRY_MS = 200;

export interface RunOptions {
  /** From `openLog`. Stop the job before closing it. */
  readonly log: Log;
  /** A folder for this job's state alone. Default: state is held in memory, and rebuilt from the log at each start. */
  readonly stateDirectory?: string;
  /** `once` ends with what the inputs hold now; `finish` also closes every window. Default: `follow`. */
  readonly mode?: RunMode;
  /** For Avro, Protobuf and JSON Schema. Default: the registry that is built into the log. */
  readonly schemaRegistry?: RemoteOptions;
  /** Instances with different ids share the job's tasks. One with the id of another replaces it. Default: `local`. */
  readonly instanceId?: string;
  /** How long an instance may be silent before the others take its tasks. Default: 10 s with an `instanceId`. */
  readonly sessionTimeout?: Duration;
  /** How many other instances keep a copy of each task's state. Default: 0. */
  readonly standbyReplicas?: number;
  /** The address that other instances' `askPeer` is given for this one. */
  readonly advertisedUrl?: string;
  /** Carries a look-up to the `answer` of another instance, and its result back. Both survive JSON. */
  readonly askPeer?: AskPeer;
}

export interface RunningJob<Tables = unknown> {
  /** The tables that the job's function returned, as of the last commit. They can be read while the job runs. */
  readonly tables: LookUps<Tables>;
  readonly counters: Readonly<StepCounters>;
  /** Resolves once the job has ended, and rejects with what stopped it. */
  readonly ended: Promise<void>;
  /** Writes to one of the job's inputs, and resolves with the count once the source has ended and all are stored. */
  feed(topic: string, records: Observable<InputRecord> | AsyncIterable<InputRecord>): Promise<number>;
  /** The committed records of one of the job's outputs, from its start, until unsubscribed. */
  observe<K = unknown, V = unknown>(topic: string): Observable<OutputRecord<K, V>>;
  /** Answers the request that another instance's `askPeer` was given. */
  answer(request: unknown): unknown;
  /** Commits what is in hand, and ends the job. */
  stop(): Promise<void>;
}

/** Starts a job inside this process. It has the same progress and state in the log as under `millrace run JOB`. */
export async function runJob<Tables>(job: Job<Tables>, options: RunOptions): Promise<RunningJob<Tables>> {
  refuseUnknownOptions('run of a job', options, [
    ...(['log', 'stateDirectory', 'mode', 'schemaRegistry'] as const),
    ...(['instanceId', 'sessionTimeout', 'standbyReplicas', 'advertisedUrl', 'askPeer'] as const),
  ]);
  const { instanceId = LONE_INSTANCE_ID, standbyReplicas = 0 } = options;
  if (typeof instanceId !== 'string' || !/^\w[\w.-]{0,99}$/.test(instanceId)) {
    throw invalidOption(`"${instanceId}" cannot name an instance.`, 'Use up to 100 letters, digits, ".", "_" and "-".');
  }
  const sessionTimeoutMs = parseDuration(
    options.sessionTimeout ?? (options.instanceId === undefined ? LONE_SESSION_TIMEOUT_MS : DEFAULT_SESSION_TIMEOUT_MS),
  );
  const log = clientOf(options.log);
  const { draft, tables } = compileJob(job);
  const { createGraphStep } = await import('../runtime/graph-step.ts');
  const context: StepContext = {
    log,
    schemaRegistry: options.schemaRegistry,
    pipeline: job.name,
    name: job.name,
    kind: 'job',
    mode: oneOf('mode', options.mode ?? 'follow', ['follow', 'once', 'finish']),
    onError: job.options.onError ?? 'stop',
    stateDirectory: options.stateDirectory ?? '',
    instanceId,
    sessionTimeoutMs,
    standbyReplicas: wholeNumber('standbyReplicas', standbyReplicas, 0),
    advertisedUrl: () => options.advertisedUrl,
    topicSettings: () => undefined,
    writersOf: () => [],
  };
  const step = createGraphStep(context, draft.graph);
  try {
    await step.start();
  } catch (error) {
    await step.close().catch(() => {});
    throw error;
  }
  const stopping = new AbortController();
  const ended = step.run(stopping.signal).finally(() => {
    stopping.abort();
    return step.close();
  });
  const reader: StoreReader = async (name, query) => {
    const { askPeer } = options;
    let giveUpAtMs: number | undefined;
    const askPatiently: AskPeer | undefined =
      askPeer &&
      (async (peer, request) => {
        try {
          return await askPeer(peer, request);
        } catch (error) {
          giveUpAtMs ??= log.clock.monotonicMs() + sessionTimeoutMs + FAILOVER_MS;
          if (log.clock.monotonicMs() >= giveUpAtMs) throw error;
          return delay(log.clock, PEER_RETRY_MS, stopping.signal);
        }
      });
    for (; !stopping.signal.aborted; await delay(log.clock, RESTORE_POLL_MS)) {
      const rows = await step.lookUp(name, query, askPatiently);
      if (rows) return rows;
    }
    throw new MillraceError('JOB_ENDED', {
      message: `The job ${job.name} has ended, so its tables cannot be read.`,
      hint: 'Look rows up while it runs, or write the table to a topic.',
    });
  };
  return {
    tables: lookUpsOf(tables, reader),
    counters: step.counters,
    ended,
    async feed(topic: string, records: Observable<InputRecord> | AsyncIterable<InputRecord>): Promise<number> {
      const serdes = serdesOf(draft.inputs, topic, 'read');
      const encode = (record: InputRecord): ProducerRecord => ({
        topic,
        ...encodeRecord(serdes, record, log.clock.nowMs()),
      });
      const producer = log.producer();
      try {
        return await producer.sendFrom(
          Symbol.asyncIterator in records ? mapEach(records, encode) : records.pipe(loadRxjs().map(encode)),
        );
      } finally {
        await producer.close();
      }
    },
    observe<K, V>(topic: string): Observable<OutputRecord<K, V>> {
      const serdes = serdesOf(draft.outputs, topic, 'write');
      const { defer, map } = loadRxjs();
      return defer(() => log.consumer({ topics: [topic] }).observe()).pipe(
        map((record) => decodeRecord<K, V>(serdes, record)),
      );
    },
    answer: (request: unknown): unknown => step.answer(request),
    stop(): Promise<void> {
      stopping.abort();
      return ended;
    },
  };
}

/** It has hundreds of files, which a job that is neither fed nor observed should not wait for at each start. */
function loadRxjs(): typeof import('rxjs') {
  return createRequire(import.meta.url)('rxjs');
}

async function* mapEach<Item, Result>(items: AsyncIterable<Item>, map: (item: Item) => Result): AsyncIterable<Result> {
  for await (const item of items) yield map(item);
}
