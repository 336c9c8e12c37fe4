// The tutorial is also followed step by step, in test/package.
import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Command } from 'commander';
import { expect, test } from 'vitest';
import { createProgram } from '../../app/cli/program.ts';
import { loadPipeline } from '../../app/pipeline/load.ts';
import { testSql } from '../../app/testing/index.ts';
import { millrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { BLOCKS, type Block, PAGES, ROOT } from './pages.ts';

const written = (...languages: string[]) => BLOCKS.filter(({ language }) => languages.includes(language));

test('no block is in a language that escapes these tests unnoticed', () => {
  const known = ['ts', 'yaml', 'sql', 'sh', 'console', 'text', 'properties', 'dockerfile'];
  expect(BLOCKS.filter(({ language }) => !known.includes(language)).map(({ place }) => place)).toEqual([]);
});

test('the TypeScript compiles against the published types', () => {
  const pathOf = ({ page, place, file }: Block) => `${basename(page)}/${file ?? `line-${place.split(':')[1]}.ts`}`;
  const compilerOptions = {
    ...{ target: 'es2023', lib: ['es2023'], module: 'nodenext', strict: true, noUncheckedIndexedAccess: true },
    ...{ noEmit: true, allowImportingTsExtensions: true, skipLibCheck: true },
  };
  const cwd = temporaryFolder({
    ...Object.fromEntries(written('ts').map((block) => [pathOf(block), block.text])),
    'package.json': '{ "type": "module" }',
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'node_modules/.keep': '',
  });
  symlinkSync(ROOT, join(cwd, 'node_modules/millrace'), 'junction');
  symlinkSync(join(ROOT, 'node_modules/rxjs'), join(cwd, 'node_modules/rxjs'), 'junction');
  const { status, stdout } = spawnSync(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc')], { cwd });
  expect([String(stdout), status]).toEqual(['', 0]);
}, 180_000);

test.each(written('yaml').filter(({ file }) => file !== 'prometheus.yml'))(
  'the pipeline at $place has no mistakes',
  async ({ page, text }) => {
    const code = written('ts').filter((block) => block.page === page && block.file && text.includes(block.file));
    const cwd = temporaryFolder({
      ...Object.fromEntries(code.map(({ file, text }) => [file, text])),
      'pipeline.yaml': text,
    });
    const variables = text.match(/(?<=\$\{)\w+/g) ?? [];
    const env = Object.fromEntries(variables.map((name) => [name, 'postgres://app:secret@127.0.0.1/shop']));
    if (code.length === 0) {
      await loadPipeline(join(cwd, 'pipeline.yaml'), { environment: env, offline: true }).catch((error) =>
        expect(error.mistakes ?? error).toEqual([]),
      );
    } else {
      // Users' code needs Node's own loader, which vitest replaces.
      const { status, stderr } = await millrace(['check', 'pipeline.yaml', '--offline'], { cwd, env });
      expect(status, stderr).toBe(0);
    }
  },
);

test.each(written('sql'))('the SQL at $place runs', async ({ text }) => {
  const sql = await testSql('');
  for (const statement of text.replace(/--.*/g, '').match(/\w[^;]*;/g)!) {
    await (statement.startsWith('SELECT') ? sql.query(statement) : sql.execute(statement));
  }
});

/** The words after `millrace` that are neither a command nor one of its flags. */
function unknownWords(line: string) {
  const words = line.replace(/'[^']*'|"[^"]*"/g, 'TEXT').split(/\s+/);
  let command: Command = createProgram();
  while (command.commands.length > 0 && /^[a-z][a-z-]*$/.test(words[0] ?? '')) {
    const next = command.commands.find((each) => each.name() === words[0]);
    if (!next) return [words[0]];
    command = next;
    words.shift();
  }
  const flags = [command, ...command.commands].flatMap(({ options }) =>
    options.flatMap(({ short, long }) => [short, long]),
  );
  return words.filter((word) => /^--?[a-z]/.test(word) && word !== '--help' && !flags.includes(word));
}

test('every command line has a command and flags that exist', () => {
  const lines = [
    ...written('sh', 'console').flatMap(
      ({ text }) => text.replaceAll('\\\n', ' ').match(/(?<=(^|npx |\| )millrace )[^#|&\n]*/gm) ?? [],
    ),
    ...PAGES.flatMap(({ prose }) => prose.match(/(?<=`(npx )?millrace )[^`]*/g) ?? []),
  ];
  expect(lines.length).toBeGreaterThan(PAGES.length);
  expect(lines.filter((line) => unknownWords(line).length > 0)).toEqual([]);
});
