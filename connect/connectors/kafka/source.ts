import { defineSource, type SourceConnector, type SourceSetup, type SourceTable } from '../../connector.ts';
import { otherCluster } from './cluster.ts';
import { type KafkaConfig, kafkaConfig } from './config.ts';
import { MirrorTask } from './task.ts';
import { carriedSettings, checkNames, chooseTopics, tableOf } from './topics.ts';

export const kafkaSource: SourceConnector<KafkaConfig> = defineSource({
  summary: "Mirrors topics of another cluster exactly once, and translates its groups' offsets.",
  config: kafkaConfig,

  async describe(setup: SourceSetup<KafkaConfig>): Promise<SourceTable[]> {
    const { admin, close } = await otherCluster(setup);
    try {
      if (setup.offline) return [];
      const all = await admin.listTopics();
      checkNames(all, setup.config);
      const tables: SourceTable[] = [];
      for (const each of await admin.describeTopics(chooseTopics(all, setup.config), { ifExists: true })) {
        tables.push(tableOf(setup, each, await carriedSettings(admin, each.topic)));
      }
      return tables;
    } finally {
      await close();
    }
  },

  open: MirrorTask.open,
});
