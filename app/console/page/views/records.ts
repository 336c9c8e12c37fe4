import { READ_FORMATS, type RecordPage, type RecordView } from '../../model.ts';
import { type Child, html, show } from '../dom.ts';
import { count, counted, time } from '../format.ts';
import { datumBlock, preview } from '../parts/datum.ts';
import { empty, loading, notice, problem } from '../parts/states.ts';
import { button, card, choice, field } from '../parts/widgets.ts';
import { addressOf, type Place, remember } from '../place.ts';
import { call, limited, messageOf, path, pause, watched } from '../server.ts';

const MAX_RECORDS = 500;
const LIVE_MS = 1000;
const STARTS = [
  ['newest', 'Newest'],
  ['oldest', 'Oldest'],
  ['offset', 'Offset'],
  ['time', 'Time (UTC)'],
  ['live', 'Live'],
] as const;

function recordRow(topic: string, { partition, offset, timestampMs, key, value, headers }: RecordView): HTMLElement {
  const cells = [String(partition), String(offset), time(timestampMs), preview(key), preview(value)];
  const lines = headers.map((header) => `${header.name}: ${header.value}`).join('\n');
  const href = addressOf('topics', topic, { start: 'offset', partition, offset });
  return html(
    'details',
    { class: 'record', 'data-key': `${partition}:${offset}` },
    html(
      'summary',
      {},
      cells.map((cell) => html('span', {}, cell)),
    ),
    html(
      'div',
      { class: 'opened' },
      datumBlock('Key', key),
      datumBlock('Value', value),
      headers.length > 0 && html('div', { class: 'datum' }, html('h3', {}, 'Headers'), html('pre', {}, lines)),
      html('a', { href }, 'Link to this record'),
    ),
  );
}

/** Shows one search, until the signal aborts. */
async function present(
  topic: string,
  request: object,
  isLive: boolean,
  target: HTMLElement,
  signal: AbortSignal,
): Promise<void> {
  const search = (more: object): Promise<RecordPage> =>
    call('POST', path`/console/api/topics/${topic}/search`, { ...request, ...more }, limited(signal));
  let rows: HTMLElement[] = [];
  const list = html('div');
  const foot = html('div', { class: 'foot', role: 'status' });
  const head = html(
    'div',
    { class: 'record-head' },
    ['Partition', 'Offset', 'Time (UTC)', 'Key', 'Value'].map((title) => html('span', {}, title)),
  );
  let scanned = 0;

  async function turnPage(next?: string): Promise<void> {
    show(foot, 'Searching…');
    try {
      const page = await search({ next });
      scanned += page.scanned;
      rows = [...rows, ...page.records.map((record) => recordRow(topic, record))].slice(-MAX_RECORDS);
      list.replaceChildren(...rows);
      const more = button('key' in request || page.records.length === 0 ? 'Search further' : 'Load more', () =>
        turnPage(page.next),
      );
      const searched = 'key' in request ? ` of ${count(scanned)} searched` : '';
      show(foot, `${counted(rows.length, 'record')}${searched}.`, page.atEnd ? ' There are no more.' : more);
      if (next !== undefined) foot.querySelector('button')?.focus({ preventScroll: true });
      else if (rows.length === 0 && page.atEnd)
        show(target, empty('No records', 'Nothing that is committed fits this search.'));
      else target.replaceChildren(card(undefined, head, list, foot));
    } catch (error) {
      if (signal.aborted) return;
      if (next === undefined) show(target, problem('The records could not be read', messageOf(error)));
      else
        show(
          foot,
          notice('bad', messageOf(error)),
          button('Try again', () => turnPage(next)),
        );
    }
  }

  target.replaceChildren(loading());
  if (!isLive) return turnPage();
  const status = html('div', { class: 'foot', role: 'status' }, 'Connecting…');
  target.replaceChildren(card(undefined, status, head, list));
  const complain = (reason: string): void => show(status, notice('bad', `${reason} Trying again…`));
  let skippedAtMs: number | undefined;
  for (let since: string | undefined; !signal.aborted; await pause(LIVE_MS)) {
    // A record that is being read must not move away.
    if (list.querySelector('[open]')) show(status, 'Held while a record is open.');
    if (list.querySelector('[open]') || document.hidden) continue;
    try {
      const page = await watched(search({ since }), complain);
      if (since !== undefined && !page.atEnd) skippedAtMs = Date.now();
      list.prepend(...page.records.map((record) => recordRow(topic, record)));
      while (list.children.length > MAX_RECORDS) list.lastElementChild?.remove();
      const words = skippedAtMs
        ? `Records came faster than they could be shown, so some were left out, last at ${time(skippedAtMs).slice(11, 19)}.`
        : 'New records appear at the top.';
      show(status, html('span', { class: 'pulse' }), `Live. ${words}`);
      since = page.end;
    } catch (error) {
      complain(messageOf(error));
    }
  }
}

export function recordsView(topic: string, { query, signal }: Place): Child {
  const input = (name: string, attributes: object): HTMLInputElement =>
    html('input', { value: query.get(name) ?? '', ...attributes });
  const controls = {
    start: choice(STARTS, query.get('start')),
    offset: input('offset', { type: 'number', min: 0, placeholder: '0' }),
    time: input('time', { type: 'datetime-local', step: 'any' }),
    partition: input('partition', { type: 'number', min: 0, placeholder: 'all' }),
    key: input('key', { placeholder: 'any' }),
    keyFormat: choice(READ_FORMATS, query.get('keyFormat')),
    valueFormat: choice(READ_FORMATS, query.get('valueFormat')),
  };
  const [offsetField, timeField] = [field('Offset', controls.offset), field('Time', controls.time)];
  const results = html('div', { class: 'stack' });
  let current = new AbortController();

  function search(): void {
    current.abort();
    current = new AbortController();
    const values = Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value]));
    const { start, offset, time: at, partition, key, keyFormat, valueFormat } = values;
    [offsetField.hidden, timeField.hidden] = [start !== 'offset', start !== 'time'];
    remember(
      'topics',
      topic,
      Object.fromEntries(
        Object.entries(values).filter(([name, value]) => !name.endsWith('Format') || value !== 'auto'),
      ),
    );
    const request = {
      ...{ start: start === 'live' ? 'newest' : start, keyFormat, valueFormat },
      at: (start === 'time' ? Math.max(Date.parse(`${at}Z`), 0) : Number(offset)) || 0,
      ...(partition && { partition: Number(partition) }),
      ...(key && { key }),
    };
    void present(topic, request, start === 'live', results, AbortSignal.any([signal, current.signal]));
  }

  const onsubmit = (event: Event): void => {
    event.preventDefault();
    search();
  };
  const form = html(
    'form',
    { class: 'toolbar', onsubmit, onchange: ({ target }) => void (target instanceof HTMLSelectElement && search()) },
    field('From', controls.start),
    offsetField,
    timeField,
    field('Partition', controls.partition),
    field('Key', controls.key, 'grow'),
    field('Key format', controls.keyFormat),
    field('Value format', controls.valueFormat),
    html('button', { class: 'primary' }, 'Search'),
  );
  search();
  return [form, results];
}
