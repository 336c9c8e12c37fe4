// Kafka Connect's flat properties, to and from the keys that a connector has in a pipeline.
import { orderedEntries } from '../../../core/common/ordered-object.ts';
import { HIDDEN, isSecretName, type Mask } from '../../../core/common/secrets.ts';
import { HttpError } from '../api.ts';

export type Properties = Readonly<Record<string, unknown>>;
export type ConnectorKind = 'source' | 'sink';

type Keys = Map<string, unknown>;

export const CLASS_KEY: string = 'connector.class';
const LIST_KEYS: readonly string[] = ['tables', 'exclude', 'key', 'from', 'columns'];
const FILE_STREAM = /^(?:org\.apache\.kafka\.connect\.file\.)?FileStream(Source|Sink)(?:Connector)?$/;

export function listOf(value: unknown): string[] {
  return (Array.isArray(value) ? value.map(String) : String(value).split(','))
    .map((item) => item.trim())
    .filter(Boolean);
}

/** `file-source` is the source `file`. With no such ending, whatever reads topics is a sink. */
export function classOf(properties: Properties): { readonly type: string; readonly kind: ConnectorKind } {
  const name = properties[CLASS_KEY];
  if (typeof name !== 'string' || name === '') throw new HttpError(400, `The config needs a ${CLASS_KEY}.`);
  const [, type = 'file', kind] = /^(file|postgres|postgres-cdc|kafka)-(source|sink)$/.exec(name) ?? [];
  const stated = kind ?? FILE_STREAM.exec(name)?.[1]?.toLowerCase();
  if (stated) return { type, kind: stated as ConnectorKind };
  return { type: name, kind: 'topics' in properties || 'from' in properties ? 'sink' : 'source' };
}

function place(keys: Keys, name: string, value: unknown): void {
  const dot = name.indexOf('.');
  const outer = dot < 0 ? name : name.slice(0, dot);
  const inner = keys.get(outer) ?? new Map();
  if (dot < 0 ? keys.has(outer) : !(inner instanceof Map)) throw new HttpError(400, `${outer} is given in two ways.`);
  if (dot >= 0) keys.set(outer, (inner as Keys).set(name.slice(dot + 1), value));
  else
    keys.set(
      name,
      typeof value === 'string' && value.includes(',') && LIST_KEYS.includes(name) ? listOf(value) : value,
    );
}

function jsonOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(jsonOf)}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${Array.from(value, ([key, inner]) => `${JSON.stringify(key)}: ${jsonOf(inner)}`)}}`;
}

/** A pipeline that holds only this connector. JSON is YAML, so the pipeline's own checks can read it. */
export function pipelineTextOf(name: string, properties: Properties): string {
  const { type, kind } = classOf(properties);
  const isFileStream = FILE_STREAM.test(String(properties[CLASS_KEY]));
  const keys: Keys = new Map(isFileStream && !('format' in properties) ? [['format', 'lines']] : []);
  const aliases = typeof properties.transforms === 'string' ? listOf(properties.transforms) : [];
  const transforms = new Map(aliases.map((alias): [string, Keys] => [alias, new Map()]));
  place(keys, 'type', type);
  for (const [key, value] of Object.entries(properties)) {
    const [, alias = '', rest = ''] = /^transforms\.([^.]+)\.(.+)$/.exec(key) ?? [];
    const transform = transforms.get(alias);
    if (key === 'name' || key === CLASS_KEY) continue;
    if (transform) place(transform, rest, value);
    else if (alias) throw new HttpError(400, `${key} belongs to no transform. List ${alias} in transforms.`);
    else if (key === 'transforms' && typeof value === 'string') place(keys, key, [...transforms.values()]);
    else if (key === 'tasks.max') place(keys, 'tasks', value);
    else if (key === 'topics' && kind === 'sink')
      place(
        keys,
        'from',
        listOf(value).map((topic) => `topic:${topic}`),
      );
    else place(keys, key === 'file' && isFileStream ? 'path' : key, value);
  }
  return jsonOf(new Map([[`${kind}s`, new Map([[name, keys]])]])).replaceAll('${env:', '${');
}

/** All values as text, as Kafka Connect's clients expect, with secrets hidden. */
export function shownProperties(properties: Properties, mask: Mask): Record<string, string> {
  const hide = (key: string, value: unknown): unknown => {
    if (typeof value === 'object' || /^\$\{(env:)?\w+}$/.test(String(value))) return value;
    return isSecretName(key) && !/^columns\./.test(key) ? HIDDEN : mask(String(value));
  };
  const shown = orderedEntries(properties).map(([key, value]) => [
    key,
    // Clients send these two back in paths, and a password such as "postgres" would be told by the gap that it left.
    key === 'name' || key === CLASS_KEY
      ? String(value)
      : typeof value === 'object'
        ? JSON.stringify(value, hide)
        : hide(key, value),
  ]);
  return Object.fromEntries(shown);
}

/** A client that sends back what it was shown means the stored value. */
export function withHiddenRestored(given: Properties, stored: Properties, mask: Mask): Properties {
  const shown = shownProperties(stored, mask);
  const restored = Object.entries(given).map(([key, value]) => {
    if (Object.hasOwn(shown, key) && value === shown[key]) return [key, stored[key]];
    if (!JSON.stringify(value).includes(HIDDEN)) return [key, value];
    throw new HttpError(400, `${key} has changed but still holds ${HIDDEN}. Give its secret again.`);
  });
  return Object.fromEntries(restored);
}
