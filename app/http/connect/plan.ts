// Checks a connector that came over HTTP, within the operator's limits.
import { OutageError } from '../../../connect/connector.ts';
import { refuseOutside } from '../../../connect/connectors/file/confinement.ts';
import { UsageError } from '../../../core/common/errors.ts';
import { type Mask, maskError } from '../../../core/common/secrets.ts';
import type { Relation } from '../../../core/schema/types.ts';
import { checkFiles } from '../../pipeline/check-files.ts';
import { reportingConfig } from '../../pipeline/connectors.ts';
import { Draft, type Limits } from '../../pipeline/draft.ts';
import { loadSink } from '../../pipeline/load-sinks.ts';
import { loadSource } from '../../pipeline/load-sources.ts';
import type { PlannedStep } from '../../pipeline/pipeline.ts';
import type { Environment } from '../../pipeline/variables.ts';
import { YamlFile } from '../../pipeline/yaml-file.ts';
import { classOf, type Properties, pipelineTextOf } from './properties.ts';

const INTERNAL_TOPIC = /^_|\.(progress|changelog|repartition|resetting)\.|\.sql\.(commands|servers)$/;
const CERTIFICATE_PARAMETERS: readonly string[] = ['sslcert', 'sslkey', 'sslrootcert'];

export interface Surroundings {
  /** What relative paths start from. */
  readonly directory: string;
  readonly limits: Limits;
  readonly environment: Environment;
  readonly pipeline: string;
  readonly topicPrefix?: string;
}

export interface Neighbours {
  readonly steps: readonly PlannedStep[];
  /** By source. One that could not be described yet has none. */
  readonly offered: ReadonlyMap<string, readonly Relation[] | undefined>;
}

export interface ConnectorPlan {
  readonly step: PlannedStep;
  readonly offers: readonly Relation[];
}

export class InvalidConnector extends UsageError {
  /** Each with the key that it is about, where that is known. */
  readonly problems: readonly { readonly key: string | undefined; readonly text: string }[];

  constructor(problems: InvalidConnector['problems']) {
    const list = problems.map(({ text }) => text).join('\n');
    super('INVALID_CONFIG', {
      message: `Connector configuration is invalid and has ${problems.length} error(s):\n${list}`,
    });
    this.problems = problems;
  }
}

function parse(name: string, properties: Properties, { limits, environment }: Surroundings): YamlFile {
  const allowed = Object.fromEntries(limits.variables.map((variable) => [variable, environment[variable]]));
  return new YamlFile(name, pipelineTextOf(name, properties), allowed);
}

export function maskFor(name: string, properties: Properties, surroundings: Surroundings): Mask {
  return parse(name, properties, surroundings).mask;
}

/** The driver takes what a URL leaves out from PG* variables and ~/.pgpass, and opens the files that it names. */
async function checkDatabaseUrl(yaml: YamlFile, path: readonly string[], text: unknown, limits: Limits): Promise<void> {
  if (typeof text !== 'string') return;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isWhole = url?.username && url.password && /^[\w[]/.test(url.hostname) && url.pathname.length > 1;
  const overrules = ['host', 'user', 'password', 'database'].some((key) => url?.searchParams.has(key));
  if (!url || !/^postgres(ql)?:$/.test(url.protocol) || !isWhole || overrules) {
    const message = 'A connector made over HTTP needs a whole URL.';
    return yaml.report(
      'INVALID_CONFIG',
      yaml.locate([...path, 'url']),
      message,
      'State its user, password, host and database.',
    );
  }
  for (const file of CERTIFICATE_PARAMETERS.flatMap((key) => url.searchParams.getAll(key))) {
    await reportingConfig(yaml, path, () => refuseOutside({ allowedFolders: limits.folders }, file, 'url'));
  }
}

function invalid(yaml: YamlFile, path: readonly string[], keys: readonly string[]): InvalidConnector {
  const columns = keys.map((key) => yaml.locate([...path, key], 'key').column ?? 0);
  const problems = yaml.mistakes.map(({ code, message, hint, at }) => {
    const advice = code === 'UNSET_VARIABLE' ? 'The server reads only the variables that --allow-env names.' : hint;
    const missing = code === 'MISSING_KEY' ? /"([^"]+)"/.exec(message)?.[1] : undefined;
    const key = keys.findLast((_, index) => (columns[index] ?? 0) <= (at?.column ?? 0)) ?? missing;
    return { key, text: yaml.mask(advice ? `${message} ${advice}` : message) };
  });
  return new InvalidConnector(problems);
}

/** Throws InvalidConnector, or an outage. */
export async function planConnector(
  name: string,
  properties: Properties,
  surroundings: Surroundings,
  { steps, offered }: Neighbours,
): Promise<ConnectorPlan> {
  const { type, kind } = classOf(properties);
  const yaml = parse(name, properties, surroundings);
  const path = [`${kind}s`, name] as const;
  const keys = (yaml.root as Record<string, Record<string, Record<string, unknown>>>)[path[0]]?.[name] ?? {};
  const draft = new Draft(surroundings.directory, 'stop', yaml.mistakes);
  draft.limits = surroundings.limits;
  draft.pipeline = surroundings.pipeline;
  draft.topicPrefix = surroundings.topicPrefix ?? '';
  for (const [source, relations] of offered) {
    if (relations) draft.offered.set(source, relations);
    else draft.broken = [...draft.broken, source];
  }
  draft.relations = [...draft.offered.values()].flat();
  if (yaml.mistakes.length === 0 && /^postgres(-cdc)?$/.test(type))
    await checkDatabaseUrl(yaml, path, keys.url, draft.limits);
  if (yaml.mistakes.length === 0) {
    const loading = kind === 'source' ? loadSource(draft, yaml, name, keys, false) : loadSink(draft, yaml, name, keys);
    await loading.catch((error: unknown) => Promise.reject(maskError(error, yaml.mask)));
  }
  const [step] = draft.steps;
  for (const topic of [...(step?.writes ?? []), ...(step?.reads ?? [])]) {
    const writer = steps.find(({ writes }) => writes.includes(topic) && step?.writes.includes(topic));
    if (INTERNAL_TOPIC.test(topic) || (kind === 'source' && topic.includes('.dlq.'))) {
      draft.report('INTERNAL_TOPIC', undefined, `The topic ${topic} is internal.`, 'Choose another.');
    } else if (writer)
      draft.report('SHARED_TOPIC', undefined, `${writer.name} already writes ${topic}.`, 'Choose another topic.');
  }
  draft.steps.push(...steps);
  if (step && yaml.mistakes.length === 0) await checkFiles(draft);
  if (yaml.mistakes.length > 0) throw invalid(yaml, path, Object.keys(keys));
  if (!step) throw new OutageError(`The source that ${name} reads has not started.`);
  return { step, offers: draft.offered.get(name) ?? [] };
}
