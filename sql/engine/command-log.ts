// The topic that holds every definition, in the one order in which they took effect on every server.
import type { LogClient } from '../../core/client/log-client.ts';
import { type ByteSpan, spanOf, textOf } from '../../core/common/bytes.ts';
import { MillraceError } from '../../core/common/errors.ts';
import { Serial } from '../../core/common/serial.ts';
import { delay } from '../../core/platform/clock.ts';
import { ensureTopics, latestOffsets, MAX_RECORD_BYTES, partitionCounts } from '../../core/steps/topics.ts';
import type { Environment } from '../analyzer/environment.ts';
import { commandTopic, type EngineOptions } from './service.ts';
import { TopicReader } from './topic-reader.ts';

const FORMAT_VERSION = 1;
const KINDS: readonly string[] = ['define', 'drop', 'queries', 'claim', 'release'];
/** After this long, the server that made a claim is taken for dead. If it is not, its command loses. */
const CLAIM_MS = 15_000;
const CLAIM_POLL_MS = 50;
const TOPIC_POLL_MS = 1000;

export type QueryState = 'running' | 'paused' | 'terminated';

/** It is planned again at each start, against the names as they were at its place in the order. */
export interface DefineCommand {
  readonly kind: 'define';
  readonly sql: string;
  readonly properties: Readonly<Record<string, string>>;
  /** The columns that the registry gave, which later versions there must not change. */
  readonly schemas?: Environment['schemas'];
  /** The stream or table that it makes, if any. */
  readonly name?: string | undefined;
  readonly query?: { readonly id: string; readonly name: string } | undefined;
}

export type Command =
  | DefineCommand
  /** The id tells the topic to delete from a later one of its name. */
  | { readonly kind: 'drop'; readonly name: string; readonly topic?: { readonly name: string; readonly id: string } }
  | { readonly kind: 'queries'; readonly queryIds: readonly string[]; readonly state: QueryState };

/**
 * A definition makes topics before it is stored, and those of a statement that loses must not be the winner's. So its
 * server first claims the next place in the order. The definition or a release follows, and the others wait for that.
 */
type Entry = Command | { readonly kind: 'claim'; readonly instanceId: string } | { readonly kind: 'release' };

/** What the statement's sender was told. */
export interface Receipt {
  readonly commandId: string;
  readonly message: string;
  readonly queryId?: string | undefined;
}

interface StoredCommand {
  readonly version: number;
  /** How many entries its writer had seen. Of two with the same number, only the first counts. */
  readonly sequence: number;
  readonly command: Entry;
  readonly receipt?: Receipt | undefined;
}

export class CommandLog {
  /** The latest of each `commandId`. */
  readonly receipts: Map<string, Receipt> = new Map();
  readonly #log: LogClient;
  readonly #topic: string;
  readonly #instanceId: string;
  readonly #onCommands: (commands: readonly Command[]) => Promise<void>;
  readonly #reads: Serial = new Serial();
  /** Of each entry that counts. */
  readonly #offsets: number[] = [];
  #position: number = 0;
  #statements: number = 0;
  #claim: { readonly instanceId: string; readonly untilMs: number } | undefined;

  /** `onCommands` is given every command once, this server's too. It must apply them before it first waits. */
  constructor({ log, name, instanceId }: EngineOptions, onCommands: (commands: readonly Command[]) => Promise<void>) {
    this.#log = log;
    this.#topic = commandTopic(name);
    this.#instanceId = instanceId;
    this.#onCommands = onCommands;
  }

  /** The number of the next entry. */
  get sequence(): number {
    return this.#offsets.length;
  }

  /** Those that claimed a place and then failed count too, so that no query's id is used twice. */
  get statements(): number {
    return this.#statements;
  }

  /** Whether another server may be making a query's topics. */
  get isClaimed(): boolean {
    const claim = this.#claim;
    return (
      claim !== undefined && claim.instanceId !== this.#instanceId && claim.untilMs > this.#log.clock.monotonicMs()
    );
  }

  /** Takes in all that was stored before the call. */
  async catchUp(): Promise<void> {
    if (!(await this.#exists())) return;
    const [end] = await latestOffsets(this.#log, [{ topic: this.#topic, partition: 0 }], 'read_committed');
    await this.#readTo(end?.offset ?? 0);
  }

  async untilUnclaimed(signal: AbortSignal): Promise<void> {
    for (await this.catchUp(); this.isClaimed; await this.catchUp()) {
      await delay(this.#log.clock, CLAIM_POLL_MS, signal);
      signal.throwIfAborted();
    }
  }

  /** Takes in each entry as it is stored, until the signal aborts. */
  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !(await this.#exists())) await delay(this.#log.clock, TOPIC_POLL_MS, signal);
    if (signal.aborted) return;
    const reader = new TopicReader(this.#log, [{ topic: this.#topic, partition: 0, offset: this.#position }]);
    const stop = (): void => void reader.close().catch(() => {});
    signal.addEventListener('abort', stop);
    try {
      for await (const cursors of reader.fetches()) await this.#readTo(cursors.at(-1)?.nextOffset ?? 0);
    } finally {
      signal.removeEventListener('abort', stop);
      await reader.close();
    }
  }

  /** Resolves once the entry is durable and taken in. It is refused if another has got its `sequence` first. */
  async append(sequence: number, command: Entry, receipt?: Receipt): Promise<void> {
    const [log, topic] = [this.#log, this.#topic];
    // Definitions must never expire, which is what this role gives.
    if (this.#position === 0)
      await ensureTopics({ log, topicSettings: () => undefined }, [
        { topic, role: 'deadLetter', config: { 'retention.bytes': '-1' } },
      ]);
    const stored: StoredCommand = { version: FORMAT_VERSION, sequence, command, receipt };
    const producer = log.producer({ maxRecordBytes: MAX_RECORD_BYTES });
    const { offset } = await producer
      .send({ topic, partition: 0, value: JSON.stringify(stored) })
      .finally(() => producer.close());
    await this.#readTo(offset + 1);
    if (this.#offsets[sequence] === offset) return;
    throw new MillraceError('SQL_CONFLICT', {
      message: 'Other servers kept changing the definitions, so this statement had no effect.',
      hint: 'Run it again.',
    });
  }

  async #exists(): Promise<boolean> {
    return this.#position > 0 || (await partitionCounts(this.#log, [this.#topic])).size > 0;
  }

  #readTo(end: number): Promise<void> {
    return this.#reads.run(async () => {
      if (this.#position >= end) return;
      const start = { topic: this.#topic, partition: 0, offset: this.#position };
      const reader = new TopicReader(this.#log, [start]);
      const read: (StoredCommand & { offset: number; timestampMs: number })[] = [];
      let position = this.#position;
      try {
        for await (const cursors of reader.fetches([{ ...start, offset: end }])) {
          for (const cursor of cursors) {
            while (cursor.next()) {
              const { value, offset, timestampMs } = cursor;
              read.push({ ...this.#decode(value ?? spanOf(''), offset), offset, timestampMs });
            }
            position = cursor.nextOffset;
          }
        }
      } finally {
        await reader.close();
      }
      this.#position = position;
      const commands = read.flatMap((stored) => this.#count(stored, stored.offset, stored.timestampMs) ?? []);
      if (commands.length > 0) await this.#onCommands(commands);
    });
  }

  #count({ sequence, command, receipt }: StoredCommand, offset: number, timestampMs: number): Command | undefined {
    if (sequence !== this.sequence) return undefined;
    const { clock } = this.#log;
    this.#offsets.push(offset);
    const endsClaim = this.#claim && (command.kind === 'define' || command.kind === 'release');
    if (!endsClaim) this.#statements++;
    this.#claim = undefined;
    if (receipt) this.receipts.set(receipt.commandId, receipt);
    if (command.kind !== 'claim') return command.kind === 'release' ? undefined : command;
    const ageMs = Math.max(clock.nowMs() - timestampMs, 0);
    this.#claim = { instanceId: command.instanceId, untilMs: clock.monotonicMs() + CLAIM_MS - ageMs };
    return undefined;
  }

  #decode(value: ByteSpan, offset: number): StoredCommand {
    let cause: unknown;
    try {
      const stored: StoredCommand = JSON.parse(textOf(value));
      if (stored.version === FORMAT_VERSION && KINDS.includes(stored.command.kind)) return stored;
    } catch (error) {
      cause = error;
    }
    throw new MillraceError('UNREADABLE_COMMAND', {
      message: `Offset ${offset} of topic ${this.#topic} is not a SQL command of version ${FORMAT_VERSION}.`,
      hint: 'If a newer Millrace wrote it, upgrade. Nothing else may write to this topic.',
      cause,
    });
  }
}
