import { type Command, Help, type Option } from 'commander';
import { expect, test } from 'vitest';
import { createProgram } from '../../app/cli/program.ts';

const INTRODUCTION = `# Commands

This page is made from the commands' declarations, as \`--help\` is. [Pipelines](pipelines.md#running) explains the commands for
a pipeline, [the SQL server](sql-server.md#the-shell) the shell, and [Kafka's tools](kafka-tools.md) those that have Kafka's names.

Data goes to stdout, and progress, summaries and errors to stderr. The exit status is 0 when done, 1 after a failure while
running, and 2 for a wrong call or file.`;

const help = new Help();
const cell = (text: string) => text.replaceAll('|', '\\|');
const prose = (text: string) => text.replace(/(?<![\w`])--[a-z][\w-]*|\b__\w+/g, '`$&`').replaceAll('*', '\\*');
const sentence = (text: string) => `${text[0]!.toUpperCase()}${prose(text.slice(1))}.`;
const optionsOf = (command: Command) => command.options.filter(({ hidden }) => !hidden);
const nameOf = (command: Command): string => (command.parent ? `${nameOf(command.parent)} ` : '') + command.name();

function rowOf(option: Option) {
  const meaning = prose(help.optionDescription(option)) + (option.mandatory ? ' (required)' : '');
  return `| \`${cell(option.flags)}\` | ${cell(meaning)} |`;
}

/** Flags that all of a command's subcommands have are listed once, with the command. */
function sectionOf(command: Command, listed: string[] = []): string[] {
  const [first, ...others] = command.commands.map((each) => optionsOf(each).map(rowOf));
  const shared = first?.filter((row) => others.every((rows) => rows.includes(row))) ?? [];
  const rows = [...optionsOf(command).map(rowOf), ...shared].filter((row) => !listed.includes(row));
  const operands = command.registeredArguments.map((operand) => {
    const text = operand.name() + (operand.variadic ? '...' : '');
    return operand.required ? `<${text}>` : `[${text}]`;
  });
  const usage = [nameOf(command), ...operands, ...(first ? ['<command>'] : [])].join(' ');
  return [
    ...(command.parent?.parent ? [] : [`## ${command.name()}`]),
    `\`${usage}\`: ${sentence(command.description())}`,
    ...(rows.length > 0 ? [['| Flag | Meaning |', '| --- | --- |', ...rows].join('\n')] : []),
    ...command.commands.flatMap((each) => sectionOf(each, shared)),
  ];
}

test('the page of commands comes from their declarations', async () => {
  const { commands } = createProgram();
  const index = commands.map((command) => `[${command.name()}](#${command.name()})`).join(',\n');
  const page = [INTRODUCTION, index, ...commands.flatMap((command) => sectionOf(command))].join('\n\n');
  await expect(`${page}\n`).toMatchFileSnapshot('../../docs/commands.md');
});
