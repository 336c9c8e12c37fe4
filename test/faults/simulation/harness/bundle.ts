import { mkdtemp, readFile, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('../../../..', import.meta.url));

export interface Edit {
  readonly file: string;
  /** It must occur exactly once. */
  readonly find: string;
  readonly replace: string;
}

/** The edited files, by their absolute paths. */
export async function applyEdits(edits: readonly Edit[]): Promise<Map<string, string>> {
  const edited = new Map<string, string>();
  for (const { file, find, replace } of edits) {
    const path = join(ROOT, file);
    const parts = (edited.get(path) ?? (await readFile(path, 'utf8'))).split(find);
    if (parts.length !== 2) {
      throw new Error(`${file} has "${find}" ${parts.length - 1} times, and not once. Bring the mutant up to date.`);
    }
    edited.set(path, parts.join(replace));
  }
  return edited;
}

/**
 * Copies the worker and the product into one scratch file, with the edits. There a lazy import takes no real time,
 * so it cannot change the order of events.
 */
export async function withBundle<Result>(
  edits: readonly Edit[],
  use: (path: string) => Promise<Result>,
): Promise<Result> {
  const edited = await applyEdits(edits);
  const folder = await mkdtemp(join(tmpdir(), 'millrace-simulation-'));
  try {
    await symlink(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
    const outfile = join(folder, 'worker.mjs');
    await build({
      entryPoints: [join(ROOT, 'test/faults/simulation/worker.ts')],
      outfile,
      bundle: true,
      packages: 'external',
      platform: 'node',
      format: 'esm',
      target: 'node20',
      sourcemap: true,
      sourcesContent: false,
      logLevel: 'error',
      plugins: [
        {
          name: 'edits',
          setup: (bundler) =>
            bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
              edited.has(path) ? { contents: edited.get(path), loader: 'ts' } : undefined,
            ),
        },
      ],
    });
    return await use(outfile);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
