import type { SinkInput } from '../../connect/connector.ts';
import { SINK_TYPES } from '../../connect/connectors/built-in.ts';
import { checkSink, createSinkStep, resetSink } from '../../connect/runtime/sink-step.ts';
import { sinkInTasks, taskCountOf } from '../../connect/runtime/tasks.ts';
import type { FileLocation } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import type { Relation } from '../../core/schema/types.ts';
import { readConnector, reportingConfig, withTransforms } from './connectors.ts';
import { sinkKeys, topicName } from './declaration.ts';
import type { Draft } from './draft.ts';
import { checkSinkFormats, formatsOf } from './load-formats.ts';
import type { YamlFile } from './yaml-file.ts';

const TOPIC_PREFIX = 'topic:';

/** The exact spelling wins over one in another case. */
function named<T>(entries: readonly (readonly [string, T])[], name: string): T | undefined {
  return (entries.find(([key]) => key === name) ??
    entries.find(([key]) => key.toLowerCase() === name.toLowerCase()))?.[1];
}

/** Undefined after a mistake, here or in what the name refers to. */
function inputsOf(draft: Draft, name: string, at: FileLocation): SinkInput[] | undefined {
  if (name.startsWith(TOPIC_PREFIX)) {
    const topic = name.slice(TOPIC_PREFIX.length).trim();
    const [problem] = topicName.safeParse(topic).error?.issues ?? [];
    if (!problem) return [{ topic, relation: draft.relations.find((relation) => relation.topic === topic) }];
    draft.report('INVALID_NAME', at, `"${topic}" cannot be read: ${problem.message}.`);
    return undefined;
  }
  if (draft.broken.some((each) => each.toLowerCase() === name.toLowerCase())) return undefined;
  const choices = [...draft.offered, ...draft.relations.map((each): [string, Relation[]] => [each.name, [each]])];
  const relations = named(choices, name);
  if (!relations?.length && draft.mayBeUnread(name)) return undefined;
  const namesakes = choices.flatMap(([key, each]) => (key === relations?.[0]?.name ? each : []));
  const topics = new Set(namesakes.map(({ topic }) => topic));
  if (topics.size > 1 && !named([...draft.offered], name)) {
    const message = `"${name}" is the name of the topics ${[...topics].join(' and ')}.`;
    draft.report('AMBIGUOUS_INPUT', at, message, `Choose one with ${TOPIC_PREFIX}NAME, or rename one.`);
    return undefined;
  }
  if (relations) return relations.map((relation) => ({ topic: relation.topic, relation }));
  const hint =
    suggestName(
      name,
      choices.map(([key]) => key),
    ) ?? `To read a topic, write ${TOPIC_PREFIX}${name}.`;
  draft.report('UNKNOWN_INPUT', at, `No source, stream or table is named "${name}".`, hint);
  return undefined;
}

export async function loadSink(draft: Draft, yaml: YamlFile, name: string, value: unknown): Promise<void> {
  const path = ['sinks', name] as const;
  const { shared, connector: own, config } = await readConnector(draft, yaml, path, value, sinkKeys, SINK_TYPES);
  if (!shared) return;
  const taskCount = own ? taskCountOf(own, shared.tasks) : 1;
  const connector = await withTransforms(draft, yaml, path, shared.transforms, own && sinkInTasks(own, taskCount));
  const found = [shared.from]
    .flat()
    .map((from, index) =>
      inputsOf(draft, from, yaml.locate([...path, 'from', ...(Array.isArray(shared.from) ? [index] : [])])),
    );
  if (!connector || found.includes(undefined)) return;
  const inputs = found
    .flatMap((each) => each ?? [])
    .map((input) => (input.relation ? input : { ...input, formats: formatsOf(shared) }));
  await reportingConfig(yaml, path, () => checkSinkFormats(inputs, shared));
  const isTaken = draft.steps.some((step) => step.kind !== 'sink' && step.name.toLowerCase() === name.toLowerCase());
  const setup = {
    name: isTaken ? `${name}-sink` : name,
    config,
    directory: draft.directory,
    allowedFolders: draft.limits?.folders,
    inputs,
  };
  await reportingConfig(yaml, path, () => checkSink(connector, setup));
  const reads = inputs.map(({ topic }) => topic);
  const addInputs = (source: string, relations: readonly Relation[]): boolean => {
    if (![shared.from].flat().some((from) => from.toLowerCase() === source.toLowerCase())) return false;
    const added = relations.map((relation) => ({ topic: relation.topic, relation }));
    checkSink(connector, { ...setup, inputs: [...inputs, ...added] });
    inputs.push(...added);
    reads.push(...added.map(({ topic }) => topic));
    return true;
  };
  draft.add({
    name: setup.name,
    kind: 'sink',
    onError: shared.onError ?? draft.onError,
    reads,
    writes: [],
    at: yaml.locate(path, 'key'),
    connector: { type: shared.type, keys: value, taskCount, files: connector.files?.(setup), addInputs },
    create: (context) => createSinkStep(connector, setup, context),
    reset: (context) => resetSink(connector, setup, context),
  });
}
