// A client of the Connect API.
import { MillraceError, messageOf, UsageError } from '../../core/common/errors.ts';
import { withHttpToken } from '../../core/common/http-token.ts';
import { writeLines } from './output.ts';
import { printLine } from './terminal.ts';

interface Flags {
  readonly url: string;
  readonly httpToken?: string;
}

interface Status {
  readonly name: string;
  readonly type: string;
  readonly connector: { readonly state: string; readonly trace?: string; readonly worker_id: string };
  readonly tasks: readonly unknown[];
}

async function call<Answer>({ url, httpToken }: Flags, method: string, path: string, body?: string): Promise<Answer> {
  const base = (/^https?:\/\//.test(url) ? url : `http://${url}`).replace(/\/+$/, '');
  if (!URL.canParse(base))
    throw new UsageError('INVALID_URL', { message: '--url is no URL.', hint: 'Write http://HOST:PORT.' });
  const login = withHttpToken(`${base}/connectors${path}`, httpToken);
  const { origin } = login.url;
  const headers = { 'content-type': 'application/json', ...login.headers };
  const response = await fetch(login.url, { method, headers, body }).catch((error: Error) => {
    const message = `Cannot reach ${origin}: ${messageOf(error.cause ?? 'the request was refused')}.`;
    throw new MillraceError('UNREACHABLE', {
      message,
      hint: 'Start `millrace run` or `millrace serve`, or set --url.',
    });
  });
  const text = await response.text();
  if (text !== '' && !response.headers.get('content-type')?.includes('json')) {
    throw new MillraceError('UNREACHABLE', { message: `${origin} does not answer as Millrace.`, hint: 'Check --url.' });
  }
  const answer = text === '' ? undefined : JSON.parse(text);
  if (response.ok) return answer;
  const hint = response.status === 401 ? 'Set --http-token or MILLRACE_HTTP_TOKEN.' : undefined;
  const Kind = response.status < 500 ? UsageError : MillraceError;
  throw new Kind('REQUEST_REFUSED', { message: String(answer?.message ?? response.statusText), hint });
}

const pathOf = (name: string, rest: string = ''): string => `/${encodeURIComponent(name)}${rest}`;

async function printJson(value: unknown): Promise<void> {
  await writeLines([JSON.stringify(value, null, 2)]);
}

export async function list(flags: Flags): Promise<void> {
  const all = await call<Record<string, { status: Status }>>(flags, 'GET', '?expand=status');
  const rows = Object.values(all).map(({ status: { name, type, connector, tasks } }) => [
    name,
    type,
    connector.state,
    String(tasks.length),
    connector.worker_id,
  ]);
  const table = [['name', 'kind', 'state', 'tasks', 'worker'], ...rows];
  const widthOf = (column: number): number => Math.max(...table.map((row) => row[column]?.length ?? 0));
  const lineOf = (row: readonly string[]): string => row.map((cell, column) => cell.padEnd(widthOf(column))).join('  ');
  await writeLines(table.map((row) => lineOf(row).trimEnd()));
}

export async function status(name: string, flags: Flags): Promise<void> {
  await printJson(await call(flags, 'GET', pathOf(name, '/status')));
}

export async function steer(name: string, action: 'pause' | 'resume' | 'restart', flags: Flags): Promise<void> {
  await call(flags, action === 'restart' ? 'POST' : 'PUT', pathOf(name, `/${action}`));
  const { state, trace } = (await call<Status>(flags, 'GET', pathOf(name, '/status'))).connector;
  const message = `${name} is ${state}${trace ? `: ${trace}` : '.'}`;
  if (state === 'FAILED') throw new MillraceError('CONNECTOR_FAILED', { message });
  printLine(message);
}

export async function offsets(
  name: string,
  flags: Flags & { readonly set?: string; readonly reset?: boolean },
): Promise<void> {
  if (flags.set !== undefined || flags.reset) {
    const { state } = (await call<Status>(flags, 'GET', pathOf(name, '/status'))).connector;
    await call(flags, 'PUT', pathOf(name, '/stop'));
    try {
      await call(flags, flags.reset ? 'DELETE' : 'PATCH', pathOf(name, '/offsets'), flags.set);
    } finally {
      if (state !== 'STOPPED') await call(flags, 'PUT', pathOf(name, state === 'PAUSED' ? '/pause' : '/resume'));
    }
  }
  await printJson(await call(flags, 'GET', pathOf(name, '/offsets')));
}

export async function snapshot(name: string, tables: readonly string[], flags: Flags): Promise<void> {
  await call(flags, 'POST', pathOf(name, '/snapshot'), JSON.stringify({ tables }));
  printLine(`${name} reads ${tables.join(', ') || 'all its tables'} again.`);
}

export async function remove(name: string, flags: Flags & { readonly destroy?: boolean }): Promise<void> {
  await call(flags, 'DELETE', pathOf(name, flags.destroy ? '?destroy=true' : ''));
  printLine(
    `Removed ${name}.${flags.destroy ? '' : ' Its offsets stay, and so does any replication slot: --destroy removes those too.'}`,
  );
}
