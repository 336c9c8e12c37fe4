// Keeps passwords out of whatever is shown or stored for people to read.
import type { LogFields, Logger } from './logger.ts';

export const HIDDEN: string = '[hidden]';
/** Hiding every "a" would spell out the secret and ruin the text. */
const SHORTEST_SECRET = 4;
const SECRET_NAME =
  /pass(word|wd|phrase)|secret|token|credential|(api|access|private)[._-]?key|(^|[._-])(pw|pwd|pass)$/i;
const URL_PASSWORD = /(\w:\/\/[^\s:/]*:)(\S+)(?=@)/g;
const PARAMETER_PASSWORD = /((?:^|[?&;\s])\w*(?:password|secret|token)=)([^\s&;]+)/gi;
/** In a value that is one URL, a space does not end a password, as it would in a sentence. */
const WHOLE_URL = /^\s*[\w+.:-]+:\/\//;
const SPACED_PASSWORDS = [/^([^/]*\/\/[^:/]*:)(.+)@/gs, /([?&]\w*(?:password|secret|token)=)([^&]+)/gi];

export type Mask = (text: string) => string;

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The values under keys such as `password`, and the passwords inside URLs, at any depth. */
export function secretsIn(value: unknown, name: string = ''): string[] {
  if (typeof value === 'object' && value !== null) {
    // Under these the keys are the user's own column names, and the values are types or expressions.
    if (name === 'columns' || name === 'computed') return [];
    return Object.entries(value).flatMap(([key, inner]) => secretsIn(inner, Array.isArray(value) ? name : key));
  }
  if (typeof value !== 'string') return [];
  if (isSecretName(name) || value.includes('PRIVATE KEY-----')) return [value];
  const patterns = [URL_PASSWORD, PARAMETER_PASSWORD, ...(WHOLE_URL.test(value) ? SPACED_PASSWORDS : [])];
  const inside = patterns.flatMap((pattern) => [...value.matchAll(pattern)]);
  return inside.flatMap(([, , password = '']) => [password, decoded(password)]);
}

export function maskOf(secrets: Iterable<string>): Mask {
  const spellings = [...secrets].flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  const hidden = [...new Set(spellings)]
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .sort((left, right) => right.length - left.length);
  return (text) =>
    hidden
      .reduce((masked, secret) => masked.replaceAll(secret, HIDDEN), text)
      .replace(URL_PASSWORD, `$1${HIDDEN}`)
      .replace(PARAMETER_PASSWORD, `$1${HIDDEN}`);
}

/** In place and down the causes, so that the error keeps its class and code. */
export function maskError<Failure>(error: Failure, mask: Mask): Failure {
  const seen = new Set<unknown>();
  for (let each: unknown = error; each instanceof Error && !seen.has(each); each = each.cause) {
    seen.add(each);
    for (const key of ['stack', 'message', 'hint']) {
      const text: unknown = Reflect.get(each, key);
      if (typeof text === 'string') Reflect.set(each, key, mask(text));
    }
  }
  return error;
}

function maskFields(fields: LogFields, mask: Mask): LogFields {
  const masked = (value: unknown): unknown => (typeof value === 'string' ? mask(value) : maskError(value, mask));
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, masked(value)]));
}

export function maskedLogger(logger: Logger, mask: Mask): Logger {
  const at =
    (level: keyof Logger) =>
    (message: string, fields?: LogFields): void =>
      logger[level](mask(message), fields && maskFields(fields, mask));
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
