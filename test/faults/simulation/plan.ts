import { CLUSTER_WORK, type Counted, FAULTS, PHASES, PIPELINE_WORK, WORK } from './counts.ts';

/** Each scenario's share of the seeds, and what a run of it must have counted. */
export const SCENARIOS = {
  broker: { share: 38, counts: [...WORK, ...FAULTS, ...PHASES.map((phase) => `power loss during ${phase}` as const)] },
  embedded: { share: 2, counts: [...PIPELINE_WORK, 'power loss'] },
  pipeline: { share: 2, counts: [...PIPELINE_WORK, 'power loss', 'client killed', 'zombie'] },
  instances: { share: 2, counts: [...PIPELINE_WORK, 'zombie', 'client killed during rebalance'] },
  replica: { share: 1, counts: ['pipeline commits', 'source transactions split'] },
  cluster: { share: 4, counts: ['transactions committed', ...CLUSTER_WORK] },
  everything: { share: 1, counts: ['pipeline commits', 'leader changes'] },
} as const satisfies Record<string, { share: number; counts: readonly Counted[] }>;

export type ScenarioName = keyof typeof SCENARIOS;

export interface Job {
  readonly seed: number;
  readonly scenario: ScenarioName;
  readonly trace?: boolean;
}

export interface Outcome extends Job {
  readonly failures: readonly string[];
  readonly counts: Partial<Record<Counted, number>>;
  /** Of all that clients saw, and of the time of every event. */
  readonly hash: string;
  readonly events: number;
  readonly simulatedMs: number;
  readonly cpuMs: number;
}

export const SCENARIO_NAMES = Object.keys(SCENARIOS) as ScenarioName[];

/** The scenarios take turns by their shares. */
export function planJobs(from: number, count: number, names: readonly ScenarioName[] = SCENARIO_NAMES): Job[] {
  const turns = names.flatMap((name) => Array.from({ length: SCENARIOS[name].share }, () => name));
  return Array.from({ length: count }, (_, index) => ({
    seed: from + index,
    scenario: turns[(from + index) % turns.length]!,
  }));
}
