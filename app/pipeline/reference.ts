// The JSON Schema of a pipeline and the reference page, both made from the schemas that check it.
import { z } from 'zod';
import { SINK_TYPES, SOURCE_TYPES } from '../../connect/connectors/built-in.ts';
import { sinkKeys, sourceKeys, topLevelKeys, transformKeys } from './declaration.ts';
import { TRANSFORM_TYPES } from './load-transforms.ts';
import { exportOf, type PluginKind } from './plugins.ts';

type Schema = z.core.JSONSchema.JSONSchema;

interface Plugin {
  readonly summary?: string;
  readonly config: z.ZodType;
}

export interface PluginDescription {
  readonly kind: PluginKind;
  readonly type: string;
  readonly summary: string;
  /** With the keys that all of its kind share. */
  readonly schema: Schema;
}

export interface KeyDescription {
  readonly name: string;
  readonly schema: Schema;
  readonly required: boolean;
}

const KINDS: readonly (readonly [
  PluginKind,
  z.ZodRawShape,
  Readonly<Record<string, () => Plugin | Promise<Plugin>>>,
])[] = [
  ['source', sourceKeys, SOURCE_TYPES],
  ['sink', sinkKeys, SINK_TYPES],
  ['transform', transformKeys, TRANSFORM_TYPES],
];

function schemaOf(type: z.ZodType): Schema {
  const { $schema: _, ...schema } = z.toJSONSchema(type, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }): void {
      // A Map only keeps the written order of what the file holds as an object.
      if (zodSchema._zod.def.type === 'map') jsonSchema.type = 'object';
    },
  });
  return schema;
}

/** The built-in ones, and those that the given files and packages export. */
export async function describePlugins(code: readonly string[], directory: string): Promise<PluginDescription[]> {
  const descriptions: PluginDescription[] = [];
  for (const [kind, sharedKeys, builtIn] of KINDS) {
    const shared = schemaOf(z.object(sharedKeys));
    for (const type of [...Object.keys(builtIn), ...code]) {
      const plugin = code.includes(type)
        ? ((await exportOf(type, directory, kind)) as Plugin | undefined)
        : await builtIn[type]?.();
      if (!plugin) continue;
      const own = schemaOf(plugin.config);
      const properties = { ...shared.properties, type: { const: type }, ...own.properties };
      const required = [...(shared.required ?? []), ...(own.required ?? [])];
      const summary = plugin.summary ?? '';
      descriptions.push({ kind, type, summary, schema: { ...own, description: summary, properties, required } });
    }
  }
  return descriptions;
}

export function keysOf({ properties = {}, required = [] }: Schema): KeyDescription[] {
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    schema: schema as Schema,
    required: required.includes(name),
  }));
}

export function pipelineSchema(plugins: readonly PluginDescription[]): Schema {
  const transforms: Schema = { type: 'array', items: { $ref: '#/definitions/transform' } };
  const definitions = KINDS.map(([kind]): [string, Schema] => {
    const own = plugins.filter((plugin) => plugin.kind === kind);
    const allOf = own.map(({ type, schema }): Schema => {
      const chosen = kind === 'transform' ? schema : { ...schema, properties: { ...schema.properties, transforms } };
      return {
        if: { properties: { type: { const: type } }, required: ['type'] },
        ...Object.fromEntries([['then', chosen]]),
      };
    });
    const type: Schema = { type: 'string', examples: own.map((plugin) => plugin.type) };
    return [kind, { type: 'object', required: ['type'], properties: { type }, allOf }];
  });
  const top = schemaOf(z.strictObject(topLevelKeys));
  const byName = (kind: PluginKind): Schema => ({
    ...(top.properties?.[`${kind}s`] as Schema),
    additionalProperties: { $ref: `#/definitions/${kind}` },
  });
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Millrace pipeline',
    ...top,
    properties: { ...top.properties, sources: byName('source'), sinks: byName('sink') },
    definitions: Object.fromEntries(definitions),
  };
}

const TYPE_WORDS: Readonly<Record<string, string>> = {
  string: 'text',
  integer: 'whole number',
  array: 'list',
  object: 'map',
  boolean: '`true`, `false`',
};

function valuesOf(schema: Schema): string {
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(', ');
  if (schema.anyOf) return [...new Set(schema.anyOf.map(valuesOf))].join(' or ');
  return TYPE_WORDS[String(schema.type)] ?? String(schema.type ?? 'any');
}

function rowsOf(keys: readonly KeyDescription[], prefix: string = ''): string[] {
  return keys.flatMap(({ name, schema, required }) => {
    const given = schema.default === undefined || typeof schema.default === 'object' ? '' : `\`${schema.default}\``;
    const cells = [`\`${prefix}${name}\``, valuesOf(schema), required ? 'Required' : given, schema.description ?? ''];
    return [
      `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`,
      ...rowsOf(keysOf(schema), `${prefix}${name}.`),
    ];
  });
}

export function referencePage(plugins: readonly PluginDescription[]): string {
  const section = (title: string, summary: string, keys: readonly KeyDescription[]): string =>
    [title, summary, ['| Key | Value | Default | Meaning |', '| --- | --- | --- | --- |', ...rowsOf(keys)].join('\n')]
      .filter(Boolean)
      .join('\n\n');
  const sections = KINDS.flatMap(([kind, sharedKeys]) => [
    section(`## Every ${kind}`, '', keysOf(schemaOf(z.object(sharedKeys)))),
    ...plugins
      .filter((plugin) => plugin.kind === kind)
      .map(({ type, summary, schema }) =>
        section(
          `### The ${kind} \`${type}\``,
          summary,
          keysOf(schema).filter(({ name }) => !Object.hasOwn(sharedKeys, name)),
        ),
      ),
  ]);
  const introduction =
    '`millrace reference` prints this page from the schemas that check a pipeline. [Pipelines](pipelines.md) and\n[connectors](connectors.md) explain the keys.';
  const top = section('## The top level', '', keysOf(schemaOf(z.object(topLevelKeys))));
  return `${['# Pipeline reference', introduction, top, ...sections].join('\n\n')}\n`;
}
