// Forms of accumulators that keep each of a group's values in an entry of its own, so that an update costs the same
// however large the group is.
import type { ByteWriter } from '../../core/common/bytes.ts';
import { comparatorFor } from '../../core/schema/compare.ts';
import { orderedSerde } from '../../core/schema/ordered-serde.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { ColumnType, Row, Serde, Value } from '../../core/schema/types.ts';
import type { GroupEntries } from '../../streams/operators/group-entries.ts';
import { pack, packTime, unpack } from '../../streams/stores/coding.ts';
import { BIGINT, INTEGER } from '../analyzer/types.ts';
import type { Accumulator } from './declaration.ts';

export interface Spread<State extends Value = Value>
  extends Pick<Accumulator<State>, 'stateType' | 'initial' | 'result'> {
  add(state: State, value: Value, offset: number, entries: GroupEntries): State;
  subtract?(state: State, value: Value, entries: GroupEntries): State;
  /** Reads every entry, and gives what `result` is called with. So such a form serves only windows that are final. */
  gather?(entries: GroupEntries): State;
}

function entrySerde(...types: ColumnType[]): Serde<Row> {
  return rowSerde({ columns: types.map((type, index) => ({ name: `c${index}`, type })), format: { name: 'JSON' } });
}

interface Counts {
  /** Gives the value as it was first held, if it has just come or gone. Equal decimals can differ in scale. */
  change(entries: GroupEntries, value: Value, by: 1 | -1): Value | undefined;
  first(entries: GroupEntries): Value;
}

/** No key is the start of another, so this turns their order round. */
function inverted(keys: Serde<Row>): Pick<Serde<Row>, 'encode'> {
  return {
    encode(row: Row, writer: ByteWriter): void {
      const start = writer.end;
      keys.encode(row, writer);
      for (let index = start; index < writer.end; index++) writer.bytes[index] = ~(writer.bytes[index] as number);
    },
  };
}

function countsOf(type: ColumnType, descending: boolean = false): Counts {
  const ascending = orderedSerde([type]);
  const [keys, counted] = [descending ? inverted(ascending) : ascending, entrySerde(type, INTEGER)];
  return {
    change(entries: GroupEntries, value: Value, by: 1 | -1): Value | undefined {
      const key = pack(keys, [value]);
      const stored = entries.get(key);
      if (stored === null && by < 0) return undefined;
      const [held, before] = (stored === null ? [value, 0] : unpack(counted, stored)) as [Value, number];
      entries.put(key, before + by === 0 ? null : pack(counted, [held, before + by]));
      return before === 0 || before + by === 0 ? held : undefined;
    },
    first(entries: GroupEntries): Value {
      const [stored] = entries.values(1);
      return stored === undefined ? null : (unpack(counted, stored)[0] ?? null);
    },
  };
}

/** For an accumulator whose result does not depend on the order of its values. */
export function spreadDistinct(type: ColumnType, inner: Accumulator): Spread {
  const counts = countsOf(type);
  return {
    stateType: inner.stateType,
    initial: inner.initial,
    result: inner.result,
    add(state: Value, value: Value, offset: number, entries: GroupEntries): Value {
      return counts.change(entries, value, 1) === undefined ? state : inner.add(state, value, offset);
    },
    subtract(state: Value, value: Value, entries: GroupEntries): Value {
      const gone = counts.change(entries, value, -1);
      return gone === undefined || !inner.subtract ? state : inner.subtract(state, gone);
    },
  };
}

/** The state is the lowest or highest value. */
export function spreadExtreme(type: ColumnType, direction: 1 | -1): Spread {
  const [counts, compare] = [countsOf(type, direction > 0), comparatorFor(type)];
  return {
    stateType: type,
    initial: null,
    result: (best) => best,
    add(best: Value, value: Value, _offset: number, entries: GroupEntries): Value {
      counts.change(entries, value, 1);
      return best === null || compare(value, best) * direction > 0 ? value : best;
    },
    subtract(best: Value, value: Value, entries: GroupEntries): Value {
      const gone = counts.change(entries, value, -1);
      return gone !== undefined && best !== null && compare(gone, best) === 0 ? counts.first(entries) : best;
    },
  };
}

/** The stored state counts the values, which are kept in the order in which they came. */
export function spreadList(type: ColumnType, isSet: boolean, limit: number = Number.POSITIVE_INFINITY): Spread {
  const [keys, items] = [orderedSerde([type]), entrySerde(type)];
  return {
    stateType: BIGINT,
    initial: 0n,
    result: (list) => list,
    add(state: Value, value: Value, _offset: number, entries: GroupEntries): Value {
      const count = Number(state);
      if (count >= limit) return state;
      if (isSet) {
        const seen = `s${pack(keys, [value])}`;
        if (entries.get(seen) !== null) return state;
        entries.put(seen, '1');
      }
      entries.put(`v${packTime(count)}`, pack(items, [value]));
      return BigInt(count + 1);
    },
    gather: (entries) =>
      entries
        .within('v')
        .values()
        .map((stored) => unpack(items, stored)[0] ?? null),
  };
}
