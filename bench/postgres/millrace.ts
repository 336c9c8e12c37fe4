import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Program } from '../../test/interop/support/program.ts';
import { freePort } from '../../test/support/postgres.ts';
import { MILLRACE } from '../support/node-process.ts';
import type { TopicFollower } from './into-topics.ts';
import type { Orders } from './orders.ts';

export interface PipelineOptions {
  readonly envelope?: 'row' | 'debezium';
  readonly target?: Orders;
  readonly sql?: string;
}

/** `millrace run` with its defaults, on the embedded log. Resolves once it listens. */
export async function startPipeline(
  parent: string,
  source: Orders,
  { envelope = 'row', target, sql }: PipelineOptions,
): Promise<TopicFollower> {
  const folder = mkdtempSync(join(parent, 'pipeline-'));
  const file = join(folder, 'pipeline.yaml');
  const sources = { shop: { type: 'postgres-cdc', url: source.url, tables: ['public.orders'], envelope } };
  const sinks = target && { copy: { type: 'postgres', url: target.url, from: 'shop' } };
  writeFileSync(file, JSON.stringify({ name: source.name, sources, sql, sinks }));
  const port = await freePort();
  const program = new Program([process.execPath, MILLRACE, 'run', file, '--port', `${port}`, '--http-port', '0']);
  await program.printed(/^Running /m);
  return {
    bootstrap: `127.0.0.1:${port}`,
    processIds: [program.processId],
    topic: 'shop.public.orders',
    hasEnvelope: envelope === 'debezium',
    check: async (): Promise<void> => program.requireRunning(),
    async stop(): Promise<void> {
      await program.kill('SIGTERM');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
