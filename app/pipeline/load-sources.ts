import { SOURCE_TYPES } from '../../connect/connectors/built-in.ts';
import { formattedSource } from '../../connect/runtime/source-formats.ts';
import { createSourceStep, describeSource } from '../../connect/runtime/source-step.ts';
import { sourceInTasks, taskCountOf } from '../../connect/runtime/tasks.ts';
import { readConnector, reportingConfig, withTransforms } from './connectors.ts';
import { sourceKeys } from './declaration.ts';
import type { Draft } from './draft.ts';
import { formatsOf } from './load-formats.ts';
import { reportSwallowedLine } from './load-sql.ts';
import type { NewTables } from './pipeline.ts';
import { prefixedSource } from './topic-prefix.ts';
import type { YamlFile } from './yaml-file.ts';

export async function loadSource(
  draft: Draft,
  yaml: YamlFile,
  name: string,
  value: unknown,
  offline: boolean,
): Promise<void> {
  const path = ['sources', name] as const;
  const { shared, connector: own, config } = await readConnector(draft, yaml, path, value, sourceKeys, SOURCE_TYPES);
  if (shared?.type === 'postgres') reportSwallowedLine(yaml, [...path, 'query']);
  const taskCount = own ? taskCountOf(own, shared?.tasks ?? 1) : 1;
  const transformed = await withTransforms(
    draft,
    yaml,
    path,
    shared?.transforms ?? [],
    own && sourceInTasks(own, taskCount),
  );
  const connector = transformed && formattedSource(prefixedSource(transformed, draft.topicPrefix), formatsOf(shared));
  const setup = {
    name,
    config,
    pipeline: draft.pipeline,
    directory: draft.directory,
    allowedFolders: draft.limits?.folders,
  };
  const relations =
    connector && (await reportingConfig(yaml, path, () => describeSource(connector, { ...setup, offline })));
  if (!connector || !relations) {
    draft.broken = [...draft.broken, name];
    return;
  }
  if (offline && relations.length === 0) draft.unreadSources.push(name);
  draft.offered.set(name, relations);
  draft.relations = [...draft.relations, ...relations];
  const writes = relations.map(({ topic }) => topic);
  const intervalMs = connector.newTablesIntervalMs?.(config);
  const newTables: Omit<NewTables, 'intervalMs'> = {
    find: async () => (await describeSource(connector, setup)).filter(({ topic }) => !writes.includes(topic)),
    add: (added) => void writes.push(...added.map(({ topic }) => topic)),
  };
  draft.add({
    name,
    kind: 'source',
    onError: shared?.onError ?? draft.onError,
    reads: [],
    writes,
    at: yaml.locate(path, 'key'),
    connector: {
      type: shared?.type ?? '',
      keys: value,
      taskCount,
      newTables: intervalMs === undefined ? undefined : { ...newTables, intervalMs },
      readsFile: async (file) => (await connector.readsFile?.(setup, file)) ?? false,
    },
    destroy: connector.destroy && (async ({ pipeline }) => connector.destroy?.({ ...setup, pipeline })),
    create: (context) => createSourceStep(connector, setup, context),
  });
}
