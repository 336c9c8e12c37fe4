import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Delivery, LogHistory, Reading, TopicKind, Transaction, Write } from './history.ts';
import { checkLedger } from './ledger.ts';
import { checkLog } from './log.ts';
import { checkReplica } from './replica.ts';

const kindsOf = (violations: string[]) => [...new Set(violations.map((violation) => violation.split(':')[0]))];
const acknowledged = (offset: number) => ({ acknowledged: { offset, at: 50 } });
const transaction = (outcome: Transaction['outcome'], begunAt = 0, session = 'a'): Transaction => ({
  ...{ transactionalId: 't', session, outcome, begunAt },
  ...(outcome !== 'open' && { commitAskedAt: begunAt + 1, endedAt: begunAt + 2 }),
});

/** `read` has the id at each offset of the last reading, or null for a gap. */
function verdictOn(
  drafts: Partial<Write>[],
  read: (number | null)[],
  { kind = 'kept', ...rest }: Partial<LogHistory> & { kind?: TopicKind } = {},
) {
  const place = { topic: 'a', partition: 0 };
  const writes = drafts.map((draft, id) => ({
    ...place,
    id,
    session: 'a',
    key: 'k',
    value: 'v',
    sentAt: id,
    ...draft,
  }));
  const records = read.flatMap((id, offset) =>
    id === null ? [] : { id, offset, key: writes[id]?.key ?? '', value: writes[id]?.value ?? null, at: 99 },
  );
  const startOffset = records[0]?.offset ?? read.length;
  const final: Reading = { ...place, reader: 'r', isolation: 'read_committed', kind: 'final', startOffset, records };
  const readings = [final, ...(rest.readings ?? [])];
  return kindsOf(
    checkLog({ topics: { a: kind }, transactions: [], marks: [], deletions: {}, ...rest, writes, readings }).violations,
  );
}

const TWO = [acknowledged(0), acknowledged(1)];
const IN_ONE = TWO.map((write) => ({ ...write, transaction: 0 }));
const TOMBSTONE = [acknowledged(0), { ...acknowledged(1), value: null }];
const LATE_TAIL: Reading = {
  ...({ reader: 't', topic: 'a', partition: 0, isolation: 'read_committed', kind: 'tail' } as const),
  records: [{ id: 1, offset: 1, key: 'k', value: 'v', at: 99 }],
};
const ASTRIDE = [
  transaction('committed'),
  transaction('committed', 10, 'b'),
  { ...transaction('committed', 20), begunAt: 5 },
];
const A_B_A = [transaction('committed'), transaction('committed', 10, 'b'), transaction('committed', 20)];

test.each<[string, Parameters<typeof verdictOn>, string[]]>([
  ['all is read', [TWO, [0, 1]], []],
  ['an unanswered write is missing', [[acknowledged(0), {}], [0]], []],
  ['an acknowledged write is missing', [TWO, [0]], ['lost write']],
  ['a write is stored twice', [TWO, [0, 1, 1]], ['duplicate']],
  ['an offset is given out again', [[acknowledged(0), {}], [1]], ['offset with two values', 'lost write']],
  ['writes swap places', [TWO.toReversed(), [1, 0]], ['order']],
  ['a record comes from nowhere', [TWO, [0, 1, 7]], ['altered record']],
  ['a reader skips a record', [TWO, [0, 1], { readings: [LATE_TAIL] }], ['skipped record']],
  ['an aborted write is read', [IN_ONE, [0, 1], { transactions: [transaction('aborted')] }], ['aborted read']],
  ['an open transaction is read', [IN_ONE, [0], { transactions: [transaction('open')] }], ['uncommitted read']],
  ['an unanswered commit is absent', [IN_ONE, [], { transactions: [transaction('unknown')] }], []],
  ['half of it is read', [IN_ONE, [0], { transactions: [transaction('unknown')] }], ['torn transaction']],
  ['a producer commits around its successor', [TWO, [0, 1], { transactions: A_B_A }], ['zombie']],
  ['it had begun before its successor', [TWO, [0, 1], { transactions: ASTRIDE }], ['zombie']],
  [
    'an unanswered write overtakes an answered one',
    [
      [acknowledged(1), {}],
      [1, 0],
    ],
    ['order'],
  ],
  ['a reader skips what is not due', [TWO, [0, 1], { kind: 'trimmed', readings: [LATE_TAIL] }], ['skipped record']],
  ['a reader skips a replaced record', [TWO, [0, 1], { kind: 'compacted', readings: [LATE_TAIL] }], []],
  [
    'a reader skips the last of a key',
    [[{ ...TWO[0], key: 'j' }, TWO[1]], [0, 1], { kind: 'compacted', readings: [LATE_TAIL] }],
    ['skipped record'],
  ],
  ['what was never committed is copied', [[{}, { ...acknowledged(0), copyOf: 0 }], [1]], ['aborted read']],
  ['compaction keeps the last', [TWO, [null, 1], { kind: 'compacted' }], []],
  ['compaction keeps the first', [TWO, [0], { kind: 'compacted' }], ['lost write']],
  ['compaction drops a live key', [TWO, [], { kind: 'compacted' }], ['lost write']],
  ['compaction drops a deleted key', [TOMBSTONE, [], { kind: 'compacted' }], []],
  ['compaction revives a deleted key', [TOMBSTONE, [0], { kind: 'compacted' }], ['lost write']],
  ['retention drops what is due', [TWO, [null, 1], { kind: 'trimmed', deletions: { 'a-0': 1 } }], []],
  ['retention drops more', [TWO, [null, 1], { kind: 'trimmed' }], ['lost write']],
  ['a group misses records', [TWO, [0, 1], { grouped: 'a' }], ['skipped record']],
  ['a commit of offsets is gone', [TWO, [0, 1], { marks: [{ groupId: 'g', offset: 1 }] }], ['lost write']],
  ['records are not copied', [TWO, [0, 1], { copied: 'a' }], ['lost copy']],
])('the checker of the log, when %s', (_, history, expected) => {
  expect(verdictOn(...history)).toEqual(expected);
});

const statement = (id: number, number: number, balance: number): Delivery => ({
  topic: 'statements',
  key: '"ann"',
  value: JSON.stringify({ id, number, balance }),
});
const window = (count: number): Delivery => ({ topic: 'windows', key: '{"key":"ann","startMs":0}', value: `${count}` });
const RIGHT = [statement(0, 1, 5), statement(1, 2, 10)];

test.each<[string, Delivery[], string[], number]>([
  ['all has arrived', [...RIGHT, window(1)], [], 0],
  ['some is missing', [statement(0, 1, 5)], [], 2],
  ['a payment is applied twice', [...RIGHT, statement(1, 3, 15), window(1)], ['duplicate'], 0],
  ['state is ahead', [statement(0, 1, 5), statement(1, 3, 15), window(1)], ['wrong state'], 0],
  ['payments swap places', [statement(1, 1, 5), statement(0, 2, 10), window(1)], ['order'], 0],
  ['a window closes twice', [...RIGHT, window(1), window(1)], ['duplicate'], 0],
  ['a window counts too much', [...RIGHT, window(2)], ['wrong state'], 0],
])('the checker of the ledger, when %s', (_, deliveries, expected, missingCount) => {
  const payments = [0, 1].map((id) => ({ id, lane: 0, account: 'ann', amount: 5, atMs: 20 * id }));
  const { violations, missing } = checkLedger({ payments, deliveries, windowMs: 10 });
  expect([kindsOf(violations), missing.length]).toEqual([expected, missingCount]);
});

test.each<[string, number[], number[], string[], number]>([
  ['whole transactions arrive', [0, 1, 2], [2, 3], [], 0],
  ['the last is missing', [0, 1], [2], [], 1],
  ['a commit falls inside one', [0, 1, 2], [1, 3], ['torn transaction'], 0],
  ['changes swap places', [1, 0, 2], [3], ['order'], 0],
  ['a change comes twice', [0, 1, 1], [3], ['duplicate'], 0],
])('the checker of the replica, when %s', (_, numbers, commits, expected, missingCount) => {
  const changes = [0, 1, 2].map((number) => ({ number, topic: 'a', key: 0, endsTransaction: number > 0 }));
  const deliveries = numbers.map((number) => ({ topic: 'a', key: '0', value: JSON.stringify({ key: 0, number }) }));
  const { violations, missing } = checkReplica({ changes, deliveries, commits });
  expect([kindsOf(violations), missing.length]).toEqual([expected, missingCount]);
});

test('the checkers import nothing but each other', () => {
  const names = readdirSync(import.meta.dirname).filter((name) => !name.endsWith('.test.ts'));
  const sources = names.map((name) => readFileSync(`${import.meta.dirname}/${name}`, 'utf8'));
  expect(new Set(sources.flatMap((source) => source.match(/from '.*'/g) ?? []))).toEqual(
    new Set(["from './history.ts'"]),
  );
});
