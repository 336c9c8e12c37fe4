// What the declarations of Kafka's tools share.
import type { EventEmitter } from 'node:events';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '../../../core/common/errors.ts';

export function integerFrom(least: number): (text: string) => number {
  return (text: string): number => {
    const value = /^[-+]?\d+$/.test(text) ? Number(text) : Number.NaN;
    if (!Number.isSafeInteger(value)) throw new InvalidArgumentError('Write a whole number.');
    if (value < least) throw new InvalidArgumentError(`It must be at least ${least}.`);
    return value;
  };
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** Makes each older flag, which help does not show, act as its present one. */
export function withOlderNames(command: Command, presentNames: Readonly<Record<string, string>>): Command {
  for (const [older, present] of Object.entries(presentNames)) {
    const option = command.options.find((each) => each.name() === present);
    const value = option?.variadic ? ' <values...>' : option?.required ? ' <value>' : '';
    command.addOption(new Option(`--${older}${value}`).hideHelp());
    command.on(`option:${older}`, (text?: string) =>
      (command as Command & EventEmitter).emit(`option:${present}`, text),
    );
  }
  return command;
}

/** Accepts flags that tune what Millrace does not have, so that scripts written for Kafka still run. */
export function withIdleFlags(command: Command, declarations: readonly string[]): Command {
  for (const declaration of declarations) {
    const option = new Option(declaration).hideHelp();
    command.addOption(option).on(`option:${option.name()}`, () => {
      process.stderr.write(`warning: ${option.long} has no effect here.\n`);
    });
  }
  return command;
}

/** A tool that talks to a broker. */
export function clientCommand(
  program: Command,
  name: string,
  description: string,
  { brokerListIsBootstrap = true }: { readonly brokerListIsBootstrap?: boolean } = {},
): Command {
  const command = program
    .command(name)
    .description(description)
    .option('--bootstrap-server <hosts>', 'brokers to connect to, such as localhost:9092')
    .option('--command-config <file>', 'file of client properties')
    .addOption(new Option('--zookeeper [hosts]').hideHelp())
    .on('option:zookeeper', () => {
      throw new UsageError('NO_ZOOKEEPER', {
        message: '--zookeeper cannot be used: neither Millrace nor Kafka 4 has ZooKeeper.',
        hint: "Use --bootstrap-server with a broker's address, such as --bootstrap-server localhost:9092.",
      });
    });
  return brokerListIsBootstrap ? withOlderNames(command, { 'broker-list': 'bootstrap-server' }) : command;
}
