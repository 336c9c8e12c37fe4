import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FENCE = /^```(\w*)\n(.*?)^```$/gms;

export interface Block {
  page: string;
  /** The page and line. */
  place: string;
  language: string;
  text: string;
  /** The name that a comment on its first line gives it. */
  file: string | undefined;
}

function readPage(path: string) {
  const text = readFileSync(join(ROOT, path), 'utf8');
  const blocks = [...text.matchAll(FENCE)].map(
    ({ 1: language, 2: code, index }): Block => ({
      page: path,
      place: `${path}:${text.slice(0, index).split('\n').length}`,
      language: language!,
      text: code!,
      file: code!.match(/^(?:#|\/\/) ([\w-]+\.\w+)\n/)?.[1],
    }),
  );
  return { path, blocks, prose: text.replace(FENCE, '') };
}

const manual = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));

export const PAGES = ['README.md', 'examples/README.md', ...manual.map((name) => `docs/${name}`)].map(readPage);
export const BLOCKS = PAGES.flatMap(({ blocks }) => blocks);
