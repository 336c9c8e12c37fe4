// Only the flags are declared here. Each command's code loads when it is called, which keeps start-up short.
import type { Command } from 'commander';

/** For `run` and `serve`. */
export function withSecurityFlags(command: Command): Command {
  return command;
}

export function addSecurityCommands(_program: Command): void {}
