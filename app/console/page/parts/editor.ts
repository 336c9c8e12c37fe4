// A text area over a coloured copy of its text, with a list of completions at the caret.
import type { Catalog } from '../../model.ts';
import { html, show } from '../dom.ts';
import { highlighted } from './highlight.ts';

const MAX_COMPLETIONS = 8;

interface Completion {
  readonly text: string;
  readonly detail: string;
}

export function quoted(name: string, { keywords }: Catalog): string {
  const isPlain = /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) && !keywords.includes(name.toUpperCase());
  return isPlain ? name : `\`${name.replaceAll('`', '``')}\``;
}

/** The columns of what the script names come first, except where only a stream or table can stand. */
function completionsOf(catalog: Catalog, script: string, before: string, start: string): Completion[] {
  const words = new Set(script.toUpperCase().split(/[^\p{L}\p{N}_]+/u));
  const relations = catalog.relations.map(({ name, kind }) => ({ name, text: quoted(name, catalog), detail: kind }));
  const columns = catalog.relations
    .filter(({ name }) => words.has(name.toUpperCase()))
    .flatMap((relation) =>
      relation.columns.map(({ name, type }) => ({ name, text: quoted(name, catalog), detail: type })),
    );
  const keywords = catalog.keywords.map((name) => ({ name, text: name, detail: 'keyword' }));
  const functions = catalog.functions.map((name) => ({ name, text: `${name}(`, detail: 'function' }));
  const all = /\b(FROM|JOIN|INTO|DESCRIBE)\s+$/i.test(before)
    ? relations
    : [...columns, ...relations, ...keywords, ...functions];
  const fitting = all.filter(({ name }) => name.toUpperCase().startsWith(start.toUpperCase()));
  // Enter after a whole word is meant as a new line.
  if (fitting.some(({ text }) => text.toUpperCase() === start.toUpperCase())) return [];
  return [...new Map(fitting.map((each) => [each.text, each])).values()].slice(0, MAX_COMPLETIONS);
}

export class Editor {
  readonly element: HTMLElement;
  readonly #input: HTMLTextAreaElement;
  readonly #copy: HTMLElement = html('pre', { 'aria-hidden': 'true' });
  readonly #list: HTMLElement = html('ul', {
    id: 'completions',
    role: 'listbox',
    'aria-label': 'Completions',
    hidden: true,
  });
  readonly #run: () => void;
  #catalog: Catalog = { relations: [], functions: [], keywords: [] };
  #completions: readonly Completion[] = [];
  #chosen: number = 0;

  constructor(text: string, run: () => void) {
    this.#run = run;
    this.#input = html('textarea', {
      ...{ 'aria-label': 'SQL', 'aria-autocomplete': 'list', 'aria-controls': 'completions' },
      ...{ spellcheck: 'false', autocapitalize: 'off', wrap: 'off', placeholder: 'SHOW STREAMS;' },
      oninput: () => this.#changed(),
      onkeydown: (event) => this.#onKey(event),
      onscroll: () => this.#copy.scrollTo(this.#input.scrollLeft, this.#input.scrollTop),
      onblur: () => this.#offer([]),
      onclick: () => this.#offer([]),
    });
    this.element = html('div', { class: 'editor' }, this.#copy, this.#input, this.#list);
    this.text = text;
  }

  get text(): string {
    return this.#input.value;
  }

  set text(text: string) {
    this.#input.value = text;
    this.#colour();
  }

  /** What is selected, or else all. */
  get script(): string {
    return this.text.slice(this.#input.selectionStart, this.#input.selectionEnd) || this.text;
  }

  set catalog(catalog: Catalog) {
    this.#catalog = catalog;
    this.#colour();
  }

  #colour(): void {
    show(this.#copy, highlighted(this.text, new Set(this.#catalog.keywords)), '\n\n');
  }

  #wordStart(): number {
    const before = this.text.slice(0, this.#input.selectionStart);
    return before.length - (/[\p{L}\p{N}_]*$/u.exec(before.slice(-200))?.[0].length ?? 0);
  }

  #changed(isAsked: boolean = false): void {
    this.#colour();
    const before = this.text.slice(0, this.#wordStart());
    const start = this.text.slice(before.length, this.#input.selectionStart);
    const isInText = before.split("'").length % 2 === 0;
    const offers = (isAsked || start !== '') && !isInText;
    this.#offer(offers ? completionsOf(this.#catalog, this.text, before.slice(-200), start) : []);
    const lines = before.split('\n');
    this.#list.style.left = `calc(${lines.at(-1)?.length}ch + 6px - ${this.#input.scrollLeft}px)`;
    this.#list.style.top = `calc(${lines.length}lh + 16px - ${this.#input.scrollTop}px)`;
  }

  #offer(completions: readonly Completion[], chosen: number = 0): void {
    [this.#completions, this.#chosen] = [completions, chosen];
    this.#list.hidden = completions.length === 0;
    this.#input.setAttribute('aria-activedescendant', this.#list.hidden ? '' : `completion-${chosen}`);
    const items = completions.map(({ text, detail }, index) => {
      const onpointerdown = (event: PointerEvent): void => {
        event.preventDefault();
        this.#accept(index);
      };
      const attributes = { id: `completion-${index}`, role: 'option', 'aria-selected': String(index === chosen) };
      return html('li', { ...attributes, onpointerdown }, text, html('span', { class: 'muted' }, detail));
    });
    show(this.#list, items);
  }

  #accept(index: number): void {
    this.#input.setRangeText(
      this.#completions[index]?.text ?? '',
      this.#wordStart(),
      this.#input.selectionStart,
      'end',
    );
    this.#colour();
    this.#offer([]);
  }

  /** With no list open, Tab leaves the editor. */
  #onKey(event: KeyboardEvent): void {
    const { key, ctrlKey, metaKey } = event;
    const { length } = this.#completions;
    if (key === 'Enter' && (ctrlKey || metaKey)) {
      this.#offer([]);
      this.#run();
    } else if (key === ' ' && ctrlKey) this.#changed(true);
    else if (length === 0 || event.isComposing) return;
    else if (key === 'Enter' || key === 'Tab') this.#accept(this.#chosen);
    else if (key === 'ArrowDown') this.#offer(this.#completions, (this.#chosen + 1) % length);
    else if (key === 'ArrowUp') this.#offer(this.#completions, (this.#chosen + length - 1) % length);
    else if (key === 'Escape') this.#offer([]);
    else {
      if (/^(Arrow|Home|End|Page)/.test(key)) this.#offer([]);
      return;
    }
    event.preventDefault();
  }
}
