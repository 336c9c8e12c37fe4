// Only the flags are declared here. Each command's code loads when it is called, which keeps start-up short.
import { type Command, Option } from 'commander';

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

export function addSecurityCommands(_program: Command): void {}
