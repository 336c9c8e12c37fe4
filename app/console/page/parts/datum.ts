import type { Datum } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { bytes, time } from '../format.ts';
import { indented } from '../json.ts';

const PREVIEW_CHARACTERS = 300;
const JSON_PIECES = /("[^"\\]*(?:\\.[^"\\]*)*":?|-?\d[\d.eE+-]*|true|false|null)/;

function coloured(json: string): Child {
  return json.split(JSON_PIECES).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return html('span', { class: piece.endsWith(':') ? 'name' : piece.startsWith('"') ? 'string' : 'literal' }, piece);
  });
}

export function preview(datum: Datum | null): Child {
  if (!datum) return html('span', { class: 'muted' }, 'null');
  const window = datum.window && html('span', { class: 'muted' }, ` @ ${time(datum.window.startMs).slice(11, 19)}`);
  return [datum.format === 'hex' && '0x', datum.text.slice(0, PREVIEW_CHARACTERS), window];
}

export function datumBlock(title: string, datum: Datum | null): HTMLElement {
  const facts = datum && [
    datum.format,
    bytes(datum.sizeBytes),
    datum.truncated && 'only the start is shown',
    datum.window && `window ${time(datum.window.startMs)} to ${time(datum.window.endMs)}`,
  ];
  return html(
    'div',
    { class: 'datum' },
    html('h3', {}, title, ' ', html('span', { class: 'muted' }, facts?.filter(Boolean).join(' · '))),
    datum?.problem && html('p', { class: 'warning' }, datum.problem),
    html('pre', {}, !datum ? preview(null) : datum.isJson ? coloured(indented(datum.text)) : datum.text),
  );
}
