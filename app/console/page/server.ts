// Calls to the server, and regions of the page that follow it.
import { type Child, html, show } from './dom.ts';
import { loading, notice, problem } from './parts/states.ts';

const REFRESH_MS = 2000;

export class Refusal extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A tag that encodes what it is given, so that a name stays one part of the path. */
export function path(pieces: TemplateStringsArray, ...names: readonly (string | number | boolean)[]): string {
  return String.raw(pieces, ...names.map(encodeURIComponent));
}

export async function send(method: string, route: string, body?: unknown, signal?: AbortSignal): Promise<Response> {
  const content =
    body === undefined ? {} : { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
  // The page's own address may hold a password, which fetch refuses.
  return fetch(location.origin + route, { method, signal, ...content }).catch((cause: unknown) => {
    throw new Error('The server cannot be reached.', { cause });
  });
}

export async function call<Answer>(
  method: string,
  route: string,
  body?: unknown,
  signal?: AbortSignal,
): Promise<Answer> {
  const response = await send(method, route, body, signal);
  const text = await response.text();
  const answer = response.headers.get('content-type')?.includes('json') && text ? JSON.parse(text) : undefined;
  if (response.ok) return answer;
  throw new Refusal(
    answer?.error_code ?? response.status,
    answer?.message ?? `The server answered ${response.status}.`,
  );
}

export function get<Answer>(route: string, signal: AbortSignal): Promise<Answer> {
  return call('GET', route, undefined, signal);
}

export function pause(delayMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, delayMs));
}

export interface Region {
  readonly element: HTMLElement;
  refresh(): Promise<void>;
}

/** Renders again every two seconds while the tab is in view. After a failure, what was last known stays, marked. */
export function live(signal: AbortSignal, render: () => Promise<Child>): Region {
  const [warning, content] = [html('div', { class: 'stack' }), html('div', { class: 'stack' }, loading())];
  let [started, shown] = [0, 0];

  async function refresh(): Promise<void> {
    const turn = ++started;
    try {
      const rendered = await render();
      if (turn < shown) return;
      shown = turn;
      show(warning);
      show(content, rendered);
      content.classList.remove('stale');
    } catch (error) {
      if (signal.aborted || turn < shown) return;
      const isMissing = error instanceof Refusal && String(error.code).startsWith('404');
      if (shown === 0 || isMissing)
        return show(content, problem(isMissing ? 'Not found' : 'This could not be loaded', messageOf(error)));
      show(warning, notice('bad', `${messageOf(error)} This is the last that was known. Trying again…`));
      content.classList.add('stale');
    }
  }

  async function follow(): Promise<void> {
    while (!signal.aborted) {
      if (!document.hidden || shown === 0) await refresh();
      await pause(REFRESH_MS);
    }
  }
  void follow();
  return { element: html('div', { class: 'stack' }, warning, content), refresh };
}
