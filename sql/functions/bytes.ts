import { createHash } from 'node:crypto';
import { badValue } from '../../core/schema/bad-value.ts';
import { badArgument, overload, type ScalarFunction, scalar } from './declaration.ts';
import { checking } from './regexps.ts';

interface Encoding {
  read(text: string): Buffer;
  write(bytes: Buffer): string;
}

const ENCODINGS: ReadonlyMap<string, Encoding> = new Map<string, Encoding>([
  ['utf8', { read: (text) => Buffer.from(text), write: (bytes) => bytes.toString() }],
  [
    'ascii',
    {
      read: (text) => Buffer.from(text.replace(/\P{ASCII}/gu, '?')),
      write: (bytes) => bytes.toString('latin1').replace(/\P{ASCII}/gu, '\ufffd'),
    },
  ],
  ['hex', { read: readHex, write: (bytes) => bytes.toString('hex') }],
  ['base64', { read: readBase64, write: (bytes) => bytes.toString('base64') }],
]);

/** It may be written 0xAB or X'AB'. */
function readHex(text: string): Buffer {
  const bare = /^0x/.test(text)
    ? text.slice(2).padStart(text.length - 2 + (text.length % 2), '0')
    : text.replace(/^x'(.*)'$/is, '$1');
  if (bare.length % 2 !== 0 || /[^\da-f]/i.test(bare)) throw badValue(text, 'hex text');
  return Buffer.from(bare, 'hex');
}

function readBase64(text: string): Buffer {
  const bare = text.replace(/\s/g, '');
  if (!/^[\w+/-]*={0,2}$/.test(bare) || bare.length % 4 === 1) throw badValue(text, 'base64 text');
  return Buffer.from(bare, 'base64');
}

function encodingNamed(name: string): Encoding {
  const encoding = ENCODINGS.get(name.toLowerCase());
  if (encoding) return encoding;
  throw badArgument(`Unknown encoding '${name}'.`, `Write one of ${[...ENCODINGS.keys()].join(', ')}.`);
}

function numberFrom(
  name: string,
  type: 'INTEGER' | 'BIGINT' | 'DOUBLE',
  hex: string,
  read: (bytes: Buffer) => number | bigint,
): ScalarFunction {
  const sizeBytes = hex.length / 2;
  const run = (bytes: Buffer, order: string = 'BIG_ENDIAN'): number | bigint => {
    if (bytes.length !== sizeBytes) throw badArgument(`${name} needs ${sizeBytes} bytes, not ${bytes.length}.`);
    if (!/^(?:BIG|LITTLE)_ENDIAN$/i.test(order))
      throw badArgument(`The order must be BIG_ENDIAN or LITTLE_ENDIAN, not '${order}'.`);
    return read(/^B/i.test(order) ? bytes : Buffer.from(bytes).reverse());
  };
  const summary = `The number in ${sizeBytes} bytes, which are \`'BIG_ENDIAN'\` unless they are \`'LITTLE_ENDIAN'\`.`;
  return scalar(
    name,
    summary,
    [`${name}(TO_BYTES('${hex}', 'hex'))`, '2'],
    overload(['BYTES'], type, run),
    overload(['BYTES', 'STRING'], type, run),
  );
}

function hash(name: string, start: string): ScalarFunction {
  const run = (data: string | Buffer): string => createHash(name.toLowerCase()).update(data).digest('hex');
  return scalar(
    name,
    'The hash in hex. A text is hashed as UTF-8.',
    [`SUBSTRING(${name}('a'), 1, 6)`, start],
    overload(['STRING'], 'STRING', run),
    overload(['BYTES'], 'STRING', run),
  );
}

export const BYTES_FUNCTIONS: readonly ScalarFunction[] = [
  scalar(
    'TO_BYTES',
    "Reads a text that is in `'hex'`, `'base64'`, `'utf8'` or `'ascii'`. What ASCII lacks becomes `?`.",
    ["LEN(TO_BYTES('ö', 'utf8'))", '2'],
    checking(
      1,
      encodingNamed,
      overload(['STRING', 'STRING'], 'BYTES', (text, name) => encodingNamed(name).read(text)),
    ),
  ),
  scalar(
    'FROM_BYTES',
    'Writes bytes in one of those encodings. Those that are no UTF-8 or ASCII text become U+FFFD.',
    ["FROM_BYTES(TO_BYTES('ö', 'utf8'), 'hex')", 'C3B6'],
    checking(
      1,
      encodingNamed,
      overload(['BYTES', 'STRING'], 'STRING', (bytes, name) => {
        const text = encodingNamed(name).write(bytes);
        return name.toLowerCase() === 'hex' ? text.toUpperCase() : text;
      }),
    ),
  ),
  scalar(
    'ENCODE',
    'Reads a text in the first encoding, and writes it in the second, with the same replacements.',
    ["ENCODE('6869', 'hex', 'utf8')", 'hi'],
    overload(['STRING', 'STRING', 'STRING'], 'STRING', (text, from, to) =>
      encodingNamed(to).write(encodingNamed(from).read(text)),
    ),
  ),
  numberFrom('INT_FROM_BYTES', 'INTEGER', '00000002', (bytes) => bytes.readInt32BE()),
  numberFrom('BIGINT_FROM_BYTES', 'BIGINT', '0000000000000002', (bytes) => bytes.readBigInt64BE()),
  numberFrom('DOUBLE_FROM_BYTES', 'DOUBLE', '4000000000000000', (bytes) => bytes.readDoubleBE()),
  hash('MD5', '0cc175'),
  hash('SHA1', '86f7e4'),
  hash('SHA256', 'ca9781'),
];
