// /metrics, the console's files, and the routes that only its page calls. Each loads its code at its first request.
import type { FastifyInstance, HTTPMethods } from 'fastify';
import { BadRecordError, codeOf, describeError, UsageError } from '../../core/common/errors.ts';
import { HttpError, type OpenedApi } from '../http/api.ts';
import type { Sampler } from '../metrics/sampler.ts';
import { Surveyor, within } from '../metrics/survey.ts';
import type { Call } from './api/call.ts';
import { addFiles } from './files.ts';
import type { Observed } from './host.ts';

const TIMEOUT_MS = 20_000;
const MAX_OPEN_CALLS = 64;

const HANDLERS: Readonly<Record<string, (call: Call) => Promise<unknown>>> = {
  'GET /overview': async (call) => (await import('./api/overview.ts')).overview(call),
  'GET /steps/:name/history': async (call) => (await import('./api/overview.ts')).history(call),
  'GET /topics': async (call) => (await import('./api/topics.ts')).listTopics(call),
  'GET /topics/:name': async (call) => (await import('./api/topics.ts')).describeTopic(call),
  'POST /topics/:name/search': async (call) => (await import('./api/search.ts')).search(call),
  'POST /topics/:name/records': async (call) => (await import('./api/produce.ts')).produce(call),
  'GET /groups': async (call) => (await import('./api/cluster.ts')).listGroups(call),
  'GET /group': async (call) => (await import('./api/cluster.ts')).describeGroup(call),
  'GET /cluster': async (call) => (await import('./api/cluster.ts')).describeCluster(call),
  'GET /dead-letters': async (call) => (await import('./api/dead-letters.ts')).listQueues(call),
  'GET /dead-letters/:name': async (call) => (await import('./api/dead-letters.ts')).listLetters(call),
  'POST /dead-letters/:name/replay': async (call) => (await import('./api/dead-letters.ts')).replay(call),
  'GET /registry': async (call) => (await import('./api/registry.ts')).describeRegistry(call),
  'GET /registry/schemas': async (call) => (await import('./api/registry.ts')).listSchemas(call),
  'GET /registry/subjects/:name/versions': async (call) => (await import('./api/registry.ts')).listVersions(call),
  'GET /registry/subjects/:name/versions/:version': async (call) =>
    (await import('./api/registry.ts')).getVersion(call),
  'GET /registry/config/:name': async (call) => (await import('./api/registry.ts')).getConfig(call),
  'GET /catalog': async (call) => (await import('./api/sql.ts')).catalog(call),
  'POST /statements': async (call) => (await import('./api/sql.ts')).statements(call),
};

function httpErrorOf(error: unknown): unknown {
  if (codeOf(error) === 'LOG_UNAVAILABLE') return new HttpError(504, describeError(error));
  if (codeOf(error) === 'BUSY') return new HttpError(503, describeError(error));
  const isMistake = error instanceof UsageError || error instanceof BadRecordError;
  return isMistake ? new HttpError(400, describeError(error)) : error;
}

export function consoleRoutes(observed: Observed, sampler: Sampler): OpenedApi {
  const surveyor = new Surveyor(observed, sampler);
  let openCalls = 0;

  function routes(scope: FastifyInstance): void {
    addFiles(scope);
    scope.get('/metrics', async (_request, reply) => {
      const { CONTENT_TYPE, exposition } = await import('../metrics/prometheus.ts');
      return reply.type(CONTENT_TYPE).send(await exposition(observed, await surveyor.survey('all topics')));
    });
    for (const [route, handle] of Object.entries(HANDLERS)) {
      const [method, path] = route.split(' ');
      scope.route<{ Params: { name?: string }; Querystring: Record<string, unknown> }>({
        method: method as HTTPMethods,
        url: `/console/api${path}`,
        async handler({ params: { name = '', ...rest }, query, body }, reply): Promise<unknown> {
          if (openCalls >= MAX_OPEN_CALLS) throw new HttpError(429, `${MAX_OPEN_CALLS} calls are waiting for the log.`);
          openCalls++;
          const input = method === 'GET' ? { ...query, ...rest } : body;
          const work = handle({ observed, sampler, surveyor, name, input }).finally(() => openCalls--);
          reply.header('cache-control', 'no-store');
          // A change that is still under way must not be reported as having failed.
          const isChange = method === 'POST' && !path?.endsWith('/search');
          return (isChange ? work : within(observed.log, TIMEOUT_MS, work)).catch((error: unknown) => {
            throw httpErrorOf(error);
          });
        },
      });
    }
  }
  return { routes };
}
