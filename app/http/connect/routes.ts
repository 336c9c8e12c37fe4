// Kafka Connect's REST API. It only translates: the worker holds the rules.
import type { FastifyInstance, FastifyReply, HTTPMethods } from 'fastify';
import { z } from 'zod';
import { readOffsets } from '../../../connect/runtime/offsets.ts';
import type { StepState, Target } from '../../../connect/runtime/supervisor.ts';
import { codeOf, describeError, UsageError } from '../../../core/common/errors.ts';
import { MANIFEST } from '../../manifest.ts';
import { HttpError, type OpenedApi } from '../api.ts';
import { readBodiesWith } from '../router.ts';
import { parseSettings } from '../settings.ts';
import type { ConnectHost } from './host.ts';
import { type Managed, taskNumbers, topicsOf } from './managed.ts';
import { listPlugins, pluginKeys, validatePlugin } from './plugins.ts';
import { CLASS_KEY, type Properties, shownProperties } from './properties.ts';
import type { ConnectWorker } from './worker.ts';

const STATES: Readonly<Record<StepState, string>> = {
  starting: 'UNASSIGNED',
  waiting: 'UNASSIGNED',
  running: 'RUNNING',
  retrying: 'RESTARTING',
  paused: 'PAUSED',
  stopped: 'STOPPED',
  finished: 'STOPPED',
  failed: 'FAILED',
};

const config = z.record(z.string(), z.json());
const creation = z.object({
  name: z.string(),
  config,
  initial_state: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['running', 'paused', 'stopped']))
    .nullish(),
});
const offsets = z.object({ offsets: z.array(z.object({ partition: config, offset: z.json() })).min(1) });
const snapshot = z.object({ tables: z.array(z.string().min(1)).default([]) });

interface Call {
  readonly worker: ConnectWorker;
  readonly name: string;
  readonly task: string | undefined;
  readonly query: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: unknown;
  readonly reply: FastifyReply;
  /** The address that the client called. */
  readonly workerId: string;
}

function bodyOf<Body>(schema: z.ZodType<Body>, { body }: Call): Body {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  throw new HttpError(400, `The body is not as expected: ${z.prettifyError(result.error).replace(/\s+/g, ' ')}`);
}

/** In any case, as Java reads it. */
function flag({ query }: Call, name: string, fallback: boolean = false): boolean {
  const result = z.stringbool().default(fallback).safeParse(query[name]);
  if (result.success) return result.data;
  throw new HttpError(400, `${name} must be true or false, and is "${query[name]}".`);
}

function named(properties: Properties, name: string): Properties {
  if ((properties.name ?? name) === name) return properties;
  throw new HttpError(400, `The config names the connector ${properties.name}, and the request names ${name}.`);
}

function configOf({ properties, mask }: Managed): Record<string, string> {
  return shownProperties(properties, mask);
}

function infoOf(managed: Managed): unknown {
  const { name, supervisor } = managed;
  const tasks = taskNumbers(managed).map((task) => ({ connector: name, task }));
  return { name, config: configOf(managed), tasks, type: supervisor.context.kind };
}

function statusOf(managed: Managed, workerId: string): { tasks: { id: number }[]; [key: string]: unknown } {
  const { name, kind, state, error, owner } = managed.supervisor.overallStatus;
  const connector = { state: STATES[state], worker_id: owner ?? (state === 'waiting' ? '' : workerId), trace: error };
  return { name, connector, tasks: taskNumbers(managed).map((id) => ({ id, ...connector })), type: kind };
}

function taskStatusOf({ worker, name, task, workerId }: Call): unknown {
  const status = statusOf(worker.get(name), workerId).tasks.find(({ id }) => String(id) === task);
  if (status) return status;
  throw new HttpError(404, `Task ${name}-${task} not found`);
}

function list({ worker, query, workerId }: Call): unknown {
  const expand = [query.expand ?? []].flat();
  if (expand.length === 0) return worker.all().map(({ name }) => name);
  const expanded = worker.all().map((managed) => [
    managed.name,
    {
      ...(expand.includes('status') && { status: statusOf(managed, workerId) }),
      ...(expand.includes('info') && { info: infoOf(managed) }),
    },
  ]);
  return Object.fromEntries(expanded);
}

async function create(call: Call): Promise<unknown> {
  const { name, config, initial_state: target } = bodyOf(creation, call);
  await call.worker.put(name, named(config, name), { mayExist: false, target: target ?? undefined });
  call.reply.code(201).header('location', `/connectors/${name}`);
  return infoOf(call.worker.get(name));
}

async function configure(call: Call, merges: boolean): Promise<unknown> {
  const { worker, name, reply } = call;
  reply.code((await worker.put(name, named(bodyOf(config, call), name), { mayExist: true, merges })) ? 201 : 200);
  return infoOf(worker.get(name));
}

async function restart(call: Call): Promise<unknown> {
  const { worker, name, reply, workerId } = call;
  const [onlyFailed, includeTasks] = [flag(call, 'onlyFailed'), flag(call, 'includeTasks')];
  const managed = worker.get(name);
  if (!onlyFailed || managed.supervisor.overallStatus.state === 'failed') await worker.restart(name);
  if (!onlyFailed && !includeTasks) return undefined;
  reply.code(202);
  return statusOf(managed, workerId);
}

function aimAt(target: Target, status: number): (call: Call) => Promise<void> {
  return async ({ worker, name, reply }) => {
    await worker.aim(name, target);
    reply.code(status);
  };
}

function handlersOf(host: ConnectHost): Record<string, (call: Call) => unknown> {
  return {
    'GET /connectors': list,
    'POST /connectors': create,
    'GET /connectors/:name': ({ worker, name }) => infoOf(worker.get(name)),
    'DELETE /connectors/:name': (call) => call.worker.remove(call.name, flag(call, 'destroy')),
    'GET /connectors/:name/config': ({ worker, name }) => configOf(worker.get(name)),
    'PUT /connectors/:name/config': (call) => configure(call, false),
    'PATCH /connectors/:name/config': (call) => configure(call, true),
    'GET /connectors/:name/status': ({ worker, name, workerId }) => statusOf(worker.get(name), workerId),
    'POST /connectors/:name/restart': restart,
    'PUT /connectors/:name/pause': aimAt('paused', 202),
    'PUT /connectors/:name/resume': aimAt('running', 202),
    'PUT /connectors/:name/stop': aimAt('stopped', 204),
    'GET /connectors/:name/tasks': ({ worker, name }) =>
      taskNumbers(worker.get(name)).map((task) => ({
        id: { connector: name, task },
        config: configOf(worker.get(name)),
      })),
    'GET /connectors/:name/tasks/:task/status': taskStatusOf,
    'POST /connectors/:name/tasks/:task/restart': (call) => taskStatusOf(call) && call.worker.restart(call.name),
    'GET /connectors/:name/topics': ({ worker, name }) => ({ [name]: { topics: topicsOf(worker.get(name)) } }),
    // The list comes from the config, so it holds no topic that a reset could clear.
    'PUT /connectors/:name/topics/reset': ({ worker, name, reply }) => {
      worker.get(name);
      reply.code(202);
    },
    'GET /connectors/:name/offsets': async ({ worker, name }) => ({
      offsets: await readOffsets(worker.get(name).supervisor.context),
    }),
    'PATCH /connectors/:name/offsets': async (call) => {
      await call.worker.alterOffsets(call.name, bodyOf(offsets, call).offsets);
      return { message: 'The offsets are changed.' };
    },
    'DELETE /connectors/:name/offsets': async ({ worker, name }) => {
      await worker.alterOffsets(name, 'reset');
      return { message: 'The offsets are reset.' };
    },
    'POST /connectors/:name/snapshot': (call) => call.worker.snapshot(call.name, bodyOf(snapshot, call).tables),
    'GET /connector-plugins': (call) => listPlugins(host, flag(call, 'connectorsOnly', true)),
    'GET /connector-plugins/:name/config': ({ name }) => pluginKeys(host, { [CLASS_KEY]: name }),
    'PUT /connector-plugins/:name/config/validate': (call) =>
      validatePlugin(host, call.worker, { [CLASS_KEY]: call.name, ...bodyOf(config, call) }),
  };
}

export function connectRoutes(host: ConnectHost, openWorker: () => Promise<ConnectWorker>): OpenedApi {
  const routes = (scope: FastifyInstance): void => {
    readBodiesWith(scope, parseSettings);
    // Of the APIs that have this path, only this one has something to say there.
    scope.get('/', async () => ({
      version: MANIFEST.version,
      commit: 'unknown',
      kafka_cluster_id: (await host.log.admin.describeCluster()).clusterId,
    }));
    for (const [route, handle] of Object.entries(handlersOf(host))) {
      const [method, url = ''] = route.split(' ');
      scope.route<{ Params: { name?: string; task?: string }; Querystring: Call['query'] }>({
        method: method as HTTPMethods,
        url,
        async handler({ params: { name = '', task }, query, body, host: workerId }, reply): Promise<unknown> {
          try {
            const worker = await openWorker();
            await worker.refresh();
            const result = await handle({ worker, name, task, query, body, reply, workerId });
            if (result === undefined && reply.statusCode === 200) reply.code(204);
            return reply.send(result);
          } catch (error) {
            if (codeOf(error) === 'BUSY') throw new HttpError(409, describeError(error));
            throw error instanceof UsageError ? new HttpError(400, describeError(error)) : error;
          }
        },
      });
    }
  };
  return { routes };
}
