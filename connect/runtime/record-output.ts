import type { BatchProducer, PartitionWriter, TopicWriter } from '../../core/client/batch-api.ts';
import type { RecordOutput } from '../connector.ts';
import type { SourceTally } from './table-output.ts';

/** Without a tally, the records are not counted and do not move time. */
export function recordOutput(
  producer: BatchProducer,
  writer: TopicWriter,
  tally: SourceTally | undefined,
  readBack: RecordOutput['readBack'],
): RecordOutput {
  return {
    append(partition, { timestampMs, key, value }, headers): void {
      (writer.partitions[partition] as PartitionWriter).append(timestampMs, key, value, headers);
      if (!tally) return;
      tally.counters.read++;
      tally.counters.written++;
      if (timestampMs > tally.highestTimestampMs) tally.highestTimestampMs = timestampMs;
    },
    async ends(): Promise<number[]> {
      await producer.flush();
      return writer.partitions.map(({ endOffset }) => endOffset);
    },
    readBack,
  };
}
