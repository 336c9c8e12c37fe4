import { createInterface, type Interface } from 'node:readline/promises';
import type { Connection } from '../../../sql/client/connection.ts';
import { splitStatements } from '../../../sql/client/text.ts';
import { printLine } from '../terminal.ts';
import { complete } from './completion.ts';
import { HISTORY_SIZE, onOneLine, readHistory, remember } from './history.ts';
import type { OutputFormat } from './printers.ts';
import { runScript } from './script.ts';
import { printError } from './statement.ts';

const PROMPT = 'sql> ';
const CONTINUATION = '...> ';

const HELP: readonly string[] = [
  'End a statement with a semicolon. Tab completes a word, and the up arrow recalls a statement.',
  'Ctrl-C ends a query or drops what you have typed. Ctrl-D or "exit" leaves.',
  '  SHOW STREAMS;  SHOW TABLES;  SHOW TOPICS;  SHOW QUERIES;  DESCRIBE name;',
  "  RUN SCRIPT 'file.sql';",
  '  SELECT * FROM name;                 the rows now',
  '  SELECT * FROM name EMIT CHANGES;    the rows, and every change to come',
];

export class Shell {
  readonly #connection: Connection;
  readonly #output: OutputFormat;
  /** The lines of a statement that has not ended yet. */
  #typed: string = '';
  #running: AbortController | undefined;
  #closed: boolean = false;

  constructor(connection: Connection, output: OutputFormat) {
    this.#connection = connection;
    this.#output = output;
  }

  async run(): Promise<void> {
    const statements = await readHistory();
    // The editor adds each line to this array, and it is given whole statements in their place.
    const recalled = [...statements];
    const editor: Interface = createInterface({
      input: process.stdin,
      output: process.stderr,
      terminal: true,
      prompt: PROMPT,
      history: recalled,
      historySize: HISTORY_SIZE,
      completer: (line: string) => complete(this.#connection, `${this.#typed} ${editor.line}`, line),
    });
    editor.on('SIGINT', () => this.#interrupt(editor));
    editor.on('close', () => {
      this.#closed = true;
      this.#running?.abort();
    });
    printLine(`Connected to ${this.#connection.origin}. Type "help" for help.`);
    editor.prompt();
    for await (const line of editor) {
      const word = this.#typed === '' ? /^\s*(exit|quit|help)\s*;?\s*$/i.exec(line)?.[1]?.toLowerCase() : undefined;
      if (word === 'exit' || word === 'quit') break;
      if (word === 'help') HELP.forEach(printLine);
      else statements.unshift(...(await this.#take(line)));
      recalled.splice(0, recalled.length, ...statements.slice(0, HISTORY_SIZE));
      if (this.#closed) break;
      editor.setPrompt(this.#typed === '' ? PROMPT : CONTINUATION);
      editor.prompt(true);
    }
    editor.close();
  }

  /** Runs the statements once the line has ended the last of them, and returns them for the history. */
  async #take(line: string): Promise<string[]> {
    const text = `${this.#typed}${line}\n`;
    const statements = splitStatements(text);
    this.#typed = statements.at(-1)?.complete === false ? text : '';
    if (this.#typed !== '' || statements.length === 0) return [];
    this.#running = new AbortController();
    const { signal } = this.#running;
    const entry = onOneLine(text);
    await remember(entry);
    try {
      await runScript(this.#connection, { text }, { output: this.#output, interactive: true }, signal);
    } catch (error) {
      printError(error);
    }
    if (signal.aborted) printLine('Stopped.');
    this.#running = undefined;
    return [entry];
  }

  #interrupt(editor: Interface): void {
    if (this.#running) {
      this.#running.abort();
      return;
    }
    this.#typed = '';
    editor.write(null, { ctrl: true, name: 'e' });
    editor.write(null, { ctrl: true, name: 'u' });
    process.stderr.write('^C\n');
    editor.setPrompt(PROMPT);
    editor.prompt();
  }
}
