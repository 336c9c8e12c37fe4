import type { Command, Option } from 'commander';
import { createProgram } from '../../app/cli/program.ts';

function describeOption({ flags, mandatory, argChoices, defaultValue, envVar }: Option): string {
  const facts = [
    mandatory && 'required',
    argChoices?.join('|'),
    defaultValue !== undefined && `default ${JSON.stringify(defaultValue)}`,
    envVar && `$${envVar}`,
  ];
  return `  ${[flags, ...facts].filter(Boolean).join(', ')}`;
}

function describeCommand(command: Command, before: string): string[] {
  const name = before + command.name();
  const operands = command.registeredArguments.map((operand) => {
    const text = operand.name() + (operand.variadic ? '...' : '');
    return operand.required ? `<${text}>` : `[${text}]`;
  });
  const commands = command.commands.toSorted((left, right) => (left.name() < right.name() ? -1 : 1));
  return [
    [name, ...operands].join(' '),
    ...command.options.map(describeOption).sort(),
    ...commands.flatMap((each) => describeCommand(each, `${name} `)),
  ];
}

/** Every command with its flags, hidden ones included. */
export function describeCommands(): string[] {
  return describeCommand(createProgram(), '');
}
