import { groupBy, type LogHistory, type Reading, type Verdict, type Write } from './history.ts';

export interface LogVerdict extends Verdict {
  readonly compactedAway: number;
  readonly trimmedAway: number;
}

const placeOf = ({ topic, partition }: Write | Reading): string => `${topic}-${partition}`;

/** Finds every promise of the log that a history breaks. */
export function checkLog(history: LogHistory): LogVerdict {
  return new LogChecker(history).check();
}

class LogChecker {
  readonly #history: LogHistory;
  readonly #violations: string[] = [];
  /** Of each write that was acknowledged or read. */
  readonly #offsets = new Map<Write, number>();
  readonly #byOffset = new Map<string, Write>();
  /** Those that were reported as committed, or that a committed read saw a part of. */
  readonly #committed = new Set<number>();
  #compactedAway = 0;
  #trimmedAway = 0;

  constructor(history: LogHistory) {
    this.#history = history;
  }

  check(): LogVerdict {
    const { writes, readings, transactions } = this.#history;
    for (const [index, { outcome }] of transactions.entries()) if (outcome === 'committed') this.#committed.add(index);
    for (const write of writes) if (write.acknowledged) this.#place(write, write.acknowledged.offset);
    for (const reading of readings) this.#checkSightings(reading);
    const owed = writes.filter((write) => this.#isOwed(write));
    for (const [place, written] of groupBy(writes, placeOf)) {
      const read = readings.filter((reading) => placeOf(reading) === place);
      const mine = owed.filter((write) => placeOf(write) === place);
      this.#checkOrder(mine);
      const finals = read.filter(({ kind }) => kind === 'final');
      const lasting = this.#lastingOf(mine, finals.at(-1));
      for (const reading of read) this.#checkGaps(reading, lasting);
      if (finals.length === 0) this.#report('unread', `${place} was not read at the end`);
      for (const final of finals) this.#checkFinal(final, mine, written);
    }
    for (const { groupId, offset, found } of this.#history.marks) {
      if (found !== offset) this.#report('lost write', `the group ${groupId} committed ${offset}, and has ${found}`);
    }
    this.#checkFencing();
    this.#checkCopies(owed);
    this.#checkGroup(owed);
    return { violations: this.#violations, compactedAway: this.#compactedAway, trimmedAway: this.#trimmedAway };
  }

  #report(promise: string, detail: string): void {
    this.#violations.push(`${promise}: ${detail}`);
  }

  #name(write: Write): string {
    const transaction = write.transaction === undefined ? '' : `, transaction ${write.transaction}`;
    return `write ${write.id} (${write.session}${transaction}) at ${placeOf(write)}@${this.#offsets.get(write) ?? '?'}`;
  }

  /** A committed reader must get it, unless compaction or retention may take it. */
  #isOwed(write: Write): boolean {
    return write.transaction === undefined ? this.#offsets.has(write) : this.#committed.has(write.transaction);
  }

  #place(write: Write, offset: number): void {
    const known = this.#offsets.get(write) ?? offset;
    if (known !== offset) this.#report('duplicate', `${this.#name(write)} is also at offset ${offset}`);
    this.#offsets.set(write, known);
    const spot = `${placeOf(write)}@${offset}`;
    const holder = this.#byOffset.get(spot) ?? write;
    if (holder !== write) this.#report('offset with two values', `${this.#name(holder)} and ${this.#name(write)}`);
    this.#byOffset.set(spot, holder);
  }

  #checkSightings(reading: Reading): void {
    let previous = -1;
    for (const { id, offset, key, value, at } of reading.records) {
      const where = `${reading.reader} read ${placeOf(reading)}@${offset}`;
      if (offset <= previous) this.#report('order', `${where} after offset ${previous}`);
      previous = offset;
      const write = this.#history.writes[id];
      if (!write || placeOf(write) !== placeOf(reading) || write.key !== key || write.value !== value) {
        this.#report('altered record', `${where}, which nobody wrote: ${key} = ${value?.slice(0, 40)}`);
        continue;
      }
      this.#place(write, offset);
      if (write.transaction === undefined || reading.isolation !== 'read_committed') continue;
      const { outcome, commitAskedAt = Number.POSITIVE_INFINITY } = this.#history.transactions[write.transaction]!;
      if (outcome === 'aborted') this.#report('aborted read', `${where}, which is ${this.#name(write)}`);
      else if (at < commitAskedAt) this.#report('uncommitted read', `${where}, which is ${this.#name(write)}`);
      else this.#committed.add(write.transaction);
    }
  }

  /** A write follows the acknowledged ones that its producer sent earlier, and all that were acknowledged by then. */
  #checkOrder(owed: readonly Write[]): void {
    const known = owed.filter((write) => this.#offsets.has(write));
    for (const [index, write] of known.entries()) {
      const offset = this.#offsets.get(write)!;
      const overtaken = known.slice(0, index).find(({ session, acknowledged }) => {
        if (!acknowledged || acknowledged.offset <= offset) return false;
        return session === write.session || acknowledged.at < write.sentAt;
      });
      if (overtaken) this.#report('order', `${this.#name(write)} was sent after ${this.#name(overtaken)}`);
    }
  }

  /** Those of one partition that neither compaction nor retention could ever take. */
  #lastingOf(owed: readonly Write[], final: Reading | undefined): readonly Write[] {
    const latest = new Set(new Map(final?.records.map(({ key, id }) => [key, id])).values());
    return owed.filter((write) => {
      const kind = this.#history.topics[write.topic];
      if (kind === 'compacted') return latest.has(write.id) && write.value !== null;
      return kind === 'kept' || !this.#isDue(write);
    });
  }

  #checkGaps(reading: Reading, owed: readonly Write[]): void {
    if (reading.kind === 'final') return;
    const from = reading.kind === 'tail' ? 0 : (reading.records[0]?.offset ?? 0);
    const to = reading.records.at(-1)?.offset ?? -1;
    const seen = new Set(reading.records.map(({ id }) => id));
    for (const write of owed) {
      const offset = this.#offsets.get(write) ?? -1;
      if (offset >= from && offset <= to && !seen.has(write.id)) {
        this.#report('skipped record', `${reading.reader} read past ${this.#name(write)}`);
      }
    }
  }

  #checkFinal(final: Reading, owed: readonly Write[], written: readonly Write[]): void {
    const kind = this.#history.topics[final.topic];
    const seen = new Set(final.records.map(({ id }) => id));
    for (const write of owed) {
      if (seen.has(write.id)) continue;
      if (kind === 'compacted' && this.#mayBeCompacted(write, final, written)) this.#compactedAway++;
      else if (kind === 'trimmed' && this.#mayBeTrimmed(write, final)) this.#trimmedAway++;
      else this.#report(this.#lossOf(write), `${this.#name(write)} is missing in the last reading`);
    }
  }

  #lossOf({ transaction }: Write): string {
    const isTorn = transaction !== undefined && this.#history.transactions[transaction]!.outcome !== 'committed';
    return isTorn ? 'torn transaction' : 'lost write';
  }

  #mayBeCompacted(write: Write, final: Reading, written: readonly Write[]): boolean {
    const offset = this.#offsets.get(write) ?? -1;
    const left = final.records.filter(({ key }) => key === write.key);
    if (left.length > 0) return left.at(-1)!.offset > offset;
    // A tombstone goes too, but only after all that it deletes. One that nobody heard of again may have been stored.
    return written.some((other) => {
      const isLater = (this.#offsets.get(other) ?? Number.POSITIVE_INFINITY) >= offset;
      return other.key === write.key && other.value === null && isLater && this.#mayHaveCommitted(other);
    });
  }

  #mayHaveCommitted(write: Write): boolean {
    if (write.transaction === undefined) return true;
    return ['committed', 'unknown'].includes(this.#history.transactions[write.transaction]!.outcome);
  }

  #mayBeTrimmed(write: Write, final: Reading): boolean {
    return this.#isDue(write) && (this.#offsets.get(write) ?? -1) < (final.startOffset ?? 0);
  }

  #isDue(write: Write): boolean {
    return write.isExpired || (this.#offsets.get(write) ?? -1) < (this.#history.deletions[placeOf(write)] ?? 0);
  }

  /** Once a producer's successor has committed, the producer never does again. */
  #checkFencing(): void {
    const done = this.#history.transactions.filter(({ outcome }) => outcome === 'committed');
    for (const [id, all] of groupBy(done, ({ transactionalId }) => transactionalId)) {
      for (const [session, own] of groupBy(all, (transaction) => transaction.session)) {
        const between = all.find(
          (other) =>
            other.session !== session &&
            other.begunAt > own[0]!.endedAt! &&
            other.endedAt! < own.at(-1)!.commitAskedAt!,
        );
        if (between) this.#report('zombie', `${session} committed as ${id} both before and after ${between.session}`);
      }
    }
  }

  #checkCopies(owed: readonly Write[]): void {
    const copies = groupBy(owed, ({ copyOf }) => String(copyOf));
    const originals = owed.filter(({ topic }) => topic === this.#history.copied);
    const originalIds = new Set(originals.map(({ id }) => id));
    for (const copy of owed) {
      if (copy.copyOf === undefined || originalIds.has(copy.copyOf)) continue;
      this.#report('aborted read', `${this.#name(copy)} copies write ${copy.copyOf}, which was never committed`);
    }
    for (const original of originals) {
      const made = copies.get(String(original.id)) ?? [];
      if (made.length === 0) this.#report('lost copy', `${this.#name(original)} was never copied`);
      if (made.length > 1) this.#report('duplicate copy', made.map((copy) => this.#name(copy)).join(' and '));
    }
    for (const inPartition of groupBy(originals, placeOf).values()) {
      const ordered = inPartition.toSorted((a, b) => this.#offsets.get(a)! - this.#offsets.get(b)!);
      const made = ordered.flatMap(({ id }) => copies.get(String(id))?.[0] ?? []);
      const early = made.find(
        (copy, index) => index > 0 && this.#offsets.get(copy)! < this.#offsets.get(made[index - 1]!)!,
      );
      if (early) this.#report('order', `the copy ${this.#name(early)} overtook that of an earlier record`);
    }
  }

  #checkGroup(owed: readonly Write[]): void {
    const members = this.#history.readings.filter(({ kind }) => kind === 'group');
    const seen = new Set(members.flatMap(({ records }) => records.map(({ id }) => id)));
    for (const write of owed) {
      if (write.topic === this.#history.grouped && !seen.has(write.id)) {
        this.#report('skipped record', `no member of the group got ${this.#name(write)}`);
      }
    }
  }
}
