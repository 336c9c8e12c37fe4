// How the page says that something is loading, empty, wrong or done.
import { type Child, html } from '../dom.ts';

export type Tone = 'good' | 'warning' | 'bad' | 'plain';

const TONES: ReadonlyMap<string, Tone> = new Map([
  ['running', 'good'],
  ['Stable', 'good'],
  ['done', 'good'],
  ['starting', 'warning'],
  ['retrying', 'warning'],
  ['copying', 'warning'],
  ['PreparingRebalance', 'warning'],
  ['CompletingRebalance', 'warning'],
  ['failed', 'bad'],
]);

export function toneOf(state: string): Tone {
  return TONES.get(state) ?? 'plain';
}

export function badge(text: string, tone: Tone = toneOf(text)): HTMLElement {
  return html('span', { class: `badge ${tone}` }, text);
}

export function loading(): HTMLElement {
  return html('div', { class: 'state loading', role: 'status' }, 'Loading…');
}

export function empty(title: string, ...advice: Child[]): HTMLElement {
  return html('div', { class: 'state' }, html('strong', {}, title), html('p', {}, advice));
}

export function problem(title: string, message: string): HTMLElement {
  return html('div', { class: 'state bad', role: 'alert' }, html('strong', {}, title), html('p', {}, message));
}

export function notice(tone: Tone, ...content: Child[]): HTMLElement {
  return html('div', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : 'status' }, content);
}

/** Cancel has the focus, so that a stray Enter changes nothing. */
export function confirmed(title: string, text: string, verb: string): Promise<boolean> {
  const button = (label: string, attributes: object): HTMLElement =>
    html('button', { type: 'button', onclick: () => dialog.close(label), ...attributes }, label);
  const buttons = html(
    'div',
    { class: 'actions' },
    button('Cancel', { autofocus: true }),
    button(verb, { class: 'primary' }),
  );
  const dialog = html('dialog', { 'aria-label': title }, html('h2', {}, title), html('p', {}, text), buttons);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    });
  });
}
