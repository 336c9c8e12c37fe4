import { codeOf, MillraceError, messageOf, UsageError } from '../../core/common/errors.ts';
import { isLoopback } from '../../core/common/loopback.ts';
import { formatAddress } from '../../core/protocol/transport.ts';
import type { HttpApi } from '../http/api.ts';
import type { HttpOptions, HttpServer } from '../http/server.ts';
import { readTextFile } from '../pipeline/text-file.ts';
import { httpHostOf, type ListenerFlags, refuseOpenPorts } from './listeners.ts';
import { printLine, terminalLogger } from './terminal.ts';

export const DEFAULT_HTTP_PORT = 8080;

async function tlsOf({ httpCert, httpKey }: ListenerFlags): Promise<HttpOptions['tls']> {
  if (httpCert === undefined && httpKey === undefined) return undefined;
  if (httpCert === undefined || httpKey === undefined) {
    throw new UsageError('WRONG_CALL', { message: '--http-cert and --http-key go together.', hint: 'Give both.' });
  }
  const tls = { cert: await readTextFile(httpCert), key: await readTextFile(httpKey) };
  if (!tls.cert.includes('-----BEGIN') || !tls.key.includes('-----BEGIN')) {
    throw new UsageError('INVALID_CERTIFICATE', { message: '--http-cert and --http-key must name files in PEM.' });
  }
  (await import('../../core/protocol/security/secure-transport.ts')).secureContextOf(tls);
  return tls;
}

function warnOfExposure({ host, token, tls }: HttpOptions): void {
  if (isLoopback(host)) return;
  if (token === undefined) terminalLogger.warn('Anyone who can reach the HTTP port can use every API, with no login.');
  else if (!tls)
    terminalLogger.warn('The HTTP token crosses the network in the clear. Add --http-cert and --http-key.');
}

/** Gives no server when the default port is taken: the user did not ask for it, and the rest can run without. */
export async function listenForHttp(
  flags: ListenerFlags,
  apis: readonly HttpApi[],
  isReady?: () => boolean,
): Promise<HttpServer | undefined> {
  await refuseOpenPorts(flags, undefined);
  const { httpPort: port = DEFAULT_HTTP_PORT, advertisedHost, httpToken: token } = flags;
  const host = httpHostOf(flags);
  const options = { host, port, advertisedHost, token, tls: await tlsOf(flags), isReady, apis, logger: terminalLogger };
  const { startHttpServer } = await import('../http/server.ts');
  try {
    const server = await startHttpServer(options);
    printLine(`${options.tls ? 'HTTPS' : 'HTTP'} on ${formatAddress(server)}`);
    printLine(`Console at ${server.url}/console`);
    warnOfExposure(options);
    return server;
  } catch (cause) {
    const taken = codeOf(cause) === 'EADDRINUSE';
    const message = `Cannot serve HTTP at ${formatAddress({ host, port })}: ${taken ? 'the port is in use' : messageOf(cause)}.`;
    const hint = 'Choose another port with --http-port.';
    if (!taken || flags.httpPort !== undefined) throw new MillraceError('CANNOT_LISTEN', { message, hint, cause });
    terminalLogger.warn(`${message} Going on without HTTP. ${hint}`);
    return undefined;
  }
}
