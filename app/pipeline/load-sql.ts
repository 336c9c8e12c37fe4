import { isAbsolute, join } from 'node:path';
import { type FileLocation, UsageError } from '../../core/common/errors.ts';
import { silentLogger } from '../../core/common/logger.ts';
import { systemClock } from '../../core/platform/clock.ts';
import type { RemoteOptions } from '../../core/schema/registry/remote.ts';
import { OPAQUE, placeOf } from '../../sql/client/text.ts';
import type { SqlFunction } from '../../sql/functions/declaration.ts';
import type { Draft } from './draft.ts';
import { readTextFile } from './text-file.ts';
import type { KeyPath, YamlFile } from './yaml-file.ts';

export interface Script {
  readonly text: string;
  locate(offset: number): FileLocation;
}

export function scriptOf(file: string, text: string): Script {
  return { text, locate: (offset: number): FileLocation => ({ file, ...placeOf(text, offset) }) };
}

/** Once YAML has joined the lines, a comment takes the next one with it, and what is left may well be valid SQL. */
export function reportSwallowedLine(yaml: YamlFile, path: KeyPath): boolean {
  if (!yaml.isFolded(path)) return false;
  const text = yaml.written(path) ?? '';
  const key = path.findLast((segment) => typeof segment === 'string');
  for (const { 0: piece, index } of text.matchAll(new RegExp(OPAQUE, 'g'))) {
    if (!piece.startsWith('--')) continue;
    const at = yaml.locateInText(path, index);
    if (yaml.locateInText(path, index + piece.trimEnd().length - 1).line === at.line) continue;
    const message = 'YAML joins these lines, so this comment would swallow the next one.';
    yaml.report('FOLDED_COMMENT', at, message, `Keep the line ends with \`${key}: |\`.`);
    return true;
  }
  return false;
}

/** Each item of `sql` is statements, or the name of a file of them. Undefined if one cannot be read. */
export async function readScripts(
  yaml: YamlFile,
  folder: string,
  sql: string | readonly string[],
  onFile?: (path: string) => void,
): Promise<Script[] | undefined> {
  const scripts: Script[] = [];
  const items = [sql].flat();
  for (const [index, item] of items.entries()) {
    const path = typeof sql === 'string' ? ['sql'] : ['sql', index];
    if (!/^[^\n;]+\.k?sql$/i.test(item)) {
      if (reportSwallowedLine(yaml, path)) continue;
      scripts.push({ text: item, locate: (offset) => yaml.locateInText(path, offset) });
      continue;
    }
    const file = isAbsolute(item) ? item : join(folder, item);
    onFile?.(file);
    try {
      scripts.push(scriptOf(file, await readTextFile(file, yaml.locate(path))));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      yaml.mistakes.push(error);
    }
  }
  return scripts.length === items.length ? scripts : undefined;
}

/** Call it before `loadScripts`. The built-in registry cannot be asked, since the log is not open yet. */
export async function readSchemas(
  draft: Draft,
  scripts: readonly Script[],
  registry: RemoteOptions,
  offline: boolean,
): Promise<void> {
  const { fetchScriptSchemas } = await import('../../sql/registered-schemas.ts');
  const { SchemaCache } = await import('../../core/schema/registry/cache.ts');
  const { RemoteRegistry } = await import('../../core/schema/registry/remote.ts');
  const remote = offline ? undefined : new RemoteRegistry(registry, { clock: systemClock, logger: silentLogger });
  const texts = scripts.map(({ text }) => text);
  draft.recipe.schemas = await fetchScriptSchemas(texts, remote && new SchemaCache(remote, systemClock));
}

export async function loadScripts(
  draft: Draft,
  scripts: readonly Script[],
  functions?: readonly SqlFunction[],
): Promise<void> {
  if (scripts.length === 0) return;
  const { planScript } = await import('../../sql/plan-script.ts');
  draft.recipe.relations = draft.relations;
  draft.recipe.scripts = scripts.map(({ text }) => text);
  const plan = planScript(
    draft.recipe.scripts,
    {
      relations: draft.relations,
      broken: draft.broken,
      functions,
      mayExist: (name) => draft.mayBeUnread(name),
    },
    draft.recipe.schemas,
  );
  draft.unreadSources.push(...plan.unread);
  draft.relations = plan.relations;
  draft.broken = plan.broken;
  for (const { script, offset, error } of plan.mistakes) {
    draft.report(error.code, scripts[script]?.locate(offset), error.message, error.hint);
  }
  for (const { topic, schema, partitions, config } of plan.declared)
    draft.declaredTopics.push({ topic, role: schema.kind, partitions, config });
  for (const { name, reads, writes, create, script, offset } of plan.queries) {
    draft.add({
      name,
      kind: 'query',
      onError: draft.onError,
      reads,
      writes,
      create,
      at: scripts[script]?.locate(offset),
    });
  }
}
