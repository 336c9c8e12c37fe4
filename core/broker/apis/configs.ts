import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import {
  AlterConfigs,
  ConfigOperation,
  ConfigSourceCode,
  DescribeConfigs,
  IncrementalAlterConfigs,
  ResourceType,
} from '../../protocol/messages/configs.ts';
import { isInternalTopic } from '../../protocol/messages/internal-topics.ts';
import type { BrokerConfig, Resolved } from '../config/broker-config.ts';
import { BROKER_SETTINGS, DYNAMIC_SETTINGS } from '../config/broker-settings.ts';
import { checkOverrides, checkSetting, type Overrides, settingNamed } from '../config/check.ts';
import { PASSWORD_TYPE } from '../config/security-settings.ts';
import { itemsOf, type Setting, SettingType } from '../config/setting.ts';
import { TOPIC_SETTINGS } from '../config/topic-settings.ts';
import { orRefusal } from '../refusal.ts';
import { distinctBy } from './distinct.ts';
import { type BrokerParts, type Handler, handler, mapInTurn } from './handler.ts';

interface Resource {
  readonly resourceType: number;
  readonly resourceName: string;
}

interface Described extends Resolved {
  readonly name: string;
  readonly readOnly: boolean;
  readonly sensitive: boolean;
  readonly type: number;
}

/** `inForce` gives what applies where there is no override. */
type Edit = (
  overrides: Overrides,
  settings: ReadonlyMap<string, Setting>,
  inForce: (name: string) => Resolved,
) => Overrides;

export function describeTopicConfig(config: BrokerConfig, overrides: Overrides): Described[] {
  return Array.from(TOPIC_SETTINGS, ([name, { type }]) => ({
    name,
    type,
    readOnly: false,
    sensitive: false,
    ...config.resolveTopic(name, overrides),
  }));
}

function keyOf({ resourceType, resourceName }: Resource): string {
  return `${resourceType}/${resourceName}`;
}

function scopeOf({ resourceType, resourceName }: Resource, config: BrokerConfig): 'cluster' | 'broker' {
  if (resourceType === ResourceType.broker && resourceName === '') return 'cluster';
  if (resourceType === ResourceType.broker && resourceName === String(config.nodeId)) return 'broker';
  throw new KafkaError(ErrorCode.InvalidRequest, `Here only topics and the broker ${config.nodeId} have settings.`);
}

function describe(resource: Resource, { config, topics }: BrokerParts): Described[] {
  if (resource.resourceType === ResourceType.topic) {
    return describeTopicConfig(config, topics.require(resource.resourceName).overrides);
  }
  const all = Array.from(BROKER_SETTINGS, ([name, { type }]) => ({
    name,
    type,
    readOnly: !DYNAMIC_SETTINGS.has(name),
    sensitive: type === PASSWORD_TYPE,
    ...config.resolveBroker(name),
  }));
  if (scopeOf(resource, config) === 'broker') return all;
  return all.flatMap((entry) => {
    const synonyms = entry.synonyms.filter(({ source }) => source === ConfigSourceCode.cluster);
    return synonyms.map((synonym) => ({ ...entry, ...synonym, synonyms }));
  });
}

async function alter(resource: Resource, validateOnly: boolean, broker: BrokerParts, edit: Edit): Promise<void> {
  const { config, topics, dynamicConfig } = broker;
  const { resourceName } = resource;
  await broker.members.catchUp();
  if (resource.resourceType !== ResourceType.topic) {
    // Java's admin client may send any broker's settings to the controller.
    const isPeer =
      resource.resourceType === ResourceType.broker &&
      broker.members.knownIds().some((id) => String(id) === resourceName);
    const scope = isPeer ? Number(resourceName) : scopeOf(resource, config) === 'cluster' ? 'cluster' : config.nodeId;
    const editBroker = (old: Overrides): Overrides => edit(old, DYNAMIC_SETTINGS, (name) => config.resolveBroker(name));
    if (validateOnly) editBroker(await dynamicConfig.read(scope));
    else await dynamicConfig.edit(scope, editBroker);
    return;
  }
  const editTopic = (old: Overrides): Overrides => {
    const edited = edit(old, TOPIC_SETTINGS, (name) => config.resolveTopic(name, {}));
    if (!isInternalTopic(resourceName) || edited['cleanup.policy'] === 'compact') return edited;
    throw new KafkaError(ErrorCode.InvalidConfig, `The cleanup.policy of ${resourceName} must stay compact.`);
  };
  if (validateOnly) editTopic(topics.require(resourceName).overrides);
  else await topics.configure(resourceName, editTopic);
}

function editList(setting: Setting, operation: number, current: string | null, given: string | null): string {
  const items = new Set(itemsOf(given));
  if (setting.type === SettingType.list) {
    if (operation === ConfigOperation.append) return [...new Set([...itemsOf(current), ...items])].join();
    if (operation === ConfigOperation.subtract) {
      return itemsOf(current)
        .filter((item) => !items.has(item))
        .join();
    }
  }
  throw new KafkaError(ErrorCode.InvalidConfig, 'Only a list can be appended to or subtracted from.');
}

export const describeConfigs: Handler = handler(DescribeConfigs, async (request, context) => {
  await context.broker.members.catchUp();
  return {
    resources: await mapInTurn(distinctBy(request.resources, keyOf), context, async (resource) => ({
      ...resource,
      ...(await orRefusal(() => ({
        configs: describe(resource, context.broker)
          .filter(({ name }) => !resource.names?.length || resource.names.includes(name))
          .map((entry) => (request.includeSynonyms ? entry : { ...entry, synonyms: [] })),
      }))),
    })),
  };
});

export const alterConfigs: Handler = handler(AlterConfigs, async (request, context) => ({
  resources: await mapInTurn(request.resources, context, async (resource) => {
    // As in Kafka, a null value here means that the setting is left out.
    const configs = resource.configs.filter(({ value }) => value !== null);
    const edit: Edit = (_, settings) => checkOverrides(settings, configs);
    return {
      ...resource,
      ...((await orRefusal(() => alter(resource, request.validateOnly, context.broker, edit))) ?? {}),
    };
  }),
}));

export const incrementalAlterConfigs: Handler = handler(IncrementalAlterConfigs, async (request, context) => ({
  resources: await mapInTurn(request.resources, context, async (resource) => {
    const edit: Edit = (old, settings, inForce) => {
      if (distinctBy(resource.configs, ({ name }) => name).length < resource.configs.length) {
        throw new KafkaError(ErrorCode.InvalidRequest, 'A request may change a setting only once.');
      }
      const edited = new Map(Object.entries(old));
      for (const { name, operation, value } of resource.configs) {
        const setting = settingNamed(settings, name);
        if (operation === ConfigOperation.delete) edited.delete(name);
        else if (operation === ConfigOperation.set) edited.set(name, checkSetting(settings, name, value));
        else {
          const list = editList(setting, operation, edited.get(name) ?? inForce(name).value, value);
          edited.set(name, checkSetting(settings, name, list));
        }
      }
      return Object.fromEntries(edited);
    };
    return {
      ...resource,
      ...((await orRefusal(() => alter(resource, request.validateOnly, context.broker, edit))) ?? {}),
    };
  }),
}));
