// How console-consumer prints a record.
import type { RecordCursor } from '../../../core/client/batch-api.ts';
import { type ByteSpan, type ByteWriter, copyOf, spanOf } from '../../../core/common/bytes.ts';
import { suggestName } from '../../../core/common/nearest.ts';
import { DESERIALIZERS, type Deserializer, unchanged } from '../../kafka-deserializers.ts';
import { groupRecord, type InternalDecoder, offsetLine, offsetRecord, transactionRecord } from './internal-records.ts';
import { type PropertySet, simpleName } from './property-set.ts';
import { wrongCall } from './usage.ts';

export type Formatter = (record: RecordCursor, output: ByteWriter) => void;

export function defaultFormatter(
  properties: PropertySet,
  standards: { readonly key?: Deserializer; readonly value?: Deserializer } = {},
): Formatter {
  const text = (name: string, standard: string): ByteSpan => spanOf(properties.exact(name) ?? standard);
  const [separator, lineEnd] = [text('key.separator', '\t'), text('line.separator', '\n')];
  const [headersSeparator, nullLiteral] = [text('headers.separator', ','), text('null.literal', 'null')];
  const writerOf = (part: string, standard = unchanged): ((span: ByteSpan | null, output: ByteWriter) => void) => {
    const deserialize: Deserializer = properties.javaClass(`${part}.deserializer`, DESERIALIZERS) ?? standard;
    return (span, output): void => {
      const shown = span ? deserialize(span) : nullLiteral;
      if (typeof shown === 'string') output.writeText(shown);
      else output.writeSpan(shown);
    };
  };
  const [writeKey, writeValue, writeHeader] = [
    writerOf('key', standards.key),
    writerOf('value', standards.value),
    writerOf('headers'),
  ];
  const fields: Readonly<Record<string, Formatter>> = {
    timestamp: ({ timestampMs, hasAppendTime }, output) =>
      output.writeText(
        timestampMs < 0 ? 'NO_TIMESTAMP' : `${hasAppendTime ? 'LogAppendTime' : 'CreateTime'}:${timestampMs}`,
      ),
    partition: (record, output) => output.writeText(`Partition:${record.partition}`),
    offset: (record, output) => output.writeText(`Offset:${record.offset}`),
    headers: (record, output) => {
      if (record.headerCount === 0) output.writeText('NO_HEADERS');
      for (const [index, { key, value }] of record.headers().entries()) {
        if (index > 0) output.writeSpan(headersSeparator);
        output.writeText(`${key}:`);
        writeHeader(value && spanOf(value), output);
      }
    },
    key: (record, output) => writeKey(record.key, output),
    value: (record, output) => writeValue(record.value, output),
  };
  const shown = Object.entries(fields)
    .filter(([name]) => properties.boolean(`print.${name}`) ?? name === 'value')
    .map(([, field]) => field);
  return (record, output): void => {
    for (const field of shown) {
      if (field !== shown[0]) output.writeSpan(separator);
      field(record, output);
    }
    output.writeSpan(lineEnd);
  };
}

/** Passes over the records of other kinds that share the topic. */
function internalFormatter(decode: (...parts: Parameters<InternalDecoder>) => object | string | undefined): Formatter {
  return ({ key, value }, output): void => {
    const decoded = key && decode(copyOf(key), value && copyOf(value));
    if (decoded) output.writeText(`${typeof decoded === 'string' ? decoded : JSON.stringify(decoded)}\n`);
  };
}

const FORMATTERS: ReadonlyMap<string, (properties: PropertySet) => Formatter> = new Map([
  ['DefaultMessageFormatter', defaultFormatter],
  ['LoggingMessageFormatter', defaultFormatter],
  ['NoOpMessageFormatter', () => (): void => {}],
  ['OffsetsMessageFormatter', () => internalFormatter(offsetRecord)],
  ['GroupMetadataMessageFormatter', () => internalFormatter(groupRecord)],
  ['TransactionLogMessageFormatter', () => internalFormatter(transactionRecord)],
]);

export function openFormatter(className: string | undefined, properties: PropertySet): Formatter {
  if (className === undefined) return defaultFormatter(properties);
  // The class before Kafka 4 printed text and not JSON, and scripts that name it expect that text.
  if (/GroupMetadataManager\\?\$OffsetsMessageFormatter$/.test(className)) return internalFormatter(offsetLine);
  const name = simpleName(className);
  const open = FORMATTERS.get(name);
  if (open) return open(properties);
  throw wrongCall(
    `There is no formatter ${className}.`,
    name === 'GroupMetadataManager'
      ? 'The shell has taken the part from $ on for a variable. Put the name in single quotes.'
      : suggestName(name, FORMATTERS.keys()),
  );
}
