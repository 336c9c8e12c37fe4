import { readFile } from 'node:fs/promises';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { codeOf } from '../../core/common/errors.ts';

/** With Trusted Types required and no policy allowed, the browser itself refuses to turn a string into markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const TYPES: Readonly<Record<string, string>> = {
  html: 'text/html; charset=utf-8',
  css: 'text/css; charset=utf-8',
  js: 'text/javascript; charset=utf-8',
  svg: 'image/svg+xml',
};

/** No dot but the last, so a path cannot leave these folders. */
const PUBLIC_PATH = /^(?:assets\/[a-z-]+\.(?:css|svg)|page(?:\/[a-z-]+)+\.js|model\.js)$/;

async function sendFile(reply: FastifyReply, path: string): Promise<unknown> {
  try {
    const content = await readFile(new URL(path, import.meta.url));
    const type = TYPES[path.slice(path.lastIndexOf('.') + 1)];
    const headers = { 'content-security-policy': POLICY, 'referrer-policy': 'no-referrer' };
    return reply.headers({ ...headers, 'content-type': type, 'cache-control': 'no-cache' }).send(content);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENAMETOOLONG') throw error;
    return reply.callNotFound();
  }
}

export function addFiles(scope: FastifyInstance): void {
  scope.get('/console', (_request, reply) => sendFile(reply, 'assets/index.html'));
  scope.get<{ Params: { '*': string } }>('/console/files/*', async ({ params: { '*': path } }, reply) =>
    PUBLIC_PATH.test(path) ? sendFile(reply, path) : reply.callNotFound(),
  );
}
