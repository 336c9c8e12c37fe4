import { onTestFinished } from 'vitest';
import type { LogClient } from '../../../core/client/log-client.ts';
import { textOf } from '../../../core/common/bytes.ts';
import { progressTopic } from '../../../core/steps/names.ts';
import type { TaskEntry } from '../../../streams/runtime/task-entry.ts';

/** A task goes by its group and a partition that the group assigns for it. */
export const taskName = (groupId: string, topic: string, partition: number) => `${groupId} ${topic} ${partition}`;

/** Follows the steps' progress. The map has the time at which each task wrote its latest committed entry. */
export function followCommits(log: LogClient, pipeline: string, steps: readonly string[]) {
  const writtenAtMs = new Map<string, number>();
  const stepOf = new Map(steps.map((step) => [progressTopic(pipeline, step), step]));
  const consumer = log.batchConsumer({});
  consumer.assign(Array.from(stepOf.keys(), (topic) => ({ topic, partition: 0 })));
  let isFollowing = true;
  const following = (async () => {
    while (isFollowing) {
      for (const cursor of await consumer.poll(1000)) {
        while (cursor.next()) {
          const key = textOf(cursor.key!);
          if (/^manifest\/(source|sink)\//.test(key)) {
            writtenAtMs.set(taskName(`${pipeline}.connect.workers`, cursor.topic, 0), cursor.timestampMs);
          } else if (key.startsWith('graph/task/') && cursor.value) {
            const groupId = `${pipeline}.${stepOf.get(cursor.topic)}`;
            for (const { topic } of (JSON.parse(textOf(cursor.value)).value as TaskEntry).inputs) {
              writtenAtMs.set(taskName(groupId, topic, Number(key.split('/').at(-1))), cursor.timestampMs);
            }
          }
        }
      }
    }
  })();
  onTestFinished(async () => {
    isFollowing = false;
    await following;
    await consumer.close();
  });
  return writtenAtMs;
}
