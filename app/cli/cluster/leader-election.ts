import type { Election } from '../../../core/client/admin-api.ts';
import type { TopicPartition } from '../../../core/client/batch-api.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import { describeError } from '../../../core/common/errors.ts';
import type { ClientFlags } from '../kafka/client-properties.ts';
import { withAdmin } from '../kafka/connect.ts';
import { partitionEntry, readPartitionsFile } from '../kafka/json-file.ts';
import { byTopicAndPartition, requirePartitions } from '../kafka/topic-names.ts';
import { exactlyOne, wrongCall } from '../kafka/usage.ts';
import { writeLines } from '../output.ts';
import { printLine } from '../terminal.ts';

export interface LeaderElectionFlags extends ClientFlags {
  readonly electionType: 'preferred' | 'unclean';
  readonly allTopicPartitions?: boolean;
  readonly topic?: string;
  readonly partition?: number;
  readonly pathToJsonFile?: string;
}

/** Nothing stands for all. */
async function chosenPartitions(flags: LeaderElectionFlags): Promise<TopicPartition[] | undefined> {
  const { topic, partition, pathToJsonFile } = flags;
  exactlyOne(flags, ['allTopicPartitions', 'topic', 'pathToJsonFile']);
  if (topic !== undefined && partition !== undefined) return [{ topic, partition }];
  if (topic !== undefined || partition !== undefined) throw wrongCall('--topic and --partition go together.');
  if (pathToJsonFile === undefined) return undefined;
  return readPartitionsFile(pathToJsonFile, partitionEntry, { topic: 'orders', partition: 0 });
}

export async function leaderElection(flags: LeaderElectionFlags): Promise<void> {
  const partitions = await chosenPartitions(flags);
  await withAdmin(flags, async (admin) => {
    if (partitions) await requirePartitions(admin, partitions);
    const elections = (await admin.electLeaders(flags.electionType, partitions)).sort(byTopicAndPartition);
    const linesOf = (outcome: Election['outcome'], text: string): string[] => {
      const names = elections.filter((each) => each.outcome === outcome).map(partitionName);
      return names.length > 0 ? [`${text} for partitions ${names.join(', ')}`] : [];
    };
    await writeLines([
      ...linesOf('elected', `Successfully completed leader election (${flags.electionType.toUpperCase()})`),
      ...linesOf('not-needed', 'Valid replica already elected'),
    ]);
    if (elections.length === 0) printLine('No partition needs an election.');
    for (const election of elections) {
      if (election.outcome !== 'failed') continue;
      printLine(describeError(election.error));
      process.exitCode = 1;
    }
  });
}
