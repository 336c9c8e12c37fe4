// What SET changes. A query keeps the settings that it was defined with.
import { parseDuration } from '../core/common/duration.ts';
import { UsageError } from '../core/common/errors.ts';
import { suggestName } from '../core/common/nearest.ts';
import type { FormatName } from '../core/schema/types.ts';
import { SqlError } from './errors.ts';

export interface Settings {
  /** docs/differences.md lists what this changes. */
  readonly ksqldb: boolean;
  readonly offsetReset: 'earliest' | 'latest';
  readonly keyFormat: FormatName | undefined;
  readonly valueFormat: FormatName | undefined;
  readonly wrapsSingleValues: boolean;
  readonly topicPrefix: string;
  /** Values past the limit are left out. */
  readonly collectListLimit: number | undefined;
  readonly collectSetLimit: number | undefined;
  readonly stopsOnBadTimestamp: boolean;
  readonly idleTimeoutMs: number | undefined;
  readonly maxFutureMs: number | undefined;
}

export const DEFAULT_SETTINGS: Settings = {
  ksqldb: false,
  offsetReset: 'earliest',
  keyFormat: undefined,
  valueFormat: undefined,
  wrapsSingleValues: true,
  topicPrefix: '',
  collectListLimit: undefined,
  collectSetLimit: undefined,
  stopsOnBadTimestamp: false,
  idleTimeoutMs: undefined,
  maxFutureMs: undefined,
};

export const FORMATS: readonly FormatName[] = [
  'JSON',
  'DELIMITED',
  'KAFKA',
  'NONE',
  'AVRO',
  'JSON_SR',
  'PROTOBUF',
  'PROTOBUF_NOSR',
];

interface Setting {
  readonly field: keyof Settings;
  readonly wanted: string;
  /** Gives undefined for a wrong value. */
  read(text: string): Settings[keyof Settings];
}

function oneOf(
  field: keyof Settings,
  choices: readonly string[],
  meanings: readonly Settings[keyof Settings][] = choices,
): Setting {
  const read = (text: string): Settings[keyof Settings] =>
    meanings[choices.findIndex((choice) => choice.toUpperCase() === text.toUpperCase())];
  return { field, wanted: `one of ${choices.join(', ')}`, read };
}

function count(field: keyof Settings): Setting {
  return {
    field,
    wanted: 'a whole number from 1',
    read: (text) => (/^[1-9]\d{0,8}$/.test(text) ? Number(text) : undefined),
  };
}

function duration(field: keyof Settings, leastMs: number): Setting {
  const read = (text: string): number | undefined => {
    try {
      const durationMs = Math.max(parseDuration(text), leastMs);
      return Number.isSafeInteger(durationMs) ? durationMs : undefined;
    } catch (error) {
      if (error instanceof UsageError) return undefined;
      throw error;
    }
  };
  return { field, wanted: 'a number and one of ms, s, m, h or d, such as 5m', read };
}

const SETTINGS: ReadonlyMap<string, Setting> = new Map([
  ['compatibility', oneOf('ksqldb', ['default', 'ksqldb'], [false, true])],
  ['idleTimeout', duration('idleTimeoutMs', 1)],
  ['maxFuture', duration('maxFutureMs', 0)],
  ['auto.offset.reset', oneOf('offsetReset', ['earliest', 'latest'])],
  ['ksql.persistence.default.format.key', oneOf('keyFormat', FORMATS)],
  ['ksql.persistence.default.format.value', oneOf('valueFormat', FORMATS)],
  ['ksql.persistence.wrap.single.values', oneOf('wrapsSingleValues', ['true', 'false'], [true, false])],
  ['ksql.output.topic.name.prefix', { field: 'topicPrefix', wanted: 'text', read: (text: string): string => text }],
  ['ksql.functions.collect_list.limit', count('collectListLimit')],
  ['ksql.functions.collect_set.limit', count('collectSetLimit')],
  ['ksql.timestamp.throw.on.invalid', oneOf('stopsOnBadTimestamp', ['true', 'false'], [true, false])],
]);

export const SETTING_NAMES: readonly string[] = [...SETTINGS.keys()];

/** ksqlDB's switches for speed and for features that are always on here. None changes a result. */
const TUNING =
  /^(?:ksql\.query\.(?:pull|push)\..+|cache\.max\.bytes\.buffering|commit\.interval\.ms|num\.stream\.threads|processing\.guarantee)$/;

/** With no value, the setting goes back to its default. */
export function withSetting(settings: Settings, written: string, text: string | undefined, offset: number): Settings {
  const name = written.toLowerCase().replace(/^ksql\.streams\./, '');
  if (TUNING.test(name)) return settings;
  const setting = SETTINGS.get(SETTING_NAMES.find((known) => known.toLowerCase() === name) ?? name);
  if (!setting)
    throw new SqlError('SQL_UNKNOWN_NAME', offset, `Unknown setting '${written}'.`, suggestName(name, SETTING_NAMES));
  if (text === undefined) return { ...settings, [setting.field]: DEFAULT_SETTINGS[setting.field] };
  const value = setting.read(text);
  if (value !== undefined) return { ...settings, [setting.field]: value };
  throw new SqlError('SQL_INVALID', offset, `'${written}' must be ${setting.wanted}, not '${text}'.`);
}
