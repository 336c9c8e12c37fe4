import { messageOf, present, UsageError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { nearestName } from '../../common/nearest.ts';
import { ConfigSourceCode } from '../../protocol/messages/configs.ts';
import { strayLineWarning } from '../../protocol/security/properties.ts';
import { BROKER_SETTINGS, type BrokerSettingName, PROPERTY_SETTINGS } from './broker-settings.ts';
import { checkSetting, type Overrides } from './check.ts';
import { LISTENER_SETTINGS, type ListenerSettingName, PASSWORD_TYPE } from './security-settings.ts';
import { itemsOf } from './setting.ts';
import { TOPIC_SETTINGS } from './topic-settings.ts';

export type Properties = Readonly<Record<string, string | number | boolean>>;

/** One place that sets a value. */
export interface Synonym {
  readonly name: string;
  readonly value: string | null;
  readonly source: number;
}

export interface Resolved {
  readonly value: string | null;
  readonly source: number;
  /** The one in force first. */
  readonly synonyms: readonly Synonym[];
}

/** The setting that a property stands for, which differs from its name if it is for one listener. */
function settingOf(property: string): string {
  const name = /^listener\.name\.[\w-]+\.(?:(?:plain|scram-sha-256|scram-sha-512)\.)?(.+)$/i.exec(property)?.[1];
  return name !== undefined && Object.hasOwn(LISTENER_SETTINGS, name) ? name : property;
}

function checkProperties(properties: Properties, logger: Logger): Overrides {
  const checked: Record<string, string> = {};
  for (const [property, value] of Object.entries(properties)) {
    const name = settingOf(property);
    if (!PROPERTY_SETTINGS.has(name)) {
      const nearest = nearestName(name, PROPERTY_SETTINGS.keys());
      const warning = `The broker property ${name} has no effect in Millrace. The nearest that has is ${nearest}.`;
      logger.warn(strayLineWarning(name) ?? warning);
      continue;
    }
    try {
      checked[name === property ? name : property.toLowerCase()] = checkSetting(PROPERTY_SETTINGS, name, String(value));
    } catch (cause) {
      throw new UsageError('INVALID_CONFIG', { message: `The broker property ${messageOf(cause)}`, cause });
    }
  }
  return checked;
}

/** Settings in layers, as in Kafka: the topic, this broker, the cluster, server.properties, the default. */
export class BrokerConfig {
  readonly nodeId: number;
  /** Set at run time, for this broker and for all. */
  dynamic: { readonly broker: Overrides; readonly cluster: Overrides } = { broker: {}, cluster: {} };
  readonly #static: Overrides;

  constructor(properties: Properties, logger: Logger) {
    this.#static = checkProperties(properties, logger);
    this.nodeId = Number(this.#static['node.id'] ?? this.text('broker.id') ?? this.text('node.id'));
    for (const warning of this.#idleSecuritySettings()) logger.warn(warning);
  }

  text(name: BrokerSettingName): string | null {
    return this.#static[name] ?? present(BROKER_SETTINGS.get(name), name).fallback;
  }

  number(name: BrokerSettingName): number {
    return Number(this.text(name));
  }

  flag(name: BrokerSettingName): boolean {
    return this.text(name)?.toLowerCase() === 'true';
  }

  list(name: BrokerSettingName): string[] {
    return itemsOf(this.text(name));
  }

  /** What is set for the listener's mechanism, or else for the listener, or else for all. */
  ofListener(listener: string, name: ListenerSettingName, mechanism?: string): string | null {
    const prefix = `listener.name.${listener.toLowerCase()}.`;
    const narrowest = mechanism === undefined ? undefined : this.#static[`${prefix}${mechanism.toLowerCase()}.${name}`];
    return narrowest ?? this.#static[prefix + name] ?? this.text(name);
  }

  /** As clients are shown it, so a secret has no value. */
  resolveBroker(name: string): Resolved {
    const isSecret = BROKER_SETTINGS.get(name)?.type === PASSWORD_TYPE;
    const synonyms = this.#synonyms([name]).map((synonym) => (isSecret ? { ...synonym, value: null } : synonym));
    return { value: synonyms[0]?.value ?? null, source: synonyms[0]?.source ?? ConfigSourceCode.default, synonyms };
  }

  resolveTopic(name: string, overrides: Overrides): Resolved {
    const { inherits, fallback } = present(TOPIC_SETTINGS.get(name), name);
    const own = overrides[name];
    const synonyms = [
      ...(own === undefined ? [] : [{ name, value: own, source: ConfigSourceCode.topic }]),
      ...this.#synonyms(inherits.map(([property]) => property)),
    ];
    const [first] = synonyms;
    if (!first) return { value: fallback, source: ConfigSourceCode.default, synonyms };
    const factor = inherits.find(([property]) => property === first.name)?.[1] ?? 1;
    const value = factor === 1 ? first.value : String(Math.max(Number(first.value) * factor, -1));
    return { value, source: first.source, synonyms };
  }

  /** These are well formed and yet apply to nothing, so a door would not be as its operator thinks. */
  *#idleSecuritySettings(): Iterable<string> {
    const listeners = this.list('listeners').map((entry) => entry.toLowerCase().split(':')[0]);
    for (const property of Object.keys(this.#static)) {
      const listener = /^listener\.name\.([\w-]+)\./.exec(property)?.[1];
      if (listener === undefined || listeners.includes(listener)) continue;
      yield `The broker property ${property} has no effect, since listeners has none named ${listener.toUpperCase()}.`;
    }
    for (const entry of (this.text('super.users') ?? '').split(';').map((each) => each.trim())) {
      if (entry === '' || (entry.startsWith('User:') && !/,\s*User:/.test(entry))) continue;
      yield `"${entry}" in super.users matches nobody. Write User:NAME, with semicolons between users.`;
    }
  }

  #synonyms(names: readonly string[]): Synonym[] {
    const layers: [number, (name: string) => string | null | undefined][] = [
      [ConfigSourceCode.broker, (name) => this.dynamic.broker[name]],
      [ConfigSourceCode.cluster, (name) => this.dynamic.cluster[name]],
      [ConfigSourceCode.static, (name) => this.#static[name]],
      [ConfigSourceCode.default, (name) => BROKER_SETTINGS.get(name)?.fallback],
    ];
    return layers
      .flatMap(([source, lookUp]) => names.map((name) => ({ name, value: lookUp(name) ?? null, source })))
      .filter(({ value }) => value !== null);
  }
}
