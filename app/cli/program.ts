import { Command } from 'commander';
import { MANIFEST } from '../manifest.ts';
import { addClusterCommands } from './cluster/commands.ts';
import { addConnectorCommands } from './connector-commands.ts';
import { addKafkaCommands } from './kafka/commands.ts';
import { addPipelineCommands } from './pipeline-commands.ts';
import { addSecurityCommands } from './security-commands.ts';
import { addSqlCommand } from './sql/command.ts';

/** Every command with its flags. It throws where commander would end the process. */
export function createProgram(): Command {
  const program = new Command('millrace')
    .description(MANIFEST.description)
    .version(MANIFEST.version)
    .showHelpAfterError('Add --help to see how to call it.')
    .exitOverride();
  addPipelineCommands(program);
  addConnectorCommands(program);
  addSqlCommand(program);
  addKafkaCommands(program);
  addClusterCommands(program);
  addSecurityCommands(program);
  return program;
}
