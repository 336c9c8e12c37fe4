// One JOIN: how it is done, what it matches on, and what its result is keyed by.
import type { TopicSchema } from '../../core/schema/types.ts';
import { notSupported, SqlError } from '../errors.ts';
import type { Join } from '../parser/syntax.ts';
import { cast, sharedType } from './convert.ts';
import { describe } from './describe.ts';
import { ExpressionAnalyzer } from './expression.ts';
import type { Mistakes } from './mistakes.ts';
import type { JoinPlan, KeyChoice, KeyColumn } from './plan.ts';
import type { Scope, ScopeSource } from './scope.ts';
import { inputsOf, keyInput, type Typed } from './typed.ts';
import { BOOLEAN, nameOfType, type SqlType } from './types.ts';

/** An equality of ON, with its sides as they were written. */
interface Pair {
  readonly term: Typed;
  readonly left: Typed;
  readonly right: Typed;
}

/** The scope ends in the source that is joined, and `key` is that of the rows before it. */
export function analyzeJoin(
  join: Join,
  scope: Scope,
  key: KeyChoice,
  mistakes: Mistakes,
): { readonly plan: JoinPlan; readonly key: KeyChoice } {
  const { kind, within } = join;
  const { offset } = join.condition;
  const right = scope.sources.at(-1) as ScopeSource;
  const { ksqldb } = scope.environment.settings;
  const rightIsTable = right.relation.schema.kind === 'table';
  checkSides(join, scope, right);
  const terms = termsOf(new ExpressionAnalyzer(scope, mistakes, 'ON').condition(join.condition, 'ON'));
  const equalities = terms.flatMap((term) => pairsOf(term, right));
  const pairs = rightIsTable ? primaryKeyPairs(equalities, right, offset) : streamPairs(equalities, offset);
  const types = pairs.map((pair) => keyType(pair, rightIsTable ? right : undefined, offset));
  const positions = pairs.map(({ left }) => positionInKey(left, key, scope));
  const byOwnKey =
    pairs.length === key.columns.length &&
    key.columns.every((_, index) => positions.includes(index)) &&
    !pairs.some(({ left }, index) => mergesKeys(left.type, types[index] as SqlType));
  const method = scope.isTable ? (byOwnKey ? 'tables' : 'foreignKey') : rightIsTable ? 'lookup' : 'streams';
  const rest = terms.filter((term) => !pairs.some((pair) => pair.term === term));
  checkMethod(join, method, rest.length > 0);
  const window = sharedWindow(join, key.window, right, method);
  const plan: JoinPlan = {
    kind,
    method,
    right,
    leftKeys: pairs.map((pair, index) => cast(pair.left, types[index] as SqlType, offset)),
    rightKeys: pairs.map((pair, index) => cast(pair.right, types[index] as SqlType, offset)),
    leftKeyMap:
      method === 'tables'
        ? positions.map((position, index) =>
            cast(keyInput((key.columns[position] as KeyColumn).value.type, position), types[index] as SqlType, offset),
          )
        : [],
    window,
    within,
    condition: rest.length > 0 ? { kind: 'and', type: BOOLEAN, operands: rest } : undefined,
  };
  if (method === 'foreignKey') return { plan, key: { ...key, origin: 'join' } };
  const columns = pairs.map((pair, index): KeyColumn => {
    const sides = [plan.leftKeys[index], plan.rightKeys[index]] as [Typed, Typed];
    const earlier = key.columns[positions[index] as number]?.candidates ?? [];
    // In ksqlDB either side names the key of a left or right join, and is then not NULL where its row is missing.
    const lefts = kind === 'full' || (kind === 'right' && !ksqldb) ? [] : [...earlier, pair.left];
    const rights = kind === 'full' || (kind === 'left' && !ksqldb) ? [] : [pair.right];
    const candidates = [...lefts, ...rights].filter((candidate) => !ksqldb || candidate.kind === 'input');
    const value: Typed =
      kind === 'full' ? { kind: 'coalesce', type: sides[0].type, operands: sides } : sides[kind === 'right' ? 1 : 0];
    return { candidates, value, equals: [...lefts, ...rights] };
  });
  return { plan, key: { origin: 'join', columns, window } };
}

function checkSides({ kind, within, source, offset }: Join, scope: Scope, { relation }: ScopeSource): void {
  const isStream = relation.schema.kind === 'stream';
  if (scope.isTable && isStream) {
    const message = `A table cannot be joined to the stream ${relation.name}.`;
    throw new SqlError(
      'SQL_INVALID',
      source.name.offset,
      message,
      'Put the stream after FROM and the table after JOIN.',
    );
  }
  if (isStream && !within) {
    const hint = `Add one before ON, such as WITHIN 10 MINUTES, or make ${relation.name} a table.`;
    throw new SqlError('SQL_INVALID', source.name.offset, 'A join of two streams needs a time bound.', hint);
  }
  if (!isStream && within)
    throw new SqlError('SQL_INVALID', within.offset, 'WITHIN applies only to a join of two streams.', 'Remove it.');
  if (!isStream && !scope.isTable && (kind === 'right' || kind === 'full')) {
    const message = `A stream and a table have no ${kind.toUpperCase()} JOIN, since only the stream's records give results.`;
    throw new SqlError('SQL_INVALID', offset, message, 'Use JOIN or LEFT JOIN.');
  }
}

function checkMethod({ kind, offset, condition }: Join, method: JoinPlan['method'], hasRest: boolean): void {
  const keepsRight = kind === 'right' || kind === 'full';
  if (method === 'foreignKey' && keepsRight) {
    const message = `A ${kind.toUpperCase()} JOIN of tables must match both primary keys, or an unmatched row would have no key.`;
    throw new SqlError('SQL_INVALID', offset, message, 'Use JOIN or LEFT JOIN.');
  }
  if (hasRest && (keepsRight || (kind === 'left' && method === 'streams'))) {
    throw notSupported(
      condition.offset,
      'A condition besides equal keys in this outer join',
      'Move it to WHERE or to a subquery.',
    );
  }
}

function sharedWindow(
  { source }: Join,
  left: TopicSchema['window'],
  { relation }: ScopeSource,
  method: JoinPlan['method'],
): TopicSchema['window'] {
  const right = relation.schema.window;
  const describeWindow = (window: TopicSchema['window']): string =>
    window?.kind === 'time' ? `time windows of ${window.sizeMs} ms` : window ? 'session windows' : 'no windows';
  // A time window's key holds only its start, so windows of two sizes would be taken for the same.
  const isAlike = describeWindow(left) === describeWindow(right);
  if (isAlike && !(left && method === 'foreignKey')) return left;
  const message = isAlike
    ? 'Windowed tables can be joined only by their primary keys.'
    : `Keys with ${describeWindow(left)} cannot match those of ${relation.name}, which have ${describeWindow(right)}.`;
  throw new SqlError(
    'SQL_INVALID',
    source.name.offset,
    message,
    'Give the windowed side a plain key with PARTITION BY or GROUP BY.',
  );
}

/** Takes off what makes a comparison with NULL false, which changes nothing in ON. */
function termsOf(condition: Typed): Typed[] {
  if (condition.kind === 'and') return condition.operands.flatMap(termsOf);
  const [first, second] = condition.kind === 'coalesce' ? condition.operands : [];
  return first && second?.kind === 'constant' && second.value === false ? termsOf(first) : [condition];
}

/** Finds `left = right`, either way round, where only one side reads the joined source. */
function pairsOf(term: Typed, source: ScopeSource): Pair[] {
  if (term.kind !== 'compare' || term.operator !== '=') return [];
  const [first, second] = term.operands.map(asWritten) as [Typed, Typed];
  const isOwn = (index: number): boolean => source.row.some((column) => column.index === index);
  return [[first, second] as const, [second, first] as const].flatMap(([left, right]) => {
    const read = [...inputsOf([right])];
    return read.length > 0 && read.every(isOwn) && ![...inputsOf([left])].some(isOwn) ? [{ term, left, right }] : [];
  });
}

/** Takes off the widening that a comparison adds. */
function asWritten(operand: Typed): Typed {
  return operand.kind === 'apply' && operand.isImplicit ? (operand.operands[0] as Typed) : operand;
}

function primaryKeyPairs(pairs: readonly Pair[], { name, relation, keys }: ScopeSource, offset: number): Pair[] {
  return keys.map((key) => {
    const pair = pairs.find(({ right }) => right.kind === 'input' && right.index === key.index);
    if (pair) return pair;
    const wanted = keys.map((each) => `… = ${name}.${each.name}`).join(' AND ');
    const message = `A join must look ${relation.name} up by its whole primary key.`;
    throw new SqlError(
      'SQL_INVALID',
      offset,
      message,
      `Write ON ${wanted}, with the other side's columns on the left.`,
    );
  });
}

function streamPairs(pairs: readonly Pair[], offset: number): Pair[] {
  const found = pairs.filter(({ left }) => inputsOf([left]).size > 0);
  if (found.length > 0) return found;
  const message = 'A join of two streams must set something from each side equal.';
  throw new SqlError('SQL_INVALID', offset, message, 'Write ON left.column = right.column.');
}

/** Whether different keys can become equal in the wider type. */
function mergesKeys(own: SqlType, wider: SqlType): boolean {
  return wider.kind === 'DOUBLE' && (own.kind === 'BIGINT' || own.kind === 'DECIMAL');
}

function keyType({ left, right }: Pair, table: ScopeSource | undefined, offset: number): SqlType {
  const type = sharedType([left, right], offset, 'A join');
  if (!table || !mergesKeys(right.type, type)) return type;
  const message = `A DOUBLE cannot tell all the keys of ${table.relation.name} apart.`;
  throw new SqlError('SQL_TYPE', offset, message, `CAST the other side to ${nameOfType(right.type)}.`);
}

/** Which column of the key so far the expression is, or else -1. */
function positionInKey(expression: Typed, key: KeyChoice, scope: Scope): number {
  const text = describe(expression);
  const { ksqldb } = scope.environment.settings;
  return key.columns.findIndex(({ candidates, value, equals = [] }) => {
    // For ksqlDB, either side's key still stands for the key after a full join.
    const sides = ksqldb && scope.isTable && value.kind === 'coalesce' ? value.operands : [];
    return [...candidates, ...equals, value, ...sides].some((candidate) => describe(candidate) === text);
  });
}
