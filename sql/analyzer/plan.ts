// A query after analysis: free of mistakes, and ready to be lowered to a streams graph.
import type { ColumnType, TopicSchema } from '../../core/schema/types.ts';
import type { HoppingWindows, SessionWindows, TumblingWindows } from '../../streams/graph.ts';
import type { Aggregation } from '../functions/declaration.ts';
import type { Join, Role, Within } from '../parser/syntax.ts';
import type { Settings } from '../settings.ts';
import type { CatalogRelation } from './catalog.ts';
import type { ScopeSource } from './scope.ts';
import type { Typed } from './typed.ts';

export interface JoinPlan {
  readonly kind: Join['kind'];
  /** A stream to a table or to a stream, or a table to a table by its own key or by a foreign one. */
  readonly method: 'lookup' | 'streams' | 'tables' | 'foreignKey';
  readonly right: ScopeSource;
  /** Over the row so far, in the types that both sides share. */
  readonly leftKeys: readonly Typed[];
  /** In the same types, over the joined row. For a table they read only its key columns. */
  readonly rightKeys: readonly Typed[];
  /** For `tables`: the same keys as `leftKeys`, over the key that the left side has. */
  readonly leftKeyMap: readonly Typed[];
  /** Keys match only within the same window. */
  readonly window: TopicSchema['window'];
  readonly within: Within | undefined;
  /** What ON asks besides equal keys, over the joined row. */
  readonly condition: Typed | undefined;
}

export interface AggregateCall extends Aggregation {
  readonly label: string;
  /** Of its result in a group's row. */
  readonly index: number;
}

export type Windows = TumblingWindows | HoppingWindows | SessionWindows;

/** A group's row holds its keys, the two bounds of its window, and then the results of the calls. */
export interface GroupingPlan {
  readonly keys: readonly Typed[];
  /** Sorted by label, so that the order of a SELECT does not decide the layout of its state. */
  readonly calls: readonly AggregateCall[];
  readonly windows: Windows | undefined;
  /** Over a group's row. */
  readonly having: Typed | undefined;
}

export interface KeyColumn {
  /** Selecting any of these selects the key column. The first that is selected counts. */
  readonly candidates: readonly Typed[];
  /** Further expressions that equal it, by which a later join can match it. */
  readonly equals?: readonly Typed[];
  /** Its value for a row, also where a candidate is on the missing side of an outer join. */
  readonly value: Typed;
}

/** What a query's records are keyed by. */
export interface KeyChoice {
  readonly origin: 'source' | 'join' | 'GROUP BY' | 'PARTITION BY' | 'total';
  readonly columns: readonly KeyColumn[];
  readonly window: TopicSchema['window'];
}

export interface Selected {
  readonly name: string;
  readonly type: ColumnType;
  /** Over a group's row if there is a grouping, and otherwise over the joined row and its exploded elements. */
  readonly expression: Typed;
  readonly offset: number;
}

/** A query up to its SELECT list, whatever becomes of the rows. */
export interface RowsPlan {
  readonly role: Role;
  readonly settings: Settings;
  readonly source: ScopeSource;
  readonly joins: readonly JoinPlan[];
  readonly where: Typed | undefined;
  /** The ARRAYs of table functions. Their elements follow the joined row. */
  readonly explosions: readonly Typed[];
  readonly grouping: GroupingPlan | undefined;
  readonly selected: readonly Selected[];
  readonly key: KeyChoice;
}

export interface OutputPlan {
  readonly relation: CatalogRelation;
  /** Over the row for a stream, and over the key for a table. Missing where records keep the key that they have. */
  readonly keys: readonly Typed[] | undefined;
  readonly values: readonly Typed[];
  /** What messages call the values, where the relation's columns are not the user's. */
  readonly valueNames?: readonly string[];
  /** Whether the source's bytes are already right. */
  readonly copiesKey: boolean;
  readonly copiesValue: boolean;
  readonly partitions: number | undefined;
  readonly config: Readonly<Record<string, string>> | undefined;
}

export interface QueryPlan extends RowsPlan {
  readonly output: OutputPlan;
}

export interface SortKey {
  /** Over the same row as the selected columns. */
  readonly expression: Typed;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

/** A SELECT on its own. With EMIT it is a push query, and without it a pull query. */
export interface SelectPlan extends RowsPlan {
  readonly isPush: boolean;
  readonly orderBy: readonly SortKey[];
  readonly limit: number | undefined;
}

export function sourcesOf({ source, joins }: Pick<RowsPlan, 'source' | 'joins'>): ScopeSource[] {
  return [source, ...joins.map(({ right }) => right)];
}

/** The streams and tables that a query reads, also through subqueries, once for each use. */
export function relationsRead(plan: RowsPlan): CatalogRelation[] {
  return sourcesOf(plan).flatMap(({ relation }) => (relation.subquery ? relationsRead(relation.subquery) : [relation]));
}
