import { basename, dirname, extname, resolve } from 'node:path';
import { z } from 'zod';
import { readLogin } from '../../connect/cluster-keys.ts';
import { UsageError } from '../../core/common/errors.ts';
import { orderedEntries } from '../../core/common/ordered-object.ts';
import { maskError, maskOf } from '../../core/common/secrets.ts';
import { parseBootstrap } from '../../core/protocol/tcp-transport.ts';
import { deadLetterTopic } from '../../core/steps/names.ts';
import { checkFiles } from './check-files.ts';
import { reportingConfig } from './connectors.ts';
import { topLevelKeys } from './declaration.ts';
import { Draft } from './draft.ts';
import { loadFunctions } from './load-functions.ts';
import { isJobFile, loadJob } from './load-jobs.ts';
import { loadSink } from './load-sinks.ts';
import { loadSource } from './load-sources.ts';
import { loadScripts, readSchemas, readScripts, scriptOf } from './load-sql.ts';
import { checkTopicSettings, checkTopicsAreUsed } from './load-topics.ts';
import { PipelineMistakes } from './mistakes.ts';
import { orderSteps } from './order.ts';
import type { DeclaredTopic, Pipeline, PlannedStep } from './pipeline.ts';
import { readTextFile } from './text-file.ts';
import { checkPrefixIsRead, prefixScript, withPrefix } from './topic-prefix.ts';
import { validate } from './validate.ts';
import type { Environment } from './variables.ts';
import { YamlFile } from './yaml-file.ts';

export interface LoadOptions {
  readonly environment: Environment;
  /** Forbids reaching another system. */
  readonly offline: boolean;
  /** Told of the pipeline's file and of each SQL file, before it is read. */
  onFile?(path: string): void;
}

type Keys = { readonly [Key in keyof typeof topLevelKeys]: z.output<(typeof topLevelKeys)[Key]> | undefined };

/** Each key is checked alone, so that a mistake in one does not hide those in the others. */
function readKeys(yaml: YamlFile): Keys {
  const anyValues = Object.fromEntries(Object.keys(topLevelKeys).map((key) => [key, z.unknown().optional()]));
  const root = (yaml.root ?? {}) as Record<string, unknown>;
  validate(yaml, [], root, z.strictObject(anyValues));
  const entries = Object.entries(topLevelKeys).map(([key, schema]) => [
    key,
    validate<unknown>(yaml, [key], root[key], schema),
  ]);
  return Object.fromEntries(entries);
}

function defaultName(file: string): string {
  return basename(file, extname(file))
    .replace(/[^\w-]/g, '_')
    .slice(0, 80);
}

function finish(file: string, draft: Draft, keys: Partial<Keys>, secrets: readonly string[] = []): Pipeline {
  let steps: PlannedStep[] = [];
  try {
    steps = orderSteps(draft.steps);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    draft.mistakes.push(error);
  }
  if (draft.mistakes.length + steps.length + draft.declaredTopics.length + draft.unreadSources.length === 0) {
    draft.report('EMPTY_PIPELINE', { file, line: 1, column: 1 }, 'There is nothing to run: add sources, sql or sinks.');
  }
  if (draft.mistakes.length > 0) throw new PipelineMistakes(file, draft.mistakes);
  const name = keys.name ?? defaultName(file);
  const isWritten = ({ topic }: DeclaredTopic): boolean => steps.some(({ writes }) => writes.includes(topic));
  return {
    file,
    name: draft.topicPrefix + name,
    topicPrefix: draft.topicPrefix,
    threads: keys.threads ?? 1,
    sessionTimeoutMs: keys.sessionTimeout,
    standbyReplicas: keys.standbyReplicas,
    recipe: draft.recipe,
    secrets,
    mask: maskOf(secrets),
    dataDirectory: resolve(draft.directory, keys.log?.data ?? `.millrace/${name}`),
    connection: {},
    schemaRegistry: keys.schemaRegistry,
    topics: new Map(Object.entries(keys.topics ?? {}).map(([topic, settings]) => [withPrefix(draft, topic), settings])),
    onError: draft.onError,
    relations: draft.relations,
    functions: draft.functions,
    declaredTopics: draft.declaredTopics.filter((declared) => !isWritten(declared)),
    sharedTopics: draft.declaredTopics.filter(isWritten).map(({ topic }) => topic),
    unreadSources: draft.unreadSources,
    steps,
  };
}

function checkBootstrap(yaml: YamlFile, bootstrap: string | readonly string[] | undefined): void {
  try {
    if (bootstrap !== undefined) parseBootstrap(bootstrap);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    yaml.report(error.code, yaml.locate(['log', 'bootstrap']), error.message, error.hint);
  }
}

async function loadYaml(file: string, text: string, options: LoadOptions): Promise<Pipeline> {
  const yaml = new YamlFile(file, text, options.environment);
  try {
    return await readYaml(file, yaml, options);
  } catch (error) {
    for (const mistake of yaml.mistakes) maskError(mistake, yaml.mask);
    throw maskError(error, yaml.mask);
  }
}

async function readYaml(file: string, yaml: YamlFile, { offline, onFile }: LoadOptions): Promise<Pipeline> {
  // A value with an unset variable in it would only set off other mistakes.
  yaml.throwIfMistaken();
  const keys = readKeys(yaml);
  // zod's copy of a map has lost the order of the file.
  const entriesOf = (key: 'sources' | 'sinks'): [string, unknown][] =>
    keys[key] ? orderedEntries((yaml.root as Partial<Keys> | undefined)?.[key] ?? {}) : [];
  const draft = new Draft(resolve(dirname(file)), keys.onError ?? 'stop', yaml.mistakes);
  draft.topicPrefix = keys.topicPrefix ?? '';
  const pipelineName = draft.topicPrefix + (keys.name ?? defaultName(file));
  draft.pipeline = pipelineName;
  const { bootstrap } = keys.log ?? {};
  checkBootstrap(yaml, bootstrap);
  const login = await reportingConfig(yaml, ['log'], () => readLogin(keys.log ?? {}, draft.directory));
  checkTopicSettings(yaml, new Map(Object.entries(keys.topics ?? {})), bootstrap === undefined);
  for (const [name, value] of entriesOf('sources')) await loadSource(draft, yaml, name, value, offline);
  const scripts = await readScripts(yaml, dirname(file), keys.sql ?? [], onFile);
  // With whole definitions missing, every use of their names would be reported too.
  if (!scripts || !keys.sources) yaml.throwIfMistaken();
  const functions = await Promise.all(
    [keys.functions ?? []].flat().map((path) => loadFunctions(draft, path, yaml.locate(['functions']))),
  );
  draft.functions = functions.flatMap((own) => own ?? []);
  const prefixing = draft.topicPrefix ? [prefixScript(draft.topicPrefix, yaml.locate(['topicPrefix']))] : [];
  const allScripts = [...prefixing, ...(scripts ?? [])];
  if (keys.schemaRegistry) await readSchemas(draft, allScripts, keys.schemaRegistry, offline);
  await loadScripts(draft, allScripts, draft.functions);
  for (const [index, job] of [keys.jobs ?? []].flat().entries()) {
    await loadJob(draft, job, yaml.locate(Array.isArray(keys.jobs) ? ['jobs', index] : ['jobs']));
  }
  for (const [name, value] of entriesOf('sinks')) await loadSink(draft, yaml, name, value);
  await checkFiles(draft);
  checkPrefixIsRead(draft);
  if (draft.mistakes.length === 0 && draft.unreadSources.length === 0) {
    const used = draft.steps.flatMap((step) => [
      ...step.writes,
      ...step.reads,
      deadLetterTopic(pipelineName, step.name),
    ]);
    checkTopicsAreUsed(yaml, Object.keys(keys.topics ?? {}), [
      ...used,
      ...Object.keys(keys.topics ?? {}).filter((topic) => withPrefix(draft, topic) !== topic),
      ...draft.declaredTopics.map(({ topic }) => topic),
    ]);
  }
  return { ...finish(file, draft, keys, yaml.secrets), connection: { bootstrap, ...login } };
}

/** Reads a pipeline, a SQL script or a job, and throws PipelineMistakes with all that is wrong in it. It writes nothing. */
export async function loadPipeline(file: string, options: LoadOptions): Promise<Pipeline> {
  if (isJobFile(file)) {
    const draft = new Draft(resolve(dirname(file)), 'stop', []);
    return finish(file, draft, { name: await loadJob(draft, basename(file), { file }) });
  }
  options.onFile?.(file);
  const text = await readTextFile(file);
  if (!/\.k?sql$/i.test(file)) return loadYaml(file, text, options);
  const draft = new Draft(resolve(dirname(file)), 'stop', []);
  await loadScripts(draft, [scriptOf(file, text)]);
  return finish(file, draft, {});
}
