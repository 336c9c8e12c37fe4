import type { TopicWriter } from '../../core/client/batch-api.ts';
import { present } from '../../core/common/errors.ts';
import type { Serde } from '../../core/schema/types.ts';
import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import type { Serdes } from '../graph-options.ts';
import { aggregateOperator } from '../operators/aggregate.ts';
import { AggregateRowsOperator, GROUP_TAG } from '../operators/aggregate-rows.ts';
import { type Grouped, Groups } from '../operators/groups.ts';
import { joinOperator } from '../operators/join.ts';
import { matchOperator, referOperator, resolveOperator } from '../operators/join-foreign.ts';
import { StreamJoinOperator } from '../operators/join-streams.ts';
import { joinTablesOperator } from '../operators/join-tables.ts';
import { AsyncOperator } from '../operators/map-async.ts';
import { type OutputOptions, outputOperator } from '../operators/output.ts';
import { ProcessOperator } from '../operators/process.ts';
import { type EventTime, fanOut, missingGroupKey, type Receiver } from '../operators/receiver.ts';
import { regroupOperator } from '../operators/regroup.ts';
import { SessionOperator } from '../operators/session.ts';
import type { Site, TaskSurroundings } from '../operators/site.ts';
import { SlidingOperator } from '../operators/sliding.ts';
import { callbackOperator, flatMapOperator, requireRowKey } from '../operators/stateless.ts';
import { tableRowsOperator, toTableOperator } from '../operators/table-rows.ts';
import type { TimedOperator } from '../operators/timed.ts';
import { WindowOperator } from '../operators/window.ts';
import type { LoggedStore } from '../stores/logged-store.ts';
import {
  feedsOnlyTables,
  type InputPlan,
  nodesOf,
  type Operation,
  type Outlet,
  type PlanEdge,
  type PlanNode,
  type SendOperation,
  type StagePlan,
  sendsOld,
  storeOf,
} from './plan.ts';

export interface TaskParts extends TaskSurroundings {
  /** By name. */
  readonly stores: ReadonlyMap<string, LoggedStore>;
  /** By topic. */
  readonly writers: ReadonlyMap<string, TopicWriter>;
  /** Aggregates merge their updates where they can. */
  readonly merges: boolean;
}

export interface WiredInput {
  readonly time: EventTime;
  readonly receive: Receiver;
  readonly rejected: Receiver | undefined;
}

/** What holds for the records that leave an input or a node. */
interface Flow {
  readonly time: EventTime;
  /** The serde that read the key or the value from the input, for as long as no node has changed it. */
  readonly keyReadBy?: Serde<unknown> | undefined;
  readonly valueReadBy?: Serde<unknown> | undefined;
}

type Kinds = ReadonlySet<Operation['kind']>;

const KEEPS_BOTH = ['tableRows', 'toTable', 'toStream', 'filter', 'filterRows', 'merge'] as const;
const KEEPS_VALUE: Kinds = new Set([...KEEPS_BOTH, 'selectKey', 'mapKeys']);
const KEEPS_KEY: Kinds = new Set([...KEEPS_BOTH, 'mapValues', 'mapRows', 'flatMapValues', 'join', 'joinGlobal']);
const MOVES_TIME: Kinds = new Set(['window', 'joinStreams', 'mapAsync', 'process']);
const WINDOW_OPERATORS = { time: WindowOperator, sliding: SlidingOperator, session: SessionOperator } as const;

/** Builds one task's operators from the plan. */
export class Wiring {
  /** Each comes before those that it feeds. */
  readonly timed: TimedOperator[] = [];
  /** In the same order. */
  readonly groups: Groups[] = [];
  /** The time at each place where the task writes. */
  readonly outputTimes: EventTime[] = [];
  readonly #parts: TaskParts;
  readonly #flows: Map<Outlet, Flow> = new Map();
  /** By side. */
  readonly #receivers: Map<PlanNode, readonly Receiver[]> = new Map();
  readonly #rejected: Map<Outlet, Receiver> = new Map();

  constructor(stage: StagePlan, parts: TaskParts) {
    this.#parts = parts;
    for (const input of stage.inputs) {
      this.#flows.set(input, { time: newTime(), keyReadBy: input.serdes.key, valueReadBy: input.serdes.value });
    }
    const nodes = nodesOf(stage);
    for (const node of nodes) this.#flows.set(node, this.#flowAfter(node));
    for (const node of nodes.toReversed()) this.#receivers.set(node, [this.#operator(node)].flat());
  }

  input(input: InputPlan): WiredInput {
    return { time: this.#flowOf(input).time, receive: this.#all(input.children), rejected: this.#rejected.get(input) };
  }

  #flowOf(outlet: Outlet | undefined): Flow {
    return present(outlet && this.#flows.get(outlet), 'parent of a node');
  }

  #flowBefore({ operation, parents }: PlanNode): Flow {
    const first = this.#flowOf(parents[0]);
    // Only the stream's time counts in a look-up.
    if (parents.length === 1 || operation.kind === 'join' || operation.kind === 'joinGlobal') return first;
    const second = this.#flowOf(parents[1]);
    return {
      time: slowerOf(first.time, second.time),
      keyReadBy: first.keyReadBy === second.keyReadBy ? first.keyReadBy : undefined,
      valueReadBy: first.valueReadBy === second.valueReadBy ? first.valueReadBy : undefined,
    };
  }

  #flowAfter(node: PlanNode): Flow {
    const { kind } = node.operation;
    const { time, keyReadBy, valueReadBy } = this.#flowBefore(node);
    return {
      time: MOVES_TIME.has(kind) ? newTime() : time,
      keyReadBy: KEEPS_KEY.has(kind) ? keyReadBy : undefined,
      valueReadBy: KEEPS_VALUE.has(kind) ? valueReadBy : undefined,
    };
  }

  #all(edges: readonly PlanEdge[]): Receiver {
    return fanOut(edges.map(({ node, side }) => present(this.#receivers.get(node)?.[side], 'receiver of a node')));
  }

  #operator(node: PlanNode): Receiver | readonly Receiver[] {
    const { operation } = node;
    const { record, stores } = this.#parts;
    const next = this.#all(node.children.filter((edge) => edge.node.operation.kind !== 'late'));
    const site = (): Site => this.#site(node, next);
    switch (operation.kind) {
      case 'tableRows': {
        const { options, store } = operation.source;
        return tableRowsOperator(options, store && stores.get(store.name), record, next);
      }
      case 'toStream':
      case 'late':
        return next;
      case 'merge':
        return [next, next];
      case 'toTable':
        return toTableOperator(operation.options, site());
      case 'flatMap':
        return flatMapOperator(operation, record, next);
      case 'regroup':
        return regroupOperator(operation, record, next);
      case 'aggregate':
        return aggregateOperator(this.#grouped(node, { ...site(), options: operation.options }));
      case 'aggregateRows': {
        const input = node.parents.find((parent) => 'topic' in parent);
        const operator = new AggregateRowsOperator(
          this.#grouped(node, { ...site(), options: operation.options }),
          input !== undefined,
        );
        if (input) this.#rejected.set(input, operator.rejected);
        return operator.receive;
      }
      case 'window': {
        const { options, windows } = operation;
        return this.#timed(
          new WINDOW_OPERATORS[windows.kind]({ ...this.#grouped(node, { ...site(), options }), windows }),
        );
      }
      case 'join':
      case 'joinGlobal':
        return joinOperator(operation, site());
      case 'joinStreams':
        return this.#timed(new StreamJoinOperator(operation, site()));
      case 'joinTables':
        return joinTablesOperator(operation, site());
      case 'refer':
        return referOperator(operation.join, site());
      case 'match':
        return matchOperator(operation.join, site());
      case 'resolve':
        return resolveOperator(operation.join, site(), leftParentOf(leftParentOf(node)) !== undefined);
      case 'mapAsync':
        return this.#timed(new AsyncOperator(operation, site()));
      case 'process':
        return this.#timed(new ProcessOperator(operation, site()));
      case 'send':
        return this.#send(operation, this.#flowBefore(node));
      case 'sink':
        return this.#output(operation.topic, operation.options, this.#flowBefore(node), { counted: true });
      default:
        return callbackOperator(operation, record, next);
    }
  }

  #timed(operator: TimedOperator): readonly Receiver[] {
    this.timed.unshift(operator);
    return operator.receivers;
  }

  #grouped<Wired extends Omit<Grouped, 'groups'>>(node: PlanNode, site: Wired): Wired & Pick<Grouped, 'groups'> {
    const { operation } = node;
    // Sessions and sliding windows read their states straight from the store.
    const canMerge = (operation.kind !== 'window' || operation.windows.kind === 'time') && feedsOnlyTables(node);
    const groups = new Groups(
      site,
      this.#parts.merges && canMerge,
      operation.kind === 'aggregateRows' ? GROUP_TAG : '',
    );
    this.groups.unshift(groups);
    return { ...site, groups };
  }

  #site(node: PlanNode, next: Receiver): Site {
    const { record, effects, settings, clock, wake, stores } = this.#parts;
    const { name } = present(storeOf(node), 'store of a node');
    const lateOn = (side: number): Receiver => {
      const isOutput = ({ node: { operation } }: PlanEdge): boolean =>
        operation.kind === 'late' && operation.side === side;
      const output = this.#all(node.children.filter(isOutput));
      return (key, value) => {
        effects.count('late');
        output(key, value, null);
      };
    };
    return {
      record,
      effects,
      settings,
      clock,
      wake,
      name,
      store: present(stores.get(name), `store ${name}`),
      next,
      late: [lateOn(0), lateOn(1)],
      sendsOld: sendsOld(node),
      inputTime: this.#flowBefore(node).time,
      outputTime: this.#flowOf(node).time,
    };
  }

  #send({ to, needs, broadcast }: SendOperation, flow: Flow): Receiver {
    // The key is encoded afresh, so that equal keys meet however their producers spelt them.
    const write = this.#output(to.topic, to.serdes, { ...flow, keyReadBy: undefined }, { counted: false, broadcast });
    if (needs === 'nothing') return write;
    if (needs === 'key') return (key, value) => write(requireRowKey(key), value, null);
    return (key, value) => {
      if (value === null) return;
      if (key === null && needs === 'key and value') throw missingGroupKey();
      write(key, value, null);
    };
  }

  #output(
    name: string,
    serdes: Serdes<unknown, unknown>,
    flow: Flow,
    role: Pick<OutputOptions, 'counted' | 'broadcast'>,
  ): Receiver {
    const { record, effects, writers } = this.#parts;
    const topic = present(writers.get(name), `writer of ${name}`);
    const keeps = { keepsKeyBytes: flow.keyReadBy === serdes.key, keepsValueBytes: flow.valueReadBy === serdes.value };
    this.outputTimes.push(flow.time);
    return outputOperator({ topic, serdes, ...keeps, ...role }, record, effects);
  }
}

/** Undefined where the records come from a topic. */
function leftParentOf(node: PlanNode | undefined): PlanNode | undefined {
  const parent = node?.parents[0];
  return parent && 'operation' in parent ? parent : undefined;
}

function newTime(): EventTime {
  return { watermarkMs: NO_WATERMARK, finishAtMs: undefined };
}

function slowerOf(first: EventTime, second: EventTime): EventTime {
  return {
    get watermarkMs(): number {
      return Math.min(first.watermarkMs, second.watermarkMs);
    },
    get finishAtMs(): number | undefined {
      if (first.finishAtMs === undefined || second.finishAtMs === undefined) return undefined;
      return Math.max(first.finishAtMs, second.finishAtMs);
    },
  };
}
