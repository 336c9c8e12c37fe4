// The part of Kafka Connect's API that describes connectors' keys.
import { codeOf, describeError } from '../../../core/common/errors.ts';
import { MANIFEST } from '../../manifest.ts';
import { describePlugins, type KeyDescription, keysOf, type PluginDescription } from '../../pipeline/reference.ts';
import { HttpError } from '../api.ts';
import type { ConnectHost } from './host.ts';
import { InvalidConnector, maskFor } from './plan.ts';
import { CLASS_KEY, classOf, type Properties, shownProperties } from './properties.ts';
import type { ConnectWorker } from './worker.ts';

const TYPES: Readonly<Record<string, string>> = { integer: 'INT', number: 'DOUBLE', boolean: 'BOOLEAN' };
const PROPERTY_NAMES: Readonly<Record<string, string>> = { type: CLASS_KEY, tasks: 'tasks.max' };

function pluginsOf({ limits, directory }: ConnectHost): Promise<PluginDescription[]> {
  return describePlugins(limits.code, directory);
}

export async function listPlugins(host: ConnectHost, connectorsOnly: boolean): Promise<unknown[]> {
  return (await pluginsOf(host))
    .filter(({ kind }) => !connectorsOnly || kind !== 'transform')
    .map(({ type, kind }) => ({
      class: kind === 'transform' || host.limits.code.includes(type) ? type : `${type}-${kind}`,
      type: kind === 'transform' ? 'transformation' : kind,
      version: MANIFEST.version,
    }));
}

function definitionOf(
  { name: key, schema, required }: KeyDescription,
  order: number,
): { name: string; [key: string]: unknown } {
  const name = PROPERTY_NAMES[key] ?? key;
  return {
    name,
    type: TYPES[String(schema.type)] ?? 'STRING',
    required,
    default_value: schema.default === undefined ? null : String(schema.default),
    importance: required ? 'HIGH' : 'MEDIUM',
    documentation: schema.description ?? '',
    group: 'Common',
    width: 'NONE',
    display_name: name,
    dependents: [],
    order,
  };
}

export async function pluginKeys(
  host: ConnectHost,
  properties: Properties,
): Promise<ReturnType<typeof definitionOf>[]> {
  const { type, kind } = classOf(properties);
  const named = (await pluginsOf(host)).filter((each) => each.type === type);
  const plugin = named.find((each) => each.kind === kind) ?? (type === properties[CLASS_KEY] ? named[0] : undefined);
  if (!plugin)
    throw new HttpError(404, `There is no plugin ${properties[CLASS_KEY]}. GET /connector-plugins lists them.`);
  return keysOf(plugin.schema).map(definitionOf);
}

/** A system that cannot be reached is most often one whose address is wrong. */
function problemsOf(error: unknown): InvalidConnector['problems'] {
  if (error instanceof InvalidConnector) return error.problems;
  if (codeOf(error) === 'OUTAGE') return [{ key: undefined, text: describeError(error) }];
  throw error;
}

export async function validatePlugin(host: ConnectHost, worker: ConnectWorker, given: Properties): Promise<unknown> {
  const name = typeof given.name === 'string' ? given.name : 'unnamed';
  const properties = worker.meaningOf(name, given);
  const definitions = await pluginKeys(host, properties);
  const problems = await worker.plan(name, properties).then((): InvalidConnector['problems'] => [], problemsOf);
  const shown = shownProperties(properties, maskFor(name, properties, host));
  // A mistake that belongs to no known key, such as an unknown one, is shown with the class.
  const ownerOf = (key: string = ''): string =>
    definitions.find((each) => each.name === (PROPERTY_NAMES[key] ?? key))?.name ?? CLASS_KEY;
  const configs = definitions.map((definition) => {
    const errors = problems.filter(({ key }) => ownerOf(key) === definition.name).map(({ text }) => text);
    const value = {
      name: definition.name,
      value: shown[definition.name] ?? null,
      recommended_values: [],
      errors,
      visible: true,
    };
    return { definition, value };
  });
  return { name: properties[CLASS_KEY], error_count: problems.length, groups: ['Common'], configs };
}
