// What each entry point exports, and every declaration that a user can reach from there, as the build declares them.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isIdentifier, isSourceFile, isVariableDeclaration, type Node } from 'typescript/ast';
import { API, type Symbol as Named, SymbolFlags } from 'typescript/sync';

const root = new URL('../../', import.meta.url);

/** The statement, if the node declares a name for its whole module. */
function statementOf(declaration: Node): Node | undefined {
  const statement = isVariableDeclaration(declaration) ? declaration.parent.parent : declaration;
  return statement.parent && isSourceFile(statement.parent) ? statement : undefined;
}

function identifiersIn(node: Node, found: Node[] = []): Node[] {
  if (isIdentifier(node)) found.push(node);
  node.forEachChild((child) => void identifiersIn(child, found));
  return found;
}

/** Comments, paths and private members may change without anyone's code breaking. */
function textOf(statement: Node): string {
  return statement
    .getText()
    .replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, '')
    .replace(/^ *#private;\n/gm, '')
    .replace(/import\(["']\.[^)]*\)\./g, '')
    .replace(/^(export )?(declare )?/, '')
    .replace(/^ +/gm, (indent) => indent.slice(indent.length / 2));
}

/** `mistakes` are the errors that a user's compiler would find in our declarations, such as a use of a stripped member. */
export async function describeExports(): Promise<{ lines: string[]; mistakes: string[] }> {
  const manifest = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'));
  const entries = Object.entries<{ types?: string }>(manifest.exports).flatMap(([path, { types }]) =>
    types ? { name: `millrace${path.slice(1)}`, file: fileURLToPath(new URL(types, root)) } : [],
  );
  const values = await Promise.all(entries.map(({ file }) => import(file.replace(/d\.ts$/, 'js'))));
  const api = new API({ cwd: fileURLToPath(root) });
  try {
    const rootFiles = entries.map(({ file }) => file);
    const { options } = api.parseCommandLine(['--module', 'nodenext', '--types', 'node']);
    const { program, checker } = api.createProgram(rootFiles, options).getProject();
    const original = (symbol: Named) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    const reached = new Map<Node, string>();
    const reach = (symbol: Named): void => {
      for (const handle of symbol.declarations) {
        if (String(handle.path).includes('/node_modules/')) continue;
        const statement = statementOf(handle.resolve()!);
        if (!statement || reached.has(statement)) continue;
        reached.set(statement, symbol.name);
        for (const used of checker.getSymbolAtLocation(identifiersIn(statement))) if (used) reach(original(used));
      }
    };
    const lists = entries.map(({ name, file }, index) => {
      const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!);
      const lines = symbols.map((symbol) => {
        reach(original(symbol));
        const kind = symbol.name in values[index]! ? 'value' : 'type';
        return `${kind} ${symbol.name}`;
      });
      return [`# ${name}`, ...lines.sort()].join('\n');
    });
    const declarations = [...reached].map(([statement, name]) => `${name} ${textOf(statement)}`).sort();
    const texts = [...lists, '# Declarations', ...declarations.map((text) => text.replace(/^\S+ /, ''))];
    const mistakes = program
      .getSourceFileNames()
      .filter((file) => !file.includes('/node_modules/'))
      .flatMap((file) => program.getSemanticDiagnostics(file).map(({ text }) => `${file}: ${text}`));
    return { lines: texts.join('\n\n').split('\n'), mistakes };
  } finally {
    api.close();
  }
}
