import { z } from 'zod';
import type { Transform } from '../../connect/transform.ts';
import { builtInTransforms } from '../../connect/transforms/built-in.ts';
import type { ChainLink } from '../../connect/transforms/chain.ts';
import { orderedEntries, orderedObject } from '../../core/common/ordered-object.ts';
import { compileRowExpression } from '../../sql/row-expression.ts';
import { transformKeys } from './declaration.ts';
import type { Draft } from './draft.ts';
import { reportSwallowedLine } from './load-sql.ts';
import { loadPlugin } from './plugins.ts';
import { validate } from './validate.ts';
import type { KeyPath, YamlFile } from './yaml-file.ts';

export { transformedSink } from '../../connect/transforms/on-sink.ts';
export { transformedSource } from '../../connect/transforms/on-source.ts';

export const TRANSFORM_TYPES: Readonly<Record<string, () => Transform>> = Object.fromEntries(
  Object.entries(builtInTransforms(compileRowExpression)).map(([type, transform]) => [type, () => transform]),
);

/** Where a valid transform holds SQL. */
function expressionPaths({ type, computed }: Readonly<Record<string, unknown>>): KeyPath[] {
  if (type === 'filter') return [['where']];
  return type === 'add' ? Object.keys(computed ?? {}).map((name) => ['computed', name]) : [];
}

async function readLink(
  draft: Draft,
  yaml: YamlFile,
  path: KeyPath,
  value: Readonly<Record<string, unknown>>,
): Promise<ChainLink | undefined> {
  const shared = validate(yaml, path, value, z.looseObject(transformKeys));
  if (!shared) return undefined;
  const transform = await loadPlugin(draft, yaml, [...path, 'type'], shared.type, 'transform', TRANSFORM_TYPES);
  const own = orderedObject(orderedEntries(value).filter(([key]) => !Object.hasOwn(transformKeys, key)));
  const config = transform && validate(yaml, path, own, transform.config, Object.keys(transformKeys));
  if (!transform || config === undefined) return undefined;
  if (expressionPaths(value).some((inner) => reportSwallowedLine(yaml, [...path, ...inner]))) return undefined;
  return {
    type: shared.type,
    transform,
    config,
    tables: shared.tables === undefined ? undefined : [shared.tables].flat(),
  };
}

/** Undefined after reporting mistakes. */
export async function readTransforms(
  draft: Draft,
  yaml: YamlFile,
  path: KeyPath,
  values: readonly unknown[],
): Promise<ChainLink[] | undefined> {
  const links: ChainLink[] = [];
  for (const [index, value] of values.entries()) {
    const link = await readLink(draft, yaml, [...path, 'transforms', index], value as Record<string, unknown>);
    if (link) links.push(link);
  }
  return links.length === values.length ? links : undefined;
}
