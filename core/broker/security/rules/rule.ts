import { ErrorCode } from '../../../protocol/error-codes.ts';
import type { Api } from '../../../protocol/wire/api.ts';
import type { Fields, ReadStruct, WrittenStruct } from '../../../protocol/wire/fields.ts';
import type { BrokerParts } from '../../apis/handler.ts';
import type { Access, OperationName } from '../access.ts';

export const TOPIC_DENIED = { errorCode: ErrorCode.TopicAuthorizationFailed } as const;
export const GROUP_DENIED = { errorCode: ErrorCode.GroupAuthorizationFailed } as const;
export const CLUSTER_DENIED = { errorCode: ErrorCode.ClusterAuthorizationFailed } as const;
export const TRANSACTION_DENIED = { errorCode: ErrorCode.TransactionalIdAuthorizationFailed } as const;

export interface RuleContext<Request extends Fields, Response extends Fields> {
  readonly access: Access;
  readonly broker: BrokerParts;
  readonly version: number;
  /** Runs the handler, which takes whatever it is given to be allowed. */
  handle(request: ReadStruct<Request>): Promise<WrittenStruct<Response>>;
}

/** Stands between one API's requests and its handler. */
export interface Rule<Request extends Fields = Fields, Response extends Fields = Fields> {
  readonly api: Api<Request, Response>;
  apply(
    request: ReadStruct<Request>,
    context: RuleContext<Request, Response>,
  ): Promise<WrittenStruct<Response>> | WrittenStruct<Response>;
}

export function rule<Request extends Fields, Response extends Fields>(
  api: Api<Request, Response>,
  apply: NoInfer<Rule<Request, Response>['apply']>,
): Rule {
  // The dispatcher gives a rule only requests of its own API.
  return { api, apply } as unknown as Rule;
}

/** For a request that is allowed or refused as a whole. */
export function onlyIf<Request extends Fields, Response extends Fields>(
  api: Api<Request, Response>,
  isAllowed: NoInfer<(access: Access, request: ReadStruct<Request>) => boolean>,
  refuse: NoInfer<(request: ReadStruct<Request>) => WrittenStruct<Response>>,
): Rule {
  return rule(api, (request, { access, handle }) => (isAllowed(access, request) ? handle(request) : refuse(request)));
}

export function onCluster(operation: OperationName): (access: Access) => boolean {
  return (access) => access.mayOnCluster(operation);
}

/** Those that are allowed, and the others. */
export function split<Item>(items: readonly Item[], isAllowed: (item: Item) => boolean): [Item[], Item[]] {
  const parts: [Item[], Item[]] = [[], []];
  for (const item of items) parts[isAllowed(item) ? 0 : 1].push(item);
  return parts;
}

interface AskedTopic {
  readonly name: string;
  readonly partitions: readonly (number | { readonly partition: number })[];
}

interface RefusedTopic {
  readonly name: string;
  readonly partitions: readonly { readonly partition: number; readonly errorCode: number }[];
}

export function refuseTopics(topics: readonly AskedTopic[], refusal: { readonly errorCode: number }): RefusedTopic[] {
  return topics.map(({ name, partitions }) => ({
    name,
    partitions: partitions.map((each) => ({ partition: typeof each === 'number' ? each : each.partition, ...refusal })),
  }));
}

/** Hands on the topics on which the operation is allowed, and adds a refusal for each partition of the others. */
export async function forAllowedTopics<
  Request extends { readonly topics: readonly AskedTopic[] },
  Response extends { readonly topics?: readonly unknown[] },
>(
  operation: OperationName,
  request: Request,
  { access, handle }: { readonly access: Access; handle(request: Request): Promise<Response> },
): Promise<Response> {
  const [topics, denied] = split(request.topics, ({ name }) => access.may(operation, 'topic', name));
  if (denied.length === 0) return handle(request);
  const refusals = refuseTopics(denied, TOPIC_DENIED);
  const response = topics.length > 0 ? await handle({ ...request, topics }) : undefined;
  return { ...response, topics: [...(response?.topics ?? []), ...refusals] } as unknown as Response;
}
