import type { z } from 'zod';
import { describePlugins, keysOf, pipelineSchema } from '../../app/pipeline/reference.ts';

type Schema = z.core.JSONSchema.JSONSchema;

function valuesOf(schema: Schema): string {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return [...new Set(choices.map(valuesOf))].join(' or ');
  if (schema.const !== undefined) return String(schema.const);
  return schema.enum?.join('|') ?? String(schema.type ?? 'any');
}

function linesBelow(schema: Schema, path: string): string[] {
  const { anyOf = [], oneOf = [], items, additionalProperties } = schema;
  const own = keysOf(schema).flatMap(({ name, schema: value, required }) => {
    const given = value.default === undefined ? '' : `, default ${JSON.stringify(value.default)}`;
    const line = `${path}${name}: ${valuesOf(value)}${required ? ', required' : ''}${given}`;
    return [line, ...linesBelow(value, `${path}${name}.`)];
  });
  const members = [items, additionalProperties].filter((each) => typeof each === 'object') as Schema[];
  return [
    ...own,
    ...[...anyOf, ...oneOf].flatMap((choice) => linesBelow(choice, path)),
    ...members.flatMap((member) => linesBelow(member, `${path}*.`)),
  ];
}

/** The keys of a pipeline file, then those of each connector and transform. */
export async function describeKeys(): Promise<string[]> {
  const plugins = await describePlugins([], '.');
  return [
    ...linesBelow(pipelineSchema(plugins), '').sort(),
    ...plugins.flatMap(({ kind, type, schema }) => [`${kind} ${type}`, ...linesBelow(schema, '  ').sort()]),
  ];
}
