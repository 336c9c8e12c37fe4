// A pull query whose WHERE sets each key column to a literal, and says nothing else. It is planned once for all keys.
import { ByteWriter, copyOf } from '../../core/common/bytes.ts';
import { orderedSerde } from '../../core/schema/ordered-serde.ts';
import type { Row, Value } from '../../core/schema/types.ts';
import { findNamed } from '../analyzer/names.ts';
import type { SelectPlan } from '../analyzer/plan.ts';
import type { Expression, Query } from '../parser/syntax.ts';
import type { Form } from './look-up-cache.ts';
import { holdsNothing, type ResultRow, type Rows } from './results.ts';
import { type RowMaker, resultColumns } from './row-maker.ts';
import type { TopicRecord } from './stored-record.ts';
import type { Tables } from './tables.ts';

export interface LookUp {
  /** Undefined if the statement's other literals differ, or one of the key's is out of its column's range. */
  keyOf(form: Form): Row | undefined;
  find(tables: Tables, key: Row): Rows | Promise<Rows>;
}

type LiteralReader = (text: string) => Value | undefined;

const READERS: ReadonlyMap<string, LiteralReader> = new Map<string, LiteralReader>([
  ['INTEGER number', (text) => (Number(text) < 2 ** 31 ? Number(text) : undefined)],
  ['BIGINT number', (text) => (BigInt(text) < 2n ** 63n ? BigInt(text) : undefined)],
  ['STRING string', (text) => text.slice(1, -1).replaceAll("''", "'")],
]);

function conjunctsOf(condition: Expression): readonly Expression[] {
  const isAnd = condition.kind === 'logical' && condition.operator === 'AND';
  return isAnd ? condition.operands.flatMap(conjunctsOf) : [condition];
}

/** For each key column, which of the form's literals gives it. */
function slotsOf(query: Query, { source }: SelectPlan, form: Form): { position: number; read: LiteralReader }[] {
  const conjuncts = query.where ? conjunctsOf(query.where) : [];
  if (conjuncts.length !== source.keys.length) return [];
  return source.keys.flatMap((key) => {
    for (const conjunct of conjuncts) {
      if (conjunct.kind !== 'comparison' || conjunct.operator !== '=') return [];
      const { left, right } = conjunct;
      if (left.kind !== 'column' || findNamed(left.name, source.row) !== key) continue;
      const position = form.literals.findIndex(({ offset }) => offset === right.offset);
      const read = READERS.get(`${key.type.kind} ${right.kind}`);
      return read && position >= 0 ? { position, read } : [];
    }
    return [];
  });
}

/** `makerOf` is given the plan without its WHERE, which finding the key has answered. */
export function planLookUp(
  query: Query,
  plan: SelectPlan,
  form: Form,
  makerOf: (plan: SelectPlan) => RowMaker,
): LookUp | undefined {
  const { relation, keys } = plan.source;
  if (relation.schema.window || plan.orderBy.length > 0 || plan.explosions.length > 0 || plan.limit === 0)
    return undefined;
  const slots = slotsOf(query, plan, form);
  if (slots.length === 0 || slots.length < keys.length) return undefined;
  const fixed = form.literals.map(({ text }, index) =>
    slots.some(({ position }) => position === index) ? undefined : text,
  );
  const [maker, columns] = [makerOf({ ...plan, where: undefined }), resultColumns(plan)];
  const serde = orderedSerde(keys.map(({ type }) => type));
  const writer = new ByteWriter();
  const answer = (rows: ResultRow[]): Rows => ({
    kind: 'pull',
    columns,
    endless: false,
    batches: [rows],
    close: holdsNothing,
  });
  const rowsOf = (record: TopicRecord | undefined): Rows | Promise<Rows> => {
    if (!record) return answer([]);
    const compute = (): Rows => {
      const rows: ResultRow[] = [];
      maker.add(record, rows);
      return answer(rows);
    };
    return maker.learn?.(record)?.then(compute) ?? compute();
  };
  return {
    keyOf({ literals }: Form): Row | undefined {
      if (fixed.some((text, index) => text !== undefined && text !== literals[index]?.text)) return undefined;
      const key = slots.map(({ position, read }) => read(literals[position]?.text ?? ''));
      return key.includes(undefined) ? undefined : key;
    },
    find(tables: Tables, key: Row): Rows | Promise<Rows> {
      serde.encode(key, writer.reset());
      const whole = tables.atHand(relation);
      if (whole) return rowsOf(whole.get(writer.bytes.subarray(0, writer.end)));
      const stored = copyOf(writer);
      return tables.use(relation, (table) => table.find(key, stored)).then(rowsOf);
    },
  };
}
