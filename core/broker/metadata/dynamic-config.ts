import type { BrokerConfig } from '../config/broker-config.ts';
import type { Overrides } from '../config/check.ts';
import type { MetadataEntry, MetadataStore } from './metadata-store.ts';

const PREFIX = 'configs/';
export const BROKER_CONFIG_PREFIX: string = `${PREFIX}brokers/`;

/** One broker, by its id, or all. */
export type ConfigScope = number | 'cluster';

/** Stores the broker settings that are changed at run time, and keeps the config in step with them. */
export class DynamicConfig {
  onChanged: () => void = (): void => {};
  readonly #metadata: MetadataStore;
  readonly #config: BrokerConfig;
  readonly #ownKey: string;

  private constructor(metadata: MetadataStore, config: BrokerConfig, ownKey: string) {
    this.#metadata = metadata;
    this.#config = config;
    this.#ownKey = ownKey;
  }

  static async open(metadata: MetadataStore, config: BrokerConfig, isAlone: boolean): Promise<DynamicConfig> {
    // A single broker may have had another id when it stored its settings.
    const [stored] = isAlone ? await metadata.list(BROKER_CONFIG_PREFIX) : [];
    const dynamic = new DynamicConfig(metadata, config, stored?.key ?? BROKER_CONFIG_PREFIX + config.nodeId);
    for (const entry of await metadata.list(PREFIX)) dynamic.#apply(entry);
    metadata.watch(PREFIX, (entry) => dynamic.#apply(entry));
    return dynamic;
  }

  async read(scope: ConfigScope): Promise<Overrides> {
    return ((await this.#entryOf(scope))?.value ?? {}) as Overrides;
  }

  async edit(scope: ConfigScope, edit: (overrides: Overrides) => Overrides): Promise<void> {
    const key = this.#keyOf(scope);
    for (;;) {
      const entry = await this.#entryOf(scope);
      const value = edit((entry?.value ?? {}) as Overrides);
      if (await this.#metadata.compareAndSwap([{ key, expectedRevision: entry?.revision ?? 0, value }])) return;
    }
  }

  async #entryOf(scope: ConfigScope): Promise<MetadataEntry | undefined> {
    const key = this.#keyOf(scope);
    return (await this.#metadata.list(key)).find((each) => each.key === key);
  }

  #keyOf(scope: ConfigScope): string {
    if (scope === 'cluster') return `${PREFIX}cluster`;
    return scope === this.#config.nodeId ? this.#ownKey : BROKER_CONFIG_PREFIX + scope;
  }

  #apply({ key, value }: MetadataEntry): void {
    const scope = (['broker', 'cluster'] as const).find(
      (each) => this.#keyOf(each === 'cluster' ? each : this.#config.nodeId) === key,
    );
    if (!scope || value === undefined) return;
    this.#config.dynamic = { ...this.#config.dynamic, [scope]: value };
    this.onChanged();
  }
}
