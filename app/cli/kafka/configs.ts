import type { Admin, ConfigEntry, ConfigResource, ConfigSource } from '../../../core/client/admin-api.ts';
import { MillraceError } from '../../../core/common/errors.ts';
import { writeLines } from '../output.ts';
import { parsePairs, readProperties } from '../properties.ts';
import type { ClientFlags } from './client-properties.ts';
import { withAdmin } from './connect.ts';
import { tryEach } from './each.ts';
import { atMostOne, exactlyOne, itemsIn, naturalNumber, refuseStrayFlags, wrongCall } from './usage.ts';

export interface ConfigsFlags extends ClientFlags {
  readonly describe?: boolean;
  readonly alter?: boolean;
  readonly all?: boolean;
  readonly entityType?: string;
  readonly entityName?: string;
  readonly entityDefault?: boolean;
  readonly topic?: string;
  readonly broker?: string;
  readonly user?: string;
  readonly brokerDefaults?: boolean;
  readonly addConfig?: readonly string[];
  readonly addConfigFile?: string;
  readonly deleteConfig?: readonly string[];
}

const SOURCE_NAMES: Readonly<Record<ConfigSource, string>> = {
  topic: 'DYNAMIC_TOPIC_CONFIG',
  broker: 'DYNAMIC_BROKER_CONFIG',
  cluster: 'DYNAMIC_DEFAULT_BROKER_CONFIG',
  static: 'STATIC_BROKER_CONFIG',
  default: 'DEFAULT_CONFIG',
  unknown: 'UNKNOWN',
};

/** One resource, or all of a type. */
function chosenEntity(flags: ConfigsFlags): ConfigResource | 'topics' | 'brokers' {
  exactlyOne(flags, ['entityType', 'topic', 'broker', 'brokerDefaults']);
  atMostOne(flags, ['entityName', 'entityDefault', 'topic', 'broker', 'brokerDefaults']);
  const type = flags.entityType ?? (flags.topic === undefined ? 'brokers' : 'topics');
  const name = flags.entityName ?? flags.topic ?? flags.broker;
  if (type === 'brokers') {
    if (flags.entityDefault || flags.brokerDefaults) return { broker: 'default' };
    return name === undefined ? type : { broker: naturalNumber(name, "The broker's id") };
  }
  if (type !== 'topics') throw wrongCall(`--entity-type cannot be "${type}".`, 'It is topics, brokers or users.');
  if (flags.entityDefault) throw wrongCall('Topics have no --entity-default.', 'Use --entity-type brokers.');
  return name === undefined ? type : { topic: name };
}

async function allOf(admin: Admin, type: 'topics' | 'brokers'): Promise<ConfigResource[]> {
  if (type === 'topics') return (await admin.listTopics({ internal: true })).map((topic) => ({ topic }));
  const { brokers } = await admin.describeCluster();
  return [...brokers.map(({ nodeId }) => ({ broker: nodeId })), { broker: 'default' }];
}

function ownSource(resource: ConfigResource): ConfigSource {
  if ('topic' in resource) return 'topic';
  return resource.broker === 'default' ? 'cluster' : 'broker';
}

/** Undefined for the settings that all brokers share. */
function titleOf(resource: ConfigResource): string | undefined {
  if ('topic' in resource) return `topic ${resource.topic}`;
  return resource.broker === 'default' ? undefined : `broker ${resource.broker}`;
}

/** The client would wait a minute for a broker that the cluster does not have. */
async function requireBroker(admin: Admin, resource: ConfigResource): Promise<void> {
  if ('topic' in resource || resource.broker === 'default') return;
  const ids = (await admin.describeCluster()).brokers.map(({ nodeId }) => nodeId);
  if (ids.includes(resource.broker)) return;
  throw new MillraceError('BROKER_NOT_AVAILABLE', {
    message: `There is no broker ${resource.broker}.`,
    hint: `The cluster has: ${ids.join(', ')}.`,
  });
}

function settingLine(name: string, { value, sensitive, synonyms }: ConfigEntry): string {
  const places = synonyms.map((each) => `${SOURCE_NAMES[each.source]}:${each.name}=${each.value}`);
  return `  ${name}=${value} sensitive=${sensitive} synonyms={${places.join(', ')}}`;
}

async function describe(admin: Admin, resource: ConfigResource, showsAll: boolean): Promise<void> {
  const settings = Object.entries(await admin.describeConfigs(resource))
    .filter(([, { source }]) => showsAll || source === ownSource(resource))
    .sort(([left], [right]) => (left < right ? -1 : 1));
  const title = titleOf(resource);
  await writeLines([
    title
      ? `${showsAll ? 'All' : 'Dynamic'} configs for ${title} are:`
      : 'Default configs for brokers in the cluster are:',
    ...settings.map(([name, entry]) => settingLine(name, entry)),
  ]);
}

/** Commas separate settings, except within the square brackets around a list. */
function parseSettings(texts: readonly string[]): Record<string, string> {
  const pairs = texts.flatMap((text) => text.split(/,(?![^[]*\])/));
  const bare = pairs.find((pair) => !pair.includes('='));
  if (bare !== undefined) {
    throw wrongCall(
      `--add-config has "${bare}" where key=value belongs.`,
      'Put a list in square brackets, as in cleanup.policy=[compact,delete].',
    );
  }
  const entries = Object.entries(parsePairs(pairs));
  return Object.fromEntries(entries.map(([name, value]) => [name, value.trim().replace(/^\[(.*)\]$/, '$1')]));
}

async function alter(flags: ConfigsFlags, resource: ConfigResource): Promise<void> {
  if (!atMostOne(flags, ['addConfig', 'addConfigFile']) && !flags.deleteConfig) {
    throw wrongCall('--alter has nothing to change.', 'Add --add-config, --add-config-file or --delete-config.');
  }
  const { addConfig = [], addConfigFile, deleteConfig } = flags;
  const set = addConfigFile === undefined ? parseSettings(addConfig) : await readProperties(addConfigFile);
  if (addConfigFile !== undefined && Object.keys(set).length === 0) {
    throw wrongCall(`${addConfigFile} holds no settings.`, 'Write one key=value on each line.');
  }
  await withAdmin(flags, async (admin) => {
    await requireBroker(admin, resource);
    await admin.alterConfigs(resource, { set, delete: deleteConfig?.flatMap(itemsIn) });
    const title = titleOf(resource);
    await writeLines([
      `Completed updating ${title ? `config for ${title}` : 'default config for brokers in the cluster'}.`,
    ]);
  });
}

export async function configs(flags: ConfigsFlags): Promise<void> {
  const action = exactlyOne(flags, ['describe', 'alter']);
  refuseStrayFlags(flags, action, {
    all: ['describe'],
    addConfig: ['alter'],
    addConfigFile: ['alter'],
    deleteConfig: ['alter'],
  });
  if (flags.entityType === 'users' || flags.user !== undefined)
    return (await import('./users.ts')).users(flags, action);
  const entity = chosenEntity(flags);
  if (action === 'alter') {
    if (typeof entity === 'string') throw wrongCall('--alter needs --entity-name or --entity-default.');
    return alter(flags, entity);
  }
  await withAdmin(flags, async (admin) => {
    if (typeof entity !== 'string') await requireBroker(admin, entity);
    const resources = typeof entity === 'string' ? await allOf(admin, entity) : [entity];
    await tryEach(resources, (resource) => describe(admin, resource, flags.all ?? false));
  });
}
