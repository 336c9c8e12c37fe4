#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { addClusterCommands } from './cluster/commands.ts';
import { addConnectorCommands } from './connector-commands.ts';
import { reportFailure } from './failure.ts';
import { addKafkaCommands } from './kafka/commands.ts';
import { addPipelineCommands } from './pipeline-commands.ts';
import { addSecurityCommands } from './security-commands.ts';
import { addSqlCommand } from './sql/command.ts';

const { version, description } = createRequire(import.meta.url)('millrace/package.json') as Record<string, string>;

const program = new Command('millrace')
  .description(String(description))
  .version(String(version))
  .showHelpAfterError('Add --help to see how to call it.')
  .exitOverride();
addPipelineCommands(program);
addConnectorCommands(program);
addSqlCommand(program);
addKafkaCommands(program);
addClusterCommands(program);
addSecurityCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  // Commander has printed its own message.
  process.exitCode = error instanceof CommanderError ? (error.exitCode === 0 ? 0 : 2) : reportFailure(error);
}
