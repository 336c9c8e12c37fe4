// A Protobuf enum is a STRING whose number is what counts, so reading with another schema must get at the number.
import type { ColumnType, Value } from '../../types.ts';

export interface EnumNames {
  nameOf(number: Value): string;
  numberOf(name: Value): number;
}

export const protobufEnums: WeakMap<ColumnType, EnumNames> = new WeakMap();
