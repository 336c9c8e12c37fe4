import type { Delivery, PipelineVerdict } from './history.ts';

export interface Change {
  /** Its position among all of the source's changes. */
  readonly number: number;
  readonly topic: string;
  readonly key: number;
  readonly endsTransaction: boolean;
}

export interface ReplicaHistory {
  readonly changes: readonly Change[];
  readonly deliveries: readonly Delivery[];
  /** How many deliveries the replica showed after each of its commits. */
  readonly commits: readonly number[];
}

/** A replica only shows states that its source had: all changes up to the end of some transaction, in their order. */
export function checkReplica({ changes, deliveries, commits }: ReplicaHistory): PipelineVerdict {
  const violations: string[] = [];
  for (const [index, { topic, value }] of deliveries.entries()) {
    const { number, key } = JSON.parse(value);
    const change = changes[number];
    if (change?.topic !== topic || change.key !== key) violations.push(`altered record: ${topic} got ${value}`);
    else if (number === index) continue;
    else violations.push(`${number < index ? 'duplicate' : 'order'}: change ${number} came in place of ${index}`);
    break;
  }
  for (const count of commits) {
    if (changes[count - 1]?.endsTransaction === false) violations.push(`torn transaction: ${count} changes were shown`);
  }
  const missing = deliveries.length < changes.length ? [`change ${deliveries.length} has not arrived`] : [];
  return { violations, missing };
}
