import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort } from '../../support/postgres.ts';
import { temporaryFolder } from '../../support/temporary.ts';
import { installKafka, java } from '../support/peers.ts';
import { Program } from '../support/program.ts';

/** Three nodes of Apache Kafka that keep three copies of everything, until the running test ends. */
export async function startKafkaCluster() {
  await installKafka();
  const folder = temporaryFolder();
  const clusterId = randomBytes(16).toString('base64url');
  const nodes = await Promise.all(
    [1, 2, 3].map(async (nodeId) => ({ nodeId, port: await freePort(), controllerPort: await freePort() })),
  );
  const start = async ({ nodeId, port, controllerPort }: (typeof nodes)[number]) => {
    const properties = {
      'process.roles': 'broker,controller',
      'node.id': nodeId,
      'controller.quorum.voters': nodes.map((each) => `${each.nodeId}@127.0.0.1:${each.controllerPort}`).join(),
      'controller.listener.names': 'CONTROLLER',
      listeners: `PLAINTEXT://127.0.0.1:${port},CONTROLLER://127.0.0.1:${controllerPort}`,
      'log.dirs': join(folder, `data-${nodeId}`),
      'default.replication.factor': 3,
      'min.insync.replicas': 2,
      'auto.create.topics.enable': false,
      'offsets.topic.num.partitions': 3,
      'transaction.state.log.num.partitions': 3,
      'log.cleaner.dedupe.buffer.size': 8 * 1024 * 1024,
    };
    const file = join(folder, `${nodeId}.properties`);
    const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}`);
    writeFileSync(file, lines.join('\n'));
    const format = java('kafka.tools.StorageTool', ['format', `--cluster-id=${clusterId}`, '--config', file]);
    await new Program(format).finish();
    const program = new Program(java('kafka.Kafka', [file]));
    onTestFinished(() => program.kill());
    await program.printed(/Kafka Server started/);
    return [nodeId, program] as const;
  };
  return {
    bootstrap: nodes.map(({ port }) => `127.0.0.1:${port}`).join(),
    brokers: new Map(await Promise.all(nodes.map(start))),
  };
}
