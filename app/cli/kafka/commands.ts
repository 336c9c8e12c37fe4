// Only the flags are declared here. Each command's code loads when it is called, which keeps start-up short.
import { type Command, Option } from 'commander';
import { clientCommand, integerFrom, repeated, withIdleFlags, withOlderNames } from './flags.ts';

const ANY_INTEGER: number = Number.MIN_SAFE_INTEGER;
const KEY_DISTRIBUTIONS: readonly string[] = ['none', 'range', 'random'];
const SOCKET_BUFFER = '--socket-buffer-size <bytes>';

function addTopics(program: Command): void {
  const command = clientCommand(program, 'topics', 'create, list, describe, change or delete topics')
    .option('--create', 'create a topic')
    .option('--list', 'list topics')
    .option('--describe', 'show the partitions and settings of topics')
    .option('--alter', 'add partitions, or change settings')
    .option('--delete', 'delete topics')
    .option('--topic <name>', 'a name; except with --create, also a pattern or a list with commas')
    .option('--topic-id <id>', 'with --describe: the topic with this id')
    .option('--partitions <count>', 'number of partitions (default: num.partitions)', integerFrom(1))
    .option('--replication-factor <count>', 'copies of each partition', integerFrom(1))
    .option('--replica-assignment <brokers>', 'brokers of each partition, such as 1:2,2:3')
    .option('--config <key=value>', 'a setting of the topic; may be repeated', repeated)
    .option('--delete-config <key>', 'with --alter: put a setting back to its default; may be repeated', repeated)
    .option('--if-exists', 'succeed if no topic matches')
    .option('--if-not-exists', 'with --create: succeed if the topic exists')
    .option('--exclude-internal', 'leave out internal topics')
    .option('--topics-with-overrides', 'describe only topics with settings of their own')
    .option('--under-replicated-partitions', 'describe only partitions with a replica out of sync')
    .option('--unavailable-partitions', 'describe only partitions with no leader')
    .option('--under-min-isr-partitions', 'describe only partitions with fewer in sync than min.insync.replicas')
    .option('--at-min-isr-partitions', 'describe only partitions with exactly min.insync.replicas in sync')
    .action(async (flags) => (await import('./topics.ts')).topics(flags));
  withIdleFlags(command, ['--partition-size-limit-per-response <count>', '--force']);
}

function addConsoleProducer(program: Command): void {
  const command = clientCommand(program, 'console-producer', 'write each line of standard input to a topic')
    .requiredOption('--topic <name>', 'topic to write to')
    .option('--reader-property <key=value>', 'how lines are read, such as parse.key=true; may be repeated', repeated)
    .option('--reader-config <file>', 'file of reader properties')
    .option(
      '--line-reader <class>',
      'LineMessageReader, AvroMessageReader, ProtobufMessageReader or JsonSchemaMessageReader',
    )
    .option('--command-property <key=value>', 'a producer property; may be repeated', repeated)
    .option('--sync', 'wait for each record before sending the next')
    .option('--compression-codec [codec]', 'none, gzip, snappy, lz4 or zstd (with no value: gzip)')
    .option('--request-required-acks <acks>', 'acks (default: -1)')
    .option('--batch-size <bytes>', 'batch.size (default: 16384)')
    .option('--timeout <ms>', 'linger.ms (default: 1000)')
    .option('--request-timeout-ms <ms>', 'request.timeout.ms (default: 30000)')
    .option('--max-block-ms <ms>', 'max.block.ms (default: 60000)')
    .option('--max-memory-bytes <bytes>', 'buffer.memory (default: 33554432)')
    .action(async (flags) => (await import('./console-producer.ts')).consoleProducer(flags));
  withOlderNames(command, {
    property: 'reader-property',
    'producer-property': 'command-property',
    'producer.config': 'command-config',
    'max-partition-memory-bytes': 'batch-size',
  });
  withIdleFlags(command, [
    '--message-send-max-retries <count>',
    '--retry-backoff-ms <ms>',
    '--metadata-expiry-ms <ms>',
    SOCKET_BUFFER,
  ]);
}

/** The flags of both tools that read topics. */
function readingCommand(program: Command, name: string, description: string): Command {
  const command = clientCommand(program, name, description)
    .option('--topic <name>', 'topic to read')
    .option('--include <pattern>', 'read every topic whose whole name matches')
    .option('--group <id>', 'consumer group to join and commit to')
    .option('--command-property <key=value>', 'a consumer property; may be repeated', repeated)
    .addOption(new Option('--new-consumer').hideHelp());
  return withOlderNames(command, { 'consumer.config': 'command-config' });
}

function addConsoleConsumer(program: Command): void {
  const command = readingCommand(program, 'console-consumer', "print a topic's records")
    .option('--from-beginning', 'with no committed offset, start at the first record and not at the end')
    .option('--partition <number>', 'read only this partition', integerFrom(0))
    .option('--offset <offset>', 'with --partition: a number, earliest or latest')
    .option('--max-messages <count>', 'exit after this many records', integerFrom(-1))
    .option('--timeout-ms <ms>', 'exit after this long with no record', integerFrom(-1))
    .option('--isolation-level <level>', 'read_committed or read_uncommitted (default: read_uncommitted)')
    .option('--formatter <class>', "one of Kafka's formatters, such as OffsetsMessageFormatter")
    .option('--formatter-property <key=value>', 'what is printed, such as print.key=true; may be repeated', repeated)
    .option('--formatter-config <file>', 'file of formatter properties')
    .option('--key-deserializer <class>', "one of Kafka's deserializers, such as LongDeserializer")
    .option('--value-deserializer <class>', 'the same, for values')
    .option('--skip-message-on-error', 'warn of a record that cannot be printed, and go on')
    .action(async (flags) => (await import('./console-consumer.ts')).consoleConsumer(flags));
  withOlderNames(command, {
    property: 'formatter-property',
    'consumer-property': 'command-property',
    whitelist: 'include',
  });
  withIdleFlags(command, ['--enable-systest-events']);
}

function addConsumerGroups(program: Command): void {
  clientCommand(program, 'consumer-groups', 'list, describe or delete consumer groups, and reset their offsets')
    .option('--list', 'list groups')
    .option('--describe', 'show offsets and lag')
    .option('--delete', 'delete groups and their offsets')
    .option('--reset-offsets', 'move the offsets of groups that have no members')
    .option('--delete-offsets', "delete a group's offsets in the given topics")
    .option('--group <id>', 'a group; may be repeated', repeated)
    .option('--all-groups', 'every group')
    .option('--topic <name[:partitions]>', 'such as orders or orders:0,1; may be repeated', repeated)
    .option('--all-topics', 'reset every partition in which the group has an offset')
    .option('--offsets', 'describe offsets (the default)')
    .option('--members', 'describe members')
    .option('--state [states]', 'describe the state; with --list, show it and keep only these')
    .option('--verbose', "with --members: show each member's partitions")
    .option('--to-earliest', 'reset to the first offset')
    .option('--to-latest', 'reset to the end')
    .option('--to-current', 'reset to the committed offset')
    .option('--to-offset <offset>', 'reset to this offset', integerFrom(ANY_INTEGER))
    .option('--shift-by <count>', 'move by this many offsets, back if negative', integerFrom(ANY_INTEGER))
    .option('--to-datetime <time>', 'reset to a time, such as 2026-03-02T09:00:00.000 (UTC unless it has an offset)')
    .option('--by-duration <duration>', 'reset to this long ago, such as PT1H30M')
    .option('--from-file <file>', 'reset to the offsets in a CSV file, as --export writes it')
    .option('--dry-run', 'only show the new offsets (the default)')
    .option('--execute', 'commit the new offsets')
    .option('--export', 'show the new offsets as CSV')
    .option('--timeout <ms>', 'how long to keep trying to reach a broker', integerFrom(1))
    .addOption(new Option('--new-consumer').hideHelp())
    .action(async (flags) => (await import('./consumer-groups.ts')).consumerGroups(flags));
}

function addConfigs(program: Command): void {
  const command = clientCommand(program, 'configs', 'show or change the settings of topics and brokers')
    .option('--describe', 'show the settings that were made at run time')
    .option('--alter', 'change settings')
    .option('--all', 'with --describe: show every setting')
    .option('--entity-type <type>', 'topics, brokers or users')
    .option('--entity-name <name>', "a topic's or user's name, or a broker's id")
    .option('--entity-default', 'the settings that all brokers share')
    .option('--topic <name>', 'short for --entity-type topics --entity-name NAME')
    .option('--broker <id>', 'short for --entity-type brokers --entity-name ID')
    .option('--user <name>', 'short for --entity-type users --entity-name NAME')
    .option('--broker-defaults', 'short for --entity-type brokers --entity-default')
    .option('--add-config <settings>', 'such as retention.ms=1000,cleanup.policy=[compact,delete]', repeated)
    .option('--add-config-file <file>', 'file of settings to add')
    .option('--delete-config <keys>', 'settings to put back to their defaults, with commas between', repeated)
    .action(async (flags) => (await import('./configs.ts')).configs(flags));
  withIdleFlags(command, ['--force']);
}

function addOffsetTools(program: Command): void {
  clientCommand(program, 'get-offsets', 'print an offset of each partition')
    .option('--topic <pattern>', 'topics to look in (default: all)')
    .option('--partitions <numbers>', 'partitions to look in, with commas between')
    .option('--topic-partitions <list>', 'patterns with partitions or ranges, such as orders:0-3,pay.*:1')
    .option('--time <time>', 'latest or -1, earliest or -2, max-timestamp or -3, or milliseconds since 1970', 'latest')
    .option('--exclude-internal-topics', 'leave out internal topics')
    .action(async (flags) => (await import('./get-offsets.ts')).getOffsets(flags));

  clientCommand(program, 'delete-records', 'delete the records before given offsets')
    .requiredOption('--offset-json-file <file>', '{"partitions": [{"topic": "orders", "partition": 0, "offset": 5}]}')
    .action(async (flags) => (await import('./delete-records.ts')).deleteRecords(flags));
}

function addDumpLog(program: Command): void {
  const command = program
    .command('dump-log')
    .description("print the files of a partition's folder")
    .requiredOption('--files <files>', '.log, .index, .aborted or .producers files, with commas between')
    .option('--deep-iteration', 'print each record, and not only each batch')
    .option('--print-data-log', 'also print keys and values')
    .option('--offsets-decoder', 'read records as those of __consumer_offsets')
    .option('--transaction-log-decoder', 'read records as those of __transaction_state')
    .option('--skip-record-metadata', 'print only the keys and values of records')
    .option('--max-bytes <bytes>', 'print only the batches within this many bytes of a segment', integerFrom(0))
    .option('--index-sanity-check', 'check an index, and do not print it')
    .action(async (flags) => (await import('./dump-log.ts')).dumpLog(flags));
  withOlderNames(command, { 'verify-index-only': 'index-sanity-check' });
  withIdleFlags(command, ['--max-message-size <bytes>']);
}

function addPerformanceTests(program: Command): void {
  const producer = clientCommand(program, 'producer-perf-test', 'measure how fast a topic takes records')
    .requiredOption('--topic <name>', 'topic to write to')
    .requiredOption('--num-records <count>', 'records to send', integerFrom(1))
    .requiredOption('--throughput <rate>', 'most records a second, or -1 for no limit')
    .option('--record-size <bytes>', 'send random letters, this many in a record', integerFrom(0))
    .option('--payload-file <file>', 'send lines of this file, picked at random')
    .option('--payload-delimiter <pattern>', 'what separates payloads in the file (default: a line end)')
    .option('--payload-monotonic', 'send the numbers from 0 up')
    .addOption(
      new Option('--key-distribution <kind>', 'how keys are picked').choices(KEY_DISTRIBUTIONS).default('none'),
    )
    .option('--record-key-range <count>', 'keys are the numbers below this', integerFrom(1))
    .option('--random-seed <seed>', 'seed of random keys and payloads', integerFrom(ANY_INTEGER), 0)
    .option('--command-property <key=value...>', 'producer properties')
    .option('--transactional-id <id>', 'send in transactions')
    .option('--transaction-duration-ms <ms>', 'send in transactions of this length (default: 3000)', integerFrom(1))
    .option('--warmup-records <count>', 'also report on the records after this many', integerFrom(0))
    .option('--reporting-interval <ms>', 'time between lines of progress', integerFrom(1), 5000)
    .action(async (flags) => (await import('./producer-performance.ts')).producerPerformance(flags));
  withOlderNames(producer, { 'producer-props': 'command-property', 'producer.config': 'command-config' });
  withIdleFlags(producer, ['--print-metrics']);

  const consumer = readingCommand(program, 'consumer-perf-test', 'measure how fast a topic can be read')
    .requiredOption('--num-records <count>', 'records to read', integerFrom(1))
    .option('--fetch-size <bytes>', 'max.partition.fetch.bytes (default: 1048576)')
    .option('--from-latest', 'with no committed offset, start at the end')
    .option('--timeout <ms>', 'give up after this long with no record', integerFrom(1), 10_000)
    .option('--show-detailed-stats', 'print a line for each interval, in place of the total')
    .option('--reporting-interval <ms>', 'length of those intervals', integerFrom(1), 5000)
    .option('--date-format <pattern>', "a pattern of Java's", 'yyyy-MM-dd HH:mm:ss:SSS')
    .option('--hide-header', 'leave out the names of the columns')
    .action(async (flags) => (await import('./consumer-performance.ts')).consumerPerformance(flags));
  withOlderNames(consumer, { messages: 'num-records' });
  withIdleFlags(consumer, ['--print-metrics', '--threads <count>', '--num-fetch-threads <count>', SOCKET_BUFFER]);
}

export function addKafkaCommands(program: Command): void {
  addTopics(program);
  addConsoleProducer(program);
  addConsoleConsumer(program);
  addConsumerGroups(program);
  addConfigs(program);
  addOffsetTools(program);
  addDumpLog(program);
  addPerformanceTests(program);
}
