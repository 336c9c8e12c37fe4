// All that chooses what is shown is in the address, so that any view can be sent to a colleague.
import type { Child } from './dom.ts';

export interface Place {
  readonly section: string;
  /** Of the topic, group, step or subject that is open. */
  readonly name: string | undefined;
  readonly query: URLSearchParams;
  /** Aborts when the reader goes elsewhere. */
  readonly signal: AbortSignal;
}

export type View = (place: Place) => Child;

type Query = Readonly<Record<string, string | number | undefined>>;

export function addressOf(section: string, name?: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) =>
    value === undefined || value === '' ? [] : [[key, String(value)]],
  );
  const search = given.length > 0 ? `?${new URLSearchParams(given)}` : '';
  return `#/${section}${name === undefined ? '' : `/${encodeURIComponent(name)}`}${search}`;
}

export function placeOf(hash: string, signal: AbortSignal): Place {
  const [, section = '', name, search] = /^#?\/?([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(hash) ?? [];
  // Unlike decodeURIComponent, this takes a broken escape as it is.
  const decoded = name && new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get('name');
  return { section: section || 'pipeline', name: decoded || undefined, query: new URLSearchParams(search), signal };
}

/** Changes the address and leaves the view as it is. */
export function remember(section: string, name: string | undefined, query: Query = {}): void {
  history.replaceState(null, '', addressOf(section, name, query));
}
