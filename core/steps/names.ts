// Stored data is found by these names, so they never change. A step's name has no dot, which keeps them apart.

export function progressTopic(pipeline: string, step: string): string {
  return `${pipeline}.progress.${step}`;
}

export function deadLetterTopic(pipeline: string, step: string): string {
  return `${pipeline}.dlq.${step}`;
}

export function internalTopic(pipeline: string, step: string, name: string, role: 'changelog' | 'repartition'): string {
  return `${pipeline}.${role}.${step}.${name}`;
}

export function groupIdOf(pipeline: string, step: string): string {
  return `${pipeline}.${step}`;
}

/** Of a step whose tasks are shared, so that each instance has transactions of its own. */
export function transactionalIdOf(pipeline: string, step: string, instanceId: string): string {
  return `${groupIdOf(pipeline, step)}@${instanceId}`;
}

const INTERNAL_HEADER_PREFIX = 'millrace.';

/** On a record that is out of order: the event time that its origin had reached. */
export const CLOCK_HEADER: string = `${INTERNAL_HEADER_PREFIX}clock`;

/** Steps pass these to each other. Users' code, SQL and sinks do not see them. */
export function isInternalHeader(key: string): boolean {
  return key.startsWith(INTERNAL_HEADER_PREFIX);
}

/** Exists from the start of a step's reset to its end. */
export function resetMarkerTopic(pipeline: string, step: string): string {
  return `${pipeline}.resetting.${step}`;
}

export function isInternalTopicOf(pipeline: string, step: string, topic: string): boolean {
  const roles = ['changelog', 'repartition'] as const;
  return roles.some((role) => topic.startsWith(internalTopic(pipeline, step, '', role)));
}
