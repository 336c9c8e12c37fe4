// The routes and metrics of a running pipeline, as its HTTP server registers and answers them.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { join } from 'node:path';
import type { FastifyInstance } from 'fastify';
import { servicesBeside } from '../../app/cli/run.ts';
import { loadPipeline } from '../../app/pipeline/load.ts';
import { PipelineRun } from '../../app/pipeline/run.ts';
import { openWorkspace } from '../../app/pipeline/workspace.ts';
import { silentLogger } from '../../core/common/logger.ts';
import { temporaryFolder } from '../support/temporary.ts';

const FILES = {
  'in.csv': 'id\n1\n',
  'pipeline.yaml': `
sources: { ids: { type: file, path: in.csv } }
sql: CREATE TABLE counts AS SELECT id, COUNT(*) AS n FROM ids GROUP BY id;`,
};

async function scrape(): Promise<string> {
  const file = join(temporaryFolder(FILES), 'pipeline.yaml');
  const pipeline = await loadPipeline(file, { environment: {}, offline: true });
  const workspace = await openWorkspace(pipeline, silentLogger, { 'log.sync': 'none' });
  const running = new PipelineRun(pipeline, workspace, 'once');
  const services = await servicesBeside(pipeline, workspace, running, {});
  try {
    await running.run(new AbortController().signal, () => {});
    await services.listen({ httpPort: 0 });
    return await (await fetch(`${services.http?.url}/metrics`)).text();
  } finally {
    await services.close();
    await workspace.close();
  }
}

function metricsIn(exposition: string): string[] {
  return Array.from(exposition.matchAll(/^# TYPE (millrace_\w+) (\w+)$/gm), ([, name, type]) => {
    const series = exposition.match(new RegExp(`^${name}(_bucket)?\\{.*`, 'm'))?.[0] ?? '';
    const labels = Array.from(series.matchAll(/(\w+)="/g), ([, label]) => label);
    return `${name} ${type} ${labels.join(',')}`.trim();
  });
}

export async function describeServer(): Promise<{ routes: string[]; metrics: string[] }> {
  const routes: string[] = [];
  const onFastify = (message: unknown): void => {
    (message as { fastify: FastifyInstance }).fastify.addHook('onRoute', ({ url, method }) => {
      // The console's page and the calls that it makes always come from one release.
      if (!url.startsWith('/console/')) routes.push(`${url} ${method}`);
    });
  };
  subscribe('fastify.initialization', onFastify);
  const exposition = await scrape().finally(() => unsubscribe('fastify.initialization', onFastify));
  return { routes: routes.sort(), metrics: metricsIn(exposition).sort() };
}
