// Calls to the server, and regions of the page that follow it.
import { type Child, html, show } from './dom.ts';
import { loading, notice, problem } from './parts/states.ts';

const REFRESH_MS = 2000;
/** Longer than the server waits for the log before it answers without it. */
const OVERDUE_MS = 7000;
/** Longer than the server takes to give up, so only a connection that has gone silent lasts this long. */
const READ_TIMEOUT_MS = 30_000;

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

/** For a call that only reads, and so can be given up. */
export function limited(signal: AbortSignal): AbortSignal {
  return AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]);
}

export function get<Answer>(route: string, signal: AbortSignal): Promise<Answer> {
  return call('GET', route, undefined, limited(signal));
}

/** A server that hangs, or a network that drops everything, gives no error. */
export function watched<Answer>(work: Promise<Answer>, onOverdue: (message: string) => void): Promise<Answer> {
  const timer = setTimeout(() => onOverdue('The server is not answering.'), OVERDUE_MS);
  return work.finally(() => clearTimeout(timer));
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

  function markStale(reason: string | undefined): void {
    show(warning, reason && notice('bad', `${reason} This is the last that was known. Trying again…`));
    content.classList.toggle('stale', reason !== undefined);
  }

  async function refresh(): Promise<void> {
    const turn = ++started;
    try {
      const rendered = await watched(render(), (message) => shown > 0 && turn > shown && markStale(message));
      if (turn < shown) return;
      shown = turn;
      markStale(undefined);
      show(content, rendered);
    } catch (error) {
      if (signal.aborted || turn < shown) return;
      const isMissing = error instanceof Refusal && String(error.code).startsWith('404');
      if (shown > 0 && !isMissing) return markStale(messageOf(error));
      markStale(undefined);
      show(content, problem(isMissing ? 'Not found' : 'This could not be loaded', messageOf(error)));
    }
  }

  async function follow(): Promise<void> {
    while (!signal.aborted) {
      if (!document.hidden || shown === 0) await refresh();
      // Whoever comes back to the tab sees it before the next answer.
      else content.classList.add('stale');
      await pause(REFRESH_MS);
    }
  }
  void follow();
  return { element: html('div', { class: 'stack' }, warning, content), refresh };
}
