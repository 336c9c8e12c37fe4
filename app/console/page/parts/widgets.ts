import { type Attributes, type Child, html, show } from '../dom.ts';
import { count } from '../format.ts';
import { addressOf } from '../place.ts';
import { messageOf } from '../server.ts';
import { notice, type Tone } from './states.ts';

const MAX_ROWS = 1000;

export type Column<Row> = readonly [heading: string, cell: (row: Row) => Child, style?: 'number' | 'code' | 'wide'];

export function heading(title: Child, subtitle?: Child, ...actions: Child[]): HTMLElement {
  const words = html(
    'div',
    {},
    html('h1', {}, title),
    subtitle !== undefined && html('p', { class: 'muted' }, subtitle),
  );
  return html('div', { class: 'heading' }, words, html('div', { class: 'actions' }, actions));
}

export function trail(section: string, title: string, name: string): Child {
  return [
    html('a', { href: addressOf(section), class: 'trail' }, title),
    html('span', { class: 'trail' }, ' / '),
    name,
  ];
}

export function link(section: string, name: string): HTMLElement {
  return html('a', { href: addressOf(section, name) }, name);
}

export function links(section: string, names: readonly string[], limit: number = 8): Child {
  const shown = names.slice(0, limit).map((name, index) => [index > 0 && ', ', link(section, name)]);
  return [shown, names.length > limit && ` and ${count(names.length - limit)} more`];
}

export function card(title: Child, ...content: Child[]): HTMLElement {
  return html('section', { class: 'card' }, title !== undefined && html('h2', {}, title), content);
}

export function figure(label: string, value: string, tone: Tone = 'plain'): HTMLElement {
  return html('div', { class: `figure ${tone}` }, html('dt', {}, label), html('dd', {}, value));
}

export function figures(...content: Child[]): HTMLElement {
  return html('dl', { class: 'figures' }, content);
}

/** `total` is the length of the list whose start the rows are. */
export function table<Row>(columns: readonly Column<Row>[], rows: readonly Row[], total: number = rows.length): Child {
  const shown = rows.slice(0, MAX_ROWS);
  const head = html(
    'tr',
    {},
    columns.map(([title, , style]) => html('th', { scope: 'col', class: style }, title)),
  );
  const body = shown.map((row) =>
    html(
      'tr',
      {},
      columns.map(([, cell, style]) => html('td', { class: style }, cell(row))),
    ),
  );
  return [
    html('div', { class: 'scroll' }, html('table', {}, html('thead', {}, head), html('tbody', {}, body))),
    total > shown.length && html('p', { class: 'foot' }, `The first ${count(shown.length)} of ${count(total)}.`),
  ];
}

export function field(label: string, control: HTMLElement, style: string = ''): HTMLElement {
  control.ariaLabel = label;
  return html('label', { class: `field ${style}` }, html('span', {}, label), control);
}

export function choice(
  options: readonly (string | readonly [value: string, label: string])[],
  chosen: string | null,
  attributes: Attributes = {},
): HTMLSelectElement {
  const items = options.map((option) => {
    const [value, label] = typeof option === 'string' ? [option, option] : option;
    return html('option', { value, selected: value === chosen }, label);
  });
  return html('select', attributes, items);
}

export function filterBox(label: string, value: string | null, oninput: () => void): HTMLInputElement {
  return html('input', { type: 'search', placeholder: label, 'aria-label': label, value: value ?? '', oninput });
}

export function button(
  label: string,
  onclick: () => Promise<void> | void,
  attributes: Attributes = {},
): HTMLButtonElement {
  return html('button', { type: 'button', onclick: () => void onclick(), ...attributes }, label);
}

/** Runs one action at a time, and says in its element how each went. */
export class Outcome {
  readonly element: HTMLElement = html('div', { class: 'stack' });
  #isBusy: boolean = false;

  /** Work that gives nothing was called off. */
  async of(doing: string, work: () => Promise<Child>): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    show(this.element, notice('plain', doing));
    try {
      const result = await work();
      show(this.element, result !== undefined && notice('good', result));
    } catch (error) {
      show(this.element, notice('bad', messageOf(error)));
    } finally {
      this.#isBusy = false;
    }
  }
}
