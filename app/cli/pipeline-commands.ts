// Only the flags are declared here. Each command's code loads when it is called, which keeps start-up short.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { TOPIC_PREFIX } from '../pipeline/limits.ts';
import { withConnectFlags } from './connector-commands.ts';
import { withSecurityFlags } from './security-commands.ts';
import { LOG_LEVELS } from './terminal.ts';

export function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('A port is 0 to 65535.');
  return Number(text);
}

/** An unset variable of the shell would otherwise name the current folder, or no file at all. */
export function parsePath(text: string): string {
  if (text === '') throw new InvalidArgumentError('A path cannot be empty.');
  return text;
}

function parseTopicPrefix(text: string): string {
  if (!TOPIC_PREFIX.pattern.test(text)) throw new InvalidArgumentError(`It is wrong: ${TOPIC_PREFIX.rule}.`);
  return text;
}

function withLogFlags(command: Command): Command {
  return command
    .option('--data <dir>', 'folder of the log and state (default: .millrace/NAME beside the file)', parsePath)
    .option('--bootstrap-server <hosts>', 'use this Kafka cluster; --data then holds only state')
    .option('--command-config <file>', "file of Kafka's client properties, such as for TLS and SASL", parsePath);
}

function withListenerFlags(command: Command): Command {
  return withSecurityFlags(withConnectFlags(command))
    .option('--host <host>', 'address to listen on (default: 127.0.0.1)')
    .option('--advertised-host <host>', 'address that clients are told to connect to')
    .option('--port <port>', 'port of the Kafka protocol; 0 takes a free one (default: 9092)', parsePort)
    .option('--http-port <port>', 'port of the HTTP APIs; 0 takes a free one (default: 8080)', parsePort)
    .addOption(
      new Option('--log-format <format>', 'of stderr (default: text on a terminal and with --once, else json)')
        .choices(['text', 'json'])
        .env('MILLRACE_LOG_FORMAT'),
    )
    .addOption(
      new Option('--log-level <level>', 'the least that is logged (default: info)')
        .choices(LOG_LEVELS)
        .env('MILLRACE_LOG_LEVEL'),
    );
}

export function addPipelineCommands(program: Command): void {
  program
    .command('init')
    .description('write a starter pipeline, its input and its schema for editors, and overwrite nothing')
    .argument('[folder]', 'made if it is missing', '.')
    .action(async (folder) => (await import('./init.ts')).init(folder));

  withListenerFlags(withLogFlags(program.command('run')))
    .description('run a pipeline (.yaml), a SQL script (.sql) or a job (.ts, .js) until stopped')
    .argument('<file>')
    .option('--once', 'take what the sources hold now through to the sinks, then exit')
    .option('--finish', 'with --once: also close every open window')
    .option('--server-config <file>', 'server.properties of the embedded broker')
    .option('--override <key=value...>', 'set a property of the embedded broker')
    .addOption(
      new Option('--watch', 'reload the pipeline when it is edited, unless the edit is wrong').conflicts('once'),
    )
    .action(async (file, flags) => (await import('./run.ts')).run(file, flags));

  program
    .command('check')
    .description('report every mistake in a pipeline and its SQL, and write nothing')
    .argument('<file>')
    .option('--offline', 'connect to no database')
    .action(async (file, flags) => (await import('./check.ts')).check(file, flags));

  withLogFlags(program.command('reset'))
    .description('forget the progress and state of a step and those after it, so that the next run rebuilds them')
    .argument('<file>')
    .argument('<step>')
    .option('--topics', 'also delete a topic that SQL declares and one of these steps writes')
    .action(async (file, step, flags) => (await import('./reset.ts')).reset(file, step, flags));

  const deadLetters = program.command('dead-letters').description('show or replay the records that steps rejected');
  withLogFlags(deadLetters.command('list'))
    .description('print the dead letters that have not been replayed, one JSON object a line')
    .argument('<file>')
    .option('--step <name>', 'only those of this step')
    .option('--all', 'also those that were replayed, or are from before a reset')
    .action(async (file, flags) => (await import('./dead-letters.ts')).list(file, flags));
  withLogFlags(deadLetters.command('replay'))
    .description('feed dead letters again to the steps that rejected them, as part of a run --once')
    .argument('<file>')
    .option('--step <name>', 'only those of this step')
    .option('--overwrite', "let a source's replayed rows replace newer rows of a table")
    .action(async (file, flags) => (await import('./dead-letters.ts')).replay(file, flags));

  withLogFlags(program.command('destroy'))
    .description('remove what a pipeline made for itself: slots, publications, internal topics and state')
    .argument('<file>')
    .option('--topics', 'also remove the topics that its steps write, and its dead letters')
    .action(async (file, flags) => (await import('./destroy.ts')).destroy(file, flags));

  withListenerFlags(program.command('serve'))
    .description('run the log as a Kafka broker and serve the HTTP APIs, with no pipeline')
    .argument('[server.properties]')
    .option('--data <dir>', 'folder of the log (default: log.dirs, or .millrace/server)', parsePath)
    .option('--bootstrap-server <hosts>', 'serve only the HTTP APIs, for this Kafka cluster')
    .option('--command-config <file>', "with --bootstrap-server: file of Kafka's client properties", parsePath)
    .option('--topic-prefix <prefix>', 'goes before the names of the topics and groups that it makes', parseTopicPrefix)
    .option('--override <key=value...>', 'set a broker property')
    .action(async (file, flags) => (await import('./serve.ts')).serve(file, flags));
}
