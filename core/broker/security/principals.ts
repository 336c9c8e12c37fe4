import type { X509Certificate } from 'node:crypto';
import { invalidProperty } from '../../protocol/security/properties.ts';

/** Gives nothing if no rule fits. */
export type NameMapper = (subject: string) => string | undefined;

const RULE = /\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)\/((?:\\.|[^\\/])*)\/([LU]?))\s*(?:,|$)/gy;

/** As RFC 2253 writes it, with the most specific part first. */
export function subjectOf({ subject = '' }: X509Certificate): string {
  return subject.split('\n').reverse().join().replaceAll(' + ', '+');
}

function mapperOf([, source, replacement = '', casing]: RegExpMatchArray): NameMapper {
  if (source === undefined) return (subject) => subject;
  const pattern = new RegExp(`^(?:${source})$`);
  return (subject) => {
    const groups = pattern.exec(subject);
    if (!groups) return undefined;
    const name = replacement.replace(
      /\\(.)|\$(\d)/g,
      (_, escaped?: string, group?: string) => escaped ?? groups[Number(group)] ?? '',
    );
    return casing === 'L' ? name.toLowerCase() : casing === 'U' ? name.toUpperCase() : name;
  };
}

/** Reads Kafka's `ssl.principal.mapping.rules`. */
export function nameMapperOf(text: string): NameMapper {
  const rules = Array.from(text.matchAll(RULE));
  const invalid = (): Error =>
    invalidProperty(
      `ssl.principal.mapping.rules cannot be read: ${text}`,
      'Write rules like RULE:^CN=([^,]*).*$/$1/L or DEFAULT, with commas between.',
    );
  if (rules.length === 0 || rules.map(([rule]) => rule).join('') !== text) throw invalid();
  try {
    const mappers = rules.map(mapperOf);
    return (subject) => mappers.map((map) => map(subject)).find((name) => name !== undefined);
  } catch {
    throw invalid();
  }
}
