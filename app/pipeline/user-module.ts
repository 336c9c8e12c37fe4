// Loads users' code: connectors, transforms and jobs.
import nodeModule from 'node:module';
import { extname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { EDITION, resolve as resolveHook } from './user-module-hooks.ts';

let registered: Promise<void> | undefined;
let edition = 0;
let onOwnFile: ((path: string) => void) | undefined;

/** With no namespace, which would give users' code its own copy of our classes and break `instanceof`. */
async function registerLoaders(): Promise<void> {
  const onImport = (url: string): void => {
    if (url.startsWith('file:') && new URL(url).searchParams.has(EDITION)) onOwnFile?.(fileURLToPath(url));
  };
  (await import('tsx/esm/api')).register({ tsconfig: false, ...(onOwnFile && { onImport }) });
  // Node 20 has only `register`, and Node 26 warns of it.
  const { registerHooks } = nodeModule as { registerHooks?: (hooks: { resolve: typeof resolveHook }) => void };
  if (registerHooks) registerHooks({ resolve: resolveHook });
  else nodeModule.register(`./user-module-hooks${extname(import.meta.url)}`, import.meta.url);
}

export function isFileSpecifier(specifier: string): boolean {
  return /^\.\.?[/\\]/.test(specifier) || isAbsolute(specifier);
}

/** Later imports read the user's own files anew, and tell of each. Packages stay as they were first loaded. */
export function reloadUserModules(onFile: (path: string) => void): void {
  edition++;
  onOwnFile = onFile;
}

/** Call it before looking whether the file exists, so that a watcher sees it appear. */
export function noteOwnFile(path: string): void {
  onOwnFile?.(path);
}

/** The file that an import named and did not find. A package that is missing has none. */
export function missingFileOf(error: unknown): string | undefined {
  const { code, url } = Object(error) as { code?: unknown; url?: unknown };
  return code === 'ERR_MODULE_NOT_FOUND' && String(url).startsWith('file:') ? fileURLToPath(String(url)) : undefined;
}

export function hasImportedUserModule(): boolean {
  return registered !== undefined;
}

/** Imports a TypeScript or JavaScript file, or a package, as a file in the directory would. */
export async function importUserModule(specifier: string, directory: string): Promise<Record<string, unknown>> {
  registered ??= registerLoaders();
  await registered;
  if (isFileSpecifier(specifier)) {
    const path = resolve(directory, specifier);
    noteOwnFile(path);
    return import(pathToFileURL(path).href + (edition > 0 ? `?${EDITION}=${edition}` : '')).catch((error: unknown) => {
      const missing = missingFileOf(error);
      if (missing) noteOwnFile(missing);
      throw error;
    });
  }
  const parentURL = pathToFileURL(join(directory, 'pipeline')).href;
  return import(`millrace-package:${encodeURIComponent(JSON.stringify({ specifier, parentURL }))}`);
}
