// A plain model of the job that keeps a ledger, to compare with what reached its sink.
import { type Delivery, groupBy, type PipelineVerdict } from './history.ts';

export interface Payment {
  readonly id: number;
  /** Payments of one lane keep their order. */
  readonly lane: number;
  readonly account: string;
  readonly amount: number;
  readonly atMs: number;
}

export interface LedgerHistory {
  readonly payments: readonly Payment[];
  /** With this the job counts in windows, and without it keeps totals. */
  readonly windowMs: number | undefined;
  /** In order of arrival. */
  readonly deliveries: readonly Delivery[];
}

interface Statement {
  readonly id: number;
  readonly number: number;
  readonly balance: number;
}

const sumOf = (payments: readonly Payment[]): number => payments.reduce((sum, { amount }) => sum + amount, 0);

/** Each payment gives one statement, which is numbered within its account and shows the sum so far. */
function checkStatements({ payments, deliveries }: LedgerHistory, { violations, missing }: PipelineVerdict): void {
  const seen = new Set<number>();
  const own = deliveries.filter(({ topic }) => topic === 'statements');
  for (const [key, ofAccount] of groupBy(own, (delivery) => delivery.key)) {
    const applied: Payment[] = [];
    for (const { value } of ofAccount) {
      const { id, number, balance }: Statement = JSON.parse(value);
      const payment = payments[id];
      if (!payment || payment.account !== JSON.parse(key)) {
        violations.push(`altered record: the statement ${key} ${value} is of no payment`);
        continue;
      }
      if (seen.has(id)) violations.push(`duplicate: payment ${id} has a second statement, ${value}`);
      const later = applied.find((other) => other.lane === payment.lane && other.id > id);
      if (later) violations.push(`order: payment ${later.id} overtook payment ${id}`);
      seen.add(id);
      applied.push(payment);
      if (number !== applied.length || balance !== sumOf(applied)) {
        violations.push(`wrong state: ${key} got ${value}, but its payment ${applied.length} makes ${sumOf(applied)}`);
      }
    }
  }
  for (const { id } of payments) if (!seen.has(id)) missing.push(`payment ${id} has no statement`);
}

/** Amounts are positive, so a total only rises, and ends at the account's sum. */
function checkTotals(history: LedgerHistory, { violations, missing }: PipelineVerdict): void {
  const { payments, deliveries, windowMs } = history;
  if (windowMs !== undefined) return;
  for (const [account, own] of groupBy(payments, (payment) => payment.account)) {
    let latest = 0;
    for (const { topic, key, value } of deliveries) {
      if (topic !== 'totals' || JSON.parse(key) !== account) continue;
      const total = Number(value);
      if (!(total > latest && total <= sumOf(own))) {
        violations.push(`wrong state: the total of ${account} went from ${latest} to ${value}, of ${sumOf(own)}`);
      }
      latest = total;
    }
    if (latest < sumOf(own)) missing.push(`the total of ${account} is ${latest}, and not ${sumOf(own)}`);
  }
}

/** Every window that ends before the last payment gives its count once. */
function checkWindows(history: LedgerHistory, { violations, missing }: PipelineVerdict): void {
  const { payments, deliveries, windowMs } = history;
  if (windowMs === undefined) return;
  const startOf = ({ atMs }: Payment): number => atMs - (atMs % windowMs);
  const closed = payments.filter((payment) => startOf(payment) + windowMs <= payments.at(-1)!.atMs);
  const expected = groupBy(closed, (payment) => `${payment.account} from ${startOf(payment)}`);
  const seen = new Set<string>();
  for (const { key, value } of deliveries.filter(({ topic }) => topic === 'windows')) {
    const { key: account, startMs } = JSON.parse(key);
    const name = `${account} from ${startMs}`;
    const count = expected.get(name)?.length;
    if (seen.has(name)) violations.push(`duplicate: the window of ${name} closed twice`);
    if (Number(value) !== count) violations.push(`wrong state: the window of ${name} counted ${value}, not ${count}`);
    seen.add(name);
  }
  for (const name of expected.keys()) if (!seen.has(name)) missing.push(`the window of ${name} has not closed`);
}

export function checkLedger(history: LedgerHistory): PipelineVerdict {
  const verdict: PipelineVerdict = { violations: [], missing: [] };
  for (const check of [checkStatements, checkTotals, checkWindows]) check(history, verdict);
  return verdict;
}
