import type { Catalog, RelationView } from '../../model.ts';
import { type Child, html, show } from '../dom.ts';
import { Editor, quoted } from '../parts/editor.ts';
import { MAX_RESULT_ROWS, type ResultHeader, Results } from '../parts/results.ts';
import { badge, empty, notice } from '../parts/states.ts';
import { button, card, heading } from '../parts/widgets.ts';
import { addressOf, type Place } from '../place.ts';
import { call, get, live, messageOf, send } from '../server.ts';

const DRAW_MS = 250;
const MAX_RELATIONS = 200;

interface Note {
  readonly header?: ResultHeader;
  readonly end?: true;
  readonly error?: { readonly message: string; readonly hint?: string; readonly excerpt?: string };
  /** From the HTTP server, before the statement was looked at. */
  readonly message?: string;
}

/** These outlast a visit to another view. They are not stored, since a statement may hold a password. */
let draft = '';
let session: object = { properties: {}, variables: {} };

async function* linesOf(response: Response): AsyncGenerator<string> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  try {
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      const lines = (rest + chunk.value).split('\n');
      rest = lines.pop() ?? '';
      yield* lines.filter(Boolean);
    }
    if (rest) yield rest;
  } finally {
    await reader?.cancel().catch(() => {});
  }
}

/** Shows a statement's rows as they come, and gives whether the script may go on. */
async function runStatement(sql: string, target: HTMLElement, signal: AbortSignal): Promise<boolean> {
  let results: Results | undefined;
  let [state, failure]: [string, Child] = ['running', undefined];
  let drawn = -1;
  const draw = (): void => {
    drawn = results?.received ?? -1;
    const summary = results?.header.columns.length ? results.summary : undefined;
    const head = html(
      'header',
      {},
      badge(state),
      html('code', { class: 'statement' }, sql),
      html('span', { class: 'muted' }, summary),
    );
    const message = results?.header.message;
    show(
      target,
      head,
      html('div', {}, failure, message && html('p', { class: 'message' }, message)),
      results?.render(draw),
    );
  };
  const timer = setInterval(() => (results && results.received !== drawn ? draw() : undefined), DRAW_MS);
  draw();
  try {
    for await (const line of linesOf(
      await send('POST', '/sql', { version: 1, sql, parameters: [], ...session }, signal),
    )) {
      if (/^\{"(row|deleted)"/.test(line)) {
        if (results?.header.endless === false && results.received === MAX_RESULT_ROWS) {
          state = `stopped at ${MAX_RESULT_ROWS} rows`;
          return true;
        }
        results?.add(line);
        continue;
      }
      const { header, end, error, message }: Note = JSON.parse(line);
      if (message) throw new Error(message);
      if (header) [results, session] = [new Results(header), header.session ?? session];
      if (end) state = 'done';
      if (error) {
        state = 'failed';
        failure = notice(
          'bad',
          error.message,
          error.excerpt && html('pre', {}, error.excerpt),
          error.hint && html('p', {}, error.hint),
        );
      }
    }
    if (state === 'running') throw new Error('The answer was cut short.');
  } catch (error) {
    [state, failure] = signal.aborted ? ['stopped', undefined] : ['failed', notice('bad', messageOf(error))];
  } finally {
    clearInterval(timer);
    draw();
  }
  return state === 'done';
}

function relationItem(
  { name, kind, windowed, columns }: RelationView,
  watch: (name: string) => Promise<void>,
): HTMLElement {
  const items = columns.map((column) =>
    html('li', {}, column.name, html('span', { class: 'muted' }, column.type + (column.key ? ' key' : ''))),
  );
  return html(
    'details',
    { 'data-key': name },
    html('summary', {}, name, html('span', { class: 'muted' }, windowed ? `windowed ${kind}` : kind)),
    html('ul', {}, items),
    button('Watch', () => watch(name), { 'aria-label': `Watch ${name}` }),
  );
}

export function sqlView({ query, signal }: Place): Child {
  const output = html(
    'div',
    { class: 'stack' },
    empty('No results yet', 'Run a statement. A query with EMIT CHANGES keeps updating until you stop it.'),
  );
  let running = new AbortController();

  async function run(): Promise<void> {
    running.abort();
    const own = new AbortController();
    running = own;
    const stop = AbortSignal.any([signal, own.signal]);
    stopButton.disabled = false;
    try {
      const statements = await call<{ text: string }[]>(
        'POST',
        '/console/api/statements',
        { sql: editor.script },
        stop,
      );
      output.replaceChildren(
        ...(statements.length > 0 ? [] : [empty('Nothing to run', 'Type a statement, such as SHOW STREAMS;')]),
      );
      for (const { text } of statements) {
        const target = card(undefined);
        output.prepend(target);
        if (!(await runStatement(text, target, stop))) break;
      }
    } catch (error) {
      if (!stop.aborted) output.replaceChildren(notice('bad', messageOf(error)));
    } finally {
      if (running === own) stopButton.disabled = true;
    }
  }

  function makeLink(): void {
    history.replaceState(null, '', addressOf('sql', undefined, { sql: editor.text }));
    show(hint, 'The address now opens this script. It does not run it.');
  }

  // A link fills the editor and runs nothing, since anyone can send one.
  const editor = new Editor(query.get('sql') ?? draft, () => void run());
  const stopButton = button('Stop', () => running.abort(), { disabled: true });
  const hint = html(
    'span',
    { class: 'muted', role: 'status' },
    'Ctrl+Enter runs the selection, or all. Ctrl+Space completes.',
  );
  const relations = live(signal, async () => {
    const catalog = await get<Catalog>('/console/api/catalog', signal);
    editor.catalog = catalog;
    const watch = (name: string): Promise<void> => {
      editor.text = `SELECT * FROM ${quoted(name, catalog)} EMIT CHANGES;`;
      return run();
    };
    const items = catalog.relations.slice(0, MAX_RELATIONS).map((relation) => relationItem(relation, watch));
    const foot =
      catalog.relations.length > MAX_RELATIONS && html('p', { class: 'foot' }, `The first ${MAX_RELATIONS}.`);
    return card('Streams and tables', items.length > 0 ? items : empty('None yet', 'CREATE STREAM makes one.'), foot);
  });
  signal.addEventListener('abort', () => {
    draft = editor.text;
  });
  const controls = html(
    'div',
    { class: 'foot' },
    button('Run', run, { class: 'primary' }),
    stopButton,
    button('Make link', makeLink),
    hint,
  );
  const work = html(
    'div',
    { class: 'stack' },
    html('section', { class: 'card editing' }, editor.element, controls),
    output,
  );
  return [heading('SQL'), html('div', { class: 'workbench' }, work, html('aside', {}, relations.element))];
}
