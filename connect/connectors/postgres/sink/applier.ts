import { groupBy } from '../../../../core/client/partitions.ts';
import { BadRecordError, MillraceError, present, UsageError } from '../../../../core/common/errors.ts';
import { haveColumnsChanged } from '../catalog.ts';
import type { Database } from '../database.ts';
import { isRowFault, stateOf } from '../failures.ts';
import type { Change } from './change.ts';
import type { Layout } from './changes.ts';
import { Postponed } from './postponed.ts';
import { Round } from './round.ts';
import type { Target } from './target.ts';

/** A column or table is gone or has another type, or a column has become a generated one. */
const TABLE_CHANGED = ['42703', '42P01', '42804', '42883', '428C9'];
const COLUMNS_CHANGED = 'COLUMNS_CHANGED';
const FOREIGN_KEY_FAILED = '23503';
/** A foreign key, a unique index or an exclusion constraint. */
const HELD_BY_ROW = [FOREIGN_KEY_FAILED, '23505', '23P01'];
const NO_UNIQUE_INDEX = '42P10';
/** Fewer rows do not repay the exchanges that a COPY adds. */
const COPY_ROWS = 100;
/** So few postponed removals cost too little to put off trying them again. */
const FEW_REMOVALS = 100;

export interface ApplierSettings {
  readonly checksForeignKeys: boolean;
  /** The rows were consistent in their source, so a foreign key that fails is no fault of one row. */
  readonly isReplica: boolean;
  reject(error: BadRecordError, change: Change): void;
}

/** Applies changes inside an open transaction, and singles out those that Postgres refuses. */
export class Applier {
  readonly #database: Database;
  readonly #settings: ApplierSettings;
  /** Tables that have refused a COPY, mostly for a key that they had. It is not tried on them again. */
  readonly #uncopied: Set<Target> = new Set();
  readonly #postponed: Postponed = new Postponed();
  /** Changes that have been applied since the postponed removals were last tried. */
  #appliedSinceTry: number = 0;

  constructor(database: Database, settings: ApplierSettings) {
    this.#database = database;
    this.#settings = settings;
  }

  async apply(changes: readonly Change[]): Promise<void> {
    const fitting = await this.#bind(changes);
    if (!(await this.#copy(fitting))) await this.#narrowDown(fitting, true);
    forgetIncomplete(fitting);
  }

  /** Applies what was postponed. Call it before the commit. */
  async settle(): Promise<void> {
    const failure = await this.#tryPostponed();
    if (failure) throw stateOf(failure) === FOREIGN_KEY_FAILED ? outOfOrder(failure) : failure;
  }

  async #tryPostponed(): Promise<MillraceError | undefined> {
    this.#appliedSinceTry = 0;
    if (this.#postponed.size === 0) return undefined;
    await this.#bind([]);
    return this.#applyRounds(this.#postponed.all(), [], false);
  }

  /** Says whether the changes were all new rows of one table, and are now in it. */
  async #copy(changes: readonly Change[]): Promise<boolean> {
    const [layout, other] = changes.length < COPY_ROWS || this.#postponed.size > 0 ? [] : layoutsOf(changes);
    const statement = layout?.target.known(layout);
    if (!layout || other || !statement?.inserts || this.#uncopied.has(layout.target)) return false;
    let isCopied = false;
    const failure = await this.#attempt([layout], async () => {
      isCopied = await statement.copy(this.#database, changes);
    });
    if (!isCopied) this.#uncopied.add(layout.target);
    return isCopied && !failure;
  }

  /** Gives the changes that have a statement. */
  async #bind(changes: readonly Change[]): Promise<readonly Change[]> {
    const isUnbound = (layout: Layout): boolean => !layout.target.known(layout);
    let fitting = changes;
    // Widening a table for one layout unbinds its others.
    while ([...this.#postponed.layouts, ...layoutsOf(fitting)].some(isUnbound)) {
      for (const layout of this.#postponed.layouts.filter(isUnbound)) {
        present(await layout.target.bind(layout, []), `table ${layout.target.label}`);
      }
      const unbound = fitting.filter(({ layout }) => isUnbound(layout));
      for (const [layout, own] of groupBy(unbound, (change) => change.layout)) {
        try {
          if (!(await layout.target.bind(layout, own))) fitting = withoutEarlyRemovals(fitting, layout.target);
        } catch (error) {
          if (!(error instanceof BadRecordError)) throw error;
          for (const change of fitting) if (change.layout === layout) this.#settings.reject(error, change);
          fitting = fitting.filter((change) => change.layout !== layout);
        }
      }
    }
    return fitting;
  }

  /** Halving ends with single changes in their own order, so it also settles what failed only for being grouped. */
  async #narrowDown(given: readonly Change[], mayReread: boolean): Promise<void> {
    const changes = await this.#bind(given);
    const [first] = changes;
    if (!first) return;
    const earlier = this.#postponed.before(changes);
    let failure = await this.#applyRounds(earlier, changes, false);
    const mayPostpone = this.#settings.isReplica && stateOf(failure) === FOREIGN_KEY_FAILED;
    if (mayPostpone) failure = await this.#applyRounds(earlier, changes, true);
    if (!failure) {
      this.#appliedSinceTry += changes.length;
      // Trying all of them after every batch would take quadratic time.
      if (!mayPostpone && this.#postponed.size <= this.#appliedSinceTry + FEW_REMOVALS) await this.#tryPostponed();
      return;
    }
    const isOfRow = failure instanceof BadRecordError || isRowFault(failure);
    const isLast = changes.length === 1 && isOfRow;
    const isStale = failure.code === COLUMNS_CHANGED;
    if (isStale || (mayReread && (isLast || TABLE_CHANGED.includes(stateOf(failure) ?? '')))) {
      for (const target of new Set(changes.map(({ layout }) => layout.target))) await target.read();
      return this.#narrowDown(changes, isStale && mayReread);
    }
    if (!isOfRow) throw explained(failure);
    if (isLast && this.#postponed.size > 0 && HELD_BY_ROW.includes(stateOf(failure) ?? '')) {
      // The row that is in the way may be one whose removal waits.
      await this.settle();
      return this.#narrowDown(changes, false);
    }
    if (isLast) return this.#reject(failure, first);
    const half = Math.ceil(changes.length / 2);
    await this.#narrowDown(changes.slice(0, half), mayReread);
    // The first half may have been bound anew, without a field that only the second has a value for.
    forgetIncomplete(changes);
    await this.#narrowDown(changes.slice(half), mayReread);
  }

  /** Postponed removals come first, so that a row which takes such a key again cancels its removal. */
  async #applyRounds(
    earlier: readonly Change[],
    given: readonly Change[],
    postpones: boolean,
  ): Promise<MillraceError | undefined> {
    const changes = earlier.length > 0 ? [...earlier, ...given] : given;
    let left: Change[] = [];
    const failure = await this.#attempt(layoutsOf(changes), async () => {
      for (let next = 0; next < changes.length; ) {
        const round = new Round(this.#settings.checksForeignKeys);
        next = round.fill(changes, next);
        left = await round.run(this.#database, postpones && next === changes.length);
      }
    });
    if (!failure) this.#postponed.replace(earlier, left);
    return failure;
  }

  /** Gives the failure, after which nothing of the work is left. */
  async #attempt(layouts: readonly Layout[], work: () => Promise<void>): Promise<MillraceError | undefined> {
    const database = this.#database;
    const tables = [...new Set(layouts.flatMap(({ target }) => target.definition ?? []))];
    let failure: MillraceError | undefined;
    await database.run('SAVEPOINT attempt');
    try {
      await work();
      // Postgres rounds to fit a type that the values were not checked for. The work's locks keep the answer true.
      if (await haveColumnsChanged(database, tables)) {
        failure = new MillraceError(COLUMNS_CHANGED, { message: "A table's columns have changed." });
      }
    } catch (error) {
      if (!(error instanceof BadRecordError) && stateOf(error) === undefined) throw error;
      failure = error as MillraceError;
    }
    await database.run(failure ? 'ROLLBACK TO attempt; RELEASE attempt' : 'RELEASE attempt');
    return failure;
  }

  #reject(failure: MillraceError, change: Change): void {
    const { message } = failure;
    if (this.#settings.isReplica && stateOf(failure) === FOREIGN_KEY_FAILED) throw outOfOrder(failure);
    const refused = `${message.replace(/\.$/, '')} (table ${change.layout.target.label}).`;
    const error = failure instanceof BadRecordError ? failure : new BadRecordError('ROW_REFUSED', { message: refused });
    this.#settings.reject(error, change);
  }
}

/** A table that does not exist has nothing to remove, until a row makes it. */
function withoutEarlyRemovals(changes: readonly Change[], target: Target): Change[] {
  const made = changes.findIndex(({ layout }) => layout.target === target && layout.action === 'put');
  return changes.filter(({ layout }, index) => layout.target !== target || (made >= 0 && index >= made));
}

function forgetIncomplete(changes: readonly Change[]): void {
  for (const layout of layoutsOf(changes)) layout.target.forgetIncomplete(layout);
}

function layoutsOf(changes: readonly Change[]): Layout[] {
  const layouts = new Set<Layout>();
  let last: Layout | undefined;
  for (const { layout } of changes) {
    if (layout !== last) layouts.add(layout);
    last = layout;
  }
  return [...layouts];
}

function outOfOrder({ message }: MillraceError): MillraceError {
  const hint =
    'Rows can come before those they refer to. Make the constraint DEFERRABLE, or leave triggers unset and ' +
    "run GRANT SET ON PARAMETER session_replication_role TO the url's user.";
  return new MillraceError('FOREIGN_KEY_ORDER', { message, hint });
}

function explained(failure: MillraceError): MillraceError {
  if (stateOf(failure) !== NO_UNIQUE_INDEX) return failure;
  const hint = "Give the table a primary key or unique index on the input's key, or set key to columns that have one.";
  return new UsageError('NO_UNIQUE_INDEX', { message: failure.message, hint });
}
