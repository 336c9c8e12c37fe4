// Only the flags are declared here. Each command's code loads when it is called.
import { type Command, Option } from 'commander';
import { withHttpTokenFlag } from './security-commands.ts';

function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function withConnectFlags(command: Command): Command {
  return command
    .option('--allow-folder <dir>', 'let connectors made over HTTP use the files in it; may be repeated', collect)
    .option('--allow-env <name>', 'let them read this environment variable; may be repeated', collect)
    .option('--allow-code <file or package>', 'let them load this connector or transform; may be repeated', collect)
    .option(
      '--shared-files',
      'the paths of file connectors lead to the same files on every instance, so any may run them',
    );
}

export function addConnectorCommands(program: Command): void {
  const connectors = program.command('connectors').description('watch and steer the connectors of a running server');
  const add = (usage: string, description: string): Command =>
    withHttpTokenFlag(connectors.command(usage))
      .description(description)
      .option('--url <url>', "the server's HTTP address", 'http://127.0.0.1:8080');
  const load = (): Promise<typeof import('./connectors.ts')> => import('./connectors.ts');

  add('list', 'print each connector with its state').action(async (flags) => (await load()).list(flags));
  add('status <name>', 'print its status as JSON').action(async (name, flags) => (await load()).status(name, flags));
  add('pause <name>', 'commit and close it').action(async (name, flags) => (await load()).steer(name, 'pause', flags));
  add('resume <name>', 'go on from its last commit').action(async (name, flags) =>
    (await load()).steer(name, 'resume', flags),
  );
  add('restart <name>', 'close it and open it again').action(async (name, flags) =>
    (await load()).steer(name, 'restart', flags),
  );
  add('offsets <name>', 'print its offsets as JSON, or change them')
    .addOption(new Option('--set <json>', 'set offsets, written as they are printed').conflicts('reset'))
    .option('--reset', 'start over, which repeats every record')
    .action(async (name, flags) => (await load()).offsets(name, flags));
  add('snapshot <name> [tables...]', 'have a source read these tables again, or all of them').action(
    async (name, tables, flags) => (await load()).snapshot(name, tables, flags),
  );
  add('remove <name>', 'remove one that was made over HTTP')
    .option('--destroy', 'also remove its offsets, state, slot and publication')
    .action(async (name, flags) => (await load()).remove(name, flags));

  program
    .command('reference')
    .description('print the keys of a pipeline, its connectors and its transforms as Markdown')
    .argument('[code...]', 'files and packages of your own to include')
    .option('--json-schema', 'print a JSON Schema of the pipeline file instead, for editors')
    .action(async (code, flags) => (await import('./reference.ts')).reference(code, flags));
}
