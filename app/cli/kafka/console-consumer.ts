import type { BatchConsumer, RecordCursor } from '../../../core/client/batch-api.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import { ByteWriter } from '../../../core/common/bytes.ts';
import { BadRecordError, messageOf } from '../../../core/common/errors.ts';
import { write } from '../output.ts';
import { stopSignal } from '../signals.ts';
import { printLine, terminalLogger } from '../terminal.ts';
import { clientProperties } from './client-properties.ts';
import { unlessStopped, withClient } from './connect.ts';
import { defaultFormatter, type Formatter, openFormatter } from './formatters.ts';
import { givenProperties, PropertySet } from './property-set.ts';
import { Committer, POLL_MS, type ReadingFlags, type ReadingPlan, readingPlan, startingOptions } from './reading.ts';
import { SchemaPrinting, schemaTypeOfClass } from './schema-formats.ts';
import { requirePartitions } from './topic-names.ts';
import { atMostOne, naturalNumber, wrongCall } from './usage.ts';

export interface ConsoleConsumerFlags extends ReadingFlags {
  readonly fromBeginning?: boolean;
  readonly partition?: number;
  readonly offset?: string;
  readonly maxMessages?: number;
  readonly timeoutMs?: number;
  readonly isolationLevel?: string;
  readonly formatter?: string;
  readonly formatterProperty?: readonly string[];
  readonly formatterConfig?: string;
  readonly keyDeserializer?: string;
  readonly valueDeserializer?: string;
  readonly skipMessageOnError?: boolean;
}

const WRITE_BYTES = 65_536;

/** Kafka spells "no limit" as -1. */
function limitOf(value: number | undefined): number {
  return value === undefined || value < 0 ? Number.POSITIVE_INFINITY : value;
}

/** A record can be committed only once it has left the process. */
class Printer {
  count: number = 0;
  isDone: boolean;
  hasReader: boolean = true;
  /** Fetches the record's schema, for a formatter that needs one. */
  learn: ((record: RecordCursor) => Promise<unknown> | undefined) | undefined;
  readonly #format: Formatter;
  readonly #limit: number;
  readonly #skipsErrors: boolean;
  readonly #signal: AbortSignal;
  readonly #output: ByteWriter = new ByteWriter(2 * WRITE_BYTES);

  constructor(format: Formatter, flags: ConsoleConsumerFlags, signal: AbortSignal) {
    this.#format = format;
    this.#limit = limitOf(flags.maxMessages);
    this.#skipsErrors = flags.skipMessageOnError ?? false;
    this.#signal = signal;
    this.isDone = this.#limit === 0;
  }

  async print(cursor: RecordCursor, committer: Committer): Promise<void> {
    const { topic, partition } = cursor;
    let offset = cursor.fromOffset;
    const flush = async (): Promise<void> => {
      const { bytes, end } = this.#output;
      this.hasReader = await write(bytes.subarray(0, end));
      if (this.hasReader) committer.hold([{ topic, partition, offset }]);
      this.isDone ||= !this.hasReader || this.#signal.aborted;
      this.#output.reset();
    };
    try {
      while (!this.isDone && cursor.next()) {
        const fetching = this.learn?.(cursor);
        if (fetching !== undefined) await fetching;
        this.#append(cursor);
        offset = cursor.offset + 1;
        this.isDone = ++this.count >= this.#limit;
        if (this.#output.end >= WRITE_BYTES) await flush();
      }
      if (!this.isDone) offset = cursor.nextOffset;
    } finally {
      await flush();
    }
  }

  #append(record: RecordCursor): void {
    const start = this.#output.end;
    try {
      this.#format(record, this.#output);
    } catch (cause) {
      this.#output.end = start;
      const message = `Cannot print offset ${record.offset} of ${partitionName(record)}. ${messageOf(cause)}`;
      const hint = 'Check the formatter and deserializers, or add --skip-message-on-error.';
      if (!this.#skipsErrors) throw new BadRecordError('DESERIALIZATION_FAILED', { message, hint, cause });
      terminalLogger.warn(message);
    }
  }
}

function startOf(flags: ConsoleConsumerFlags): number | 'earliest' | 'latest' {
  const text = flags.offset?.toLowerCase() ?? (flags.fromBeginning ? 'earliest' : 'latest');
  return text === 'earliest' || text === 'latest' ? text : naturalNumber(text, '--offset');
}

async function assignPartition(client: LogClient, consumer: BatchConsumer, { flags, plan }: Job): Promise<void> {
  const { isolationLevel } = plan.options;
  const wanted = { topic: flags.topic ?? '', partition: flags.partition ?? 0 };
  const start = startOf(flags);
  await requirePartitions(client.admin, [wanted]);
  const positions =
    typeof start === 'number'
      ? [{ ...wanted, offset: start }]
      : await client.admin.listOffsets([wanted], start, { isolationLevel });
  consumer.assign([wanted]);
  for (const position of positions) consumer.seek(position);
}

interface Job {
  readonly flags: ConsoleConsumerFlags;
  readonly plan: ReadingPlan;
  readonly printer: Printer;
  readonly signal: AbortSignal;
}

async function consume(client: LogClient, job: Job): Promise<void> {
  const { flags, plan, printer, signal } = job;
  const isAssigned = flags.partition !== undefined;
  const options = isAssigned ? plan.options : await unlessStopped(signal, startingOptions(client, plan));
  if (!options) return;
  const consumer = client.batchConsumer(options);
  const committer = new Committer(consumer, plan.commitIntervalMs);
  if (isAssigned) await unlessStopped(signal, assignPartition(client, consumer, job));
  // Closing revokes too, so this is also the last commit.
  else consumer.subscribe(plan.topics, { onRevoked: () => committer.commit() });
  const timeoutMs = limitOf(flags.timeoutMs);
  try {
    for (let lastRecordMs = performance.now(); !printer.isDone && !signal.aborted; ) {
      committer.finish();
      await unlessStopped(signal, committer.commitIfDue());
      const countBefore = printer.count;
      const cursors = await consumer.poll(Math.min(POLL_MS, timeoutMs));
      committer.hold(cursors.map(({ topic, partition, fromOffset }) => ({ topic, partition, offset: fromOffset })));
      for (const cursor of cursors) await printer.print(cursor, committer);
      if (printer.count > countBefore) lastRecordMs = performance.now();
      else if (performance.now() - lastRecordMs >= timeoutMs) break;
    }
  } finally {
    await consumer.close();
    if (printer.hasReader) printLine(`Processed a total of ${printer.count} messages`);
  }
}

export async function consoleConsumer(flags: ConsoleConsumerFlags): Promise<void> {
  atMostOne(flags, ['offset', 'fromBeginning']);
  atMostOne(flags, ['partition', 'include']);
  if (flags.offset !== undefined && flags.partition === undefined) throw wrongCall('--offset needs --partition.');
  const formatting = new PropertySet(
    'formatter',
    await givenProperties(flags.formatterConfig, flags.formatterProperty),
    { 'key.deserializer': flags.keyDeserializer, 'value.deserializer': flags.valueDeserializer },
  );
  const schemas = schemaTypeOfClass(flags.formatter, 'Formatter') && new SchemaPrinting(formatting);
  const format = schemas ? defaultFormatter(formatting, schemas) : openFormatter(flags.formatter, formatting);
  formatting.warnOfUnread();
  const properties = await clientProperties(
    flags,
    { 'client.id': 'console-consumer', 'auto.offset.reset': flags.fromBeginning ? 'earliest' : undefined },
    { 'isolation.level': flags.isolationLevel },
  );
  const plan = readingPlan(flags, properties);
  if (flags.fromBeginning && plan.options.autoOffsetReset !== 'earliest') {
    throw wrongCall(`--from-beginning contradicts auto.offset.reset=${plan.options.autoOffsetReset}.`, 'Keep one.');
  }
  if (flags.partition !== undefined && plan.options.groupId !== undefined) {
    throw wrongCall('--partition cannot be given with a group, which assigns partitions itself.', 'Keep one.');
  }
  const signal = stopSignal();
  const printer = new Printer(format, flags, signal);
  const printsKeys = formatting.boolean('print.key') ?? false;
  printer.learn = schemas && ((record) => schemas.learn(record, printsKeys));
  await withClient(properties, (client) => {
    schemas?.connect(client);
    return consume(client, { flags, plan, printer, signal });
  });
}
