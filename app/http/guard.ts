// A browser that can reach the port, or that remembers its token, must not be usable as a way in.
import type { IncomingMessage } from 'node:http';
import { isLoopback } from '../../core/common/loopback.ts';

/** Why the request is refused, if it is. With no `hostNames`, the server goes by any name. */
export function refusalOf(request: IncomingMessage, hostNames: readonly string[] | undefined): string | undefined {
  const { host = '', origin, 'sec-fetch-site': site, 'sec-fetch-mode': mode } = request.headers;
  const name = host.replace(/:\d*$/, '').toLowerCase();
  // A page whose own name has been pointed at 127.0.0.1 passes every other check.
  if (hostNames && name !== '' && !isLoopback(name) && !hostNames.includes(name)) {
    return `This server does not go by the name ${name}. Use localhost, or start it with --advertised-host ${name}.`;
  }
  const foreignOrigin = origin !== undefined && origin.replace(/^https?:\/\//, '').toLowerCase() !== host.toLowerCase();
  // Images and links carry no Origin, and some GET requests move a consumer on.
  const foreignSite = site === 'cross-site' || site === 'same-site';
  const opensConsole = mode === 'navigate' && request.method === 'GET' && /^\/console\/?$/.test(request.url ?? '');
  if (foreignOrigin || (foreignSite && !opensConsole)) return 'Requests from pages of other sites are refused.';
  return undefined;
}
