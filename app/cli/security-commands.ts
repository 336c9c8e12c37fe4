// Only the flags are declared here. Each command's code loads when it is called, which keeps start-up short.
import { type Command, Option } from 'commander';
import { clientCommand, repeated } from './kafka/flags.ts';

/** For the commands that are clients of the HTTP port. It gives `flags.httpToken`. */
export function withHttpTokenFlag(command: Command, description: string = "the server's token"): Command {
  return command.addOption(new Option('--http-token <token>', description).env('MILLRACE_HTTP_TOKEN'));
}

/** For `run` and `serve`. */
export function withSecurityFlags(command: Command): Command {
  return withHttpTokenFlag(command, 'ask for this token on every HTTP route but /health')
    .option('--http-host <host>', 'address of the HTTP port (default: that of --host)')
    .option('--http-cert <file>', 'serve HTTPS with this certificate chain, in PEM')
    .option('--http-key <file>', 'the key of --http-cert, in PEM')
    .option('--insecure', 'allow a port beyond loopback that asks for no login');
}

export function addSecurityCommands(program: Command): void {
  clientCommand(program, 'acls', 'list, add or remove the rights of users')
    .option('--list', 'show the ACLs of the given resources, or of all')
    .option('--add', 'add ACLs')
    .option('--remove', 'remove ACLs; with no principal, all those of the resources')
    .option('--topic <name>', 'a topic, or * for all', repeated)
    .option('--group <name>', 'a group, or * for all', repeated)
    .option('--transactional-id <id>', 'a transactional id, or * for all', repeated)
    .option('--cluster', 'the cluster')
    .option('--delegation-token <id>', 'a delegation token of Apache Kafka', repeated)
    .option('--user-principal <name>', 'a user for whom Apache Kafka makes delegation tokens', repeated)
    .option('--resource-pattern-type <type>', 'literal or prefixed; to list or remove, also any or match', 'literal')
    .option(
      '--operation <operation>',
      'such as Read, Write, Create, Delete, Alter or Describe (default: All)',
      repeated,
    )
    .option('--allow-principal <principal>', 'such as User:ann, or User:* for all', repeated)
    .option('--deny-principal <principal>', 'a denial wins over what is allowed', repeated)
    .option('--allow-host <address>', 'IP address of --allow-principal (default: *)', repeated)
    .option('--deny-host <address>', 'IP address of --deny-principal (default: *)', repeated)
    .option('--principal <principal>', 'with --list: only the ACLs of this principal', repeated)
    .option('--producer', 'the operations that a producer needs on --topic and --transactional-id')
    .option('--consumer', 'the operations that a consumer needs on --topic and --group')
    .option('--idempotent', 'with --producer: also IdempotentWrite on the cluster')
    .option('--force', 'remove without asking')
    .action(async (flags) => (await import('./kafka/acls.ts')).acls(flags));
}
