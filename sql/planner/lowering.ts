// What the parts of the planner share while they build one query's graph.
import type { Row } from '../../core/schema/types.ts';
import type { Stream, Table } from '../../streams/graph.ts';
import type { QueryPlan } from '../analyzer/plan.ts';
import type { ScopeSource } from '../analyzer/scope.ts';
import type { Forgive } from './evaluate.ts';
import type { Key } from './serdes.ts';

export type Records = Stream<Key | null, Row | null>;
export type Rows = Stream<Key | null, Row>;
export type TableRows = Table<Key, Row>;

export interface Lowering {
  readonly plan: QueryPlan;
  /** Goes before the names of a subquery's stores. */
  readonly prefix: string;
  /** Goes after the signatures of a subquery's stores: the filters around it that have no store of their own. */
  readonly outerFilters: string;
  readonly forgive: Forgive;
  /** Both give rows that hold every column which the query uses. */
  stream(source: ScopeSource): Records;
  table(source: ScopeSource): TableRows;
}
