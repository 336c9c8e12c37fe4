import { BadRecordError } from '../common/errors.ts';
import { quoteValue } from './bad-value.ts';
import { type Comparator, comparatorFor } from './compare.ts';
import { isScalar, plainFormatter } from './plain-text.ts';
import type { ColumnType, Value } from './types.ts';

export type MapEntry = readonly [key: Value, value: Value];

function repeatedKey(entries: readonly MapEntry[], compare: Comparator): Value | undefined {
  const keys = entries.map(([key]) => key).sort(compare);
  return keys.find((key, index) => index > 0 && compare(keys[index - 1] as Value, key) === 0);
}

/** For keys that were converted to this type. Two such as "1" and "01" would become one, and a value be lost. */
export function distinctKeys(type: ColumnType): (entries: readonly MapEntry[]) => Map<Value, Value> {
  const compare = comparatorFor(type);
  // A Map tells equal objects apart.
  const areObjects = type.kind === 'DECIMAL' || type.kind === 'BYTES';
  return (entries) => {
    const map = new Map(entries);
    const repeated = areObjects || map.size < entries.length ? repeatedKey(entries, compare) : undefined;
    if (repeated === undefined) return map;
    const text = repeated !== null && isScalar(type) ? plainFormatter(type)(repeated) : String(repeated);
    throw new BadRecordError('BAD_VALUE', {
      message: `Two keys of the MAP are the same ${type.kind}, ${quoteValue(text)}.`,
      hint: 'Use a type of key that tells them apart, such as STRING.',
    });
  };
}
