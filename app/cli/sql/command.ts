// Only the flags are declared here, so that other commands do not load the shell.
import { type Command, Option } from 'commander';
import { withHttpTokenFlag } from '../security-commands.ts';

export function addSqlCommand(program: Command): void {
  withHttpTokenFlag(program.command('sql'))
    .description('a SQL shell for a running `millrace serve` or `millrace run`')
    .addOption(new Option('-e, --execute <sql>', 'run these statements and exit').conflicts('file'))
    .option('-f, --file <file>', 'run the statements in this file and exit')
    .addOption(
      new Option('--output <format>', 'how rows are printed').choices(['table', 'json', 'csv']).default('table'),
    )
    .option('--url <url>', "the server's HTTP port (default: http://127.0.0.1:8080)")
    .action(async (flags) => (await import('./sql.ts')).sql(flags));
}
