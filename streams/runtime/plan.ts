// A graph cut into stages at its repartitions. A stage runs as one task for each partition of its inputs.
import type { Serdes, StateName } from '../graph-options.ts';
import type { ForeignKeyJoinNode, GraphNode, RepartitionNode, SourceNode } from '../nodes.ts';

export interface SendOperation {
  readonly kind: 'send';
  readonly to: InputPlan;
  /** What the receiving node would leave out or reject is dealt with before it is written. */
  readonly needs: 'nothing' | 'value' | 'key' | 'key and value';
  /** Every task of the receiving stage gets every record. */
  readonly broadcast: boolean;
}

export type Operation =
  | Exclude<GraphNode, SourceNode | RepartitionNode | ForeignKeyJoinNode>
  | SendOperation
  | { readonly kind: 'tableRows'; readonly source: SourceNode }
  | { readonly kind: 'refer' | 'match' | 'resolve'; readonly join: ForeignKeyJoinNode };

/** `side` is the position of the edge's start among the node's parents. */
export interface PlanEdge {
  readonly node: PlanNode;
  readonly side: number;
}

export interface PlanNode {
  readonly operation: Operation;
  /** Higher than that of every node that feeds it. */
  readonly order: number;
  readonly parents: readonly Outlet[];
  readonly children: PlanEdge[];
}

/** A topic that a stage reads. */
export interface InputPlan {
  readonly topic: string;
  readonly partitions: number;
  readonly serdes: Serdes<unknown, unknown>;
  readonly timestamp?: SourceNode['options']['timestamp'];
  /** Set on a repartition topic. */
  readonly repartition?: StateName;
  readonly children: PlanEdge[];
  /** The inputs of the same stage that fill the tables in which this one's records are looked up. */
  readonly tables: InputPlan[];
  /** Topics whose records meet in a merge or a join of equals share one, so that a quiet one follows the others. */
  timeGroup: string;
}

export type Outlet = InputPlan | PlanNode;

export interface StagePlan {
  /** Its first input topic, which stays the same when nodes are added or moved. */
  readonly name: string;
  readonly taskCount: number;
  readonly inputs: readonly InputPlan[];
}

const FOLLOWS_ROWS: ReadonlySet<Operation['kind']> = new Set([
  'filterRows',
  'mapRows',
  'mapKeys',
  'regroup',
  'aggregateRows',
  'sink',
]);

/** Every node that the inputs feed, parents first. */
export function nodesOf({ inputs }: Pick<StagePlan, 'inputs'>): PlanNode[] {
  const nodes = new Set(inputs.flatMap(({ children }) => children.map(({ node }) => node)));
  for (const { children } of nodes) for (const { node } of children) nodes.add(node);
  return [...nodes].sort((first, second) => first.order - second.order);
}

/** Whether the changes that a table's node gives must carry the old row. */
export function sendsOld({ children }: PlanNode): boolean {
  return children.some(({ node }) => {
    const { kind } = node.operation;
    return (
      kind === 'filterRows' || kind === 'regroup' || ((kind === 'mapRows' || kind === 'mapKeys') && sendsOld(node))
    );
  });
}

/** Whether all that comes after a table's node depends only on its rows, and not on each of their updates. */
export function feedsOnlyTables({ children }: Outlet): boolean {
  return children.every(({ node }) => {
    const { operation } = node;
    if (operation.kind === 'send') return feedsOnlyTables(operation.to);
    return FOLLOWS_ROWS.has(operation.kind) && feedsOnlyTables(node);
  });
}

/** The store that a node owns. Its signature also covers what the runtime itself knows would invalidate it. */
export function storeOf(node: PlanNode): StateName | undefined {
  const { operation } = node;
  const signed = ({ name, signature }: StateName, ...facts: (string | number)[]): StateName => ({
    name,
    signature: JSON.stringify([operation.kind, ...facts, signature]),
  });
  switch (operation.kind) {
    case 'tableRows':
      return operation.source.store && sendsOld(node) ? signed(operation.source.store) : undefined;
    case 'window': {
      const { kind, sizeMs, advanceMs, emit } = operation.windows;
      const shape = kind === 'time' && advanceMs === sizeMs ? [] : [kind, advanceMs];
      return signed(operation.options.store, sizeMs, emit, ...shape);
    }
    case 'joinStreams': {
      const { store, kind, beforeMs, afterMs, unmatched = 'onClose' } = operation.options;
      // Records with no partner are filed by when their windows close.
      return signed(store, kind, beforeMs, afterMs, unmatched, kind === 'inner' ? 0 : operation.graceMs);
    }
    case 'joinTables':
      return signed(operation.options.store, operation.options.kind);
    case 'refer':
    case 'match':
    case 'resolve': {
      const { store, kind } = operation.join.options;
      return signed({ ...store, name: `${store.name}.${operation.kind}` }, kind);
    }
    case 'aggregate':
    case 'aggregateRows':
    case 'join':
    case 'joinGlobal':
    case 'toTable':
    case 'mapAsync':
    case 'process':
      return signed(operation.options.store);
    default:
      return undefined;
  }
}

/** The topics that a stage writes, other than changelogs. */
export function outputsOf(stage: StagePlan): string[] {
  const topics = nodesOf(stage).flatMap(({ operation }) => {
    if (operation.kind === 'send') return operation.to.topic;
    return operation.kind === 'sink' ? operation.topic : [];
  });
  return [...new Set(topics)];
}
