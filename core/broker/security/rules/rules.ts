import { CLUSTER_RULES } from './cluster.ts';
import { GROUP_RULES } from './groups.ts';
import { RECORD_RULES } from './records.ts';
import type { Rule } from './rule.ts';
import { TOPIC_RULES } from './topics.ts';
import { TRANSACTION_RULES } from './transactions.ts';

/** By API key. While there is an authorizer, a request that has no rule here is refused to everyone. */
export const RULES: ReadonlyMap<number, Rule> = new Map(
  [CLUSTER_RULES, GROUP_RULES, RECORD_RULES, TOPIC_RULES, TRANSACTION_RULES].flat().map((each) => [each.api.key, each]),
);
