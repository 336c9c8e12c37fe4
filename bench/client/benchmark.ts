// Millrace's client beside two others for Node, all on Apache Kafka.
import { fileURLToPath } from 'node:url';
import { openLog } from '../../core/index.ts';
import { build } from '../../test/interop/support/peers.ts';
import { Program } from '../../test/interop/support/program.ts';
import type { Benchmark } from '../support/benchmark.ts';
import { compare, type Side } from '../support/compare.ts';
import { startTunedKafka, withBroker } from '../support/kafka.ts';

const PACKAGE = fileURLToPath(new URL('package.json', import.meta.url));
const TRAFFIC = fileURLToPath(new URL('traffic.ts', import.meta.url));
const RECORDS = 600_000;
const WARM_UP_SCALE = 10;

export const benchmark: Benchmark = async (context) => {
  const peers = await build('bench-clients', [PACKAGE], (folder) => [
    ['cp', PACKAGE, folder],
    ['npm', 'install', '--prefix', folder, '--ignore-scripts', '--loglevel=error'],
  ]);
  return withBroker(startTunedKafka({ 'log.segment.delete.delay.ms': 1000 }), async ({ bootstrap }) => {
    const log = await openLog({ bootstrap });
    let runs = 0;
    const sideOf = (name: string): Side => ({
      name,
      async measure(scale) {
        const topic = `run-${++runs}`;
        const topics = [topic, `${topic}-warm-up`];
        await log.admin.createTopics(topics.map((each) => ({ topic: each, partitions: 4 })));
        const args = [name, peers, bootstrap, topic, String(RECORDS * scale)];
        const printed = await new Program([process.execPath, '--import=tsx', TRAFFIC, ...args]).finish();
        await log.admin.deleteTopics(topics);
        return JSON.parse(printed);
      },
    });
    try {
      context.note('warming Apache Kafka up');
      await sideOf('millrace').measure(WARM_UP_SCALE);
      const rows = ['produce', 'consume'].map((name) => ({ name, unit: 'records/s', atLeast: 2 }));
      return await compare(context, rows, sideOf('millrace').measure, ['kafkajs', '@platformatic/kafka'].map(sideOf));
    } finally {
      await log.close();
    }
  });
};
