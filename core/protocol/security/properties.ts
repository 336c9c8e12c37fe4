// Keystores and JAAS entries, as Kafka's brokers and clients alike name them in their properties.
import { readFileSync } from 'node:fs';
import { codeOf, messageOf, UsageError } from '../../common/errors.ts';
import type { PropertyReader, SslOptions } from './options.ts';

/** How JKS and JCEKS files start. */
const JAVA_MAGIC: readonly string[] = ['feedfeed', 'cececece'];

export function invalidProperty(message: string, hint?: string): UsageError {
  return new UsageError('INVALID_CONFIG', { message, hint });
}

/** Where a line has lost its backslash, the next piece of a key or a password is read as a name, and must not be shown. */
export function strayLineWarning(name: string): string | undefined {
  if (/^[a-z_-]+$|^[\w-]+\.[\w.-]+$/.test(name)) return undefined;
  return 'A line of the properties names no property. Each line of a long value but its last must end in a backslash.';
}

/** A value that is continued over several lines of a properties file has lost its line breaks. */
function pemBlocks(text: string, label: RegExp): string[] {
  return Array.from(text.matchAll(/-----BEGIN ([A-Z\d ]+)-----(.*?)-----END \1-----/gs))
    .filter(([, name = '']) => label.test(name))
    .map(([block, name, body = '']) =>
      body.includes('\n')
        ? `${block}\n`
        : `-----BEGIN ${name}-----\n${body.replace(/\s+/g, '')}\n-----END ${name}-----\n`,
    );
}

function required(blocks: string[], property: string, what: string): string[] {
  if (blocks.length > 0) return blocks;
  throw invalidProperty(`${property} holds no ${what} in PEM.`);
}

function readStore(property: string, path: string, conversion: string): Buffer {
  let content: Buffer;
  try {
    content = readFileSync(path);
  } catch (error) {
    const reason = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw invalidProperty(`Cannot read ${path}, which ${property} names: ${reason}.`, 'Check the path.');
  }
  if (!JAVA_MAGIC.includes(content.toString('hex', 0, 4))) return content;
  throw invalidProperty(`${path} is a JKS store, which only Java reads.`, `Convert it: ${conversion}`);
}

function identityOf(property: PropertyReader): SslOptions {
  const [path, key, chain] = ['location', 'key', 'certificate.chain'].map((name) => property(`ssl.keystore.${name}`));
  const [storePassword, passphrase] = [property('ssl.keystore.password'), property('ssl.key.password')];
  const fromPem = (keyText: string, chainText: string, [keyFrom, chainFrom]: [string, string]): SslOptions => ({
    key: required(pemBlocks(keyText, /PRIVATE KEY$/), keyFrom, 'private key').join(''),
    cert: required(pemBlocks(chainText, /^CERTIFICATE$/), chainFrom, 'certificate').join(''),
    passphrase,
  });
  if (key || chain) return fromPem(key ?? '', chain ?? '', ['ssl.keystore.key', 'ssl.keystore.certificate.chain']);
  if (!path) return {};
  const conversion = `keytool -importkeystore -srckeystore ${path} -destkeystore keystore.p12 -deststoretype PKCS12`;
  const content = readStore('ssl.keystore.location', path, conversion);
  if (!content.includes('-----BEGIN')) return { pfx: content, passphrase: storePassword ?? passphrase };
  return fromPem(content.toString(), content.toString(), [path, path]);
}

function authoritiesOf(property: PropertyReader): string[] | undefined {
  const [path, inline] = [property('ssl.truststore.location'), property('ssl.truststore.certificates')];
  if (inline) return required(pemBlocks(inline, /^CERTIFICATE$/), 'ssl.truststore.certificates', 'certificate');
  if (!path) return undefined;
  const conversion = `keytool -list -rfc -keystore ${path} > truststore.pem`;
  const blocks = pemBlocks(readStore('ssl.truststore.location', path, conversion).toString(), /^CERTIFICATE$/);
  if (blocks.length > 0) return blocks;
  throw invalidProperty(`The truststore ${path} holds no certificate in PEM.`, `Convert it: ${conversion}`);
}

/** A store's type is told from its content. */
export function sslOptionsOf(property: PropertyReader): SslOptions {
  return {
    ...identityOf(property),
    ca: authoritiesOf(property),
    verifyHostname: property('ssl.endpoint.identification.algorithm') !== '',
  };
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const OPTION = String.raw`(${QUOTED}|[^\s="';]+)\s*=\s*(${QUOTED}|[^\s"';]+)\s*`;

function unquote(text: string): string {
  return /^["']/.test(text) ? text.slice(1, -1).replace(/\\(.)/gs, '$1') : text;
}

/** The options of a `sasl.jaas.config`. An error never shows the text, which holds passwords. */
export function jaasOptionsOf(text: string): Map<string, string> {
  const head = /^\s*[\w.$]+\s+(?:required|requisite|sufficient|optional)\b\s*/i.exec(text)?.[0] ?? '';
  const options = Array.from(text.slice(head.length).matchAll(new RegExp(OPTION, 'gys')));
  const rest = text.slice(options.reduce((length, [option]) => length + option.length, head.length));
  if (head === '' || !/^;?\s*$/.test(rest)) {
    throw invalidProperty(
      'sasl.jaas.config is not a login module with its options.',
      'Write it like: org.apache.kafka.common.security.scram.ScramLoginModule required username="ann" password="…";',
    );
  }
  return new Map(options.map(([, name = '', value = '']) => [unquote(name), unquote(value)]));
}
