import type pg from 'pg';
import type { Clock, Timer } from '../../../../core/platform/clock.ts';
import { type CopyConnection, type Database, quoteName, quoteText } from '../database.ts';
import { outage } from '../failures.ts';
import type { Sessions } from '../sessions.ts';
import type { ReplicationNames } from './config.ts';
import { formatLsn, type Message, MessageReader, POSTGRES_EPOCH_MS } from './pgoutput.ts';

/** With this much waiting, the socket is left unread and the server waits. */
const QUEUE_BYTES = 2 * 1024 * 1024;
const STATUS_INTERVAL_MS = 500;
const KEEPALIVE = 0x6b;
const DATA_HEADER_BYTES = 25;

/** A slot's messages, in a bounded queue. It confirms only what it is told to. */
export class ChangeStream {
  /** Of all the messages that were taken. */
  takenBytes: number = 0;
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #reader: MessageReader = new MessageReader();
  #queue: { readonly message: Message; readonly sizeBytes: number }[] = [];
  #head: number = 0;
  #receivedBytes: number = 0;
  #confirmed: bigint;
  #timer: Timer | undefined;
  #failure: Error | undefined;
  #wake: (() => void) | undefined;

  private constructor(database: Database, clock: Clock, from: bigint) {
    this.#database = database;
    this.#clock = clock;
    this.#confirmed = from;
  }

  static async open(sessions: Sessions, names: ReplicationNames, from: bigint, clock: Clock): Promise<ChangeStream> {
    const database = await sessions.connect(`stream ${names.slot}`, true);
    const stream = new ChangeStream(database, clock, from);
    const options = `proto_version '1', publication_names ${quoteText(quoteName(names.publication))}`;
    stream.#start(`START_REPLICATION SLOT ${quoteName(names.slot)} LOGICAL ${formatLsn(from)} (${options})`);
    return stream;
  }

  /** Throws once the stream has failed. */
  peek(): Message | undefined {
    if (this.#failure) throw this.#failure;
    return this.#queue[this.#head]?.message;
  }

  take(): void {
    this.takenBytes += this.#queue[this.#head++]?.sizeBytes ?? 0;
    if (this.#head * 2 < this.#queue.length) return;
    this.#queue = this.#queue.slice(this.#head);
    this.#head = 0;
    if (this.#receivedBytes - this.takenBytes < QUEUE_BYTES) this.#database.client.connection.stream.resume();
  }

  /** Resolves when `peek` has something to say, at the timeout, or when the signal aborts. */
  async arrival(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    if (this.#failure || this.#head < this.#queue.length || signal?.aborted) return;
    const wake = (): void => this.#wake?.();
    const timer = this.#clock.setTimer(timeoutMs, wake);
    signal?.addEventListener('abort', wake);
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
    this.#wake = undefined;
    timer.cancel();
    signal?.removeEventListener('abort', wake);
  }

  /** Lets the server drop the WAL before `lsn`. It hears of it with the next status. */
  confirm(lsn: bigint): void {
    this.#confirmed = lsn;
  }

  /** With `asks`, the server answers with how far it has read. */
  sendStatus(asks: boolean): void {
    if (this.#failure || !this.#timer) return;
    const status = Buffer.alloc(34, 'r');
    for (const start of [1, 9, 17]) status.writeBigUInt64BE(this.#confirmed, start);
    status.writeBigInt64BE(BigInt(Math.floor(this.#clock.nowMs()) - POSTGRES_EPOCH_MS) * 1000n, 25);
    status[33] = asks ? 1 : 0;
    (this.#database.client.connection as CopyConnection).sendCopyFromChunk(status);
  }

  async close(): Promise<void> {
    // A socket that closes with unread data can lose what it sent last, so the answer is given a moment to arrive.
    this.#queue = [];
    this.sendStatus(true);
    if (this.#timer) await this.arrival(STATUS_INTERVAL_MS);
    this.#fail(outage('The stream of changes was closed.'));
    await this.#database.close();
  }

  #start(command: string): void {
    const ended = (): void => this.#fail(outage('Postgres ended the stream of changes.'));
    const query = {
      submit: (connection: pg.Connection): void => {
        connection.once('replicationStart', () => this.#beat());
        connection.query(command);
      },
      handleCopyData: ({ chunk }: { readonly chunk: Buffer }): void => this.#receive(chunk),
      handleError: (error: unknown): void => this.#fail(this.#database.failure(error)),
      handleCommandComplete: ended,
      handleReadyForQuery: ended,
    };
    this.#database.client.query(query);
  }

  /** On its own timer, so that the server does not give up on a reader that is busy or held back. */
  #beat(): void {
    if (this.#failure) return;
    this.#timer = this.#clock.setTimer(STATUS_INTERVAL_MS, () => this.#beat());
    this.sendStatus(this.#head >= this.#queue.length);
  }

  #receive(chunk: Buffer): void {
    const message: Message | undefined =
      chunk[0] === KEEPALIVE
        ? { tag: 'keepalive', lsn: chunk.readBigUInt64BE(1) }
        : this.#reader.read(chunk, DATA_HEADER_BYTES);
    if (!message) return;
    this.#queue.push({ message, sizeBytes: chunk.length });
    this.#receivedBytes += chunk.length;
    if (this.#receivedBytes - this.takenBytes >= QUEUE_BYTES) this.#database.client.connection.stream.pause();
    this.#wake?.();
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.#timer?.cancel();
    this.#wake?.();
  }
}
