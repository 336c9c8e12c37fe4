import type { IncomingMessage, ServerResponse } from 'node:http';
import fastify, { type FastifyError, type FastifyInstance, type FastifyPluginCallback } from 'fastify';
import { describeError } from '../../core/common/errors.ts';
import type { Logger } from '../../core/common/logger.ts';
import { type HttpApi, HttpError } from './api.ts';

export const MAX_BODY_BYTES = 8 * 1024 * 1024;

/** `application/json`, and the vendors' types that end in `+json`. */
export const JSON_TYPES = /^application\/([\w.-]+\+)?json/;

export interface Router {
  route(request: IncomingMessage, response: ServerResponse): void;
  close(): Promise<void>;
}

/** An empty body is no body: clients name a content type on DELETE too. */
export function readBodiesWith(scope: FastifyInstance, parse: (text: string) => unknown): void {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser(JSON_TYPES, { parseAs: 'buffer' }, async (_request: unknown, body: Buffer) => {
    try {
      return body.length === 0 ? undefined : parse(decoder.decode(body));
    } catch (error) {
      throw new HttpError(400, `The body is not valid JSON: ${describeError(error)}`);
    }
  });
}

export async function openRouter(apis: readonly HttpApi[], logger: Logger): Promise<Router> {
  const app = fastify({
    bodyLimit: MAX_BODY_BYTES,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: 2048 },
    // A HEAD request would run a poll and throw its records away.
    exposeHeadRoutes: false,
  });
  readBodiesWith(app, JSON.parse);
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error_code: 404, message: 'HTTP 404 Not Found' }));
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const status = error.statusCode ?? 500;
    const isOtherType = error.code === 'FST_ERR_CTP_INVALID_MEDIA_TYPE';
    const message = isOtherType ? 'Send the body as JSON, with Content-Type: application/json.' : describeError(error);
    if (status === 500) logger.error(`${request.method} ${request.url} failed: ${message}`);
    return reply.code(status).send({ error_code: error instanceof HttpError ? error.errorCode : status, message });
  });
  const opened = await Promise.all(apis.map(async ({ prefix, open }) => ({ prefix, api: await open() })));
  for (const { prefix, api } of opened) {
    for (const at of prefix ? ['', prefix] : ['']) {
      const mount: FastifyPluginCallback = (scope, _options, done) => {
        api.routes(scope, { prefixed: at !== '' });
        done();
      };
      await app.register(mount, { prefix: at });
    }
  }
  await app.ready();
  const shortcuts = new Map(opened.flatMap(({ api }) => [...(api.shortcuts ?? [])]));
  return {
    route(request: IncomingMessage, response: ServerResponse): void {
      const shortcut = request.method === 'POST' ? shortcuts.get(request.url ?? '') : undefined;
      if (shortcut) shortcut(request, response);
      else app.routing(request, response);
    },
    async close(): Promise<void> {
      await Promise.allSettled(opened.map(({ api }) => api.close?.()));
      await app.close();
    },
  };
}
