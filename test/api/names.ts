import { BROKER_SETTINGS } from '../../core/broker/config/broker-settings.ts';
import type { Setting } from '../../core/broker/config/setting.ts';
import { TOPIC_SETTINGS } from '../../core/broker/config/topic-settings.ts';
import { FUNCTIONS } from '../../sql/functions/library.ts';

/** The properties of a broker and the settings of a topic, with their defaults. */
export function describeSettings(): string[] {
  const describe = (kind: string, settings: ReadonlyMap<string, Setting>) =>
    Array.from(settings, ([name, { fallback }]) => `${kind} ${name}${fallback === null ? '' : `=${fallback}`}`).sort();
  return [...describe('broker', BROKER_SETTINGS), ...describe('topic', TOPIC_SETTINGS)];
}

export function describeFunctions(): string[] {
  return [...new Set(FUNCTIONS.map(({ name, kind }) => `${name} ${kind}`))].sort();
}
