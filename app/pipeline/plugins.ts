// Finds what a `type` names: something built in, or the default export of a user's file or package.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import type { Draft } from './draft.ts';
import { importUserModule, isFileSpecifier, noteOwnFile } from './user-module.ts';
import type { KeyPath, YamlFile } from './yaml-file.ts';

export type PluginKind = 'source' | 'sink' | 'transform';

const DEFINERS: Readonly<Record<PluginKind, string>> = {
  source: 'defineSource',
  sink: 'defineSink',
  transform: 'defineTransform',
};

function isInstalled(specifier: string, folder: string): boolean {
  const name = /^(@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/.exec(specifier)?.[0];
  if (name === undefined) return false;
  if (existsSync(join(folder, 'node_modules', name))) return true;
  return dirname(folder) !== folder && isInstalled(specifier, dirname(folder));
}

/** A module that has both ends of a system exports them as `source` and `sink`. */
export async function exportOf(type: string, directory: string, kind: PluginKind): Promise<unknown> {
  const module = await importUserModule(type, directory);
  const inner = module.default as Record<string, unknown> | undefined;
  // The last two are where CommonJS puts its exports.
  const found = [module[kind], inner, inner?.[kind], inner?.default].find(
    (each) => (each as { kind?: unknown } | undefined)?.kind === kind,
  );
  if (found || kind !== 'transform' || typeof inner !== 'function') return found;
  return (await import('../../connect/transforms/row-function.ts')).rowFunction(inner);
}

/** Undefined after reporting a mistake. `path` leads to the `type` key. */
export async function loadPlugin<Plugin>(
  { directory, limits }: Draft,
  yaml: YamlFile,
  path: KeyPath,
  type: string,
  kind: PluginKind,
  builtIn: Readonly<Record<string, () => Promise<Plugin> | Plugin>>,
): Promise<Plugin | undefined> {
  if (Object.hasOwn(builtIn, type)) return builtIn[type]?.();
  const written = yaml.written(path) ?? type;
  const refuse = (code: string, message: string, hint: string | undefined): undefined =>
    void yaml.report(code, yaml.locate(path), message, hint);
  const nearest = suggestName(written, Object.keys(builtIn));
  if (limits && !limits.code.includes(type)) {
    const hint = `${nearest} The server loads only the code that --allow-code names.`;
    return refuse('UNKNOWN_TYPE', `Unknown type "${written}".`, hint);
  }
  if (!isFileSpecifier(type) && !isInstalled(type, directory)) {
    const hint = /\.[cm]?[jt]s$/.test(type) ? `To load a file, write ./${written}.` : nearest;
    return refuse('UNKNOWN_TYPE', `Unknown type "${written}".`, hint);
  }
  if (isFileSpecifier(type) && !existsSync(resolve(directory, type))) {
    noteOwnFile(resolve(directory, type));
    return refuse('NO_SUCH_FILE', `There is no file ${written}.`, `The path starts from ${directory}.`);
  }
  try {
    const plugin = await exportOf(type, directory, kind);
    const hint = `Write: export default ${DEFINERS[kind]}({ … })`;
    return (plugin as Plugin | undefined) ?? refuse('NOT_A_PLUGIN', `${written} exports no ${kind}.`, hint);
  } catch (error) {
    return refuse('UNLOADABLE_CODE', `${written} cannot be loaded: ${messageOf(error)}`, undefined);
  }
}
