// The transforms that replace the values of columns.

import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { BadRecordError } from '../../core/common/errors.ts';
import { checkTextOption, textFormatter, textParser } from '../../core/schema/text.ts';
import type { Column } from '../../core/schema/types.ts';
import { atKey } from '../at-key.ts';
import { ConfigError } from '../connector.ts';
import { namesKey } from '../connectors/keys.ts';
import { defineTransform, type Transform } from '../transform.ts';
import {
  converted,
  type Derived,
  nameKey,
  positionOf,
  positionsOf,
  projection,
  textByNameKey,
  typeAt,
  unchanged,
} from './columns.ts';

const TEXT_KEYS = ['dateFormat', 'timestampFormat', 'timezone'] as const;

export const cast: Transform = defineTransform({
  summary: "Changes the types of columns, by reading each value's text as a cell of a file is read.",
  config: z.strictObject({
    columns: textByNameKey.describe('The new type of each column.'),
    dateFormat: nameKey.optional().describe('A Java pattern, such as `dd/MM/yyyy`.'),
    timestampFormat: nameKey.optional().describe('A Java pattern.'),
    timezone: nameKey.optional().describe('The zone of times that state none. Default: UTC.'),
  }),
  plan({ columns, ...options }, table) {
    for (const key of TEXT_KEYS) if (options[key] !== undefined) atKey([key], () => checkTextOption(key, options));
    const derived = unchanged(table);
    for (const [name, typeName] of columns) {
      const position = positionOf(table, name, ['columns', name]);
      const old = derived[position] as Derived;
      const type = typeAt(['columns', name], typeName);
      const format = textFormatter(old.column.type);
      // The patterns describe the user's text, not the text that a typed value is given here.
      const ownSpelling = { decimalSeparator: '.', timezone: options.timezone };
      const parse = textParser(type, old.column.type.kind === 'STRING' ? options : ownSpelling);
      derived[position] = converted(old, { name: old.column.name, type }, (value) => parse(format(value)));
    }
    const { tables, apply } = projection(table, derived);
    return {
      tables,
      apply(change) {
        try {
          return apply(change);
        } catch (error) {
          // No row of that key has passed either, and a filter may have kept it from coming this far.
          if (change.deleted && table.kind === 'table' && error instanceof BadRecordError) return undefined;
          throw error;
        }
      },
    };
  },
});

export const mask: Transform = defineTransform({
  summary: 'Hides the values of columns. NULL stays NULL.',
  config: z.strictObject({
    columns: namesKey.describe('The columns to hide.'),
    with: z.string().default('****').describe('What replaces text. Values of other types become NULL.'),
    hashSecret: nameKey
      .optional()
      .describe('Replaces each value by its HMAC-SHA-256 in hex instead, so that equal values stay equal.'),
  }),
  plan({ columns, with: replacement, hashSecret }, table) {
    const derived = unchanged(table);
    for (const position of new Set(positionsOf(table, columns))) {
      const old = derived[position] as Derived;
      const { name, type, origin } = old.column;
      const text: Column = { name, type: { kind: 'STRING' } };
      if (hashSecret !== undefined) {
        const format = textFormatter(type);
        derived[position] = converted(old, text, (value) =>
          createHmac('sha256', hashSecret).update(format(value)).digest('hex'),
        );
      } else if (table.key.includes(name) || table.timestamp === name) {
        const message = `${table.name} needs the values of ${name} for its key or event time.`;
        throw new ConfigError(['columns'], message, 'To hide a key and keep its rows apart, set hashSecret.');
      } else if (type.kind === 'STRING') {
        derived[position] = converted(old, text, () => replacement);
      } else {
        const nullable: Column = origin ? { name, type, origin: { ...origin, required: false } } : old.column;
        derived[position] = converted(old, nullable, () => null);
      }
    }
    return projection(table, derived);
  },
});
