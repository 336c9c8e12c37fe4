// Finds the instances that hold a store's parts, and asks them. How a request travels is the caller's business.
import { partitionOfKey } from '../../core/client/producer/key-hash.ts';
import type { ByteSpan } from '../../core/common/bytes.ts';
import { MillraceError, UsageError } from '../../core/common/errors.ts';
import { isStoreQuery, type StoreQuery, type StoreRow, selectRows } from '../stores/queries.ts';
import type { Peer } from './group/messages.ts';
import type { TaskPlan } from './outline.ts';
import type { Resources } from './resources.ts';

const REQUEST_VERSION = 1;

export interface TaskOwner extends Peer {
  readonly stage: string;
  readonly partition: number;
  readonly isLocal: boolean;
}

/** Gives the request to the peer's `answer`, and resolves with what that returns. Both survive JSON. */
export type AskPeer = (peer: Peer, request: unknown) => Promise<unknown>;

interface LookUpRequest {
  readonly version: number;
  readonly store: string;
  readonly partitions: readonly number[];
  readonly query: StoreQuery;
}

function ownerOfTask({ group }: Resources, { id, stage, partition }: TaskPlan): TaskOwner | undefined {
  const share = group.placement?.shares.find(({ active }) => active.includes(id));
  if (!share) return undefined;
  return { stage: stage.name, partition, instanceId: share.instanceId, url: share.url, isLocal: share === group.share };
}

function tasksWith({ tasks }: Resources, store: string): TaskPlan[] {
  return tasks.filter(({ changelogs }) => changelogs.has(store));
}

export function ownersOf(resources: Resources): TaskOwner[] {
  return resources.tasks.flatMap((task) => ownerOfTask(resources, task) ?? []);
}

export function ownerOf(resources: Resources, store: string, key: ByteSpan): TaskOwner | undefined {
  const tasks = tasksWith(resources, store);
  const task = tasks[partitionOfKey(key, tasks.length)];
  return task && ownerOfTask(resources, task);
}

export async function lookUp(
  resources: Resources,
  store: string,
  query: StoreQuery,
  askPeer: AskPeer | undefined,
): Promise<StoreRow[] | undefined> {
  const byInstance = new Map<string, TaskOwner[]>();
  for (const task of tasksWith(resources, store)) {
    const owner = ownerOfTask(resources, task);
    if (!owner) return undefined;
    byInstance.set(owner.instanceId, [...(byInstance.get(owner.instanceId) ?? []), owner]);
  }
  const answers = await Promise.all(
    Array.from(byInstance, async ([instanceId, owners]) => {
      const partitions = owners.map(({ partition }) => partition);
      const request: LookUpRequest = { version: REQUEST_VERSION, store, partitions, query };
      if (owners[0]?.isLocal) return answer(resources, request);
      if (askPeer) return askPeer({ instanceId, url: owners[0]?.url }, request);
      throw new UsageError('STATE_ELSEWHERE', {
        message: `Part of the store "${store}" is on the instance ${instanceId}, and there is no way to ask it.`,
        hint: 'Pass askPeer, or write the table to a topic.',
      });
    }),
  );
  return answers.every((rows): rows is StoreRow[] => Array.isArray(rows)) ? answers.flat() : undefined;
}

/** Null unless every part that is asked for is running here. */
export function answer(resources: Resources, request: unknown): StoreRow[] | null {
  const { version, store, partitions, query }: Partial<LookUpRequest> = Object(request);
  if (version !== REQUEST_VERSION || typeof store !== 'string' || !Array.isArray(partitions) || !isStoreQuery(query)) {
    throw new MillraceError('UNREADABLE_LOOK_UP', {
      message: `That is not a look-up of version ${REQUEST_VERSION}.`,
      hint: 'Pass on what askPeer was given, unchanged, and run the same Millrace on every instance.',
    });
  }
  const tasks = tasksWith(resources, store).filter(({ partition }) => partitions.includes(partition));
  const parts = tasks.flatMap(({ id }) => resources.stores.activeStore(id, store) ?? []);
  return parts.length === partitions.length ? parts.flatMap((part) => selectRows(part, query)) : null;
}
