import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { PAGES, ROOT } from './pages.ts';

/** As GitHub makes them. */
function anchorsOf(path: string) {
  const headings = PAGES.find((page) => page.path === path)?.prose.match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

const links = PAGES.flatMap(({ path, prose }) =>
  [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
    from: path,
    to: file ? posix.join(posix.dirname(path), file) : path,
    anchor,
  })),
);

test('every link leads to a file, and to a heading in it', () => {
  expect(links.length).toBeGreaterThan(PAGES.length);
  const broken = links.filter(
    ({ to, anchor }) => !existsSync(join(ROOT, to)) || (anchor && !anchorsOf(to).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test('the README lists every page', () => {
  const listed = links.filter(({ from }) => from === 'README.md').map(({ to }) => to);
  expect(PAGES.map(({ path }) => path).filter((path) => path.startsWith('docs/') && !listed.includes(path))).toEqual(
    [],
  );
});

test('every file of the project that a page names exists', () => {
  const paths = PAGES.flatMap(
    ({ prose }) => prose.match(/(?<=`)(?:app|bench|connect|core|sql|streams|test|examples)\/[\w./-]+(?=`)/g) ?? [],
  );
  // The table of guarantees names tests from within test/.
  const exists = (path: string) =>
    [path, `test/${path}`, `test/${path}.test.ts`].some((each) => existsSync(join(ROOT, each)));
  expect(paths.filter((path) => !exists(path))).toEqual([]);
});
