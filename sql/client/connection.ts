import { constants } from 'node:buffer';
import { Agent, type IncomingMessage, request } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import { spanOf } from '../../core/common/bytes.ts';
import { codeOf, MillraceError, messageOf, UsageError } from '../../core/common/errors.ts';
import { withHttpToken } from '../../core/common/http-token.ts';
import { jsonRowDecoder } from '../../core/schema/json-decoder.ts';
import type { Row } from '../../core/schema/types.ts';
import type { ResultRow } from '../engine/results.ts';
import { linesOf } from './lines.ts';
import { type Parameter, toWire } from './parameters.ts';
import {
  lineColumns,
  PROTOCOL_VERSION,
  type WireError,
  type WireHeader,
  type WireNote,
  type WireRequest,
  type WireSession,
} from './protocol.ts';
import { StatementError } from './text.ts';

export const DEFAULT_URL = 'http://127.0.0.1:8080';

/** Shorter than the server keeps an idle connection, so that a statement never meets one that is closing. */
const IDLE_TIMEOUT_MS = 30_000;
const MAX_CACHED_DECODERS = 100;
const ROW_LINE = /^\{"(?:row|del)/;

export interface Answer extends WireHeader {
  /** Read them to the end, or abort the signal. The server is held back while they are not read. */
  readonly batches: AsyncIterable<ResultRow[]>;
}

function errorOf({ code, usage, excerpt, ...details }: WireError): MillraceError {
  if (excerpt !== undefined) return new StatementError(code, details, excerpt);
  return usage ? new UsageError(code, details) : new MillraceError(code, details);
}

function endpointOf(url: string | URL): URL {
  const endpoint = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (endpoint?.protocol !== 'http:' && endpoint?.protocol !== 'https:') {
    throw new UsageError('INVALID_URL', {
      message: "The server's address is not an http or https URL.",
      hint: `Write it like ${DEFAULT_URL}.`,
    });
  }
  endpoint.pathname = `${endpoint.pathname.replace(/\/$/, '')}/sql`;
  return endpoint;
}

/** A session with a server. It connects when a statement needs it. */
export class Connection {
  readonly #endpoint: URL;
  readonly #headers: Readonly<Record<string, string>>;
  readonly #agent: Agent;
  readonly #decoders: Map<string, ReturnType<typeof jsonRowDecoder>> = new Map();
  #session: WireSession;
  #closed: boolean = false;

  constructor(
    url: string | URL,
    { token, ...session }: Partial<WireSession> & { readonly token?: string | undefined } = {},
  ) {
    const { url: endpoint, headers } = withHttpToken(endpointOf(url), token);
    this.#endpoint = endpoint;
    this.#headers = { ...headers, 'content-type': 'application/json' };
    const options = { keepAlive: true, timeout: IDLE_TIMEOUT_MS };
    this.#agent = this.#endpoint.protocol === 'https:' ? new SecureAgent(options) : new Agent(options);
    this.#session = { properties: session.properties ?? {}, variables: session.variables ?? {} };
  }

  /** With no password in it. */
  get origin(): string {
    return this.#endpoint.origin;
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** A statement is never sent twice, since the first copy may have taken effect. */
  async run(sql: string, parameters: readonly Parameter[], signal?: AbortSignal): Promise<Answer> {
    if (this.#closed) throw new UsageError('CLOSED', { message: 'The SQL client is closed.' });
    const body = { version: PROTOCOL_VERSION, sql, parameters: Array.from(parameters, toWire), ...this.#session };
    const response = await this.#post(body, signal);
    const lines = this.#linesOf(response);
    try {
      if (response.statusCode === 401) {
        const hint = 'Set --http-token or MILLRACE_HTTP_TOKEN, or give `connect` the option `token`.';
        const message = `${this.origin} ${this.#headers.authorization ? 'refused the' : 'asks for a'} token.`;
        throw new UsageError('UNAUTHORIZED', { message, hint });
      }
      const first = await lines.next();
      const [head, ...rest] = first.done ? [] : first.value;
      const { header } = this.#note(head, response);
      if (!header) throw this.#foreign(response);
      if (header.session) this.#session = header.session;
      return { ...header, batches: this.#batches(header, rest, lines, response) };
    } catch (error) {
      response.destroy();
      throw error;
    }
  }

  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }

  #post(body: WireRequest, signal: AbortSignal | undefined): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const options = { method: 'POST', agent: this.#agent, headers: this.#headers, signal };
      request(this.#endpoint, options, resolve)
        .on('error', (cause) => reject(this.#lost(cause)))
        .end(JSON.stringify(body));
    });
  }

  async *#linesOf(response: IncomingMessage): AsyncGenerator<Buffer[]> {
    try {
      yield* linesOf(response, constants.MAX_STRING_LENGTH);
    } catch (cause) {
      throw this.#lost(cause);
    }
  }

  async *#batches(
    { columns }: WireHeader,
    first: Buffer[],
    rest: AsyncGenerator<Buffer[]>,
    response: IncomingMessage,
  ): AsyncGenerator<ResultRow[]> {
    const decode = this.#decoderOf(columns);
    let ending: Buffer | undefined;
    const rowsOf = (lines: readonly Buffer[]): ResultRow[] =>
      lines.flatMap((line) => {
        if (!ROW_LINE.test(line.toString('latin1', 0, 5))) {
          ending = line;
          return [];
        }
        const [row, deleted] = decode(spanOf(line)) as (Row | undefined)[];
        return deleted ? { values: deleted, deleted: true } : { values: row ?? [] };
      });
    try {
      yield rowsOf(first);
      for await (const lines of rest) yield rowsOf(lines);
    } finally {
      await rest.return(undefined);
    }
    // Without its last line, a result that was cut short would pass for a whole one.
    if (!ending || !this.#note(ending, response).end) throw this.#lost(new Error('the answer was cut short'));
  }

  #decoderOf(columns: WireHeader['columns']): ReturnType<typeof jsonRowDecoder> {
    const types = JSON.stringify(columns.map(({ type }) => type));
    if (this.#decoders.size >= MAX_CACHED_DECODERS) this.#decoders.clear();
    const decoder = this.#decoders.get(types) ?? jsonRowDecoder(lineColumns(columns));
    this.#decoders.set(types, decoder);
    return decoder;
  }

  #note(line: Buffer | undefined, response: IncomingMessage): WireNote {
    let note: WireNote & { readonly message?: unknown };
    try {
      note = { ...JSON.parse(String(line)) };
    } catch {
      throw this.#foreign(response);
    }
    if (typeof note.error?.code === 'string') throw errorOf(note.error);
    if (typeof note.message === 'string') throw this.#foreign(response, note.message);
    return note;
  }

  #foreign({ statusCode }: IncomingMessage, message?: string): MillraceError {
    return new MillraceError('UNEXPECTED_ANSWER', {
      message: `${this.origin} answered with status ${statusCode} and no result${message ? `: ${message}` : '.'}`,
      hint: "Check that this is Millrace's HTTP port.",
    });
  }

  #lost(cause: unknown): MillraceError {
    if (['ECONNREFUSED', 'ENOTFOUND'].includes(codeOf(cause) ?? '')) {
      const hint = 'Start a server with `millrace serve` or `millrace run`, or give the URL of its HTTP port.';
      return new MillraceError('CANNOT_CONNECT', { message: `Nothing answers at ${this.origin}.`, hint, cause });
    }
    return new MillraceError('CONNECTION_LOST', {
      message: `The connection to ${this.origin} ended early: ${messageOf(cause)}.`,
      hint: 'The statement may have taken effect.',
      cause,
    });
  }
}
